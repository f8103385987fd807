"""Selected rows of a user's file with their row numbers, for a person to label and `merge-labels` to read back."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from tgbench.corpus.cells import format_cell, normalise_name
from tgbench.corpus.delimited import DEFAULT_SEPARATORS, Dialect
from tgbench.corpus.tables import Table
from tgbench.toolkit.tables.labelled_file import DEFAULT_LABEL_COLUMN, LabelledFile
from tgbench.toolkit.writers import escape_formula_cells, write_table

ROW_COLUMN = "row"
ORIGINAL_LABEL_COLUMN = "original_label"
"""A copy of each exported label, which shows `merge-labels` whether the label was edited."""


def export_rows(
    file: LabelledFile,
    indices: Sequence[int],
    added_columns: Mapping[str, Sequence[Any]],
    output_path: Path | None,
    escape_formulas: bool,
) -> None:
    """Write each row's number, its cells, an empty label column if `file` has none, and `added_columns`.

    Rows that have labels also get ORIGINAL_LABEL_COLUMN.

    Args:
        file: The file.
        indices: Rows of `file.corpus`, in the order to write.
        added_columns: A value for each of `indices`, by column name. A name that `file` has gets a suffix.
        output_path: The output file, or None for CSV on standard output.
        escape_formulas: As for `write_table`, but also on standard output, because these rows are for a spreadsheet.
    """
    table, row_numbers = file.open_table(), file.row_numbers[list(indices)].tolist()
    selected_numbers = set(row_numbers)
    cells_by_number = {number: cells for number, cells in table if number in selected_numbers} if row_numbers else {}
    if not file.label_column:
        added_columns = {DEFAULT_LABEL_COLUMN: [""] * len(row_numbers), **added_columns}
    if any(labels := file.labels.iloc[list(indices)].tolist()):
        added_columns = {**added_columns, ORIGINAL_LABEL_COLUMN: labels}
    names = [*table.header, *(get_unused_name(name, table.header) for name in added_columns)]
    schema = pa.schema([(get_unused_name(ROW_COLUMN, table.header), pa.int64()), *((n, pa.string()) for n in names)])
    rows: list[list[Any]] = [
        [number, *cells_by_number[number], *added_cells]
        for number, *added_cells in zip(row_numbers, *added_columns.values(), strict=True)
    ]
    if escape_formulas and not output_path:
        header, *rows = escape_formula_cells([schema.names, *rows], Dialect())
        schema = pa.schema((name, pa.string()) for name in header)
    is_ascii = all(format_cell(cell).isascii() for row in [schema.names, *rows] for cell in row)
    dialect = _choose_dialect(table, output_path, is_ascii)
    write_table(output_path, schema, filter(None, [rows]), dialect, escape_formulas)


def get_unused_name(name: str, header: Iterable[str]) -> str:
    """Return `name`, with a suffix such as `_2` if `header` has it."""
    used_names = set(map(normalise_name, header))
    candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in used_names)


def _choose_dialect(table: Table, output_path: Path | None, is_ascii: bool) -> Dialect | None:
    """Return UTF-8 with the separator of `table`. Excel needs a byte-order mark to read it, unless `is_ascii`."""
    if not output_path or (suffix := output_path.suffix.lower()) not in DEFAULT_SEPARATORS:
        return None
    dialect = (table.get_dialect() if suffix == table.file.suffix else None) or Dialect(DEFAULT_SEPARATORS[suffix])
    return replace(dialect, quoting=csv.QUOTE_MINIMAL, encoding="utf-8" if is_ascii else "utf-8-sig")
