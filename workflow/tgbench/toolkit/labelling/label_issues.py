"""Finding wrong labels from out-of-fold probabilities, with a model of label noise that is fitted by EM.

For a row with the given label y and the out-of-fold probabilities p, the posterior of its true class k is

    q(k) ∝ softmax(s log p)(k) · P(y | k),  where P(y | k) = 1 − r(k) if y = k, and otherwise r(k) D(k, y)

The scale s undoes the underconfidence of a model that was calibrated on noisy labels. r(k) is the probability that a
row of class k is mislabelled, and D(k, ·) the distribution of its wrong labels. A priori, a wrong label is a draw from
the label frequencies. D is estimated without the row itself, which would otherwise be evidence for its own error.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import softmax

from tgbench.analysis.results import RunPredictions
from tgbench.corpus.labels import parse_label
from tgbench.errors import InputError

# Systematic noise looks like overlapping classes, so the data alone would estimate a rate near zero.
PRIOR_NOISE_RATE, PRIOR_NOISE_WEIGHT = 0.1, 0.5
CONFUSION_PSEUDOCOUNT = 2
ITERATION_COUNT = 10
MIN_SCORE = 0.5
MIN_PROBABILITY = 1e-6
SCALE_BOUNDS, SCALE_SAMPLE_SIZE = (0.1, 10), 5000


def find_label_issues(y: Iterable[Any], probabilities: np.ndarray) -> pd.DataFrame:
    """Return the labels that are more probably wrong than right, the most doubtful first.

    Args:
        y: A label for each text. Leave out the unlabelled texts.
        probabilities: [texts, classes], each row from a model that was not trained on that text, with the classes in
            sorted order, as `cross_val_predict(..., method="predict_proba")` returns them.

    Returns:
        The columns `label`, `suggested` and `score`, which is the estimated probability that the label is wrong. The
        index is that of `y` if it is a Series, and otherwise the position in `y`.
    """
    labels = [parse_label(value, f"Row {index} of y") for index, value in enumerate(y)]
    if None in labels:
        raise InputError(f"Row {labels.index(None)} of y has no label. Pass only the labelled rows.")
    classes, class_indices = np.unique(labels, return_inverse=True)
    probabilities = np.asarray(probabilities, np.float32)
    if len(classes) < 2 or probabilities.shape != (len(labels), len(classes)):
        raise InputError(
            f"y has {len(labels)} labels in {len(classes)} classes, and probabilities has the shape "
            f"{probabilities.shape}. It needs a row for each label, and a column for each of at least 2 classes."
        )
    if not (np.all(probabilities >= 0) and np.allclose(probabilities.sum(axis=1), 1, atol=0.01)):
        raise InputError("Each row of probabilities must be non-negative and sum to 1.")
    index = y.index if isinstance(y, pd.Series) else pd.RangeIndex(len(labels))
    return _list_issues(index, classes, class_indices, probabilities)


def find_issues_in_folds(folds: list[RunPredictions]) -> pd.DataFrame:
    """Return the table of `find_label_issues`, indexed by corpus row, from the runs of one cross-validation.

    A row's probabilities are averaged over the repeats. A run that never saw its class is no evidence against it.
    """
    classes = np.unique(np.concatenate([fold.metadata.classes for fold in folds]))
    masks = [fold.is_test & np.isin(fold.labels, fold.metadata.classes) for fold in folds]
    ids = np.unique(np.concatenate([fold.ids[mask] for fold, mask in zip(folds, masks, strict=True)]))
    sums, class_indices = np.zeros((len(ids), len(classes)), np.float32), np.zeros(len(ids), np.int64)
    for fold, mask in zip(folds, masks, strict=True):
        rows = np.searchsorted(ids, fold.ids[mask])
        sums[np.ix_(rows, np.searchsorted(classes, fold.metadata.classes))] += fold.probabilities[mask]
        class_indices[rows] = np.searchsorted(classes, fold.labels[mask])
    return _list_issues(pd.Index(ids), classes, class_indices, sums / sums.sum(axis=1, keepdims=True))


def _list_issues(index: pd.Index, classes: np.ndarray, labels: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    errors = _estimate_errors(labels, probabilities) if len(labels) else probabilities
    columns = {"label": classes[labels], "suggested": classes[errors.argmax(axis=1)], "score": errors.sum(axis=1)}
    table = pd.DataFrame(columns, index).astype({"score": float})
    is_issue = (table["score"] > MIN_SCORE) & (probabilities.argmax(axis=1) != labels)
    return table[is_issue].sort_values("score", ascending=False, kind="stable")


def _estimate_errors(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return [rows, classes]: q, with zero for each row's given label. `labels` are class indices."""
    row_count, class_count = probabilities.shape
    rows, log_p = np.arange(row_count), np.log(probabilities + MIN_PROBABILITY)
    label_matrix = csr_array((np.ones(row_count, np.float32), (labels, rows)), shape=(class_count, row_count))
    frequencies = ((np.bincount(labels, minlength=class_count) + 1) / (row_count + class_count)).astype(np.float32)
    prior_counts = CONFUSION_PSEUDOCOUNT * frequencies[labels, None] / (1 - frequencies)
    sample = np.random.default_rng(0).permutation(row_count)[:SCALE_SAMPLE_SIZE]

    errors, noise_rate = np.zeros_like(log_p), PRIOR_NOISE_RATE
    for _ in range(ITERATION_COUNT):
        class_rates = np.minimum(noise_rate * (1 - frequencies) / (1 - 1 / class_count), 0.5)
        counts = label_matrix @ errors  # [given label, true class].
        likelihoods = np.maximum(counts[labels] - errors, 0) + prior_counts
        likelihoods *= class_rates / (counts.sum(axis=0) - errors + CONFUSION_PSEUDOCOUNT)
        likelihoods[rows, labels] = 1 - class_rates[labels]
        errors = softmax(_fit_scale(log_p[sample], likelihoods[sample]) * log_p, axis=1) * likelihoods
        errors /= errors.sum(axis=1, keepdims=True)
        errors[rows, labels] = 0
        noise_rate = PRIOR_NOISE_WEIGHT * PRIOR_NOISE_RATE + (1 - PRIOR_NOISE_WEIGHT) * float(errors.sum()) / row_count
    return errors


def _fit_scale(log_p: np.ndarray, likelihoods: np.ndarray) -> float:
    """Return the s that maximises the likelihood of the given labels, with a weak penalty towards 1."""

    def compute_loss(scale: float) -> float:
        marginals = (softmax(float(scale) * log_p, axis=1) * likelihoods).sum(axis=1)
        return (scale - 1) ** 2 / 2 - np.log(marginals).sum(dtype=np.float64)

    return float(minimize_scalar(compute_loss, bounds=SCALE_BOUNDS, options={"xatol": 0.01}).x)
