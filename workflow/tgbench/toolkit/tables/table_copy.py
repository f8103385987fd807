"""The column types and the dialect that a copy of a user's table keeps, for `predict` and `merge-labels`."""

import csv
import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from tgbench.corpus.delimited import Dialect
from tgbench.corpus.formats import open_parquet
from tgbench.corpus.huggingface_labels import ClassLabel, get_class_names
from tgbench.corpus.row_values import parse_label_cell
from tgbench.corpus.tables import Table

log = logging.getLogger(__name__)


def read_schema(table: Table) -> pa.Schema:
    """Return the columns of `table`: with their types and metadata if it is Parquet, and otherwise as strings."""
    if table.file.format != "parquet":
        return pa.schema((name, pa.string()) for name in table.header)
    with open_parquet(table.file.path) as file:
        return file.schema_arrow


def read_class_labels(table: Table, index: int) -> dict[str, ClassLabel]:
    """Return the cell of each class that the schema of `table` names for its column at `index`, by label."""
    names = get_class_names(read_schema(table), index)
    cells = (ClassLabel.from_code(code, names) for code in range(len(names)))
    return {parse_label_cell(cell, None, str(table.file.path)): cell for cell in cells}


def select_dialect(table: Table, output_path: Path | None, labels: Iterable[str]) -> Dialect | None:
    """Return the dialect of `table` if `output_path` has the same suffix, and otherwise None.

    Its quoting or encoding is changed if it cannot represent the `labels` that the copy adds.
    """
    if not (output_path and output_path.suffix.lower() == table.file.suffix and (dialect := table.get_dialect())):
        return None
    added_characters = "".join(labels)
    if dialect.quoting == csv.QUOTE_NONE and set(f"{added_characters}._") & {dialect.separator, "\r", "\n"}:
        log.warning(f"A class name contains the separator {dialect.separator!r}, so the output uses quotation marks.")
        dialect = replace(dialect, quoting=csv.QUOTE_MINIMAL)
    try:
        added_characters.encode(dialect.encoding)
    except UnicodeError:
        log.warning(f"{dialect.encoding} cannot encode the class names, so the output is UTF-8.")
        dialect = replace(dialect, encoding="utf-8-sig")
    return dialect
