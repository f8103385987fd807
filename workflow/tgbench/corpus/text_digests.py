"""Digests of the texts that a model was fitted on, by which an evaluation recognises them. No text is stored."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from tgbench.corpus.duplicates import normalise_text

DIGEST_FILE = "training_digests.safetensors"
DIGEST_DTYPE = np.dtype("<u8")


@dataclass(frozen=True)
class TrainingDigests:
    """The sorted, distinct results of `hash_texts` for the `labelled` and the `unlabelled` training texts."""

    labelled: np.ndarray
    unlabelled: np.ndarray

    @classmethod
    def from_texts(cls, texts: Sequence[str], is_labelled: Sequence[bool]) -> Self:
        """Return the digests of `texts`. A text that occurs both with and without a label counts as labelled."""
        digests = hash_texts(texts)
        labelled = np.unique(digests[np.array(is_labelled, bool)])
        return cls(labelled, np.setdiff1d(digests, labelled))

    def save(self, directory: Path) -> None:
        """Write DIGEST_FILE in `directory`."""
        save_file(vars(self), directory / DIGEST_FILE)

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        """Return the digests in `directory`, or None if the model was saved without them."""
        path = directory / DIGEST_FILE
        return cls(**load_file(path)) if path.exists() else None


def hash_texts(texts: Iterable[str]) -> np.ndarray:
    """Return uint64 [texts], equal for `texts` that differ only in case, punctuation, reply markers or identifiers."""
    encoded_texts = (normalise_text(text).encode() for text in texts)
    digests = (hashlib.blake2b(text, digest_size=DIGEST_DTYPE.itemsize).digest() for text in encoded_texts)
    return np.frombuffer(b"".join(digests), DIGEST_DTYPE)
