"""Locating the table in a user's file: its separator or sheet, its header, and its columns."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from tgbench.corpus.cells import RowReader, format_cell, format_names, normalise_name
from tgbench.corpus.delimited import DEFAULT_SEPARATORS, NO_SEPARATOR, DelimitedReader, Dialect, ParseError
from tgbench.corpus.formats import InputFile, inspect_file
from tgbench.corpus.read_options import Column, ReadOptions, format_option
from tgbench.errors import InputError

Row = list[Any]

SAMPLE_ROW_COUNT = 50
# A longer run of blank lines separates the table from a stray cell, and is not preserved.
MAX_GAP_ROW_COUNT = 1000


@dataclass(frozen=True)
class Table:
    """The located table of `file`. Iterating over it reads the file again."""

    file: InputFile
    header: list[str]
    """The column names as written; 1, 2, 3… if the file has none."""
    has_header: bool
    column_indices: list[int]
    """The indices of the requested columns."""
    reader: RowReader
    first_row_index: int
    """The index of the first data row among the rows of `reader`."""

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        """Yield each row's number and cells. Empty rows are included, except for blank lines at the end or in JSON.

        Rows are numbered as in a spreadsheet, or from the first record if the format has no header row.
        """
        column_count, gap_row_count = len(self.header), 0
        numbered_rows = enumerate(self.reader(), start=0 if self.file.has_column_names else 1)
        for row_number, row in islice(numbered_rows, self.first_row_index, None):
            if not row:
                gap_row_count += 1
                continue
            if not is_empty(row[column_count:]):
                raise InputError(
                    f"{self.file.path}, row {row_number}: it has more cells than the table's {column_count} columns. "
                    "Put a text that contains the separator in quotation marks."
                )
            if gap_row_count <= MAX_GAP_ROW_COUNT and self.file.format != "json":
                yield from ((number, [None] * column_count) for number in range(row_number - gap_row_count, row_number))
            gap_row_count = 0
            yield row_number, [*row[:column_count], *[None] * (column_count - len(row))]

    def get_dialect(self) -> Dialect | None:
        """Return the dialect of a `.csv` or `.tsv` file, or None for any other."""
        if not isinstance(self.reader, DelimitedReader) or self.file.suffix not in DEFAULT_SEPARATORS:
            return None
        dialect = self.reader.get_dialect(max(self.first_row_index - 1, 0))
        if dialect.separator == NO_SEPARATOR:
            return replace(dialect, separator=DEFAULT_SEPARATORS[self.file.suffix])
        return dialect


def open_table(path: Path, columns: Sequence[Column], read_options: ReadOptions) -> Table:
    """Return the table in the file at `path` that has `columns`, read with `read_options`.

    Args:
        path: A file in any supported format.
        columns: Names, or numbers from 1. The result's `column_indices` has the same order.
        read_options: The options that resolve ambiguities.

    Raises:
        InputError: No table has `columns`, or the file is ambiguous.
    """
    file = inspect_file(path, read_options)
    samples = {name: _read_sample(reader) for name, reader in file.readers.items()}
    if all(is_empty(row) for sample in samples.values() for row in sample):
        for reader in file.readers.values():
            list(islice(reader(), SAMPLE_ROW_COUNT))  # Raises the error that `_read_sample` suppressed, if any.
        raise InputError(f"{path} is empty.")

    candidates: dict[str, Table | None] = {}
    if all(str(column).isdecimal() for column in columns):
        indices = [int(column) - 1 for column in columns]
        candidates = {name: _find_by_index(file, name, samples[name], indices, read_options) for name in samples}
    elif read_options.header is not False:
        names = [normalise_name(column) for column in columns]
        candidates = {name: _find_by_name(file, name, samples[name], names) for name in samples}
    tables = {name: table for name, table in candidates.items() if table}
    if not tables:
        # Of equally good headers the first is shown, so the suffix's separator comes first.
        reader_names = sorted(samples, key=lambda name: name != DEFAULT_SEPARATORS.get(file.suffix))
        raise _create_missing_column_error(path, columns, [samples[name] for name in reader_names])

    if file.format == "workbook" and len(tables) > 1:
        raise InputError(
            f"{path} has the columns {format_names(columns)} on the sheets {format_names(tables)}. "
            f"Choose one with {format_option('sheet')}."
        )
    # A header of one column is found with any separator; NO_SEPARATOR comes first, and keeps its texts whole.
    widest_table = max(tables.values(), key=lambda table: len(table.header))
    separators = [name for name, table in tables.items() if len(table.header) > 1]
    if len(separators) > 1 and not widest_table.has_header:
        raise InputError(
            f"{path} could be separated by any of {format_names(separators)}. Choose with {format_option('separator')}."
        )
    return widest_table


def is_empty(row: Sequence[Any]) -> bool:
    """Return whether every cell of `row` is missing or whitespace."""
    return not any(format_cell(cell).strip() for cell in row)


def _find_by_name(file: InputFile, reader_name: str, sample: list[Row], names: list[str]) -> Table | None:
    for index, row in enumerate(sample[:1] if file.has_column_names else sample):
        header = [normalise_name(cell) for cell in row]
        if set(names) <= set(header):
            # A single name could be a data cell. In that case the previous row would have as many values.
            value_count = _count_values(row)
            max_title_row_count = 1 if value_count == 1 else 0
            if len(names) == 1 and index > max_title_row_count and _count_values(sample[index - 1]) >= value_count:
                continue
            if duplicates := [name for name in names if header.count(name) > 1]:
                raise InputError(f"{file.path} has two columns named {duplicates[0]!r}. Give the columns by number.")
            indices = list(map(header.index, names))
            return Table(file, list(map(format_cell, row)), True, indices, file.readers[reader_name], index + 1)
    return None


def _find_by_index(
    file: InputFile, reader_name: str, sample: list[Row], indices: list[int], read_options: ReadOptions
) -> Table | None:
    rows = {index: row for index, row in enumerate(sample) if not is_empty(row)}
    lengths = list(map(len, rows.values()))
    column_count, reader = max(lengths, default=0), file.readers[reader_name]
    # A character that only occurs inside the texts gives rows of many lengths.
    if min(indices) < 0 or max(indices) >= column_count or lengths.count(column_count) * 2 <= len(lengths):
        return None
    if file.has_column_names:
        return Table(file, list(map(format_cell, sample[0])), True, indices, reader, 1)
    if read_options.header:
        # One header cell may be empty, as pandas leaves it over its index.
        is_complete = {
            index: len(row) == column_count and _count_values(row) >= column_count - 1 for index, row in rows.items()
        }
        header_index = max(rows, key=is_complete.__getitem__)
        return Table(file, list(map(format_cell, rows[header_index])), True, indices, reader, header_index + 1)
    if indices == [0] and column_count > 1 and file.format == "delimited" and not read_options.separator:
        may_be_prose = file.suffix == ".txt" or all(cell[:1] == " " for row in rows.values() for cell in row[1:2])
        if len(set(lengths)) > 1 or (may_be_prose and reader_name != "\t"):
            raise InputError(
                f"{file.path} may be a table separated by {reader_name!r}, or one text a line. "
                f"Set {format_option('separator')}: `none` reads whole lines."
            )
    return Table(file, [str(index + 1) for index in range(column_count)], False, indices, reader, 0)


def _create_missing_column_error(path: Path, columns: Sequence[Column], samples: list[list[Row]]) -> InputError:
    names = {normalise_name(column) for column in columns}

    def score_header(row: Row) -> tuple[int, bool]:
        return len(names & set(map(normalise_name, row))), _count_values(row) > 1

    interleaved_rows = [sample[index] for index in range(SAMPLE_ROW_COUNT) for sample in samples if index < len(sample)]
    rows = [row for row in interleaved_rows if not is_empty(row)]
    # A row that has every name was rejected as a header.
    header = max([row for row in rows if score_header(row)[0] < len(names)] or rows, key=score_header)
    present_names = {*map(normalise_name, header), *map(str, range(1, len(header) + 1))}
    missing_names = [str(column) for column in columns if normalise_name(column) not in present_names]
    return InputError(
        f"{path} has no column {' or '.join(map(repr, missing_names or columns))}. "
        f"Found: {format_names([format_cell(cell)[:40] for cell in header[:40]])}. "
        "Without a header, give numbers from 1 for every column."
    )


def _read_sample(reader: RowReader) -> list[Row]:
    """Return the first rows of `reader`, up to any parse error."""
    rows: list[Row] = []
    with suppress(ParseError):
        rows.extend(islice(reader(), SAMPLE_ROW_COUNT))
    return rows


def _count_values(row: Sequence[Any]) -> int:
    return sum(not is_empty([cell]) for cell in row)
