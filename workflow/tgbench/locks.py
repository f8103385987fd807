"""Locks between processes, which the operating system releases when their holder is killed."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tgbench.errors import InputError

UNSUPPORTED_ERRNOS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def acquire_lock(path: Path, timeout: float = -1) -> Iterator[None]:
    """Hold an exclusive `flock` on `path`.

    Args:
        path: The lock file. It is created if it does not exist.
        timeout: Seconds to wait before raising `filelock.Timeout`. A negative value waits indefinitely.
    """
    # filelock's fallback is a marker file, on which every other node would wait forever after a kill.
    lock = FileLock(path, fallback_to_soft=False)
    try:
        acquired = lock.acquire(timeout=timeout)
    except OSError as error:
        if error.errno not in UNSUPPORTED_ERRNOS:
            raise
        raise InputError(
            f"The file system of {path.parent} does not support flock ({error.strerror}). "
            "Use a directory on one that does, or mount this one with its flock option."
        ) from None
    with acquired:
        yield


def is_locked(path: Path) -> bool:
    """Return whether another process or thread holds the lock on `path`."""
    try:
        with acquire_lock(path, timeout=0):
            return False
    except Timeout:
        return True
