"""The column types and the dialect that a copy of a user's table keeps, for `predict` and `merge-labels`."""

import csv
import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from tgbench.corpus.delimited import Dialect
from tgbench.corpus.formats import open_parquet
from tgbench.corpus.tables import Table

log = logging.getLogger(__name__)


def read_fields(table: Table) -> list[pa.Field]:
    """Return the columns of `table`: with their types if it is Parquet, and otherwise as strings."""
    if table.file.format != "parquet":
        return [pa.field(name, pa.string()) for name in table.header]
    with open_parquet(table.file.path) as file:
        return list(file.schema_arrow)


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
