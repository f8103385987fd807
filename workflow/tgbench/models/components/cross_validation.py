"""Cross-validation within the training labels, for tuning and calibrating linear heads."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tgbench.corpus.duplicates import group_near_duplicates
from tgbench.corpus.exact_duplicates import group_exact_duplicates
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import LinearHeadSettings
from tgbench.training.linear_heads import fit_svm
from tgbench.training.metrics import compute_macro_f1

FOLD_COUNT = 5


def draw_folds(task: Task, settings: LinearHeadSettings) -> list[np.ndarray]:
    """The indices of the training rows that each stratified fold holds out. Duplicates are held out together.

    Every fold trains on every class, so a class's only text is never held out. That may leave no folds.
    Class names are never held out.
    """
    texts, labels = task.train.texts, task.labels
    groups = group_near_duplicates(texts, labels) if settings.group_near_duplicates else group_exact_duplicates(texts)
    first_indices = np.unique(groups, return_index=True)[1]
    order = np.random.default_rng(task.seed).permutation(first_indices)
    order = order[np.argsort(labels[order], kind="stable")]
    folds = []
    for fold in range(FOLD_COUNT):
        is_held_out = np.isin(groups, groups[order[fold::FOLD_COUNT]])
        is_held_out[len(labels) - task.class_name_count :] = False
        is_held_out &= ~np.isin(groups, groups[~np.isin(labels, labels[~is_held_out])])
        folds += [np.flatnonzero(is_held_out)] if is_held_out.any() else []
    return folds[:1] if settings.single_fold_above and task.classes > settings.single_fold_above else folds


def predict_out_of_fold(
    compute_scores: Callable[[np.ndarray, np.ndarray], np.ndarray], labels: np.ndarray, folds: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Score the held-out rows of every fold.

    Args:
        compute_scores: Maps training indices and held-out indices to the scores of the held-out rows.
        labels: [rows], class indices.
        folds: The held-out indices of each fold.

    Returns:
        The concatenated scores [held-out rows, ...] and their labels [held-out rows]. Both are empty without folds.
    """
    if not folds:
        return np.empty(0), labels[:0]
    fold_scores = [
        compute_scores(np.setdiff1d(np.arange(len(labels)), held_out_indices), held_out_indices)
        for held_out_indices in folds
    ]
    return np.concatenate(fold_scores), labels[np.concatenate(folds)]


def choose_svm(
    predict_held_out: Callable[[float], tuple[np.ndarray, np.ndarray]], c_values: Sequence[float], task: Task
) -> tuple[float, np.ndarray, np.ndarray]:
    """Choose the first C with the best held-out accuracy, or macro-F1 if `task` has class weights.

    `held_out(c)` returns margins [rows, classes] and labels [rows]. The result is C, and those two for it.
    """

    def score_trial(trial: tuple[float, np.ndarray, np.ndarray]) -> float:
        _, margins, labels = trial
        if not len(labels):
            return 0
        predictions = margins.argmax(axis=1)
        return (predictions == labels).mean() if task.class_weights is None else compute_macro_f1(labels, predictions)

    return max(((c, *predict_held_out(c)) for c in c_values), key=score_trial)


def predict_svm_out_of_fold(x: Any, task: Task, folds: list[np.ndarray], c: float) -> tuple[np.ndarray, np.ndarray]:
    """The SVM's held-out margins [rows, classes] and labels [rows]. `x` has a row for each training document."""
    labels = task.labels

    def compute_margins(train_indices: np.ndarray, held_out_indices: np.ndarray) -> np.ndarray:
        head = fit_svm(x[train_indices], labels[train_indices], c, task.seed, task.class_weights)
        return head(x[held_out_indices])

    return predict_out_of_fold(compute_margins, labels, folds)
