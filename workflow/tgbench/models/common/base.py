"""The interface of every model, and its training input."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tgbench.corpus.documents import Documents
from tgbench.features.vectors import WordVectors
from tgbench.models.common.declaration import ModelSettings
from tgbench.training.history import Epoch


@dataclass(frozen=True)
class Task:
    """The input of `Model.fit`. Labels are int64 [documents] in range(classes). There are no test labels."""

    train: Documents
    """The labelled training documents."""
    labels: np.ndarray
    """The class index of each of them."""
    validation: Documents
    """Labelled documents for early stopping and tuning."""
    validation_labels: np.ndarray
    """The class index of each of them."""
    unlabelled: Documents
    """Documents without labels, if the settings read them."""
    test: Documents
    """Empty unless the settings say that test text is `in_training`."""
    classes: int
    """The number of classes."""
    seed: int
    """The run's seed."""
    vectors: WordVectors | None = None
    """The word vectors, if the settings need them."""
    encoder: Path | None = None
    """A local directory that transformers can load."""
    copies: list[list[str]] = field(default_factory=list)
    """Augmented copies of each training text, if the settings need them."""
    checkpoint: Path | None = None
    """A directory in which a long run may checkpoint each epoch, to resume after an interruption."""
    class_weights: np.ndarray | None = None
    """[classes]: the weight of each class's rows in the loss, if the settings ask for any."""
    graph: Path | None = None
    """A cached `TextGraph` of the training, validation, unlabelled and test documents, if the workflow built one."""
    class_name_count: int = 0
    """How many of the last training documents are class names, which cross-validation must never hold out."""
    second_encoder: Path | None = None
    """Like `encoder`, if the settings have a `second_encoder`."""


class Model[S: ModelSettings](ABC):
    """The interface of every classifier.

    Args:
        settings: The model's validated settings.
        device: `auto`, `cpu` or a CUDA device. A model that runs only on the CPU ignores it.
    """

    supports_class_weights = False
    """Whether `fit` applies `Task.class_weights`."""
    is_fitting = False
    """Whether `fit_model` is running `fit`."""

    def __init__(self, settings: S, device: str = "cpu") -> None:
        self.settings = settings
        self.history: list[Epoch] = []
        self.ran_on = "cpu, float64"
        """The device and the precision of training, for the run's metadata."""

    @abstractmethod
    def fit(self, task: Task) -> None:
        """Train on `task`. A model that has epochs leaves them in `history`."""

    @abstractmethod
    def predict_proba(self, documents: Documents) -> np.ndarray:
        """Return the class probabilities of `documents`: [documents, classes], each row summing to one."""

    def count_parameters(self) -> int | None:
        """Return the number of parameters that `fit` trained, for the tables, or None if it is unknown."""
        return None

    @abstractmethod
    def save(self, directory: Path) -> None:
        """Write everything that `load` needs on another machine into the existing `directory`, without pickle."""

    @abstractmethod
    def load(self, directory: Path) -> None:
        """Restore the model that `save` wrote to `directory` with the same settings."""
