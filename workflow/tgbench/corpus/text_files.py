"""Decoding a text file into lines."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import Self

import chardet

from tgbench.corpus.compression import open_decompressed
from tgbench.corpus.read_options import format_option
from tgbench.errors import InputError

ENCODING_SAMPLE_BYTES = 2**26
MAX_LINE_LENGTH = 100_000_000


@dataclass(frozen=True)
class TextFile:
    """A text file, which may be compressed, and its encoding."""

    path: Path
    encoding: str

    @classmethod
    def from_path(cls, path: Path, encoding: str | None) -> Self:
        """Return the file at `path`, with its encoding detected if `encoding` is None."""
        if encoding:
            return cls(path, encoding)
        with open_decompressed(path) as stream:
            sample = stream.read(ENCODING_SAMPLE_BYTES + 4)
        detected = chardet.detect(
            sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True, max_bytes=ENCODING_SAMPLE_BYTES
        )["encoding"]
        # `prefer_superset` reports ASCII as Windows-1252.
        return cls(path, "utf-8" if not detected or (detected == "Windows-1252" and sample.isascii()) else detected)

    def read_lines(self) -> Iterator[str]:
        """Yield each line with its original line terminator."""
        try:
            with (
                open_decompressed(self.path) as stream,
                TextIOWrapper(stream, codecs.lookup(self.encoding).name, newline="") as file,
            ):
                while line := file.readline(MAX_LINE_LENGTH + 1):
                    if len(line) > MAX_LINE_LENGTH:
                        raise InputError(f"{self.path} has a line over the limit of {MAX_LINE_LENGTH:,} characters.")
                    # Concatenated files have a byte-order mark at the start of each part.
                    yield line.removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{self.path} cannot be decoded as {self.encoding} ({error}). Set {format_option('encoding')}."
            ) from None
