"""The modules and data files that a user's model loads from outside installed packages, found by an audit hook."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from tempfile import gettempdir
from typing import Any, ClassVar

from platformdirs import user_cache_dir

from tgbench.files import PACKAGE_DIRECTORY, get_cache_directory, hash_path

SYSTEM_DIRECTORIES = ("/dev", "/etc", "/proc", "/sys", "/usr")
PACKAGE_DIRECTORY_NAMES = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


class FileTracker:
    """Collects the files that the model in `directory` reads within `track`, from all its runs in this process.

    A later run may use a module or a value that an earlier one loaded. Files that the model writes are its outputs.
    """

    _active_trackers: ClassVar[list["FileTracker"]] = []

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._digests: dict[str, str | None] = {}
        self._ignored_prefixes: tuple[str, ...] = ()
        self._start_time = 0.0

    @contextmanager
    def track(self, ignored_paths: Iterable[Path] = ()) -> Iterator[None]:
        """Record the files that Python opens within the block, except those at or below `ignored_paths`."""
        directories = [sys.prefix, sys.base_prefix, *SYSTEM_DIRECTORIES, user_cache_dir(), gettempdir()]
        roots = [*map(Path, directories), PACKAGE_DIRECTORY.parent, get_cache_directory(), *ignored_paths]
        # A project may itself be in one of these, such as /usr/src or /tmp.
        roots_without_model = [root for root in roots if not self.directory.is_relative_to(root.resolve())]
        self._ignored_prefixes += tuple(
            f"{path}{os.sep}" for root in roots_without_model for path in (root.absolute(), root.resolve())
        )
        self._start_time = time.time()
        self._install_audit_hook()
        self._active_trackers.append(self)
        try:
            yield
        finally:
            self._active_trackers.remove(self)

    def get_digests(self) -> dict[str, str]:
        """Return the digest that each file had when it was first read, by its path relative to `directory`."""
        return {os.path.relpath(path, self.directory): digest for path, digest in self._digests.items() if digest}

    @classmethod
    @cache
    def _install_audit_hook(cls) -> None:
        def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
            # The arguments are the path or descriptor, the mode, and the flags of `os.open`.
            if event == "open" and cls._active_trackers and not isinstance(arguments[0], int):
                is_written = bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
                path = os.path.normpath(Path(os.fsdecode(arguments[0])).absolute())
                cls._active_trackers[-1]._add_file(path, is_written)

        sys.addaudithook(handle_event)

    def _add_file(self, path: str, is_written: bool) -> None:
        if path.endswith(".pyc"):
            with suppress(ValueError):
                path = source_from_cache(path)
        if f"{path}{os.sep}".startswith(self._ignored_prefixes) or any(map(path.__contains__, PACKAGE_DIRECTORY_NAMES)):
            return
        if is_written:
            self._digests[path] = None
        elif path not in self._digests and Path(path).is_file():
            # Set first, because hashing opens the file again.
            self._digests[path] = None
            # Native code, such as that of `torch.save`, writes without an audit event.
            if not self._start_time <= Path(path).stat().st_mtime <= time.time():
                self._digests[path] = hash_file(Path(path))


def hash_file(path: Path) -> str | None:
    """Return the digest of the file `path`, or None if it is unreadable. An unchanged file is read only once."""
    try:
        stat = path.stat()
        return _hash_version(path, stat.st_size, stat.st_ctime_ns)
    except OSError:
        return None


@cache
def _hash_version(path: Path, size: int, change_time: int) -> str:
    return hash_path(path)
