"""Extracting a row's text and label from its cells."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from tgbench.corpus.cells import FORMULA_PATTERN, MAX_CELL_LENGTH, format_cell
from tgbench.corpus.labels import format_label, parse_label
from tgbench.errors import InputError

# A list of strings or a mapping, as pandas or a JSON encoder writes it into a CSV cell.
SERIALISED_COLLECTION = re.compile(r"""\[\s*(['"].*)?\]|\{\s*(['"][^:]*:.*)?\}""", re.DOTALL)


def join_text(cells: Iterable[Any], location: str) -> str:
    """Return the non-empty `cells`, stripped and joined with spaces. Error messages start with `location`."""
    try:
        parts = [cell.decode() if isinstance(cell, bytes) else format_cell(cell) for cell in cells]
    except UnicodeError:
        raise InputError(f"{location}: the text is binary, and not valid UTF-8.") from None
    text = " ".join(filter(None, map(str.strip, parts)))
    if len(text) > MAX_CELL_LENGTH:
        raise InputError(f"{location}: the text is over the limit of {MAX_CELL_LENGTH:,} characters.")
    return text


def parse_label_cell(cell: Any, unlabelled: str | int | None, location: str) -> str:
    """Return the class name in `cell`, or an empty string if it has none or equals the marker `unlabelled`.

    Lists and mappings are reduced by `parse_label`, also when serialised. Error messages start with `location`.
    """
    if isinstance(cell, str) and SERIALISED_COLLECTION.fullmatch(cell.strip()):
        cell = _deserialise_collection(cell.strip())
    if isinstance(cell, list) and all(isinstance(item, tuple) and len(item) == 2 for item in cell):
        cell = dict(cell)  # Parquet's map type.
    label = _normalise_label(parse_label(cell, location))
    return "" if unlabelled is not None and format_label(label) == format_label(_normalise_label(unlabelled)) else label


def _normalise_label(label: Any) -> str:
    """Return `label` in NFC, without stray whitespace or the apostrophe that escapes a formula in a written CSV."""
    text = format_cell(label)
    if text.startswith("'") and FORMULA_PATTERN.match(text[1:]):
        text = text[1:]
    return " ".join(unicodedata.normalize("NFC", text).split())


def _deserialise_collection(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # NumPy prints no commas, and Python would concatenate the adjacent strings.
        return ast.literal_eval(re.sub(r"""(['"])\s+(['"])""", r"\1, \2", text))
    return text
