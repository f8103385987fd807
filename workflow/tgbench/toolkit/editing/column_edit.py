"""The new cells of a label column, in the type of its other cells."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from tgbench.corpus.cells import format_cell
from tgbench.corpus.tables import Table
from tgbench.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ColumnEdit:
    """New `cells`, by row number, for the column of `table` at `index`. One past its last column is added as `name`."""

    table: Table
    index: int
    name: str
    cells: dict[int, Any]
    data_type: pa.DataType
    """A type that holds the column's cells after the edit."""

    @property
    def adds_column(self) -> bool:
        return self.index == len(self.table.header)


def convert_labels(
    labels: Mapping[int, str], old_labels: Mapping[int, str], old_cells: Mapping[int, Any], data_type: pa.DataType
) -> tuple[dict[int, Any], pa.DataType]:
    """Return the cells to write, by row number, and the column's type.

    A label of an existing class gets that class's cell, such as 1 or `["bug"]`. If `data_type` cannot represent a new
    class, the result also has every other cell of the column, as a string.

    Args:
        labels: The new labels, by row number.
        old_labels: The file's labels, by row number.
        old_cells: The cells of its label column that are not empty, by row number.
        data_type: The type of that column.
    """
    cells = {old_labels.get(number): cell for number, cell in old_cells.items() if not isinstance(cell, str)}
    for label in sorted(set(labels.values()) - cells.keys()):
        try:
            cells[label] = parse_typed_label(label, data_type)
        except (ValueError, pa.ArrowNotImplementedError):
            if pa.types.is_nested(data_type):
                raise InputError(
                    f"The label column has the type {data_type}, which cannot hold the new class {label!r}."
                ) from None
            if old_cells:
                log.warning(f"The new class {label!r} is not of the type {data_type}, so every label becomes text.")
            strings = {number: old_labels.get(number) or format_cell(cell) for number, cell in old_cells.items()}
            return strings | dict(labels), pa.string()
    return {number: cells[label] for number, label in labels.items()}, data_type


def infer_type(cells: list[Any]) -> pa.DataType:
    """Return the common type of `cells`, or string if they have none."""
    try:
        return pa.array(cells).type if cells else pa.string()
    except (pa.ArrowException, OverflowError):
        return pa.string()


def parse_typed_label(label: str, data_type: pa.DataType) -> Any:
    """Return `label` as a value of `data_type`. Raise `ValueError` if that would be read as another label."""
    if pa.types.is_dictionary(data_type):
        return parse_typed_label(label, data_type.value_type)
    if pa.types.is_list(data_type) or pa.types.is_large_list(data_type):
        return [label if pa.types.is_null(data_type.value_type) else parse_typed_label(label, data_type.value_type)]
    value = pa.scalar(label).cast(data_type).as_py()
    if format_cell(value) != label:
        raise ValueError(f"{label!r} is read as {value!r}.")
    return value
