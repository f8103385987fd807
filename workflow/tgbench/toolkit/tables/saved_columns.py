"""Applying the columns that a saved model was trained on to another file."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from tgbench.corpus.cells import format_cell, normalise_name
from tgbench.corpus.read_options import Column, ReadOptions, list_columns
from tgbench.corpus.tables import Table, is_empty, open_table
from tgbench.errors import InputError
from tgbench.toolkit.classifier import TextClassifier
from tgbench.toolkit.editing.column_edit import infer_type, parse_typed_label
from tgbench.toolkit.tables.table_copy import read_class_labels, read_schema

DEFAULT_TEXT_COLUMN = "text"


@dataclass(frozen=True)
class LabelColumn:
    """The column of a table at `index`, its `data_type`, and the value of that type in `cells` for each class."""

    index: int
    data_type: pa.DataType
    cells: dict[Any, Any]


def select_text_columns(model: TextClassifier, path: Path, read_options: ReadOptions) -> list[Column]:
    """Return the text columns of `model`. One given by number yields to a column named `text` in the file at `path`."""
    columns = list_columns(model.text_column_ or DEFAULT_TEXT_COLUMN)
    if len(columns) == 1 and str(columns[0]).isdecimal():
        with suppress(InputError):
            open_table(path, [DEFAULT_TEXT_COLUMN], read_options)
            return [DEFAULT_TEXT_COLUMN]
    return columns


def find_label_column(table: Table, name: str, classes: Sequence[Any], output_suffix: str) -> LabelColumn | None:
    """Return the column `name` of `table`, with its type in a copy that has `output_suffix`.

    The result is None if there is no such column, or its type cannot represent each of `classes`.
    """
    header = list(map(normalise_name, table.header))
    if normalise_name(name) not in header:
        return None
    index = header.index(normalise_name(name))
    data_type = read_schema(table).field(index).type
    if class_labels := read_class_labels(table, index):
        cells = {label: class_labels.get(format_cell(label)) for label in classes}
        if None not in cells.values():
            return LabelColumn(index, data_type, cells)
        return None
    if table.file.format in ("json", "workbook") and output_suffix != ".parquet":
        cell = next((cells[index] for _, cells in table if not is_empty([cells[index]])), "")
        data_type = infer_type([cell])
    if pa.types.is_dictionary(data_type):
        data_type = data_type.value_type
    with suppress(ValueError, pa.ArrowNotImplementedError):
        if not pa.types.is_nested(data_type):
            cells = {label: parse_typed_label(format_cell(label), data_type) for label in classes}
            return LabelColumn(index, data_type, cells)
    return None
