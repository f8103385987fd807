"""The metrics, and each text's influence on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tgbench.analysis.predictions import TextPredictions
from tgbench.studies.dataset import Dataset


@dataclass(frozen=True)
class Metric:
    """`column` names it in scores.csv, and `published_key` in resources/published.csv."""

    column: str
    name: str
    heading: str
    published_key: str
    published_heading: str = "published"


ACCURACY = Metric("accuracy", "accuracy", "Test accuracy (%)", "accuracy")
MACRO_F1 = Metric("macro_f1", "macro-F1", "Test macro-F1 (%)", "macro_f1")
EPOCH_SECONDS = Metric("epoch_seconds", "seconds", "Seconds per epoch", "epoch_minutes", "published, in minutes")


@dataclass(frozen=True)
class Linearisation:
    """The arguments of `estimate_from_residuals` for one model: `scores` [seeds] and `residuals` [seeds, groups]."""

    scores: np.ndarray
    residuals: np.ndarray
    resolution: float


def get_primary_metric(dataset: Dataset) -> Metric:
    """Return the metric that ranks models on `dataset`."""
    return MACRO_F1 if dataset.primary_metric == MACRO_F1.column else ACCURACY


def compute_metric(metric: Metric, labels: np.ndarray, predicted: np.ndarray) -> tuple[float, np.ndarray]:
    """Compute a metric and its influence function.

    Args:
        metric: `ACCURACY` or `MACRO_F1`, which averages over the classes in `labels`, as `compute_macro_f1` does.
        labels: Class indices, shape [texts].
        predicted: Class indices, shape [texts].

    Returns:
        The score in percent, and each text's first-order contribution to its sampling error: shape [texts], sum zero.
    """
    is_correct = labels == predicted
    if metric is ACCURACY:
        return 100 * is_correct.mean(), 100 * (is_correct - is_correct.mean()) / len(labels)
    # F1 = 2 TP / (true + predicted), so the quotient rule gives the influence.
    occurrences = np.bincount(np.concatenate([labels, predicted]))
    denominators = np.maximum(occurrences, 1)
    f1 = 2 * np.bincount(labels[is_correct], minlength=len(occurrences)) / denominators
    influence = (2 * is_correct - f1[labels]) / denominators[labels] - f1[predicted] / denominators[predicted]
    scale = 100 / np.count_nonzero(np.bincount(labels))
    return scale * f1.sum(), scale * influence


def score_classes(labels: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    """Return `precision`, `recall` and `f1` in percent, and `rows`, indexed by the sorted classes of both arrays."""
    from sklearn.metrics import precision_recall_fscore_support

    indices, class_names = pd.factorize(np.concatenate([labels, predicted]), sort=True)
    *scores, row_counts = precision_recall_fscore_support(*np.split(indices, 2), average=None, zero_division=0)
    table = 100 * pd.DataFrame(dict(zip(("precision", "recall", "f1"), scores, strict=True)), index=class_names)
    return table.assign(rows=row_counts.astype(int))


def linearise_runs(metric: Metric, runs: Sequence[TextPredictions], pooled: bool, group_count: int) -> Linearisation:
    """Split a model's mean score into a score for each seed and a residual for each seed and group of texts.

    Args:
        metric: `ACCURACY` or `MACRO_F1`.
        runs: One for each seed.
        pooled: The runs are folds. Their scores then average to the metric of all their predictions together.
        group_count: Greater than every group id.
    """
    if pooled:
        score, influence = compute_metric(metric, *pool_predictions(runs))
        parts = np.split(len(runs) * influence, np.cumsum([len(run.labels) for run in runs])[:-1])
        results = [(score + part.sum(), part - part.mean()) for part in parts]
    else:
        results = [compute_metric(metric, run.labels, run.predicted) for run in runs]
    residuals = [np.bincount(run.group_ids, part, group_count) for run, (_, part) in zip(runs, results, strict=True)]
    scores = np.array([score for score, _ in results])
    return Linearisation(scores, np.stack(residuals), _get_resolution(metric, runs, group_count))


def pool_predictions(runs: Sequence[TextPredictions]) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels and the predicted classes of all `runs`, concatenated."""
    return np.concatenate([run.labels for run in runs]), np.concatenate([run.predicted for run in runs])


def predict_majority_class(runs: Sequence[TextPredictions]) -> list[TextPredictions]:
    """Return `runs` as the best constant classifier would predict them: always the largest test class."""
    majority_class = np.bincount(pool_predictions(runs)[0]).argmax()
    return [replace(run, predicted=np.full_like(run.labels, majority_class)) for run in runs]


def _get_resolution(metric: Metric, runs: Sequence[TextPredictions], group_count: int) -> float:
    """Return the effect of one text on the score. For macro-F1 it is the root mean square over the classes."""
    group_labels = np.full(group_count, -1)
    for run in runs:
        group_labels[run.group_ids] = run.labels
    class_sizes = np.bincount(group_labels[group_labels >= 0])
    class_sizes = class_sizes[class_sizes > 0]
    if metric is ACCURACY:
        return 100 / class_sizes.sum()
    return 100 * np.sqrt(np.mean(1 / class_sizes**2)) / len(class_sizes)
