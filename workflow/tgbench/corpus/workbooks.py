"""Reading the sheets of a workbook, within limits on its size, cell count and memory."""

import pickle
import subprocess
import sys
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from tgbench.corpus.cells import RowReader, Rows, format_names, normalise_name
from tgbench.corpus.compression import open_decompressed
from tgbench.errors import InputError

MAX_WORKBOOK_BYTES = 200_000_000
MAX_CELL_COUNT = 30_000_000
# The memory limit is the base, plus the factor times the file size.
BASE_MEMORY_BYTES, MEMORY_FACTOR = 1_000_000_000, 20


def get_sheet_readers(path: Path, requested_sheet: str | None) -> dict[str, RowReader]:
    """Return a reader for each sheet of the workbook at `path`, by name, or only for `requested_sheet`."""
    output = BytesIO(_run_worker(path, requested_sheet))
    sheets: dict[str, dict[int, list[Any]]] = {}
    while output.tell() < len(output.getbuffer()):
        item = pickle.load(output)
        if isinstance(item, str):
            rows = sheets[item] = {}
        else:
            rows[item[0]] = item[1]
    names = [name for name in sheets if not requested_sheet or normalise_name(name) == normalise_name(requested_sheet)]
    if not names:
        raise InputError(f"{path} has no sheet {requested_sheet!r}. Found: {format_names(sheets)}.")
    return {name: partial(_read_sparse_rows, sheets[name]) for name in names}


def _run_worker(path: Path, requested_sheet: str | None) -> bytes:
    with open_decompressed(path) as stream:
        content = stream.read(MAX_WORKBOOK_BYTES + 1)
    if len(content) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_WORKBOOK_BYTES // 10**6} MB for a workbook. Save it as CSV."
        )
    max_memory_bytes = BASE_MEMORY_BYTES + MEMORY_FACTOR * len(content)
    script = Path(__file__).with_name("workbook_worker.py")
    arguments = [str(max_memory_bytes), str(MAX_CELL_COUNT), requested_sheet or ""]
    worker = subprocess.run([sys.executable, "-P", script, *arguments], input=content, capture_output=True)
    if worker.returncode == 0:
        return worker.stdout
    message = worker.stderr.decode(errors="replace").strip()
    if "memory allocation" in message or "MemoryError" in message:
        raise InputError(
            f"{path} needs more than the limit of {max_memory_bytes // 10**6:,} MB of memory to read. "
            "Delete any stray cells far from the table, or save the sheet as CSV."
        )
    cause = message.rpartition("\n")[2] or f"exit status {worker.returncode}"
    raise InputError(f"{path} cannot be read as a workbook: {cause}.")


def _read_sparse_rows(rows: dict[int, list[Any]]) -> Rows:
    return (rows.get(row_index, []) for row_index in range(max(rows, default=-1) + 1))
