"""Texts as models receive them: cleaned, and without labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import numpy as np

LIST_FIELDS = ("texts", "words", "positions", "dependencies")


@dataclass(frozen=True)
class Documents:
    """A batch of texts. Each field has one entry per text, and `a + b` concatenates two batches."""

    texts: list[str]
    """The raw texts, for models with a tokeniser of their own."""
    words: list[list[str]]
    """The tokens that remain after cleaning and filtering; may be empty."""
    positions: list[list[int]]
    """Each word's index in the unfiltered text, over which windows slide."""
    dependencies: list[list[tuple[str, str]]]
    """Pairs of a word and its syntactic head; empty unless the model needs them."""
    embeddings: "np.ndarray | None" = None
    """[texts, embedding_dim], if the model needs them and they were precomputed."""

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: Self) -> Self:
        import numpy as np

        embeddings = None
        if self.embeddings is not None and other.embeddings is not None:
            embeddings = np.concatenate([self.embeddings, other.embeddings])
        list_fields = {name: getattr(self, name) + getattr(other, name) for name in LIST_FIELDS}
        return type(self)(**list_fields, embeddings=embeddings)

    def take(self, rows: Iterable[int]) -> Self:
        """Return the documents at the indices `rows`, in that order."""
        indices = list(rows)
        list_fields = {
            name: [column[row] for row in indices] for name, column in vars(self).items() if name in LIST_FIELDS
        }
        return type(self)(**list_fields, embeddings=None if self.embeddings is None else self.embeddings[indices])
