"""Texts as models receive them: cleaned, and without labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import numpy as np

LIST_FIELDS = ("texts", "words", "positions", "dependencies", "tags")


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
    tags: list[list[str]] | None = None
    """The part-of-speech tag of each of the parser's own tokens, if the model needs them."""

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: Self) -> Self:
        import numpy as np

        embeddings = None
        if self.embeddings is not None and other.embeddings is not None:
            embeddings = np.concatenate([self.embeddings, other.embeddings])
        columns, other_columns = self._get_list_fields(), other._get_list_fields()
        list_fields = {name: columns[name] + other_columns[name] for name in columns.keys() & other_columns.keys()}
        return type(self)(**list_fields, embeddings=embeddings)

    def take(self, rows: Iterable[int]) -> Self:
        """Return the documents at the indices `rows`, in that order."""
        indices = list(rows)
        list_fields = {name: [column[row] for row in indices] for name, column in self._get_list_fields().items()}
        return type(self)(**list_fields, embeddings=None if self.embeddings is None else self.embeddings[indices])

    def _get_list_fields(self) -> dict[str, list]:
        return {name: column for name in LIST_FIELDS if (column := getattr(self, name)) is not None}
