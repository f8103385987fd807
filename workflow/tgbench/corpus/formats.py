"""Selecting the format of a user's file, and the candidate readers of its rows."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import pyarrow as pa
from pyarrow import parquet

from tgbench.corpus.cells import RowReader, Rows
from tgbench.corpus.class_directories import read_directory_rows
from tgbench.corpus.compression import get_content_suffix, open_decompressed
from tgbench.corpus.delimited import get_delimited_readers
from tgbench.corpus.fasttext_lines import is_fasttext, read_fasttext_rows
from tgbench.corpus.huggingface_labels import decode_cells, get_class_names
from tgbench.corpus.json_tables import get_json_reader
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.text_files import TextFile
from tgbench.corpus.workbooks import get_sheet_readers
from tgbench.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
# Small, because a dictionary-encoded text of MAX_CELL_LENGTH is copied for each row of a batch.
PARQUET_BATCH_SIZE = 128
# For a file with no suffix, such as standard input. They are compared with the content less its whitespace.
SIGNATURES = {
    b"PAR1": ".parquet",
    b"PK\x03\x04": ".xlsx",
    b"\xd0\xcf\x11\xe0": ".xls",
    b'{"': ".jsonl",
    b"[{": ".json",
}


@dataclass(frozen=True)
class InputFile:
    """A user's file, before its table is located."""

    path: Path
    suffix: str
    """Of the decompressed content."""
    format: Literal["delimited", "directory", "fasttext", "json", "parquet", "workbook"]
    readers: dict[str, RowReader]
    """The candidates, by separator or sheet name."""
    detected_encoding: str | None = None

    @property
    def has_column_names(self) -> bool:
        """Whether the format guarantees that the first row is the header."""
        return self.format in ("directory", "fasttext", "json", "parquet")

    @property
    def notes(self) -> list[str]:
        """Messages for the user on how the file was read."""
        if not self.detected_encoding or codecs.lookup(self.detected_encoding).name.startswith("utf-8"):
            return []
        return [f"{self.path.name} was read as {self.detected_encoding}. If that is wrong, pass --encoding."]


def inspect_file(path: Path, read_options: ReadOptions) -> InputFile:
    """Return the format of the file at `path`, and the candidate readers that `read_options` allows."""
    if path.is_dir():
        return InputFile(path, "", "directory", {"": partial(read_directory_rows, path, read_options.encoding)})
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    suffix = get_format_suffix(path)
    if suffix == ".parquet":
        return InputFile(path, suffix, "parquet", {"": partial(_read_parquet_rows, path)})
    if suffix in WORKBOOK_SUFFIXES:
        return InputFile(path, suffix, "workbook", get_sheet_readers(path, read_options.sheet))
    file = TextFile.from_path(path, read_options.encoding)
    detected_encoding = None if read_options.encoding else file.encoding
    if suffix in JSON_SUFFIXES:
        return InputFile(path, suffix, "json", {"": get_json_reader(file)}, detected_encoding)
    if not read_options.separator and is_fasttext(file):
        return InputFile(path, suffix, "fasttext", {"": partial(read_fasttext_rows, file)}, detected_encoding)
    return InputFile(path, suffix, "delimited", get_delimited_readers(file, suffix, read_options), detected_encoding)


def get_format_suffix(path: Path) -> str:
    """Return the suffix that selects the format of `path`: from its name, else from its first bytes, else empty."""
    if suffix := get_content_suffix(path):
        return suffix
    with open_decompressed(path) as stream:
        prefix = b"".join(stream.read(256).removeprefix(codecs.BOM_UTF8).split())
    return next((suffix for signature, suffix in SIGNATURES.items() if prefix.startswith(signature)), "")


@contextmanager
def open_parquet(path: Path) -> Iterator[parquet.ParquetFile]:
    """Yield the Parquet file at `path`. An error while reading it is raised as `InputError`."""
    with open_decompressed(path) as stream:
        try:
            yield parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} cannot be read as Parquet: {str(error).splitlines()[0]}") from None


def _read_parquet_rows(path: Path) -> Rows:
    with open_parquet(path) as file:
        schema = file.schema_arrow
        yield schema.names
        class_names = [get_class_names(schema, index) for index in range(len(schema))]
        for batch in file.iter_batches(PARQUET_BATCH_SIZE, use_threads=False):
            columns = map(decode_cells, (column.to_pylist() for column in batch.columns), class_names)
            yield from map(list, zip(*columns, strict=True))
