"""Standard input and pipes as files, since locating a table takes several passes."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from tgbench.errors import InputError

STANDARD_INPUT = Path("/dev/stdin")


def get_input_path(argument: Path) -> Path:
    """Return the path that a command's file `argument` stands for: `-` is standard input."""
    return STANDARD_INPUT if argument == Path("-") else argument


def is_stream(path: Path) -> bool:
    """Return whether `path` can be read only once."""
    return path == STANDARD_INPUT or path.is_fifo()


@contextmanager
def spool_input(path: Path) -> Iterator[Path]:
    """Yield `path` if it is a regular file, or a temporary copy of its content if it is a stream."""
    if not is_stream(path):
        yield path
        return
    with TemporaryDirectory(prefix="tgbench-") as directory:
        copy_path = Path(directory, path.name)
        with (
            nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as stream,
            copy_path.open("wb") as file,
        ):
            shutil.copyfileobj(stream, file)
        try:
            yield copy_path
        except InputError as error:
            raise InputError(str(error).replace(str(copy_path), str(path))) from None
