"""kNN-distill: kNN-smooth teaches a student encoder, and is then fitted again on both encoders.

It is noisy-student training (Xie et al. 2020) with a graph as the teacher. As in DynGraph-BERT, the graph follows the
encoder, but it is rebuilt once a round and not once an epoch.

p = kNN-smooth(e)                                   e: the frozen embedding
each round:
    f ← fine-tuned on noisy texts to predict p      f: the student, at first student_encoder or the frozen one
    p = kNN-smooth([e; student_weight f])           each centred, at unit length

The student has seen every label, so cross-validation would flatter it. The mixing weights stay those of the first fit,
scaled so that the mean confidence on the unlabelled texts stays the same.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.preprocessing import normalize

from tgbench.corpus.documents import Documents
from tgbench.errors import InputError
from tgbench.features.encoder import Encoder
from tgbench.models import knn_smooth
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import SENTENCE_ENCODER, Card
from tgbench.models.common.sentences import attach_embeddings
from tgbench.models.common.workload import PREDICTION_WORK, TOKENS_PER_WORD, TaskSize
from tgbench.models.components.distillation import StudentSettings, draw_batches, train_student
from tgbench.training.device import choose_precision, describe_device, seed_torch

CALIBRATION_TEXT_COUNT = 2000
GRAPH_PARTS = ("train", "unlabelled", "test")


class Settings(knn_smooth.Settings, StudentSettings):
    student_encoder: str | None = Field(default=None, min_length=1)
    """The hub name or directory of the encoder to fine-tune. None is a copy of the frozen one."""
    rounds: PositiveInt = 1
    """How often the student is trained and the graph rebuilt."""
    student_weight: PositiveFloat = 1.0
    """The length of the student's embedding, relative to that of the frozen one."""

    @property
    def second_encoder(self) -> str | None:
        return self.student_encoder

    @property
    def uses_device(self) -> bool:
        return True

    def estimate_workload(self, size: TaskSize) -> float:
        crop_share = self.crop_tokens / max(self.crop_tokens, TOKENS_PER_WORD * size.text_length)
        return self.rounds * (self.student_steps * self.batch_size * crop_share + PREDICTION_WORK * size.total)


CARD = Card(
    title="kNN-distill",
    summary="kNN-smooth, fitted again after its own predictions have fine-tuned a student encoder",
    settings=Settings,
    revision=1,
    word_order=True,
    graph=True,
    cost=12,
    threads=8,
    megabytes=6000,
    encoder=SENTENCE_ENCODER,
)


class Classifier(knn_smooth.Classifier):
    settings: Settings
    student: Encoder | None = None

    def fit(self, task: Task) -> None:
        settings, rng, label_count = self.settings, np.random.default_rng(task.seed), len(task.labels)
        self.start(task)
        self.student = None
        texts = task.train + task.unlabelled + task.test
        frozen = self.embed(texts)
        super().fit(attach_embeddings(task, frozen, GRAPH_PARTS))
        calibration_texts = texts.take(label_count + rng.permutation(len(texts) - label_count)[:CALIBRATION_TEXT_COUNT])
        confidence = self.predict_proba(calibration_texts).max(axis=1).mean() if len(calibration_texts) else None

        student = self._load_encoder(task.second_encoder or self.encoder_directory, precision=None)
        tuned = None if task.second_encoder else frozen
        if tuned is not None and frozen.shape[1] != student.embedding_dim:
            raise InputError(
                f"embeddings has {frozen.shape[1]} columns, but the encoder that knn-distill fine-tunes gives "
                f"{student.embedding_dim}. Set encoder to the one that computed them, or omit embeddings."
            )
        device = student.transformer.device
        precision = choose_precision(settings.precision, device)
        self.ran_on = describe_device(device, precision)
        if device.type == "cpu":
            student.optimise_for_cpu_training()
        with seed_torch(task.seed, device):
            for _ in range(settings.rounds):
                rows, batches = draw_batches(len(texts), label_count, settings, rng)
                drawn_texts, is_labelled = texts.take(rows), rows < label_count
                probabilities = self.predict_proba(drawn_texts)
                probabilities[is_labelled] = task.labels[rows[is_labelled], None] == np.arange(task.classes)
                embeddings = student.embed(drawn_texts.texts) if tuned is None else tuned[rows]
                train_student(student, drawn_texts.texts, embeddings, probabilities, batches, settings, precision, rng)
                with TemporaryDirectory() as directory:
                    student.save(Path(directory))
                    self.student = self._load_encoder(Path(directory), settings.embedding_precision)
                tuned = self.student.embed(texts.texts)
                self.fit_joined(task, frozen, tuned)
                if confidence:
                    scale = find_logit_scale(np.log(self.predict_proba(calibration_texts) + 1e-30), confidence)
                    self.w, self.shift = scale * self.w, scale * self.shift

    def fit_joined(self, task: Task, frozen: np.ndarray, tuned: np.ndarray) -> None:
        """Fit kNN-smooth on both embeddings of the task's texts, each [texts, its encoder's dimension]."""
        self.centres = np.hstack([frozen.mean(axis=0), tuned.mean(axis=0)])
        super().fit(attach_embeddings(task, self.join_embeddings(frozen, tuned), GRAPH_PARTS))

    def choose_mixing_weights(self, *arguments: Any) -> np.ndarray:
        if self.student is None:
            self.first_weights = super().choose_mixing_weights(*arguments)
        return self.first_weights

    def join_embeddings(self, frozen: np.ndarray, tuned: np.ndarray) -> np.ndarray:
        """Return [texts, the sum of both dimensions] at unit length."""
        frozen_centre, tuned_centre = np.split(self.centres, [frozen.shape[1]])
        parts = normalize(frozen - frozen_centre), self.settings.student_weight * normalize(tuned - tuned_centre)
        return normalize(np.hstack(parts))

    def compute_centred_embeddings(self, documents: Documents) -> np.ndarray:
        if self.student:
            # The base class reads only the rows of texts that are not nodes.
            new_indices = np.flatnonzero(self.text_index.find_rows(documents.texts) < 0)
            new_texts, joined = documents.take(new_indices), np.zeros((len(documents), self.centres.size), np.float32)
            if len(new_texts):
                joined[new_indices] = self.join_embeddings(self.embed(new_texts), self.student.embed(new_texts.texts))
            documents = replace(documents, embeddings=joined)
        return super().compute_centred_embeddings(documents)

    def save(self, directory: Path) -> None:
        assert self.student, "fit must be called before save."
        super().save(directory)
        self.student.save(directory / "student")
        np.save(directory / "centres.npy", self.centres)

    def load(self, directory: Path) -> None:
        super().load(directory)
        self.student = self._load_encoder(directory / "student", self.settings.embedding_precision)
        # Version 0.2.0 saved the two centres as rows.
        self.centres = np.load(directory / "centres.npy").ravel()


def find_logit_scale(logits: np.ndarray, mean_confidence: float) -> float:
    """Return the factor, at most 1, on `logits` [texts, classes] whose mean top probability is `mean_confidence`."""

    def compute_error(scale: float) -> float:
        return abs(softmax(scale * logits, axis=1).max(axis=1).mean() - mean_confidence)

    return float(minimize_scalar(compute_error, bounds=(0.1, 1)).x)
