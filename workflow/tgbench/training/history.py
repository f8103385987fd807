"""Per-epoch metrics, and the stopping rules that read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol


@dataclass(frozen=True)
class Epoch:
    """The metrics of one epoch. A model appends these to its `history`."""

    loss: float
    """The mean over the training batches."""
    validation_loss: float
    """The cross-entropy on the validation rows."""
    validation_accuracy: float
    """A fraction, from 0 to 1."""
    seconds: float
    """The duration of training and validation."""
    links: list[list[int]] = field(default_factory=list)
    """For a model whose graph changes: its edges among some validation texts, as index pairs, for plotting."""
    validation_macro_f1: float | None = None
    """Only with class weights, which then apply to both losses too."""

    @property
    def validation_score(self) -> float:
        """What early stopping maximises: macro-F1 with class weights, and accuracy without."""
        return self.validation_accuracy if self.validation_macro_f1 is None else self.validation_macro_f1


class StoppingRule(Protocol):
    """Decides when training stops and which epoch's weights are restored."""

    def find_best_epoch(self, history: Sequence[Epoch]) -> int:
        """Return the index of the epoch whose weights are restored: the last, or the same as one epoch earlier."""

    def should_stop(self, history: Sequence[Epoch]) -> bool:
        """Return whether training ends after the last epoch of `history`, which is not empty."""


@dataclass(frozen=True)
class EarlyStopping:
    """Selects the best epoch on validation, and stops after `patience` epochs without improvement.

    Attributes:
        patience: The number of epochs after the best one.
        monitor: "accuracy" maximises `Epoch.validation_score` and breaks ties by loss. "loss" minimises the loss.
    """

    patience: int
    monitor: Literal["accuracy", "loss"] = "accuracy"

    def find_best_epoch(self, history: Sequence[Epoch]) -> int:
        def get_sort_key(index: int) -> tuple[float, float]:
            epoch = history[index]
            return -epoch.validation_score if self.monitor == "accuracy" else 0, epoch.validation_loss

        return min(range(len(history)), key=get_sort_key)

    def should_stop(self, history: Sequence[Epoch]) -> bool:
        return len(history) - 1 - self.find_best_epoch(history) >= self.patience
