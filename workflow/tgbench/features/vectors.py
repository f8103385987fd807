"""Pretrained word vectors, in the one form that every source is converted to."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from tgbench.errors import InputError

# The minimum fraction of the word occurrences in the training texts that must have a vector.
MIN_COVERAGE = 0.1


@dataclass(frozen=True)
class WordVectors:
    """An embedding matrix and the mapping from words to its rows."""

    matrix: np.ndarray
    """float32 [rows, width]."""
    index: dict[str, int] | Tokenizer
    """A word's row, or a tokeniser whose subword ids are the rows, which covers any word."""

    @property
    def width(self) -> int:
        """The embedding dimension."""
        return self.matrix.shape[1]

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Return float32 [words, width]: each word's row, or the mean of its subwords' rows, or else zeros."""
        vectors = np.zeros((len(words), self.width), dtype=np.float32)
        if isinstance(self.index, dict):
            rows = np.array([self.index.get(word, -1) for word in words], dtype=np.int64)
            vectors[rows >= 0] = self.matrix[rows[rows >= 0]]
        else:
            matrix = np.asarray(self.matrix)
            for vector, encoding in zip(vectors, self.index.encode_batch(words, add_special_tokens=False), strict=True):
                if encoding.ids:
                    vector[:] = matrix[encoding.ids].mean(axis=0)
        return vectors

    def check_coverage(self, texts: Iterable[Sequence[str]]) -> None:
        """Raise `InputError` if under `MIN_COVERAGE` of the words in the tokenised `texts` have a vector.

        Numbers and punctuation are not counted, because vectors for any language have them.
        """
        if not isinstance(self.index, dict):
            return
        counts = Counter(chain.from_iterable(texts))
        counts = Counter({word: count for word, count in counts.items() if any(map(str.isalpha, word))})
        missing = Counter({word: count for word, count in counts.items() if word not in self.index})
        covered_count = counts.total() - missing.total()
        if covered_count < MIN_COVERAGE * counts.total():
            raise InputError(
                f"The word vectors cover {covered_count / counts.total():.1%} of the words in the training texts, "
                f"expected at least {MIN_COVERAGE:.0%}. They have entries such as {list(islice(self.index, 3))}, "
                f"and lack {[word for word, _ in missing.most_common(3)]}."
            )

    def save(self, directory: Path) -> None:
        """Write the matrix and the index into `directory`, which is created if it does not exist."""
        directory.mkdir(exist_ok=True)
        np.save(directory / "matrix.npy", self.matrix, allow_pickle=False)
        if isinstance(self.index, dict):
            (directory / "words.json").write_text(json.dumps(self.index))
        else:
            self.index.save(str(directory / "pieces.json"))

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Return the vectors that `save` wrote into `directory`."""
        # Memory-mapped, because a corpus reads only a few per cent of the rows.
        matrix = np.load(directory / "matrix.npy", mmap_mode="r", allow_pickle=False)
        if (directory / "pieces.json").exists():
            return cls(matrix, Tokenizer.from_file(str(directory / "pieces.json")))
        return cls(matrix, json.loads((directory / "words.json").read_text()))
