"""`tgbench merge-labels`: a copy of a file with the labels that a person gave to rows exported from it."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import pyarrow as pa
from tqdm import tqdm

from tgbench.commands.input_stream import spool_input
from tgbench.commands.labelled_file import DEFAULT_LABEL_COLUMN, LabelledFile, open_labelled_file
from tgbench.commands.row_import import import_labels
from tgbench.commands.table_copy import read_class_labels, read_schema
from tgbench.corpus.cells import FORMULA_PATTERN, format_cell, format_names
from tgbench.corpus.delimited import DEFAULT_SEPARATORS, DelimitedReader
from tgbench.corpus.editing.column_edit import ColumnEdit, convert_labels, infer_type
from tgbench.corpus.editing.delimited_edit import edit_delimited
from tgbench.corpus.editing.json_edit import edit_json
from tgbench.corpus.editing.parquet_edit import edit_parquet
from tgbench.corpus.editing.workbook_edit import edit_workbook
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.tables import Table, is_empty
from tgbench.corpus.text_files import TextFile
from tgbench.corpus.writers import check_output_path, write_table
from tgbench.errors import InputError, create_unknown_name_error
from tgbench.files import write_atomically
from tgbench.outputs import check_no_overlap, lock_output

BATCH_SIZE = 2048
MAX_NAMED_CLASS_COUNT = 10
log = logging.getLogger(__name__)


def merge_labels(
    path: Path,
    labels_path: Path,
    output_path: Path,
    *,
    text_columns: list[str],
    label_column: str | None,
    read_options: ReadOptions,
    overwrite: bool,
    escape_formulas: bool,
) -> None:
    """Copy a file with new and corrected labels and no other change, and print how many there were.

    Args:
        path: The file or stream that the rows were exported from.
        labels_path: The output of `suggest`, or label_issues.csv, with its label column edited.
        output_path: The output file. With another suffix than `path`, it gets only the table, converted.
        text_columns: The columns to join into the text, which must be equal in both files.
        label_column: The column of labels, as for `open_labelled_file`. It is added if `path` has none.
        read_options: The options for reading `path`.
        overwrite: Whether an existing `output_path` may be replaced.
        escape_formulas: Whether a label that a spreadsheet would evaluate is escaped in a `.csv` or `.tsv` file.
    """
    check_no_overlap([output_path], [path, labels_path])
    with lock_output(output_path):
        check_output_path(output_path, overwrite)
        with (
            open_labelled_file(path, text_columns, label_column, read_options, needs_classes=False) as file,
            spool_input(labels_path) as readable_path,
        ):
            table = _infer_missing_suffix(file.open_table())
            old_labels = dict(zip(file.row_numbers.tolist(), file.labels, strict=True))
            changes = import_labels(readable_path, file, table)
            edit = _create_edit(file, table, changes, old_labels)
            if _has_same_format(table, output_path.suffix.lower()):
                _write_edited_file(edit, output_path, read_options, escape_formulas)
            else:
                _write_converted_table(edit, output_path, escape_formulas)
    if new_classes := sorted(set(changes.values()) - set(old_labels.values())):
        log.info(f"New classes ({len(new_classes):,}): {format_names(new_classes[:MAX_NAMED_CLASS_COUNT])}.")
    changed_count = sum(bool(old_labels[number]) for number in changes)
    print(f"Wrote {output_path}. Labels added: {len(changes) - changed_count:,}. Labels changed: {changed_count:,}.")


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
