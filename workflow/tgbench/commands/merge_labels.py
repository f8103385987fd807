"""`tgbench merge-labels`: a copy of a file with the labels that a person gave to rows exported from it."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from tqdm import tqdm

from tgbench.commands.input_stream import spool_input
from tgbench.commands.labelled_file import DEFAULT_LABEL_COLUMN, LabelledFile, open_labelled_file
from tgbench.commands.row_export import ROW_COLUMN, get_unused_name
from tgbench.commands.table_copy import read_fields, select_dialect
from tgbench.corpus.cells import format_cell, format_names, normalise_name
from tgbench.corpus.labels import match_labels
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.row_values import join_text, parse_label_cell
from tgbench.corpus.tables import Table, is_empty, open_table
from tgbench.corpus.writers import check_output_path, write_table
from tgbench.errors import InputError
from tgbench.outputs import check_no_overlap, lock_output

BATCH_SIZE = 2048
MAX_NAMED_CLASS_COUNT = 10
log = logging.getLogger(__name__)


class NewLabel(NamedTuple):
    """A row of the file of labels. `location` is for error messages."""

    row_number: str
    text: str
    label: str
    location: str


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
    """Write a file's rows with new and corrected labels, and print how many there were.

    Args:
        path: The file or stream that the rows were exported from.
        labels_path: The output of `suggest`, or label_issues.csv, with its label column edited.
        output_path: The output file.
        text_columns: The columns to join into the text, which must be equal in both files.
        label_column: The column of labels, as for `open_labelled_file`. It is added if `path` has none.
        read_options: The options for reading `path`.
        overwrite: Whether an existing `output_path` may be replaced.
        escape_formulas: Passed to `write_table`.
    """
    check_no_overlap([output_path], [path, labels_path])
    with lock_output(output_path):
        check_output_path(output_path, overwrite)
        with (
            open_labelled_file(path, text_columns, label_column, read_options, needs_classes=False) as file,
            spool_input(labels_path) as readable_path,
        ):
            table = file.open_table()
            old_labels = dict(zip(file.row_numbers.tolist(), file.labels, strict=True))
            labels = _check_labels(file, list(_read_labels(readable_path, file, table)))
            labels = _match_classes(file, labels)
            changes = {number: label for number, label in labels.items() if label != old_labels[number]}
            _write_rows(file, table, changes, output_path, escape_formulas)
    if new_classes := sorted(set(changes.values()) - set(old_labels.values())):
        log.info(f"New classes ({len(new_classes):,}): {format_names(new_classes[:MAX_NAMED_CLASS_COUNT])}.")
    changed_count = sum(bool(old_labels[number]) for number in changes)
    print(f"Wrote {output_path}. Labels added: {len(changes) - changed_count:,}. Labels changed: {changed_count:,}.")


def _read_labels(path: Path, file: LabelledFile, table: Table) -> Iterator[NewLabel]:
    """Yield the rows of the export at `path` that have a label. `table` is that of `file`."""
    export = open_table(path, [get_unused_name(ROW_COLUMN, table.header)], ReadOptions(quotes=True))
    source_header, header = list(map(normalise_name, table.header)), list(map(normalise_name, export.header))
    source_indices = table.column_indices + ([] if file.label_column else [len(source_header)])
    source_header.append(DEFAULT_LABEL_COLUMN)
    column_indices = []
    for source_index in source_indices:
        # A name may be empty or repeated if the columns are given by number.
        name = source_header[source_index]
        matches = [index for index, other_name in enumerate(header) if other_name == name]
        if len(matches) <= (occurrence := source_header[:source_index].count(name)):
            raise InputError(f"{path} has no column {name!r}. Found: {format_names(export.header)}.")
        column_indices.append(matches[occurrence])
    *text_indices, label_index = column_indices
    for number, cells in export:
        location = f"{path}, row {number}"
        if not is_empty(cells) and (
            label := parse_label_cell(cells[label_index], file.read_options.unlabelled, location)
        ):
            text = join_text((cells[index] for index in text_indices), location)
            yield NewLabel(format_cell(cells[export.column_indices[0]]).strip(), text, label, location)


def _check_labels(file: LabelledFile, new_labels: list[NewLabel]) -> dict[int, str]:
    """Return the label for each row number, after checking that the row of `file` still has the same text."""
    texts = dict(zip(map(str, file.row_numbers), file.texts, strict=True))
    labels: dict[int, str] = {}
    for row_number, text, label, location in new_labels:
        if row_number not in texts or _get_comparable_text(texts[row_number]) != _get_comparable_text(text):
            raise InputError(
                f"{location}: row {row_number!r} of {file.path} does not have the text {text[:40]!r}. "
                "Merge into the file that the rows were taken from. If a spreadsheet replaced characters, save the "
                "labels as .xlsx or as CSV UTF-8."
            )
        if labels.setdefault(int(row_number), label) != label:
            raise InputError(
                f"{location}: row {row_number} has both {labels[int(row_number)]!r} and {label!r} as labels."
            )
    return labels


def _match_classes(file: LabelledFile, labels: dict[int, str]) -> dict[int, str]:
    """Return `labels`, each spelled as the class of `file` that it stands for, if any."""
    classes = sorted(set(file.labels) - {""})
    distinct_labels = [label for label, _ in Counter(labels.values()).most_common()]
    matches = match_labels(distinct_labels, classes, file.read_options.similar_labels)
    return {number: matches[label] for number, label in labels.items()}


def _get_comparable_text(text: str) -> str:
    """Return `text` without the apostrophes of escaped formulas, and the whitespace that a spreadsheet may change."""
    return "".join(text.replace("'", "").split())


def _cast_labels(labels: list[str], data_type: pa.DataType) -> pa.Array:
    """Return `labels` as `data_type` if it represents each of them exactly, and otherwise as strings."""
    strings = pa.array(labels, pa.string())
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        # A dictionary's index type may be too narrow for a new class.
        array = strings.cast(data_type.value_type if pa.types.is_dictionary(data_type) else data_type)
        if list(map(format_cell, array.to_pylist())) == labels:
            return array
    return strings


def _write_rows(
    file: LabelledFile, table: Table, labels: dict[int, str], output_path: Path, escape_formulas: bool
) -> None:
    fields = read_fields(table)
    label_index = table.column_indices[-1] if file.label_column else len(fields)
    if not file.label_column:
        fields.append(pa.field(DEFAULT_LABEL_COLUMN, pa.string()))
    label_array = _cast_labels(list(labels.values()), fields[label_index].type)
    fields[label_index] = fields[label_index].with_type(label_array.type)
    label_cells = dict(zip(labels, label_array.to_pylist(), strict=True))

    def generate_rows() -> Iterator[list[Any]]:
        for number, cells in tqdm(table, desc="Writing", unit=" rows", delay=5):
            cells = cells if file.label_column else [*cells, None]
            cells[label_index] = label_cells.get(number, cells[label_index])
            yield cells

    batches = map(list, batched(generate_rows(), BATCH_SIZE))
    dialect = select_dialect(table, output_path, set(labels.values()))
    # The options that read `file` by column number would read a header as a labelled row.
    has_header = table.has_header or not file.label_column
    write_table(output_path, pa.schema(fields), batches, dialect, escape_formulas, has_header)
