"""Assigning a role to each row of a corpus, identically for every model at a given seed.

A part of a given size is a prefix of a shuffle, so a larger training fraction contains every smaller one. Selecting the
first rows of each text or class moves the frequent ones forward, so each such selection is followed by a new shuffle.
All shuffles come from one generator: changing their order changes every split.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tgbench.corpus.duplicates import group_near_duplicates
from tgbench.corpus.exact_duplicates import group_exact_duplicates
from tgbench.corpus.protocol import SplitProtocol
from tgbench.errors import InputError

Shuffle = Callable[[np.ndarray], np.ndarray]


def group_rows(corpus: pd.DataFrame, protocol: SplitProtocol) -> np.ndarray:
    """Return int64 [rows]: equal ids for the rows of `corpus` that `protocol` counts as duplicates."""
    if protocol.keep_repeats_together and protocol.group_near_duplicates:
        return group_near_duplicates(corpus["text"], corpus["label"])
    return group_exact_duplicates(corpus["text"])


def draw_split(corpus: pd.DataFrame, protocol: SplitProtocol, seed: int) -> np.ndarray:
    """Split a corpus.

    Args:
        corpus: A table with the columns text, label (empty if unlabelled) and shipped.
        protocol: The sizes of the parts.
        seed: Selects the shuffle, and with `protocol.folds` also the test fold.

    Returns:
        [rows]: the role of each row, which is train, validation, test, unlabelled or unused.

    Raises:
        InputError: The corpus has too few labelled rows or classes for `protocol`.
    """
    groups, labels = group_rows(corpus, protocol), corpus["label"].to_numpy()
    is_shipped_test = corpus["shipped"].to_numpy() == "test"
    is_shipped_validation = (corpus["shipped"].to_numpy() == "validation") & (protocol.validation == "shipped")
    if protocol.validation == "shipped" and not is_shipped_validation.any():
        raise InputError(
            "validation is 'shipped', but this corpus has no validation part. Set it to a size, such as 0.1."
        )
    is_unlabelled = (labels == "") & (corpus["text"].to_numpy() != "") & ~is_shipped_test
    roles = np.where(is_unlabelled, "unlabelled", "unused").astype(object)
    shuffle = np.random.default_rng(seed // (protocol.folds or 1)).permutation

    labelled_indices = shuffle(np.flatnonzero(labels != ""))
    representatives = labelled_indices
    if protocol.keep_repeats_together:
        labelled_indices = labelled_indices[np.argsort(~is_shipped_validation[labelled_indices], kind="stable")]
        representatives = shuffle(_select_representatives(labelled_indices, groups, is_shipped_test, protocol))
        is_fully_leaked = is_shipped_test[representatives].all() and not is_shipped_test[labelled_indices].all()
        if protocol.test == "shipped" and is_fully_leaked:
            raise InputError("Every training text is a copy of a test text. Is `test_path` the same file as `path`?")
    indices = representatives[~is_shipped_validation[representatives]]
    if protocol.sample_per_class:
        indices = shuffle(indices[_rank_within_class(labels[indices]) < protocol.sample_per_class])

    test_indices, indices = _split_test_part(indices, labels, is_shipped_test, protocol, seed, shuffle)
    if protocol.train_share < 1:
        roles[indices] = "unlabelled"
        indices = indices[_select_stratified(labels[indices], _resolve_size(protocol.train_share, len(indices)))]

    validation_count = 0 if protocol.validation == "shipped" else _resolve_size(protocol.validation, len(indices))
    if protocol.labels_per_class:
        total_count = protocol.total or len(indices) + len(test_indices)
        min_train_count = int(round(protocol.label_share * total_count, 6))
        train_indices, remaining_indices = _select_few_labels(
            indices, labels, protocol.labels_per_class, min_train_count, shuffle
        )
        if protocol.validation_per_class:
            validation_indices, remaining_indices = _select_few_labels(
                remaining_indices, labels, protocol.validation_per_class, 0, shuffle
            )
        else:
            validation_indices, remaining_indices = np.split(remaining_indices, [validation_count])
        test_indices = np.concatenate([test_indices, remaining_indices])
    else:
        is_train = _select_stratified(labels[indices], len(indices) - validation_count)
        train_indices, validation_indices = indices[is_train], indices[~is_train]
    validation_indices = np.append(validation_indices, representatives[is_shipped_validation[representatives]])
    if protocol.total:
        test_count = max(0, protocol.total - len(train_indices) - len(validation_indices))
        test_indices = shuffle(test_indices)[:test_count]
    roles[train_indices], roles[validation_indices], roles[test_indices] = "train", "validation", "test"

    if protocol.keep_repeats_together:
        roles = _propagate_roles(roles, labels, groups, representatives)
        if protocol.validation == "shipped":
            roles[(roles == "validation") & ~is_shipped_validation] = "unused"
        if protocol.test == "shipped":
            test_groups = groups[is_shipped_test & (labels != "")]
            roles[~is_shipped_test & np.isin(groups, test_groups)] = "unused"
        if protocol.group_near_duplicates:
            _keep_classes_in_training(corpus, groups, roles)
    _check_split(roles, labels, protocol, len(representatives), len(test_indices))
    return roles


def _select_representatives(
    indices: np.ndarray, groups: np.ndarray, is_shipped_test: np.ndarray, protocol: SplitProtocol
) -> np.ndarray:
    """Return the first of `indices` in each group. A text that is shipped in both parts gets its test row."""
    if protocol.test == "shipped":
        indices = indices[np.argsort(~is_shipped_test[indices], kind="stable")]
    return indices[~pd.Series(groups[indices]).duplicated().to_numpy()]


def _split_test_part(
    indices: np.ndarray,
    labels: np.ndarray,
    is_shipped_test: np.ndarray,
    protocol: SplitProtocol,
    seed: int,
    shuffle: Shuffle,
) -> tuple[np.ndarray, np.ndarray]:
    """Partition the shuffled `indices` into the test part and the shuffled training part."""
    if protocol.folds:
        # Round-robin over one row of each group. StratifiedGroupKFold assigns whole groups greedily, weighted by their
        # row counts and with its own generator, so it gives other folds than those of the stored runs.
        indices = indices[np.argsort(labels[indices], kind="stable")]
        is_test = np.arange(len(indices)) % protocol.folds == seed % protocol.folds
        return indices[is_test], shuffle(indices[~is_test])
    if protocol.test == "shipped":
        if not is_shipped_test.any():
            raise InputError("test is 'shipped', but this corpus has no test part. Set `test` to a size, such as 0.3.")
        return indices[is_shipped_test[indices]], indices[~is_shipped_test[indices]]
    if protocol.test_from_end:
        file_order = pd.Series(indices).groupby(labels[indices])
        train_counts = (file_order.transform("size") * (1 - protocol.test)).round(6).astype(int).clip(lower=1)
        is_test = (file_order.rank() > train_counts).to_numpy()
        return indices[is_test], indices[~is_test]
    test_count = _resolve_size(protocol.test, len(indices))
    return indices[:test_count], indices[test_count:]


def _select_few_labels(
    indices: np.ndarray, labels: np.ndarray, count_per_class: int, min_count: int, shuffle: Shuffle
) -> tuple[np.ndarray, np.ndarray]:
    """Return `count_per_class` of `indices` for each class plus random ones up to `min_count`, and the others."""
    is_selected = _rank_within_class(labels[indices]) < count_per_class
    extra_count = max(0, min_count - int(is_selected.sum()))
    extra_indices, remaining_indices = np.split(shuffle(indices[~is_selected]), [extra_count])
    return np.concatenate([indices[is_selected], extra_indices]), remaining_indices


def _propagate_roles(
    roles: np.ndarray, labels: np.ndarray, groups: np.ndarray, representatives: np.ndarray
) -> np.ndarray:
    """Return `roles`, with each labelled row given the role of its group's row in `representatives`."""
    role_by_group = dict(zip(groups[representatives], roles[representatives], strict=True))
    group_roles = pd.Series(groups).map(role_by_group).to_numpy()
    # An unlabelled duplicate of a test text would leak that text into training.
    unlabelled_roles = np.where(group_roles == "test", "unused", roles)
    return np.where(labels != "", group_roles, unlabelled_roles)


def _keep_classes_in_training(corpus: pd.DataFrame, groups: np.ndarray, roles: np.ndarray) -> None:
    """Change `roles` so that no class is lost because its texts are near duplicates of another class's."""
    labels = corpus["label"].to_numpy()
    is_validation = roles == "validation"
    for label in sorted(set(labels[is_validation]) - set(labels[roles == "train"])):
        first_group = groups[is_validation & (labels == label)][0]
        is_in_group = is_validation & (groups == first_group)
        has_distinct_texts = group_exact_duplicates(corpus["text"][is_in_group]).any()
        if has_distinct_texts:
            roles[is_in_group] = "train"


def _check_split(
    roles: np.ndarray, labels: np.ndarray, protocol: SplitProtocol, group_count: int, test_count: int
) -> None:
    labelled_count, duplicates_note = np.count_nonzero(labels != ""), ""
    if group_count < labelled_count:
        duplicates_note = (
            f" Duplicates and near duplicates stay on one side of a split, so the {labelled_count:,} labelled rows "
            f"count as {group_count:,}."
        )
    if (class_count := len(set(labels[roles == "train"]))) < 2:
        raise InputError(f"At least 2 classes are needed, but the training rows have {class_count}.{duplicates_note}")
    if (protocol.has_validation_part and "validation" not in roles) or (protocol.has_test_part and not test_count):
        raise InputError(
            f"There are too few labelled texts ({labelled_count:,}) for this split: none is left to validate or "
            f"test on.{duplicates_note}"
        )


def _select_stratified(labels: np.ndarray, count: int) -> np.ndarray:
    """Return bool [labels]: `count` rows with the classes in proportion, and at least one row of each class."""
    _, class_indices, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    ranks = _rank_within_class(labels)
    quantiles = np.where(ranks == 0, 0, (ranks + 0.5) / class_sizes[class_indices])
    is_selected = np.zeros(len(labels), dtype=bool)
    is_selected[np.argsort(quantiles, kind="stable")[: max(count, len(class_sizes))]] = True
    return is_selected


def _rank_within_class(labels: np.ndarray) -> np.ndarray:
    return pd.Series(labels).groupby(labels).cumcount().to_numpy()


def _resolve_size(size: float, row_count: int) -> int:
    """Return `size` if it is an integer, and otherwise that fraction of `row_count`, but at least 1."""
    return size if isinstance(size, int) else max(1, round(size * row_count))
