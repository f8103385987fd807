"""The units in which a model's settings estimate the work of a run: one is training on one text once."""

from typing import NamedTuple

# A forward pass in the precision of training, and one in float32, as validation and prediction make.
FORWARD_WORK, PREDICTION_WORK = 0.3, 0.7
# A run stops early after about MIN_EPOCH_COUNT + EPOCHS_PER_PATIENCE × `patience` epochs.
MIN_EPOCH_COUNT, EPOCHS_PER_PATIENCE = 8, 2
TOKENS_PER_WORD = 1.3


class TaskSize(NamedTuple):
    """The estimated number of texts in each part of a split, and their mean length in words."""

    train: float
    validation: float
    unlabelled: float
    test: float
    text_length: float

    @property
    def total(self) -> float:
        return self.train + self.validation + self.unlabelled + self.test


def estimate_epoch_count(max_epochs: int, patience: int) -> int:
    """Return the expected number of epochs with early stopping."""
    return min(max_epochs, MIN_EPOCH_COUNT + EPOCHS_PER_PATIENCE * patience)
