"""The tests' `sitecustomize`. FAULT=KIND:PART raises or kills before a path that contains PART is created."""

import errno
import os
import signal
from pathlib import Path

kind, _, part = os.environ.get("FAULT", "").partition(":")
original_replace = Path.replace


def replace_with_fault(temporary_path, target):
    if part in Path(target).as_posix():
        for file in filter(Path.is_file, [temporary_path, *temporary_path.glob("*")]):
            os.truncate(file, file.stat().st_size // 2)
        if kind == "full":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.killpg(0, signal.SIGKILL)
    return original_replace(temporary_path, target)


if kind:
    Path.replace = replace_with_fault
