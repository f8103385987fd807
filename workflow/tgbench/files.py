"""Paths of bundled resources and of the cache, atomic writes, and hashes."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from platformdirs import user_cache_dir

PACKAGE_DIRECTORY = Path(__file__).parent
TEMPORARY_PREFIX = ".partial-"


def get_resource_path(relative_path: str = "") -> Path:
    """Return the path of a bundled file, given relative to the repository's root. In a wheel it is in the package."""
    wheel_directory = PACKAGE_DIRECTORY / "bundled"
    return (wheel_directory if wheel_directory.is_dir() else PACKAGE_DIRECTORY.parents[1]) / relative_path


@cache
def load_resource_yaml(relative_path: str) -> dict[str, Any]:
    """Return the parsed YAML resource at `relative_path`. The result is cached, so it must not be modified."""
    return yaml.safe_load(get_resource_path(relative_path).read_bytes())


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which replaces `target` if the block succeeds.

    Whatever is replaced keeps its mode and group. New files follow the umask.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=_get_temporary_prefix(target)) as temporary_directory:
        temporary_path = Path(temporary_directory, target.name)
        yield temporary_path
        _set_permissions(temporary_path, target)
        if temporary_path.is_dir() and target.is_dir():
            shutil.move(target, f"{temporary_path}.replaced")
        temporary_path.replace(target)


def _set_permissions(temporary_path: Path, target: Path) -> None:
    # Reading the umask with `os.umask` would change it for other threads.
    probe_path = Path(f"{temporary_path}.mode")
    probe_path.touch()
    default_mode = stat.S_IMODE(probe_path.stat().st_mode)
    for path in [*temporary_path.rglob("*"), temporary_path]:
        replaced_path = target / path.relative_to(temporary_path)
        if path.is_symlink():
            continue
        # Some file systems have no modes, and only a member of a group may assign it.
        with suppress(PermissionError):
            if replaced_path.exists() and replaced_path.is_dir() == path.is_dir():
                shutil.copymode(replaced_path, path)
                if replaced_path.stat().st_gid != path.stat().st_gid:
                    os.chown(path, -1, replaced_path.stat().st_gid)
            elif stat.S_IMODE(path.stat().st_mode) == 0o600:  # As safetensors and `tempfile` create files.
                path.chmod(default_mode)


def remove_temporary_files(target: Path) -> None:
    """Delete what a killed `write_atomically(target)` left. No other process may be writing `target`."""
    for temporary_directory in target.parent.glob(f"{_get_temporary_prefix(target)}*"):
        shutil.rmtree(temporary_directory, ignore_errors=True)


def _get_temporary_prefix(target: Path) -> str:
    return f"{TEMPORARY_PREFIX}{hash_json(target.name)}-"


def get_cache_directory() -> Path:
    """Return the cache directory that all of a user's workflows share."""
    return Path(os.environ.get("TGBENCH_CACHE") or user_cache_dir("tgbench")).expanduser()


def write_text(target: Path, text: str) -> None:
    """Write `text` to `target` atomically, as UTF-8."""
    with write_atomically(target) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def hash_json(value: Any) -> str:
    """Return a digest of 16 hex digits of the JSON-serialisable `value`, independent of key order."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def hash_path(path: Path) -> str:
    """Return a digest of 16 hex digits of the content of the file or directory `path`, without hidden entries."""
    if path.is_dir():
        children = [child for child in path.iterdir() if not child.name.startswith((".", "__"))]
        return hash_json({child.name: hash_path(child) for child in children})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def has_checksum(path: Path, checksum: str) -> bool:
    """Return whether the file at `path` has `checksum`, which is `algorithm:hex`."""
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected
