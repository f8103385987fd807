"""Class names and descriptions as training rows.

Each class gets one row, after the rows of the corpus. It is always trained on, and never validated or tested on.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tgbench.corpus.cells import format_cell, format_names, normalise_name
from tgbench.corpus.delimited import DEFAULT_SEPARATORS
from tgbench.corpus.formats import inspect_file
from tgbench.corpus.labels import fold_label, format_label, parse_label
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.row_values import join_text, parse_label_cell
from tgbench.corpus.tables import is_empty, open_table
from tgbench.corpus.text_files import TextFile
from tgbench.errors import InputError

ClassNames = Iterable[str] | Mapping[Any, str]
"""The labels, or a description for each label."""

CLASS_NAME_PART = "class_name"
"""The value of a corpus table's column `shipped` in the row of a class name."""
WORD_BOUNDARY = re.compile(r"[\s_-]+|(?<=[a-z]{2})(?=[A-Z][a-z])")
DESCRIPTION_SEPARATOR = re.compile(r"\t|:(?:\s|$)")


def parse_class_names(class_names: ClassNames | None, labels: Iterable[Any]) -> tuple[list[str], list[Any]]:
    """Return the text and the label of each class's row, in order of the labels as strings.

    Args:
        class_names: The labels, a description for each, or None for no rows.
        labels: The labels of the corpus. None and "" mark unlabelled rows.

    Raises:
        InputError: `class_names` is malformed, or does not match `labels`.
    """
    if class_names is None:
        return [], []
    if isinstance(class_names, str | bytes) or not isinstance(class_names, Iterable):
        raise InputError(f"class_names must be a list of names or a mapping to descriptions, got {class_names!r}.")
    items = class_names.items() if isinstance(class_names, Mapping) else ((name, "") for name in class_names)
    descriptions = {parse_label(label, "class_names"): description for label, description in items}
    if not descriptions or None in descriptions:
        raise InputError(f"class_names must not be empty or have a blank name, got {class_names!r}.")
    names = sorted(descriptions, key=str)
    _check_against_labels(names, set(labels) - {None, ""})
    return [_build_text(name, descriptions[name]) for name in names], names


def read_class_names(path: Path) -> dict[str, str]:
    """Return the description of each label in the file at `path`, which is empty if it has only a name.

    The file is a table with the column `label` and optionally `description`, or else has one line for each class:
    `NAME` or `NAME: DESCRIPTION`.
    """
    file = inspect_file(path, ReadOptions())
    is_table = file.format != "delimited" or file.suffix in DEFAULT_SEPARATORS
    entries = []
    for row_number, label, description in _read_table(path) if is_table else _read_lines(path):
        location = f"{path}, row {row_number}"
        entries.append((parse_label_cell(label, None, location), join_text([description], location)))
        if not entries[-1][0]:
            raise InputError(f"{location}: the description {format_cell(description)!r} has no label.")
    if repeated := [label for label, count in Counter(label for label, _ in entries).items() if count > 1]:
        raise InputError(f"{path} lists {format_names(repeated[:5])} more than once. Give each class one row.")
    if not entries:
        raise InputError(f"{path} lists no classes.")
    return dict(entries)


def _read_table(path: Path) -> list[tuple[int, Any, Any]]:
    try:
        table = open_table(path, ["label"], ReadOptions())
    except InputError as error:
        cause = str(error).partition(" Without a header")[0]
        raise InputError(
            f"{cause} A table of class names has the columns label and, optionally, description."
        ) from None
    if "description" in map(normalise_name, table.header):
        table = open_table(path, ["label", "description"], ReadOptions())
    label_index, *description_indices = table.column_indices
    return [
        (row_number, cells[label_index], cells[description_indices[0]] if description_indices else "")
        for row_number, cells in table
        if not is_empty(cells)
    ]


def _read_lines(path: Path) -> list[tuple[int, Any, Any]]:
    lines = enumerate(TextFile.from_path(path, None).read_lines(), 1)
    split_lines = [(number, DESCRIPTION_SEPARATOR.split(line, maxsplit=1)) for number, line in lines if line.strip()]
    return [(number, name, "".join(description)) for number, (name, *description) in split_lines]


def _split_words(label: Any) -> str:
    """Return `label` as words: `card_arrival`, `card-arrival` and `cardArrival` each give two."""
    return WORD_BOUNDARY.sub(" ", format_label(label)).strip()


def _build_text(label: Any, description: Any) -> str:
    if not isinstance(description, str):
        raise InputError(f"The description of the class {label!r} must be a string, got {description!r}.")
    name = _split_words(label)
    parts = [name if any(map(str.isalpha, name)) else "", description.strip()]
    if not any(parts):
        raise InputError(f"The class name {label!r} has no letters, so it needs a description.")
    return ": ".join(filter(None, parts))


def _check_against_labels(names: list[Any], labels: set[Any]) -> None:
    # A label that is among `names` is not a misspelling of another name: `-1` and `1` have the same words.
    label_by_words = {_split_words(label).casefold(): label for label in sorted(labels - set(names), key=str)}
    name_by_key: dict[str, Any] = {}
    for name in names:
        first_name = name_by_key.setdefault(fold_label(str(name)), name)
        if first_name != name and not {first_name, name} <= labels:
            raise InputError(f"The class names {first_name!r} and {name!r} may be one class. Remove or rename one.")
        if name not in labels and (label := label_by_words.get(_split_words(name).casefold())) is not None:
            raise InputError(f"The class name {name!r} differs from the label {label!r} only in form. Use {label!r}.")
    if labels and labels.isdisjoint(names):
        raise InputError(
            f"No class name ({format_names(names[:5])}) is one of the labels "
            f"({format_names(sorted(labels, key=str)[:5])}). List each class by its label, with a description."
        )
