"""Logistic regression on a frozen encoder's sentence embeddings, centred and at unit length.

Cross-validation within the training labels sets the temperature.
"""

from functools import partial
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat
from scipy.special import softmax
from sklearn.preprocessing import normalize

from tgbench.corpus.documents import Documents
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import SENTENCE_ENCODER, Card, LinearHeadSettings, SentenceSettings
from tgbench.models.common.sentences import SentenceModel
from tgbench.models.components.cross_validation import draw_folds, predict_out_of_fold
from tgbench.training.linear_heads import LinearHead, calibrate_head, fit_logistic_regression


class Settings(SentenceSettings, LinearHeadSettings):
    c: PositiveFloat = 10.0
    """The inverse of the penalty on the weights."""

    @property
    def reads_unlabelled(self) -> bool:
        return False


CARD = Card(
    title="Linear probe",
    summary="Logistic regression on a frozen sentence encoder",
    settings=Settings,
    revision=2,
    word_order=True,
    graph=False,
    cost=0.015,
    encoder=SENTENCE_ENCODER,
)


class Classifier[P: Settings](SentenceModel[P]):
    supports_class_weights = True

    def fit(self, task: Task) -> None:
        self.start(task)
        x, y = self.fit_centre(task.train), task.labels
        fit_head = partial(fit_logistic_regression, c=self.settings.c, class_weights=task.class_weights)
        folds = draw_folds(task, self.settings)
        held_out = predict_out_of_fold(lambda train, test: fit_head(x[train], y[train])(x[test]), y, folds)
        self.head = calibrate_head(fit_head(x, y), *held_out)

    def fit_centre(self, documents: Documents) -> np.ndarray:
        """Fit the mean embedding on `documents`, and return their features [documents, embedding_dim]."""
        embeddings = self.embed(documents)
        self.centre = embeddings.mean(axis=0)
        return normalize(embeddings - self.centre)

    def predict_proba(self, documents: Documents) -> np.ndarray:
        return softmax(self.head(normalize(self.embed(documents) - self.centre)), axis=1)

    def save(self, directory: Path) -> None:
        super().save(directory)
        np.save(directory / "centre.npy", self.centre)
        self.head.save(directory / "head.safetensors")

    def load(self, directory: Path) -> None:
        super().load(directory)
        self.centre, self.head = np.load(directory / "centre.npy"), LinearHead.load(directory / "head.safetensors")
