"""Tokenising texts, and dropping stop words and rare words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Literal, Self

import regex
from pydantic import PositiveInt

from tgbench.schema import StrictModel

Tokeniser = Literal["paper", "unicode"]

_DISCARDED_CHARACTER = re.compile(r"[^A-Za-z0-9(),!?'`]")
_CLITIC = re.compile(r"('s|'ve|n't|'re|'d|'ll)")
_PUNCTUATION = re.compile(r"([,!()?])")
# Scripts written without spaces get one token per character; any other symbol is its own token.
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNICODE_TOKEN = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED_SCRIPTS}]]+|(?=[^\s\p{{C}}])\X")


def tokenise_ascii(text: str) -> list[str]:
    """Return the tokens of `text` by the rules of Kim 2014, as in Zhao et al. 2021. Non-ASCII characters are lost."""
    spaced_text = _CLITIC.sub(r" \1", _DISCARDED_CHARACTER.sub(" ", text))
    return _PUNCTUATION.sub(r" \1 ", spaced_text).lower().split()


def tokenise_unicode(text: str) -> list[str]:
    """Return the lower-cased words and symbols of `text`, in any script."""
    return _UNICODE_TOKEN.findall(unicodedata.normalize("NFKC", text).lower())


TOKENISERS: dict[Tokeniser, Callable[[str], list[str]]] = {"paper": tokenise_ascii, "unicode": tokenise_unicode}


class Cleaning(StrictModel):
    """The settings for tokenising and filtering a dataset's texts."""

    tokeniser: Tokeniser = "unicode"
    drop_stop_words: bool = False
    min_count: PositiveInt = 1
    count_on: Literal["training", "corpus"] = "training"
    """Where `min_count` is counted. `corpus` includes test texts, but no labels, as in Zhao et al. 2021."""


class WordFilter(StrictModel):
    """A filter of tokens by stop list and by frequency."""

    stop_words: frozenset[str] = frozenset()
    frequent: frozenset[str] | None = None
    """The only words that are kept. None keeps unseen words too, which may have pretrained vectors."""

    @classmethod
    def fit(cls, tokens: Iterable[Sequence[str]], min_count: int, stop_words: Iterable[str] = ()) -> Self:
        """Return the filter that drops `stop_words`, and words that occur under `min_count` times in `tokens`."""
        frequent = None
        if min_count > 1:
            counts = Counter(chain.from_iterable(tokens))
            frequent = frozenset(word for word, count in counts.items() if count >= min_count)
        return cls(stop_words=frozenset(stop_words), frequent=frequent)

    def apply(self, tokens: Sequence[Sequence[str]]) -> tuple[list[list[str]], list[list[int]]]:
        """Return each text's remaining words, and their indices in that text's `tokens`."""
        stop_words, frequent = self.stop_words, self.frequent
        positions = [
            [i for i, word in enumerate(text) if word not in stop_words and (frequent is None or word in frequent)]
            for text in tokens
        ]
        words = [[text[i] for i in text_positions] for text, text_positions in zip(tokens, positions, strict=True)]
        return words, positions
