"""Reading CSV, TSV and files with one text per line, and describing their dialect."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from tgbench.corpus.cells import MAX_CELL_LENGTH, MAX_COLUMN_COUNT, RowReader, Rows
from tgbench.corpus.read_options import ReadOptions, format_option
from tgbench.corpus.text_files import MAX_LINE_LENGTH, TextFile
from tgbench.errors import InputError

Quoting = Literal[0, 1, 3]
"""`csv.QUOTE_MINIMAL`, `csv.QUOTE_ALL` or `csv.QUOTE_NONE`."""

DEFAULT_SEPARATORS = {".csv": ",", ".tsv": "\t"}
SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"


class ParseError(InputError):
    """The file cannot be parsed with this separator; another may succeed."""


@dataclass(frozen=True)
class Dialect:
    """The formatting of a delimited file."""

    separator: str = ","
    quoting: Quoting = csv.QUOTE_MINIMAL
    line_terminator: str = "\r\n"
    encoding: str = "utf-8"


@dataclass(frozen=True)
class DelimitedReader:
    """A `RowReader` for one separator. With `quotes=None`, quotation marks that may be literal raise `ParseError`."""

    file: TextFile
    separator: str
    quotes: bool | None
    expects_one_text_per_line: bool

    def __call__(self) -> Rows:
        ambiguous_line_number, uses_quoting = None, False
        for line_number, row, lines in self.read_records():
            if self.quotes is None and self._may_join_rows(row, lines):
                if self.separator in ("\t", NO_SEPARATOR):
                    raise self._create_join_error(line_number)
                ambiguous_line_number = ambiguous_line_number or line_number
            elif not uses_quoting:
                uses_quoting = len(lines) > 1 or any(self.separator in cell for cell in row)
            yield row
        # Commas also occur in prose, so a file whose other cells are quoted correctly is trusted.
        if ambiguous_line_number and not uses_quoting:
            raise self._create_join_error(ambiguous_line_number)

    def get_dialect(self, row_index: int) -> Dialect:
        """Return the file's dialect, with the quoting and line terminator of the row at `row_index`."""
        _, row, lines = next(islice(self.read_records(), row_index, None))
        record = "".join(lines)
        content = record.rstrip("\r\n")
        if self.quotes is False and self.separator != NO_SEPARATOR:
            quoting: Quoting = csv.QUOTE_NONE
        elif content == self.separator.join('"' + cell.replace('"', '""') + '"' for cell in row):
            quoting = csv.QUOTE_ALL
        else:
            quoting = csv.QUOTE_MINIMAL
        return Dialect(self.separator, quoting, record[len(content) :] or "\n", self.file.encoding)

    def read_records(self) -> Iterator[tuple[int, list[str], list[str]]]:
        """Yield each record's first line number, its cells, and its raw lines."""
        lines: list[str] = []

        def capture_lines() -> Iterator[str]:
            record_length = 0
            for line in self.file.read_lines():
                record_length = len(line) + (record_length if lines else 0)
                if record_length > MAX_LINE_LENGTH:
                    raise csv.Error(f"the row is over the limit of {MAX_LINE_LENGTH:,} characters")
                lines.append(line)
                yield line

        csv.field_size_limit(MAX_CELL_LENGTH)
        quoting: Quoting = csv.QUOTE_NONE if self.quotes is False else csv.QUOTE_MINIMAL
        line_number = 1
        try:
            for row in csv.reader(capture_lines(), delimiter=self.separator, quoting=quoting, strict=True):
                if len(row) > MAX_COLUMN_COUNT:
                    raise ParseError(
                        f"{self.file.path}, line {line_number}: the row has {len(row):,} columns, "
                        f"over the limit of {MAX_COLUMN_COUNT:,}."
                    )
                yield line_number, row, lines
                line_number += len(lines)
                lines = []
        except csv.Error as error:
            raise ParseError(
                f"{self.file.path}, from line {line_number}: {error}. "
                f"A cell may contain {MAX_CELL_LENGTH:,} characters. "
                f"If quotation marks are part of the texts, pass {format_option('no-quotes', 'quotes')}."
            ) from None

    def _may_join_rows(self, row: list[str], lines: list[str]) -> bool:
        """Return whether literal quotation marks in two texts may have merged `lines` into the single `row`."""
        if len(lines) == 1:
            return False
        if len(row) == 1:
            return self.expects_one_text_per_line
        if any(line.count(self.separator) != len(row) - 1 for line in lines if line.strip("\r\n")):
            return False
        if self.separator == "\t":
            return True
        # In prose, a comma or semicolon precedes a space or ends a salutation.
        next_characters = {match for cell in row for match in re.findall(rf"{re.escape(self.separator)}(.?)", cell)}
        has_many_rows = sum(self.separator in line for line in lines) > 2
        return " " not in next_characters and (has_many_rows or any(map(str.strip, next_characters)))

    def _create_join_error(self, line_number: int) -> ParseError:
        return ParseError(
            f"{self.file.path}, from line {line_number}: quotation marks join lines that each look like a row. "
            f"If they are part of the texts, pass {format_option('no-quotes', 'quotes')}; otherwise pass --quotes."
        )


def get_delimited_readers(file: TextFile, suffix: str, read_options: ReadOptions) -> dict[str, RowReader]:
    """Return a reader of `file`, whose content has `suffix`, for each separator that `read_options` allows."""
    separator = {"none": NO_SEPARATOR, "tab": "\t", "\\t": "\t"}.get(
        read_options.separator or "", read_options.separator
    )
    if separator and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, `tab` or `none`, got {separator!r}.")
    quotes = read_options.quotes
    if quotes is None and separator == NO_SEPARATOR and suffix not in DEFAULT_SEPARATORS:
        quotes = False
    expects_one_text_per_line = separator == NO_SEPARATOR or suffix == ".txt"
    return {
        candidate: DelimitedReader(file, candidate, quotes, expects_one_text_per_line)
        for candidate in separator or NO_SEPARATOR + SEPARATORS
    }
