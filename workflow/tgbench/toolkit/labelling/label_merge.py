"""Writing a copy of a user's file with new and corrected labels, in its own format or converted."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import pyarrow as pa
from tqdm import tqdm

from tgbench.corpus.cells import FORMULA_PATTERN, format_cell
from tgbench.corpus.delimited import DEFAULT_SEPARATORS, DelimitedReader
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.tables import Table, is_empty
from tgbench.corpus.text_files import TextFile
from tgbench.errors import InputError, create_unknown_name_error
from tgbench.files import write_atomically
from tgbench.toolkit.editing.column_edit import ColumnEdit, convert_labels, infer_type
from tgbench.toolkit.editing.delimited_edit import edit_delimited
from tgbench.toolkit.editing.json_edit import edit_json
from tgbench.toolkit.editing.parquet_edit import edit_parquet
from tgbench.toolkit.editing.workbook_edit import edit_workbook
from tgbench.toolkit.labelling.row_import import import_labels
from tgbench.toolkit.tables.labelled_file import DEFAULT_LABEL_COLUMN, LabelledFile
from tgbench.toolkit.tables.table_copy import read_class_labels, read_schema
from tgbench.toolkit.writers import write_table

BATCH_SIZE = 2048


def write_merged_file(
    file: LabelledFile, labels_path: Path, output_path: Path, read_options: ReadOptions, escape_formulas: bool
) -> tuple[dict[int, str], dict[int, str]]:
    """Copy `file` to `output_path` with the labels in `labels_path`. Return the old and new labels by row number."""
    table = _infer_missing_suffix(file.open_table())
    old_labels = dict(zip(file.row_numbers.tolist(), file.labels, strict=True))
    changes = import_labels(labels_path, file, table)
    edit = _create_edit(file, table, changes, old_labels)
    if _has_same_format(table, output_path.suffix.lower()):
        _write_edited_file(edit, output_path, read_options, escape_formulas)
    else:
        _write_converted_table(edit, output_path, escape_formulas)
    return old_labels, changes


def _infer_missing_suffix(table: Table) -> Table:
    """Return `table`, as that of a `.csv` or `.tsv` file if it is delimited and has no suffix, as a stream has none."""
    if table.file.suffix or not isinstance(table.reader, DelimitedReader):
        return table
    return replace(table, file=replace(table.file, suffix=".tsv" if table.reader.separator == "\t" else ".csv"))


def _create_edit(file: LabelledFile, table: Table, labels: dict[int, str], old_labels: dict[int, str]) -> ColumnEdit:
    if not file.label_column:
        return ColumnEdit(table, len(table.header), DEFAULT_LABEL_COLUMN, labels, pa.string())
    index = table.column_indices[-1]
    if table.file.format in ("delimited", "fasttext"):
        return ColumnEdit(table, index, table.header[index], labels, pa.string())
    if class_labels := read_class_labels(table, index):
        if unknown_labels := sorted(set(labels.values()) - class_labels.keys()):
            raise create_unknown_name_error(f"class in the schema of {file.path}:", unknown_labels[0], class_labels)
        cells = {number: class_labels[label] for number, label in labels.items()}
        return ColumnEdit(table, index, table.header[index], cells, read_schema(table)[index].type)
    old_cells = {number: cells[index] for number, cells in table if not is_empty([cells[index]])}
    is_parquet = table.file.format == "parquet"
    data_type = read_schema(table)[index].type if is_parquet else infer_type(list(old_cells.values()))
    return ColumnEdit(table, index, table.header[index], *convert_labels(labels, old_labels, old_cells, data_type))


def _has_same_format(table: Table, output_suffix: str) -> bool:
    if table.file.format == "workbook" and output_suffix == ".xlsx" != table.file.suffix:
        raise InputError(
            f"{table.file.path} cannot be copied to .xlsx with its other sheets and formulas. "
            "Save it as .xlsx first, or give --out another suffix to convert only its table."
        )
    return table.file.format != "fasttext" and output_suffix == table.file.suffix.replace(".ndjson", ".jsonl")


def _write_edited_file(edit: ColumnEdit, output_path: Path, read_options: ReadOptions, escape_formulas: bool) -> None:
    file = edit.table.file
    with write_atomically(output_path.resolve()) as temporary_path:
        if file.format == "parquet":
            edit_parquet(edit, temporary_path)
        elif file.format == "workbook":
            edit_workbook(edit, temporary_path)
        elif file.format == "json":
            edit_json(
                edit, temporary_path, TextFile.from_path(file.path, file.detected_encoding or read_options.encoding)
            )
        else:
            edit_delimited(edit, temporary_path, escape_formulas)


def _write_converted_table(edit: ColumnEdit, output_path: Path, escape_formulas: bool) -> None:
    table, fields = edit.table, list(read_schema(edit.table))
    fields[edit.index : edit.index + 1] = [pa.field(edit.name, edit.data_type)]
    would_escape = escape_formulas and output_path.suffix.lower() in DEFAULT_SEPARATORS

    def generate_rows() -> Iterator[list[Any]]:
        for number, cells in tqdm(table, desc="Writing", unit=" rows", delay=5):
            other_cells = cells[: edit.index] + cells[edit.index + 1 :]
            if would_escape and (formula := next(filter(FORMULA_PATTERN.match, map(format_cell, other_cells)), "")):
                raise InputError(
                    f"{table.file.path}, row {number}: a spreadsheet would evaluate {formula[:40]!r} in {output_path}, "
                    "and escaping would change it. Give --out another suffix, or pass --no-escape-formulas."
                )
            cells += [None] * edit.adds_column
            cell = edit.cells.get(number, cells[edit.index])
            cells[edit.index] = None if edit.data_type != pa.string() and is_empty([cell]) else cell
            yield cells

    # The options that read the file by column number would read a header as a labelled row.
    has_header = table.has_header or edit.adds_column
    batches = map(list, batched(generate_rows(), BATCH_SIZE))
    write_table(output_path, pa.schema(fields), batches, None, escape_formulas, has_header)
