"""Features of a text that need an encoder's tokeniser and input embeddings, but none of its layers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import batched, chain
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from tgbench.features.text_chunks import TEXT_CHUNK_SIZE

if TYPE_CHECKING:
    from tgbench.features.encoder import Encoder

# A prime, so that the remainder depends on both tokens of a bigram.
BIGRAM_BUCKET_COUNT = 262_139


@dataclass(frozen=True)
class TokenTable:
    """An encoder's tokeniser and input embeddings."""

    tokenise: Callable[[list[str]], list[list[int]]]
    """Returns the ids of the tokens that the encoder reads of each text, without special tokens."""
    embeddings: np.ndarray
    """[vocabulary, embedding_dim]."""

    @classmethod
    def from_encoder(cls, encoder: "Encoder") -> Self:
        """Return the table of `encoder`."""
        options = {"add_special_tokens": False, "truncation": True, "max_length": encoder.max_tokens}
        embeddings = encoder.transformer.get_input_embeddings().weight.detach().cpu().numpy()
        return cls(lambda texts: encoder.tokeniser(texts, **options)["input_ids"], embeddings)

    def count_ngrams(self, texts: list[str]) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return the counts of tokens [texts, vocabulary] and of hashed bigrams [texts, BIGRAM_BUCKET_COUNT]."""
        id_lists, vocabulary_size = self.tokenise(texts), len(self.embeddings)
        ids = np.fromiter(chain.from_iterable(id_lists), np.int64)
        rows = np.repeat(np.arange(len(texts)), list(map(len, id_lists)))
        is_bigram = rows[:-1] == rows[1:]
        buckets = (ids[:-1] * vocabulary_size + ids[1:]) % BIGRAM_BUCKET_COUNT
        return (
            _count_entries(rows, ids, (len(texts), vocabulary_size)),
            _count_entries(rows[1:][is_bigram], buckets[is_bigram], (len(texts), BIGRAM_BUCKET_COUNT)),
        )

    def compute_idf(self, texts: list[str]) -> np.ndarray:
        """Return the inverse document frequency of each token in `texts`, [vocabulary]."""
        frequencies = np.zeros(len(self.embeddings))
        for presence in self._find_tokens(texts):
            frequencies += presence.sum(axis=0)
        # A token of one text weighs as much as an unseen one, so that a held-out text is weighted like a new one.
        return np.log((len(texts) + 1) / frequencies.clip(min=1)).astype(np.float32)

    def embed_texts(self, texts: list[str], token_weights: np.ndarray) -> np.ndarray:
        """Return [texts, embedding_dim]: the sum of each text's distinct tokens by `token_weights`, at unit length."""
        weights = sparse.diags_array(token_weights)
        return normalize(np.vstack([presence @ weights @ self.embeddings for presence in self._find_tokens(texts)]))

    def _find_tokens(self, texts: list[str]) -> Iterator[sparse.csr_array]:
        return (self.count_ngrams(list(chunk))[0].sign() for chunk in batched(texts, TEXT_CHUNK_SIZE))


def _count_entries(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
