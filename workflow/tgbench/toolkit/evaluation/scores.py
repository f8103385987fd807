"""The scores of one fitted model on one labelled sample. Every score is in percent."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tgbench.analysis.metrics import ACCURACY, MACRO_F1, Metric, linearise_runs, predict_majority_class, score_classes
from tgbench.analysis.predictions import TextPredictions
from tgbench.analysis.statistics import TEXT_PSEUDOCOUNT

CALIBRATION_BIN_COUNT = 10
MIN_CONFIDENCES = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Score(NamedTuple):
    """A score with the bounds of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. Scores are in percent, and confidences from 0 to 1."""

    row_count: int
    """The rows that were scored."""
    accuracy: Score
    """`value`, and the 95% interval from `low` to `high`."""
    macro_f1: Score
    """The mean F1 of the classes among the true labels, with its interval."""
    majority_accuracy: float
    """The accuracy of always predicting the largest class of the scored rows."""
    calibration_error: float
    """The mean gap between confidence and accuracy over the bins of `calibration`, weighted by their rows."""
    classes: pd.DataFrame
    """`label`, `precision`, `recall`, `f1` and `rows`, largest class first."""
    confusions: pd.DataFrame
    """`label`, `predicted` and `rows` for each kind of error, most frequent first."""
    calibration: pd.DataFrame
    """For each non-empty tenth of the confidences: `low`, `high`, `rows`, the mean `confidence` and `accuracy`."""
    coverage: pd.DataFrame
    """For each `min_confidence`: the `rows` that reach it, their `coverage`, `precision`, `low` and `high`."""
    blank_count: int
    """Rows without a label or a text, which are not scored."""
    seen_count: int | None
    """Rows whose text the model was trained on with a label. None if the model does not record its texts."""
    seen_unlabelled_count: int | None
    """Scored rows whose text the model was trained on without a label."""
    similar_count: int | None
    """Scored rows whose text differs from a labelled training text only in punctuation or numbers."""
    unknown_labels: dict[str, int]
    """The scored rows of each label that is not a class of the model. All are errors."""

    def to_dict(self) -> dict[str, Any]:
        """Return every field as values that `json.dumps` accepts."""

        def convert_value(value: Any) -> Any:
            if isinstance(value, pd.DataFrame):
                return value.to_dict("records")
            return value._asdict() if isinstance(value, Score) else value

        return {field.name: convert_value(getattr(self, field.name)) for field in fields(self)}


def score_predictions(predictions: TextPredictions, confidences: np.ndarray, class_names: np.ndarray) -> dict[str, Any]:
    """Return the fields of `Evaluation` from `row_count` to `coverage`.

    Args:
        predictions: At least one row. Rows with the same group id count as one observation in the intervals.
        confidences: [rows], the probability of each predicted class.
        class_names: The name of each class index in `predictions`.
    """
    labels, predicted = class_names[predictions.labels], class_names[predictions.predicted]
    rows = pd.DataFrame({"label": labels, "predicted": predicted, "confidence": confidences})
    rows["accuracy"] = 100.0 * (predictions.labels == predictions.predicted)
    classes = score_classes(labels, predicted).sort_values("rows", ascending=False, kind="stable")
    confusions = rows[rows["accuracy"] == 0].groupby(["label", "predicted"]).size().rename("rows")
    calibration = _bin_confidences(rows)
    gaps = (100 * calibration["confidence"] - calibration["accuracy"]).abs()
    return {
        "row_count": len(rows),
        "accuracy": estimate_score(ACCURACY, predictions),
        "macro_f1": estimate_score(MACRO_F1, predictions),
        "majority_accuracy": estimate_score(ACCURACY, predict_majority_class([predictions])[0]).value,
        "calibration_error": float(np.average(gaps, weights=calibration["rows"])),
        "classes": classes.reset_index(names="label"),
        "confusions": confusions.sort_values(ascending=False, kind="stable").reset_index(),
        "calibration": calibration,
        "coverage": _compute_coverage(predictions, confidences),
    }


def estimate_score(metric: Metric, predictions: TextPredictions) -> Score:
    """Return `metric` with the interval for the sampling of the groups of `predictions`, the model being fixed.

    For accuracy it is Wilson's, with the variance of the groups' residuals. That is too narrow for the macro-F1 of
    small classes, which gets the wider, symmetric interval of `estimate_from_residuals`.
    """
    linearisation = linearise_runs(metric, [predictions], False, predictions.group_ids.max() + 1)
    value, pseudo_points = linearisation.scores[0], TEXT_PSEUDOCOUNT * linearisation.resolution
    squared_margin, signs = TEXT_PSEUDOCOUNT * np.square(linearisation.residuals).sum(), np.array([-1, 1])
    if metric is ACCURACY:
        half_width = np.sqrt(squared_margin + pseudo_points**2 / 4)
        bounds = (value + pseudo_points / 2 + signs * half_width) / (1 + pseudo_points / 100)
    else:
        bounds = value + signs * np.sqrt(squared_margin + pseudo_points**2)
    return Score(float(value), *np.clip(bounds, 0, 100).tolist())


def _bin_confidences(rows: pd.DataFrame) -> pd.DataFrame:
    bins = np.minimum(rows["confidence"] * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int).to_numpy()
    table = rows.groupby(bins).agg(
        rows=("label", "size"), confidence=("confidence", "mean"), accuracy=("accuracy", "mean")
    )
    table.insert(0, "low", table.index / CALIBRATION_BIN_COUNT)
    table.insert(1, "high", (table.index + 1) / CALIBRATION_BIN_COUNT)
    return table.reset_index(drop=True)


def _compute_coverage(predictions: TextPredictions, confidences: np.ndarray) -> pd.DataFrame:
    records = []
    for min_confidence in MIN_CONFIDENCES:
        if (is_covered := confidences >= min_confidence).any():
            covered = TextPredictions(*(array[is_covered] for array in vars(predictions).values()))
            records.append(
                (min_confidence, is_covered.sum(), 100 * is_covered.mean(), *estimate_score(ACCURACY, covered))
            )
    return pd.DataFrame(records, columns=["min_confidence", "rows", "coverage", "precision", "low", "high"])
