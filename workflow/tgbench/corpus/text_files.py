"""Decoding a text file into lines."""

import codecs
import re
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
BYTE_ORDER_MARK = "\ufeff"
# What `surrogateescape` makes of a byte that cannot be decoded.
ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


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
        if _is_mostly_utf8(sample):
            return cls(path, "utf-8-sig" if sample.startswith(codecs.BOM_UTF8) else "utf-8")
        detected = chardet.detect(
            sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True, max_bytes=ENCODING_SAMPLE_BYTES
        )["encoding"]
        # `prefer_superset` reports ASCII as Windows-1252.
        return cls(path, "utf-8" if not detected or (detected == "Windows-1252" and sample.isascii()) else detected)

    def read_lines(self) -> Iterator[str]:
        """Yield each line with its original line terminator."""
        # Concatenated files have a byte-order mark at the start of each part.
        return (line.removeprefix(BYTE_ORDER_MARK) for line in self.read_raw_lines())

    def read_raw_lines(self) -> Iterator[str]:
        """Yield the lines of `read_lines`, with any byte-order mark that `encoding` does not consume."""
        try:
            with (
                open_decompressed(self.path) as stream,
                TextIOWrapper(stream, codecs.lookup(self.encoding).name, "surrogateescape", newline="") as file,
            ):
                for line_number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
                    if len(line) > MAX_LINE_LENGTH:
                        raise InputError(f"{self.path} has a line over the limit of {MAX_LINE_LENGTH:,} characters.")
                    if not line.isascii() and (match := ESCAPED_BYTE.search(line)):
                        raise InputError(
                            f"{self.path}, line {line_number}: the byte {ord(match[0]) & 0xFF:#x} cannot be decoded "
                            f"as {self.encoding}. Correct that line, or set {format_option('encoding')}."
                        )
                    yield line
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{self.path} cannot be decoded as {self.encoding} ({error}). Set {format_option('encoding')}."
            ) from None


def _is_mostly_utf8(sample: bytes) -> bool:
    """Return whether `sample` has multi-byte UTF-8 characters, and at least as many of them as invalid bytes.

    chardet rules UTF-8 out at the first invalid byte, and any other encoding would misread every valid character.
    """
    text = sample.decode(errors="ignore")
    multi_byte_count = len(text) - len(text.encode("ascii", "ignore"))
    return multi_byte_count >= max(1, len(sample) - len(text.encode()))
