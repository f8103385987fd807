"""The `ClassLabel` columns of Hugging Face's Parquet files: integer codes, whose names are in the schema's metadata."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self

import pyarrow as pa

METADATA_KEY = b"huggingface"


class ClassLabel(str):
    """A cell of such a column. It is the class's name everywhere but in a Parquet file, which stores its `code`."""

    code: int

    @classmethod
    def from_code(cls, code: int, names: list[str]) -> Self:
        """Return the label `names[code]`. It is empty for -1, which marks an unlabelled row."""
        label = cls("" if code == -1 else names[code] if 0 <= code < len(names) else code)
        label.code = code
        return label


def get_class_names(schema: pa.Schema, index: int) -> list[str]:
    """Return the class names of the column of `schema` at `index`, which are none unless it is a `ClassLabel`."""
    field = schema.field(index)
    with suppress(KeyError, TypeError, ValueError):
        feature = json.loads(schema.metadata[METADATA_KEY])["info"]["features"][field.name]
        if feature["_type"] == "ClassLabel" and pa.types.is_integer(field.type):
            return list(map(str, feature["names"]))
    return []


def decode_cells(cells: list[Any], names: list[str]) -> list[Any]:
    """Return `cells` as `ClassLabel`s if there are `names`, and otherwise unchanged."""
    return [None if code is None else ClassLabel.from_code(code, names) for code in cells] if names else cells


def encode_cell(cell: Any) -> Any:
    """Return the value that a Parquet file stores for `cell`."""
    return cell.code if isinstance(cell, ClassLabel) else cell


def copy_feature(schema: pa.Schema, index: int, column_names: Iterable[str]) -> pa.Schema:
    """Return `schema`, in which `column_names` have the class names of the `ClassLabel` column at `index`."""
    metadata = json.loads(schema.metadata[METADATA_KEY])
    features = metadata["info"]["features"]
    features |= dict.fromkeys(column_names, features[schema.names[index]])
    return schema.with_metadata(schema.metadata | {METADATA_KEY: json.dumps(metadata)})
