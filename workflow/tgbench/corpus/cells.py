"""Conversion of table cells to strings."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Rows = Iterator[list[Any]]
RowReader = Callable[[], Rows]
"""One candidate reader of a file, such as for one separator or one sheet. A blank line is an empty list."""

MAX_CELL_LENGTH = 1_000_000
# The shipped part that each name of a split stands for.
SPLIT_PARTS = {"train": "train", "training": "train", "test": "test"} | dict.fromkeys(
    ["dev", "val", "valid", "validation"], "validation"
)
MAX_COLUMN_COUNT = 16_384
# A signed number, or a run of signs, is not evaluated. No two adjacent quantifiers overlap, so matching is linear.
FORMULA_PATTERN = re.compile(r"\s*(?![+-][.,\d]+([eE][+-]?\d+)?%?\s*\Z|[+-]+\s*\Z)[=+@-]\s*\S")


def format_cell(cell: Any) -> str:
    """Return `cell` as a string: empty for None and NaN, JSON for a list or mapping, and UTF-8 for bytes."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        # Workbooks, and pandas in a column with missing values, store integers as floats.
        return "" if cell != cell else str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=format_cell)
    return "" if cell is None else str(cell)


def normalise_name(name: Any) -> str:
    """Return the column or sheet `name` with its case and whitespace normalised."""
    return " ".join(format_cell(name).split()).casefold()


def format_names(values: Iterable[Any]) -> str:
    """Return `values` quoted and comma-separated, for a message."""
    return ", ".join(map(repr, values))
