"""A batch of predictions, and the output columns that show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from tgbench.toolkit.prediction.options import PredictionOptions

CONFIDENCE_DECIMALS = 4
NO_ROW = -1


@dataclass(frozen=True)
class Predictions:
    """A model's output for a batch of texts. An array that was not computed has no columns."""

    probabilities: np.ndarray
    """[texts, classes]."""
    scope_scores: np.ndarray
    """[texts, 1]: positive for a text that is out of scope."""
    nearest_rows: np.ndarray
    """[texts, neighbours]: row numbers of labelled training texts, nearest first, padded with NO_ROW."""

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray) -> Self:
        """Return predictions that have only `probabilities`."""
        return cls(probabilities, np.empty((len(probabilities), 0)), np.empty((len(probabilities), 0), np.int64))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all `parts`, of which there must be at least one."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, indices: np.ndarray | list[int]) -> Self:
        """Return the rows at `indices`."""
        return type(self)(*(array[indices] for array in vars(self).values()))

    @property
    def confidences(self) -> np.ndarray:
        """[texts]: the highest probability, rounded as it is written."""
        return self.probabilities.max(axis=1).astype(float).round(CONFIDENCE_DECIMALS)

    @property
    def is_out_of_scope(self) -> np.ndarray:
        """[texts]: all False if there are no scope scores."""
        return np.any(self.scope_scores > 0, axis=1)

    def select_classes(self, min_confidence: float | None) -> np.ndarray:
        """Return [texts]: the index of the most probable class, or -1 if its confidence is below `min_confidence`."""
        return np.where(self.confidences < (min_confidence or 0), -1, self.probabilities.argmax(axis=1))


def build_columns(
    predictions: Predictions, classes: np.ndarray, options: PredictionOptions, has_scope_threshold: bool
) -> pa.Table:
    """Return the columns that `predict` adds, with a row for each of `predictions` and labels from `classes`.

    Without `has_scope_threshold`, `out_of_scope` is null unless it is true.
    """
    class_indices = predictions.select_classes(options.min_confidence)
    columns = {
        "predicted": pa.array(classes[class_indices], mask=class_indices < 0),
        "confidence": predictions.confidences,
    }
    if predictions.scope_scores.shape[1]:
        columns["out_of_scope"] = pa.array(
            predictions.is_out_of_scope, mask=~(predictions.is_out_of_scope | has_scope_threshold)
        )
    if options.top_k:
        ranked_indices = np.argsort(-predictions.probabilities, axis=1, kind="stable")[:, : options.top_k]
        confidences = np.take_along_axis(predictions.probabilities, ranked_indices, axis=1).astype(float)
        for index in range(ranked_indices.shape[1]):
            columns[f"top_{index + 1}_label"] = classes[ranked_indices[:, index]]
            columns[f"top_{index + 1}_confidence"] = confidences[:, index].round(CONFIDENCE_DECIMALS)
    for rank, row_numbers in enumerate(predictions.nearest_rows.T, 1):
        columns[f"nearest_{rank}_row"] = pa.array(row_numbers, mask=row_numbers == NO_ROW)
    return pa.table(columns)
