"""One graph per corpus: documents and words are nodes, linked by TF-IDF and by PMI (Yao et al. 2019).

Every matrix is a float32 CSR array. Where documents and words share one, documents come first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array


@dataclass(frozen=True)
class TokenisedCorpus:
    """A corpus as word ids, with its documents concatenated."""

    ids: np.ndarray
    offsets: np.ndarray
    """Document d is ids[offsets[d] : offsets[d + 1]]."""
    vocabulary_size: int

    @classmethod
    def from_texts(cls, texts: Sequence[Sequence[str]], vocabulary: dict[str, int]) -> Self:
        """Encode the tokenised `texts`, omitting words that are not in `vocabulary`."""
        ids = np.fromiter(map(vocabulary.get, chain.from_iterable(texts), repeat(-1)), dtype=np.int32)
        known_positions = np.flatnonzero(ids >= 0)
        offsets = np.searchsorted(known_positions, _compute_offsets([len(text) for text in texts]))
        return cls(ids[known_positions], offsets.astype(np.int32), len(vocabulary))


def count_terms(tokens: TokenisedCorpus) -> csr_array:
    """Return the term counts, [documents, words]."""
    ones = np.ones(len(tokens.ids), dtype=np.float32)
    shape = len(tokens.offsets) - 1, tokens.vocabulary_size
    counts = csr_array((ones, tokens.ids, tokens.offsets), shape=shape, copy=True)
    counts.sum_duplicates()
    return counts


def count_document_frequencies(counts: csr_array) -> np.ndarray:
    """Return [words]: the number of documents that contain each word of `counts`, [documents, words]."""
    return np.bincount(counts.indices, minlength=counts.shape[1])


def compute_idf(counts: csr_array) -> np.ndarray:
    """Return [words]: ln(documents / document frequency). Unlike scikit-learn, TextGCN does not add one."""
    return np.log(counts.shape[0] / count_document_frequencies(counts).clip(min=1)).astype(np.float32)


def compute_tf_idf(counts: csr_array, idf: np.ndarray | None = None) -> csr_array:
    """Return `counts` [documents, words] × `idf` [words], not normalised. By default the IDF is that of `counts`."""
    weights = counts.copy()
    weights.data *= (compute_idf(counts) if idf is None else idf)[counts.indices]
    weights.eliminate_zeros()
    return weights


def compute_positive_pmi(tokens: TokenisedCorpus, window_size: int, count_repeats: bool = True) -> csr_array:
    """Compute the positive pointwise mutual information of words in sliding windows.

    There are n windows (a shorter text is one), and n_i of them contain word i. No window is materialised: those
    that contain a token start at consecutive positions, from `first` to `last`, so tokens p < q share
    last[p] - first[q] + 1 of them.

    Args:
        tokens: The corpus.
        window_size: The number of tokens in a window.
        count_repeats: If True, n_ij counts the pairs of positions in each window, as TextGCN's code does.
            Otherwise it is the number of windows that contain both words.

    Returns:
        [words, words]: ln(n_ij n / (n_i n_j)) where that is positive and i ≠ j.
    """
    ids, lengths = tokens.ids, np.diff(tokens.offsets)
    position = np.arange(len(ids), dtype=np.int32)
    start, end = tokens.offsets[:-1].repeat(lengths), tokens.offsets[1:].repeat(lengths)
    first = np.maximum(start, position - window_size + 1)
    final_window = np.maximum(start, end - window_size)
    last = np.minimum(position, final_window)
    n = np.maximum(lengths - window_size + 1, 1).sum()

    # [words, tokens], each row's positions in ascending order.
    ones = np.ones(len(ids), dtype=np.float32)
    occurrences = csr_array((ones, (ids, position)), shape=(tokens.vocabulary_size, len(ids)))

    # A window counts towards n_i at the word's first occurrence in it.
    later, earlier = occurrences.indices[1:], occurrences.indices[:-1]
    after_previous = np.zeros_like(first)
    after_previous[later] = (earlier + 1) * (ids[later] == ids[earlier])
    first_new = np.maximum(first, after_previous)
    n_i = np.bincount(ids, weights=(last - first_new + 1).clip(min=0), minlength=tokens.vocabulary_size)

    # [tokens, words]: the windows that each token shares with the words after it.
    successor_counts = np.minimum(window_size, end - position) - 1
    offsets = _compute_offsets(successor_counts)
    q = np.arange(offsets[-1], dtype=offsets.dtype) + (position + 1 - offsets[:-1]).repeat(successor_counts)
    first_shared = first.take(q) if count_repeats else np.maximum(first_new.repeat(successor_counts), first_new.take(q))
    shared_windows = ((last + 1).repeat(successor_counts) - first_shared).clip(min=0).astype(np.float32)
    ordered_counts = occurrences @ csr_array(
        (shared_windows, ids.take(q), offsets), shape=(len(ids), tokens.vocabulary_size)
    )

    # Transposing sorts each row, which makes the sum a plain merge.
    reversed_counts = ordered_counts.T.tocsr()
    pmi = reversed_counts + reversed_counts.T.tocsr()
    i, j = _get_row_indices(pmi), pmi.indices
    # In float64, so that a ratio of exactly one is not rounded into an edge.
    ratio = pmi.data * np.float64(n) / (n_i.take(i) * n_i.take(j))
    pmi.data = (np.log(ratio.clip(min=1)) * (i != j)).astype(np.float32)
    pmi.eliminate_zeros()
    return pmi


def build_corpus_edges(document_word: csr_array, word_word: csr_array) -> csr_array:
    """Return A over documents and then words, without self-loops, from [documents, words] and [words, words]."""
    # With None for the empty block, SciPy would go through COO.
    empty = csr_array((document_word.shape[0],) * 2, dtype=np.float32)
    return sparse.block_array([[empty, document_word], [document_word.T.tocsr(), word_word]], format="csr")


def build_corpus_adjacency(document_word: csr_array, word_word: csr_array) -> csr_array:
    """Return Â = D^-1/2 (A + I) D^-1/2, where A is the result of `build_corpus_edges`."""
    return normalise_symmetrically(add_self_loops(build_corpus_edges(document_word, word_word)))


def add_self_loops(adjacency: csr_array) -> csr_array:
    """Return A + I."""
    return adjacency + sparse.eye_array(adjacency.shape[0], dtype=np.float32, format="csr")


def normalise_symmetrically(matrix: csr_array) -> csr_array:
    """Divide each entry by the square roots of its row sum and column sum: D^-1/2 A D^-1/2 if A is symmetric."""
    row_scale, column_scale = (np.sqrt(_compute_reciprocals(matrix.sum(axis=axis))) for axis in (1, 0))
    return _scale_entries(matrix, row_scale.repeat(np.diff(matrix.indptr)) * column_scale.take(matrix.indices))


def normalise_rows(matrix: csr_array) -> csr_array:
    """Return D^-1 A. An empty row stays empty.

    scikit-learn's `normalize` rounds differently, which would change the results of training.
    """
    return _scale_entries(matrix, _compute_reciprocals(matrix.sum(axis=1)).repeat(np.diff(matrix.indptr)))


def _compute_offsets(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return the start of each consecutive segment of `lengths`, followed by the end of the last."""
    offsets = np.cumsum(np.r_[0, lengths], dtype=np.int64)
    return offsets.astype(sparse.get_index_dtype(maxval=offsets[-1]))


def _compute_reciprocals(sums: np.ndarray) -> np.ndarray:
    return np.reciprocal(sums, out=np.zeros_like(sums), where=sums > 0)


def _get_row_indices(matrix: csr_array) -> np.ndarray:
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def _scale_entries(matrix: csr_array, factors: np.ndarray) -> csr_array:
    return csr_array((matrix.data * factors, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)
