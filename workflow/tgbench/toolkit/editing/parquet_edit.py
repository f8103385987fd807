"""Replacing cells in a Parquet file. The other columns and the schema's metadata are copied as Arrow data."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import compute, parquet

from tgbench.corpus.formats import open_parquet
from tgbench.corpus.huggingface_labels import encode_cell
from tgbench.toolkit.editing.column_edit import ColumnEdit


def edit_parquet(edit: ColumnEdit, output_path: Path) -> None:
    """Write the file of `edit` to `output_path`."""
    with open_parquet(edit.table.file.path) as file:
        table = file.read(use_threads=False)
    if edit.adds_column:
        table = table.append_column(edit.name, pa.nulls(len(table), edit.data_type))
    field, old_column = table.schema.field(edit.index), table.column(edit.index)
    cells = old_column.to_pylist() if edit.data_type == field.type else [None] * len(table)
    for row_number, cell in edit.cells.items():
        cells[row_number - 1] = encode_cell(cell)
    if pa.types.is_dictionary(edit.data_type):
        column = _encode_categories(cells, old_column.combine_chunks())
    else:
        column = pa.array(cells, edit.data_type)
    table = table.set_column(edit.index, field.with_type(column.type), column)
    if edit.data_type != field.type and (metadata := table.schema.pandas_metadata):
        # pandas would convert the column back to the dtype that it recorded.
        for entry in metadata["columns"]:
            if entry.get("field_name") == field.name:
                entry |= {"pandas_type": "unicode", "numpy_type": "object", "metadata": None}
        table = table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(metadata)})
    parquet.write_table(table, output_path)


def _encode_categories(cells: list[Any], old_column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Return `cells` with the categories of `old_column`, in their order, followed by any new ones."""
    values = pa.array(cells, old_column.type.value_type)
    categories = pa.concat_arrays([old_column.dictionary, values.drop_null()]).unique()
    indices = compute.index_in(values, categories)
    if len(categories) <= 2 ** (old_column.type.index_type.bit_width - 1):
        indices = indices.cast(old_column.type.index_type)
    return pa.DictionaryArray.from_arrays(indices, categories, ordered=old_column.type.ordered)
