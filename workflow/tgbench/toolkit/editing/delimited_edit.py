"""Replacing cells in a delimited file. Every other character is copied."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tgbench.corpus.delimited import NO_SEPARATOR, DelimitedReader, Dialect
from tgbench.corpus.text_files import BYTE_ORDER_MARK
from tgbench.errors import InputError
from tgbench.toolkit.editing.column_edit import ColumnEdit
from tgbench.toolkit.writers import escape_formula_cells


def edit_delimited(edit: ColumnEdit, output_path: Path, escape_formulas: bool) -> None:
    """Write the file of `edit` to `output_path`. `escape_formulas` applies to the new cells."""
    table, reader, dialect = edit.table, edit.table.reader, edit.table.get_dialect()
    assert isinstance(reader, DelimitedReader) and dialect, f"{table.file.path} is not a CSV or TSV file."
    labels = list(edit.cells.values())
    if escape_formulas:
        (labels,) = escape_formula_cells([labels], dialect)
    cells = dict(zip(edit.cells, labels, strict=True))
    if edit.adds_column and table.has_header:
        cells[table.first_row_index] = edit.name

    def generate_records() -> Iterator[str]:
        if edit.adds_column and not table.has_header:
            yield dialect.separator.join([*table.header, edit.name]) + dialect.line_terminator
        raw_lines = reader.file.read_raw_lines()
        for row_number, (_, row, lines) in enumerate(reader.read_records(), 1):
            raw_record = "".join(islice(raw_lines, len(lines)))
            if row_number in cells or (edit.adds_column and row and row_number > table.first_row_index):
                *fields, terminator = _split_record("".join(lines), row, reader, dialect)
                fields += [""] * (edit.index + 1 - len(fields))
                fields[edit.index] = _format_field(cells.get(row_number, ""), dialect)
                prefix = BYTE_ORDER_MARK if raw_record.startswith(BYTE_ORDER_MARK) else ""
                yield prefix + dialect.separator.join(fields) + terminator
            else:
                yield raw_record

    try:
        with output_path.open("w", encoding=dialect.encoding, newline="") as file:
            file.writelines(generate_records())
    except UnicodeEncodeError as error:
        raise InputError(
            f"A label has the character {error.object[error.start]!r}, which {dialect.encoding}, the encoding of "
            f"{table.file.path}, lacks. Save that file as UTF-8."
        ) from None


def _split_record(record: str, row: list[str], reader: DelimitedReader, dialect: Dialect) -> list[str]:
    """Return the source text of each cell of `row` in `record`, followed by the line terminator."""
    fields, start = [], 0
    for cell in row:
        is_quoted = reader.quotes is not False and record.startswith('"', start)
        field = _quote_cell(cell) if is_quoted else cell
        start += len(field) + 1
        # The text of a file with one column may contain the separator that a second column brings.
        fields.append(_format_field(cell, dialect) if reader.separator == NO_SEPARATOR and not is_quoted else field)
    return [*fields, record[start - 1 :]]


def _format_field(cell: str, dialect: Dialect) -> str:
    if dialect.quoting == csv.QUOTE_NONE:
        if dialect.separator in cell:
            raise InputError(f"The label {cell!r} contains the separator, which --no-quotes cannot represent.")
        return cell
    needs_quotes = dialect.quoting == csv.QUOTE_ALL or dialect.separator in cell or '"' in cell
    return _quote_cell(cell) if needs_quotes else cell


def _quote_cell(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
