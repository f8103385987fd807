"""Streaming decompression, selected by the file name's suffix."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from lzma import LZMAError
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from tgbench.errors import InputError

CODEC_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}


@contextmanager
def open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    """Yield the content of `path` as a binary stream: a plain file, a compressed file, or a ZIP archive of one file."""
    suffix = path.suffix.lower()
    codec = import_module(CODEC_MODULES[suffix]) if suffix in CODEC_MODULES else None
    with path.open("rb") as raw:
        if not codec and suffix != ".zip":
            yield raw
            return
        try:
            with codec.open(raw) if codec else _open_only_member(path, raw) as stream:
                yield stream
        except (OSError, EOFError, zlib.error, LZMAError, BadZipFile, getattr(codec, "ZstdError", OSError)) as error:
            raise InputError(f"{path} cannot be decompressed: {error}.") from None


def get_content_suffix(path: Path) -> str:
    """Return the lower-case suffix of the decompressed content of `path`, such as `.csv` for `a.csv.gz`."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with open_decompressed(path) as member:
            return Path(member.name).suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in CODEC_MODULES else suffix


def _open_only_member(path: Path, raw: IO[bytes]) -> IO[bytes]:
    archive = ZipFile(raw)
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise InputError(f"{path} contains {len(names)} files, expected 1. Extract the one to read.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # Encryption, or an unsupported compression method.
        raise BadZipFile(error) from None
