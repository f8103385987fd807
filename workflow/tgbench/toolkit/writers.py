"""Writing rows, a batch at a time, in the format that a file name's suffix selects."""

import csv
import json
import logging
import math
import sys
import traceback
from collections.abc import Iterable, Iterator
from datetime import date, time
from io import BytesIO
from itertools import chain, count
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
from pyarrow import parquet
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from tgbench.corpus.cells import FORMULA_PATTERN, format_cell
from tgbench.corpus.delimited import DEFAULT_SEPARATORS, Dialect
from tgbench.corpus.huggingface_labels import encode_cell
from tgbench.errors import InputError
from tgbench.files import write_atomically

Batches = Iterable[list[list[Any]]]
OUTPUT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx")
# Excel keeps 15 digits of a number.
MAX_EXACT_NUMBER = 10**15
log = logging.getLogger(__name__)


def check_output_path(target: Path, overwrite: bool) -> None:
    """Raise `InputError` if `target` has an unsupported suffix, or exists and `overwrite` is false."""
    if target.is_dir() or (target.exists() and not overwrite):
        raise InputError(f"{target} exists already. To replace a file, pass --overwrite.")
    if target.suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(f"Cannot write {target}: its name must end in one of {', '.join(OUTPUT_SUFFIXES)}.")


def write_table(
    target: Path | None,
    schema: pa.Schema,
    batches: Batches,
    dialect: Dialect | None = None,
    escape_formulas: bool = True,
    has_header: bool = True,
) -> None:
    """Write a table atomically.

    Args:
        target: The output file, or None for UTF-8 CSV on standard output, which is never escaped.
        schema: The column names. Only Parquet uses the types.
        batches: Lists of rows.
        dialect: The formatting of a `.csv` or `.tsv` file; None selects the suffix's default.
        escape_formulas: In a `.csv` or `.tsv` file, prefix an apostrophe to cells that a spreadsheet would evaluate.
        has_header: Whether a CSV, a TSV or a workbook starts with the column names.
    """
    rows = chain.from_iterable(batches)
    all_rows = chain([schema.names] if has_header else [], rows)
    if not target:
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
        _write_delimited(sys.stdout, all_rows, Dialect())
        sys.stdout.flush()
        return
    suffix = target.suffix.lower()
    with write_atomically(target.resolve()) as temporary_path:
        if suffix == ".parquet":
            _write_parquet(temporary_path, schema, batches)
        elif suffix == ".xlsx":
            _write_workbook(temporary_path, all_rows)
        elif suffix in DEFAULT_SEPARATORS:
            dialect = dialect or Dialect(DEFAULT_SEPARATORS[suffix])
            with temporary_path.open("w", encoding=dialect.encoding, newline="") as file:
                _write_delimited(
                    file, escape_formula_cells(all_rows, dialect) if escape_formulas else all_rows, dialect
                )
        else:
            with temporary_path.open("w", encoding="utf-8", newline="") as file:
                _write_json(file, schema.names, rows, as_array=suffix == ".json")


def _write_delimited(file: TextIO, rows: Iterable[list[Any]], dialect: Dialect) -> None:
    options: dict[str, Any] = {
        "delimiter": dialect.separator,
        "lineterminator": dialect.line_terminator,
        "quoting": dialect.quoting,
        "quotechar": None if dialect.quoting == csv.QUOTE_NONE else '"',
    }
    csv.writer(file, **options).writerows(list(map(format_cell, row)) for row in rows)


def escape_formula_cells(rows: Iterable[list[Any]], dialect: Dialect) -> Iterator[list[str]]:
    """Yield `rows` as strings, with an apostrophe before each cell that a spreadsheet would evaluate."""
    # A spreadsheet removes quotation marks that an unquoted dialect writes literally.
    ignored_prefix = '"' if dialect.quoting == csv.QUOTE_NONE else ""
    escaped_count = 0
    for row in rows:
        cells = list(map(format_cell, row))
        for index, cell in enumerate(cells):
            if FORMULA_PATTERN.match(cell.removeprefix(ignored_prefix)):
                cells[index] = f"'{cell}"
                escaped_count += 1
        yield cells
    if escaped_count:
        log.warning(
            f"Cells that a spreadsheet would evaluate, written with a leading apostrophe: {escaped_count:,}. "
            "For the exact values, pass --no-escape-formulas."
        )


def _deduplicate_names(names: list[str]) -> list[str]:
    """Return `names` with each empty or repeated name replaced, such as by `column_3` or `note_2`."""
    unique_names: dict[str, None] = {}
    for column_number, name in enumerate(names, 1):
        if not name or name in unique_names:
            candidates = (f"{name or 'column'}_{number}" for number in count(2 if name else column_number))
            name = next(new_name for new_name in candidates if new_name not in unique_names and new_name not in names)
        unique_names[name] = None
    return list(unique_names)


def _write_json(file: TextIO, names: list[str], rows: Iterable[list[Any]], as_array: bool) -> None:
    keys = _deduplicate_names(names)
    records = (
        json.dumps(dict(zip(keys, _replace_non_finite(row), strict=True)), ensure_ascii=False, default=format_cell)
        for row in rows
    )
    if as_array:
        file.write("[")
        file.writelines(f"{',' if index else ''}\n{record}" for index, record in enumerate(records))
        file.write("\n]\n")
    else:
        file.writelines(f"{record}\n" for record in records)


def _replace_non_finite(value: Any) -> Any:
    """Return `value` with None for each NaN or infinity, which JSON cannot represent."""
    if isinstance(value, list | tuple):
        return list(map(_replace_non_finite, value))
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write_parquet(path: Path, schema: pa.Schema, batches: Batches) -> None:
    def create_array(cells: tuple[Any, ...], data_type: pa.DataType) -> pa.Array:
        convert_cell = format_cell if data_type == pa.string() else encode_cell
        return pa.array([None if cell is None else convert_cell(cell) for cell in cells], data_type)

    schema = pa.schema(map(pa.Field.with_name, schema, _deduplicate_names(schema.names)), schema.metadata)
    with parquet.ParquetWriter(path, schema) as writer:
        for batch in batches:
            writer.write(
                pa.record_batch(list(map(create_array, zip(*batch, strict=True), schema.types)), schema=schema)
            )


def _write_workbook(path: Path, rows: Iterable[list[Any]]) -> None:
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    # After a write error, XlsxWriter leaves its ZipFile open. Closing one on a full disk would fail in a finaliser.
    archive = BytesIO()
    try:
        with Workbook(archive, options | {"tmpdir": path.parent}) as workbook:
            sheet = workbook.add_worksheet()
            for row_index, row in enumerate(rows):
                for column_index, cell in enumerate(row):
                    is_number = isinstance(cell, int | float) and abs(cell) < MAX_EXACT_NUMBER
                    is_typed = is_number or isinstance(cell, date | time)
                    # Only `write_string` never creates a formula or a link.
                    write, value = (sheet.write, cell) if is_typed else (sheet.write_string, format_cell(cell))
                    if value != "" and write(row_index, column_index, value):
                        raise InputError(
                            f"Row {row_index + 1} does not fit a workbook, whose limits are 1,048,576 rows and "
                            "32,767 characters per cell. Write another format."
                        )
    except FileCreateError as error:  # Wraps an OSError.
        traceback.clear_frames(error.args[0].__traceback__)  # Finalises that ZipFile while `archive` is still open.
        raise error.args[0] from None
    path.write_bytes(archive.getbuffer())
