"""Reading a value as one class label or as no label, by the same rules in files and in Python."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from tgbench.errors import InputError

SIGNED_CLASSES = {"-1", "0", "1"}
DECIMAL_NUMBER = re.compile(r"[+-]?(?:\d*\.)?\d+")


def parse_label(value: Any, location: str) -> Any:
    """Reduce a label as annotation tools store it to a scalar.

    Args:
        value: A scalar, UTF-8 bytes, a list of at most one label, or a mapping from labels to true and false.
        location: Where `value` is from, such as "data.jsonl, row 3". Error messages start with it.

    Returns:
        The label, or None for None, NaN, a blank string, an empty list or a mapping without a true value.

    Raises:
        InputError: `value` contains several labels, or cannot be interpreted.
    """
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        value = _get_true_keys(value, location)
    if isinstance(value, list | tuple | set | frozenset):
        labels = list(dict.fromkeys(parse_label(item, location) for item in value))
        labels = [label for label in labels if label is not None]
        if len(labels) > 1:
            raise InputError(
                f"{location} has {len(labels)} labels ({', '.join(map(repr, labels[:5]))}). "
                "Multi-label data is not supported: give each text one label."
            )
        return labels[0] if labels else None
    if isinstance(value, bytes):
        try:
            value = value.decode()
        except UnicodeDecodeError:
            raise InputError(f"{location}: the label {value!r} is not valid UTF-8.") from None
    if isinstance(value, str):
        return value if value.strip() else None
    return None if pd.isna(value) is True else value


def format_label(label: Any) -> str:
    """Return `label` in the form that is compared with options and settings: -1, -1.0 and "-1.0" all give "-1"."""
    text = str(label).strip()
    integer, point, fraction = text.partition(".")
    return integer if point and integer.removeprefix("-").isdecimal() and not fraction.strip("0") else text


def fold_label(label: str) -> str:
    """Return a key that is equal for labels that may be one class, such as `Bug` and `bug`, or `1` and `1.0`."""
    return format_label(unicodedata.normalize("NFKC", label).casefold().rstrip("."))


def match_labels(labels: Iterable[str], classes: Sequence[str], similar_labels: str) -> dict[str, str]:
    """Map each of the distinct `labels` to the one of `classes` that it stands for, or else to a new class.

    A label is similar to a class, or to an earlier label, with the same `fold_label` or the same numeric value,
    because a spreadsheet saves `007` as `7`. `similar_labels` is `refuse`, `merge` or `keep`.
    """
    if similar_labels not in ("refuse", "merge", "keep"):
        raise InputError(f"similar_labels must be refuse, merge or keep, got {similar_labels!r}.")

    def compute_key(label: str) -> str | Decimal:
        key = fold_label(label)
        return Decimal(key) if DECIMAL_NUMBER.fullmatch(key) else key

    # The number 1.0 is the class 1, as a column with missing values holds it.
    exact_classes = {format_label(name): name for name in classes} | {name: name for name in classes}
    similar_classes = {compute_key(name): name for name in classes}
    matches = {}
    for label in labels:
        match = exact_classes.get(label) or exact_classes.get(format_label(label))
        if not match and similar_labels != "keep":
            match = similar_classes.setdefault(compute_key(label), label)
            if match != label and similar_labels == "refuse":
                raise InputError(
                    f"The label {label!r} may be the class {match!r}. "
                    "Choose `merge` or `keep` with --similar-labels (similar_labels=)."
                )
        matches[label] = match or label
    return matches


def check_minus_one(labels: Iterable[Any], remedy: str) -> None:
    """Refuse a label -1 that may be a class or, as in scikit-learn, the marker of unlabelled rows.

    It is a class beside 1 alone, beside other negative numbers, and within -1, 0 and 1 unless most rows have it. Call
    this only if the user has not said which values mark unlabelled rows.

    Args:
        labels: The label of each labelled row, as a number or a string.
        remedy: The sentence that ends the message, naming the option or parameter that resolves the ambiguity.
    """
    counts = Counter(map(format_label, labels))
    classes, is_majority = set(counts), 2 * counts["-1"] > counts.total()
    if "-1" not in classes or classes == {"-1", "1"} or (classes <= SIGNED_CLASSES and not is_majority):
        return
    other_classes = sorted(classes - {"-1"})
    for label in other_classes:
        with suppress(ValueError):
            if float(label) < 0:
                return
    class_list = ", ".join(other_classes[:5]) + (", ..." if other_classes[5:] else "")
    raise InputError(
        f"The label -1 is ambiguous beside {class_list or 'no other label'}: it may be a class or mark unlabelled "
        f"rows. {remedy}"
    )


def _get_true_keys(mapping: Mapping[Any, Any], location: str) -> list[Any]:
    for key, flag in mapping.items():
        if flag is not None and not (np.isscalar(flag) and flag in (0, 1)):
            raise InputError(
                f"{location}: a label mapping needs the values true and false, or 1 and 0, but {key!r} is {flag!r}."
            )
    return [key for key, flag in mapping.items() if flag]
