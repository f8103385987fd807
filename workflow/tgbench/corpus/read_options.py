"""The options that resolve ambiguities in a user's file."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from tgbench.schema import StrictModel

Column = str | int
"""A name, or a number counted from 1."""
TextColumns = Column | Annotated[tuple[Column, ...], Field(min_length=1)]
"""One column, or several that are joined into one text."""


class ReadOptions(StrictModel):
    """The `layout` of a dataset in a config, and the command-line options of the same names. None is detected."""

    encoding: str | None = None
    separator: str | None = None
    """One character, `tab` or `none`."""
    quotes: bool | None = None
    """False reads quotation marks as part of the text."""
    header: bool | None = None
    """By default a file has none if its columns are given by number."""
    sheet: str | None = None
    similar_labels: Literal["refuse", "merge", "keep"] = "refuse"
    """Labels such as `Bug` and `bug`, or `1` and `1.0`."""
    unlabelled: str | int | None = None
    """A label that marks an unlabelled row, such as -1. An empty string makes every non-blank label a class."""


def list_columns(columns: Column | Sequence[Column]) -> list[Column]:
    """Return `columns`, which is one column or several, as a list."""
    return [columns] if isinstance(columns, str | int) else list(columns)


def format_option(flag: str, key: str = "") -> str:
    """Return the option `--flag` and its config key, which is `key` or else `flag`, for an error message."""
    return f"--{flag} (in a config, layout.{key or flag})"
