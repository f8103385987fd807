"""Macro-F1, by which a setting or an epoch is chosen. `analysis.metrics` reports the same score."""

import numpy as np


def compute_macro_f1(labels: np.ndarray, predictions: np.ndarray) -> float:
    """Return the mean F1 of the classes that occur in `labels`. Both arguments are class indices or names, [rows]."""
    # Imported here, since networks without class weights do not need scikit-learn.
    from sklearn.metrics import f1_score

    return float(f1_score(labels, predictions, labels=np.unique(labels), average="macro"))
