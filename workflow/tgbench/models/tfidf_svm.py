"""A linear SVM on the TF-IDF of words and word pairs: the baseline for the networks.

C is chosen on validation, or by cross-validation if there is none. Probabilities are a softmax of the margins,
scaled to fit the same held-out labels. Class weights scale the loss, and also shift the logits: TF-IDF rows are
nearly always separable, so the loss alone hardly moves the boundary.
"""

from functools import cache, partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.special import softmax

from tgbench.corpus.documents import Documents
from tgbench.features.tfidf import create_vectoriser, extract_ngrams, load_vectoriser, save_vectoriser
from tgbench.models.common.base import Model, Task
from tgbench.models.common.declaration import SVM_C_VALUES, Card, LinearHeadSettings, Validation
from tgbench.models.components.class_weights import find_suspected_typos
from tgbench.models.components.cross_validation import choose_svm, draw_folds, predict_svm_out_of_fold
from tgbench.training.linear_heads import LinearHead, calibrate_head, fit_svm, fit_temperature

# The multiple of log(class weight) that is added to a logit. Chosen on the training rows of SMS, TREC and Banking77.
LOGIT_ADJUSTMENT = 0.5
# A class with one row has a margin near −1 for every text, which a softmax turns into a probability of several percent.
TYPO_MARGIN_SCALE = 4


class Settings(LinearHeadSettings):
    c_values: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = SVM_C_VALUES
    """The candidates for the SVM's C, one of which is chosen on validation or by cross-validation."""

    @property
    def validation(self) -> Validation:
        return "optional"


CARD = Card(
    title="TF-IDF SVM",
    summary="A linear SVM on the TF-IDF of words and word pairs",
    settings=Settings,
    revision=1,
    word_order=False,
    graph=False,
    cost=0.005,
)


class Classifier(Model[Settings]):
    supports_class_weights = True

    def fit(self, task: Task) -> None:
        self.tfidf = create_vectoriser(extract_ngrams)
        x = self.tfidf.fit_transform(task.train.words)
        fit_with_c = cache(partial(fit_svm, x, task.labels, seed=task.seed, class_weights=task.class_weights))
        if len(task.validation):
            validation = self.tfidf.transform(task.validation.words)
            c, margins, labels = choose_svm(
                lambda c: (fit_with_c(c)(validation), task.validation_labels), self.settings.c_values, task
            )
        else:
            folds = draw_folds(task, self.settings)
            c, margins, labels = choose_svm(
                partial(predict_svm_out_of_fold, x, task, folds), self.settings.c_values, task
            )
        if self.settings.balance_rare_classes and not self.settings.class_weight and len(labels):
            scales = np.ones(task.classes)
            scales[task.labels[find_suspected_typos(task.labels, task.class_name_count)]] = TYPO_MARGIN_SCALE
            offsets = compute_margin_offsets(task, scales * margins, labels)
            # Calibrating last changes no prediction, and corrects the confidence that the offsets distort.
            head = fit_with_c(c).scale_classes(scales).shift_bias(offsets)
            self.head = calibrate_head(head, scales * margins + offsets, labels)
            return
        self.head = calibrate_head(fit_with_c(c), margins, labels)
        if task.class_weights is not None:
            self.head = self.head.shift_bias(LOGIT_ADJUSTMENT * np.log(task.class_weights))

    def predict_proba(self, documents: Documents) -> np.ndarray:
        return softmax(self.head(self.tfidf.transform(documents.words)), axis=1)

    def save(self, directory: Path) -> None:
        save_vectoriser(self.tfidf, directory / "terms.json")
        self.head.save(directory / "svm.safetensors")

    def load(self, directory: Path) -> None:
        self.tfidf = load_vectoriser(extract_ngrams, directory / "terms.json")
        self.head = LinearHead.load(directory / "svm.safetensors")


def compute_margin_offsets(task: Task, margins: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return [classes]: the offsets of `balance_rare_classes`, from held-out `margins` [rows, classes] and `labels`.

    A class is raised only until it has as many held-out false positives as it has rows. That bounds the accuracy that a
    class can cost if it cannot be learnt, such as a repeated typo.
    """
    if task.class_weights is None:
        return np.zeros(task.classes)
    adjustments = LOGIT_ADJUSTMENT * np.log(task.class_weights / task.class_weights.min())
    gaps = margins.max(axis=1, keepdims=True) - margins
    gaps[np.arange(len(labels)), labels] = np.inf
    ranks = np.bincount(task.labels) * len(labels) // len(task.labels)
    limits = np.sort(gaps, axis=0)[ranks, np.arange(task.classes)]
    return np.minimum(adjustments / fit_temperature(margins, labels), limits)
