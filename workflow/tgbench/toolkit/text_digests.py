"""Digests of the texts that a model was fitted on, by which an evaluation recognises them. No text is stored."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from tgbench.corpus.duplicates import normalise_text, strip_reply_markers

DIGEST_FILE = "training_digests.safetensors"
DIGEST_DTYPE = np.dtype("<u8")


class TextMatches(NamedTuple):
    """How texts relate to the training texts. Each field is bool [texts]."""

    is_labelled: np.ndarray
    is_unlabelled: np.ndarray
    is_similar: np.ndarray
    """Not known to be a labelled training text, but equal to one apart from punctuation and numbers."""


@dataclass(frozen=True)
class TrainingDigests:
    """The sorted, distinct results of `hash_texts` for the labelled and the unlabelled training texts."""

    labelled: np.ndarray
    """With `normalise_text`, which ignores punctuation and numbers."""
    unlabelled: np.ndarray
    exact_labelled: np.ndarray | None = None
    """With `strip_reply_markers`. A model that version 0.2.0 saved has neither this nor `exact_unlabelled`."""
    exact_unlabelled: np.ndarray | None = None

    @classmethod
    def from_texts(cls, texts: Sequence[str], is_labelled: Sequence[bool]) -> Self:
        """Return the digests of `texts`. A text that occurs both with and without a label counts as labelled."""
        arrays = []
        for digests in (hash_texts(texts, normalise_text), hash_texts(texts)):
            labelled = np.unique(digests[np.array(is_labelled, bool)])
            arrays += [labelled, np.setdiff1d(digests, labelled)]
        return cls(*arrays)

    def match_texts(self, texts: Sequence[str]) -> "TextMatches":
        """Return which of `texts` the model was fitted on."""
        digests = hash_texts(texts, normalise_text)
        is_similar = np.isin(digests, self.labelled)
        if self.exact_labelled is None or self.exact_unlabelled is None:
            has_digit = np.array([any(map(str.isdecimal, text)) for text in texts], bool)
            return TextMatches(is_similar & ~has_digit, np.isin(digests, self.unlabelled), is_similar & has_digit)
        digests = hash_texts(texts)
        is_labelled = np.isin(digests, self.exact_labelled)
        return TextMatches(is_labelled, np.isin(digests, self.exact_unlabelled), is_similar & ~is_labelled)

    def save(self, directory: Path) -> None:
        """Write DIGEST_FILE in `directory`."""
        save_file({name: array for name, array in vars(self).items() if array is not None}, directory / DIGEST_FILE)

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        """Return the digests in `directory`, or None if the model was saved without them."""
        path = directory / DIGEST_FILE
        return cls(**load_file(path)) if path.exists() else None


def hash_texts(texts: Iterable[str], normalise: Callable[[str], str] = strip_reply_markers) -> np.ndarray:
    """Return uint64 [texts], equal for the `texts` for which `normalise` gives the same string."""
    encoded_texts = (normalise(text).encode(errors="surrogatepass") for text in texts)
    digests = (hashlib.blake2b(text, digest_size=DIGEST_DTYPE.itemsize).digest() for text in encoded_texts)
    return np.frombuffer(b"".join(digests), DIGEST_DTYPE)
