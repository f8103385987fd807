"""An index of texts by their SHA-256 digests, which does not store the texts."""

import hashlib
from typing import Self

import numpy as np

DIGEST_BYTES = 32


class TextIndex:
    """Maps a text to its row index.

    Args:
        digests: uint8 [texts, 32]. This is the whole state, so it is all that a model needs to save.
    """

    def __init__(self, digests: np.ndarray) -> None:
        self.digests = digests
        self._row_by_digest = {digest.tobytes(): row for row, digest in enumerate(digests)}

    @classmethod
    def from_texts(cls, texts: list[str]) -> Self:
        """Return the index in which `texts[i]` has the row index i."""
        return cls(np.frombuffer(b"".join(map(_hash_text, texts)), dtype=np.uint8).reshape(-1, DIGEST_BYTES))

    def find_rows(self, texts: list[str]) -> np.ndarray:
        """Return int64 [texts]: the index of the last row that has each of `texts`, or -1 if there is none."""
        return np.array([self._row_by_digest.get(_hash_text(text), -1) for text in texts], dtype=np.int64)


def _hash_text(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
