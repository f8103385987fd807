"""The per-text test predictions that inference needs, and the compact file that stores them beside scores.csv."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from tgbench.errors import InputError
from tgbench.files import write_atomically

SCHEMA = pa.schema({"run": pa.string(), "group_ids": pa.binary(), "labels": pa.binary(), "errors": pa.binary()})
GROUP_DTYPE, CLASS_DTYPE = np.dtype("<i4"), np.dtype("<u2")
COMPRESSION_LEVEL = 9
# Large enough for every distinct test part, so that the runs that share one store it once.
DICTIONARY_BYTE_LIMIT = 2**30


@dataclass(frozen=True)
class TextPredictions:
    """One run's test part. Each array has the shape [test rows].

    Attributes:
        group_ids: Identifies the text within its corpus. Near duplicates share an id, and count as one observation.
        labels: Index of the true class among the corpus's sorted classes.
        predicted: Index of the predicted class.
    """

    group_ids: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray


def save_text_predictions(path: Path, predictions: Mapping[str, TextPredictions]) -> None:
    """Write `predictions`, keyed by the `run` column of scores.csv, as Parquet. It holds no text and no class name."""
    rows = [
        {
            "run": run,
            "group_ids": _encode_array(np.diff(item.group_ids, prepend=0), GROUP_DTYPE),
            "labels": _encode_array(item.labels, CLASS_DTYPE),
            "errors": _encode_array(np.where(item.predicted == item.labels, 0, item.predicted + 1), CLASS_DTYPE),
        }
        for run, item in predictions.items()
    ]
    rows.sort(key=lambda row: (row["labels"], row["run"]))
    with write_atomically(path) as temporary_path:
        parquet.write_table(
            pa.Table.from_pylist(rows, SCHEMA),
            temporary_path,
            compression="zstd",
            compression_level=COMPRESSION_LEVEL,
            use_dictionary=["group_ids", "labels"],
            dictionary_pagesize_limit=DICTIONARY_BYTE_LIMIT,
            write_statistics=False,
        )


def load_text_predictions(path: Path) -> dict[str, TextPredictions]:
    """Read a file from `save_text_predictions`. The result is empty if `path` does not exist."""
    if not path.exists():
        return {}
    predictions = {}
    try:
        for row in parquet.read_table(path).to_pylist():
            group_ids = _decode_array(row["group_ids"], GROUP_DTYPE).cumsum(dtype=GROUP_DTYPE)
            labels, errors = (_decode_array(row[column], CLASS_DTYPE) for column in ("labels", "errors"))
            predictions[row["run"]] = TextPredictions(group_ids, labels, np.where(errors, errors - 1, labels))
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot read the per-text predictions in {path}: {error}. Restore or delete it.") from None
    return predictions


def _encode_array(values: np.ndarray, dtype: np.dtype) -> bytes:
    """Return `values` as `dtype` with a byte shuffle, so that the mostly zero high bytes compress well."""
    return values.astype(dtype).view(np.uint8).reshape(-1, dtype.itemsize).T.tobytes()


def _decode_array(data: bytes, dtype: np.dtype) -> np.ndarray:
    return np.frombuffer(data, np.uint8).reshape(dtype.itemsize, -1).T.copy().view(dtype).ravel()
