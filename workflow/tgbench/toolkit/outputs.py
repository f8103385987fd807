"""Checks and locks on a command's output paths: none overlaps an input, and each has one writer."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tgbench.errors import InputError
from tgbench.files import hash_json, remove_temporary_files

STANDARD_OUTPUT = Path("/dev/stdout")


def check_no_overlap(outputs: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    """Raise `InputError` if one of `outputs` is, contains or is inside one of `inputs`, also through links.

    An input that is not a regular file or a directory, such as a hub name or a pipe, is ignored.
    """
    paths = [Path(os.path.expanduser(name)) for name in inputs]  # noqa: PTH111 (Path.expanduser raises for "~name")
    input_paths = [path for path in paths if path.is_file() or path.is_dir()]
    for output in outputs:
        for input_path in input_paths:
            if _is_within(input_path, output) or _is_within(output, input_path):
                raise InputError(
                    f"Writing {output} would modify the input {input_path}. Choose another --out, or move the input."
                )


@contextmanager
def lock_output(target: Path) -> Iterator[None]:
    """Hold a reentrant lock on the file or directory `target`, and delete a killed writer's temporary files.

    Raises:
        InputError: Another process holds the lock.
    """
    resolved_path = target.resolve()
    # A writable directory may have a read-only parent, as a home directory or a container's volume does.
    directory = (
        resolved_path
        if resolved_path.is_dir() and not os.access(resolved_path.parent, os.W_OK)
        else resolved_path.parent
    )
    lock_path = directory / f".tgbench-{hash_json(resolved_path.name)}.lock"
    lock = FileLock(lock_path, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another tgbench command is writing {target}. Wait for it, or choose another --out."
        ) from None
    try:
        remove_temporary_files(resolved_path)
        yield
    finally:
        if lock.lock_counter == 1:
            lock_path.unlink(missing_ok=True)
        lock.release()


def _is_within(path: Path, ancestor: Path) -> bool:
    resolved_path = path.resolve()
    return ancestor.exists() and any(
        part.exists() and part.samefile(ancestor) for part in (path, *resolved_path.parents)
    )
