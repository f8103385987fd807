"""Mapping words to integer ids."""

from collections.abc import Iterable, Sequence
from itertools import chain

PADDING_ID = 0


def build_vocabulary(texts: Iterable[Sequence[str]], start: int = 0) -> dict[str, int]:
    """Return an id for each distinct word of the tokenised `texts`, from `start` in order of first occurrence."""
    return {word: word_id for word_id, word in enumerate(dict.fromkeys(chain.from_iterable(texts)), start)}
