"""The labels that a person typed into rows of `export_rows`, checked against the file that they are merged into."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tgbench.corpus.cells import format_cell, format_names, normalise_name
from tgbench.corpus.labels import match_labels
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.row_values import join_text, parse_label_cell
from tgbench.corpus.tables import Row, Table, is_empty, open_table
from tgbench.corpus.user_dataset import check_file_size
from tgbench.errors import InputError
from tgbench.toolkit.labelling.row_export import ORIGINAL_LABEL_COLUMN, ROW_COLUMN, get_unused_name
from tgbench.toolkit.tables.labelled_file import DEFAULT_LABEL_COLUMN, LabelledFile


class ExportedRow(NamedTuple):
    """A row of the export. `location` is for error messages."""

    number: str
    cells: Row
    """In the order of the file's columns, with None for those that the export lacks."""
    label: str
    original_label: str
    """The label that the row was exported with: empty in the output of `suggest`."""
    suggested_label: str
    location: str


def import_labels(path: Path, file: LabelledFile, table: Table) -> dict[int, str]:
    """Return the labels that were edited in the export at `path` and differ from those of `file`, by row number.

    Args:
        path: The output of `suggest`, or label_issues.csv.
        file: The file to merge into.
        table: The table of `file`.

    Raises:
        InputError: An edited row has another text in `file`, or a label that is newer than the export.
    """
    rows = list(_read_export(path, file, table))
    numbers = {row.number for row in rows} & set(map(str, file.row_numbers))
    source_rows = {str(number): cells for number, cells in table if str(number) in numbers}
    edited_rows = [row for row in rows if row.label and row.label != row.original_label]
    if not any(row.label for row in rows):
        _check_other_columns(rows, source_rows, table)
    old_labels = dict(zip(map(str, file.row_numbers), file.labels, strict=True))
    distinct_labels = [label for label, _ in Counter(row.label for row in edited_rows).most_common()]
    classes = match_labels(distinct_labels, sorted(set(file.labels) - {""}), file.read_options.similar_labels)
    labels: dict[str, str] = {}
    for row in edited_rows:
        _check_text(row, source_rows.get(row.number), file, table.column_indices[: len(file.text_columns)])
        label, old_label = classes[row.label], old_labels[row.number]
        if labels.setdefault(row.number, label) != label:
            raise InputError(
                f"{row.location}: row {row.number} has both {labels[row.number]!r} and {label!r} as labels."
            )
        if old_label not in ("", label) and not _may_replace(row, old_label):
            raise InputError(
                f"{row.location}: {label!r} would replace the label {old_label!r} in row {row.number} of {file.path}, "
                f"which may be newer. To keep that, clear this label. To replace it, put {old_label!r} in a column "
                f"{get_unused_name(ORIGINAL_LABEL_COLUMN, table.header)!r} of this row."
            )
    return {int(number): label for number, label in labels.items() if label != old_labels[number]}


def _read_export(path: Path, file: LabelledFile, table: Table) -> Iterator[ExportedRow]:
    check_file_size(path)
    export = open_table(path, [get_unused_name(ROW_COLUMN, table.header)], ReadOptions(quotes=True))
    export_indices = {key: index for index, key in enumerate(_list_column_keys(export.header))}
    added_names = [get_unused_name(name, table.header) for name in (ORIGINAL_LABEL_COLUMN, "suggested")]
    keys = _list_column_keys([*table.header, *([] if file.label_column else [DEFAULT_LABEL_COLUMN]), *added_names])
    required_indices = table.column_indices + ([] if file.label_column else [len(table.header)])
    for index in required_indices:
        if keys[index] not in export_indices:
            raise InputError(f"{path} has no column {keys[index][0]!r}. Found: {format_names(export.header)}.")
    for number, export_cells in export:
        if not is_empty(export_cells):
            location = f"{path}, row {number}"
            cells = [export_cells[export_indices[key]] if key in export_indices else None for key in keys]
            label, original_label, suggested_label = (
                parse_label_cell(cell, file.read_options.unlabelled, location)
                for cell in (cells[required_indices[-1]], *cells[-2:])
            )
            row_number = format_cell(export_cells[export.column_indices[0]]).strip()
            yield ExportedRow(row_number, cells, label, original_label, suggested_label, location)


def _list_column_keys(header: list[str]) -> list[tuple[str, int]]:
    """Return each column's name and occurrence, since a name may be empty or repeated."""
    names = list(map(normalise_name, header))
    return [(name, names[:index].count(name)) for index, name in enumerate(names)]


def _check_other_columns(rows: list[ExportedRow], source_rows: dict[str, Row], table: Table) -> None:
    """Refuse `rows`, which have no label, if a cell was typed into another column of `table`."""
    for row in rows:
        for name, cell, source_cell in zip(table.header, row.cells, source_rows.get(row.number, []), strict=False):
            if is_empty([source_cell]) and not is_empty([cell]):
                raise InputError(
                    f"{row.location}: no row has a label, but the column {name!r} was filled in. "
                    f"If that is the label column, pass --label {name}."
                )


def _check_text(row: ExportedRow, source_cells: Row | None, file: LabelledFile, text_indices: list[int]) -> None:
    if not (source_cells and all(_is_same_text(source_cells[index], row.cells[index]) for index in text_indices)):
        text = join_text((row.cells[index] for index in text_indices), row.location)
        raise InputError(
            f"{row.location}: row {row.number!r} of {file.path} does not have the text {text[:40]!r}. "
            "Merge into the file that the rows were taken from. If a spreadsheet replaced characters, save the "
            "labels as .xlsx or as CSV UTF-8."
        )


def _is_same_text(source_cell: Any, exported_cell: Any) -> bool:
    """Return whether `exported_cell` is `source_cell`, as a spreadsheet may save it.

    That ignores escaping apostrophes, whitespace and case. A number may be reformatted, as 007 to 7 or 1234567890123
    to 1.23457E+12. Another text without letters may be taken for a date or a number, as 1/2 for 2-Jan.
    """
    source, exported = (
        "".join(format_cell(cell).replace("'", "").casefold().split()) for cell in (source_cell, exported_cell)
    )
    if source == exported:
        return True
    try:
        return math.isclose(
            float(source), float(exported.replace(",", ".")), rel_tol=5e-3 if "e+" in exported else 1e-14
        )
    except ValueError:
        has_digits = all(any(map(str.isdecimal, text)) for text in (source, exported))
        return has_digits and not source.isdecimal() and not any(map(str.isalpha, source))


def _may_replace(row: ExportedRow, old_label: str) -> bool:
    """Return whether `old_label` is known to be the label that `row` was exported with, or is known to be rejected."""
    if row.original_label:
        return match_labels([row.original_label], [old_label], "merge")[row.original_label] == old_label
    # Without ORIGINAL_LABEL_COLUMN, only a label that equals the suggestion is certain to be an edit.
    return row.label == row.suggested_label
