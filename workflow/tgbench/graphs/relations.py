"""Graphs of words from a relation that holds within documents, as in TensorGCN (Liu et al. 2020)."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional as F

# Pairs are counted in chunks of about this size, which bounds memory without a sparse sum for every batch.
PAIR_CHUNK_SIZE = 2**22


def encode_dependency_pairs(
    dependencies: Iterable[Iterable[tuple[str, str]]], vocabulary: dict[str, int]
) -> np.ndarray:
    """Return the word ids of all documents' `dependencies`, [pairs, 2], without pairs that have an unknown word."""
    words = chain.from_iterable(chain.from_iterable(dependencies))
    pairs = np.fromiter(map(vocabulary.get, words, repeat(-1)), dtype=np.int32).reshape(-1, 2)
    return pairs[(pairs >= 0).all(axis=1)]


def find_similar_pairs(states: Tensor, ids: Tensor, mask: Tensor, threshold: float) -> np.ndarray:
    """Find the pairs of positions within a document whose states are similar.

    Args:
        states: [batch, words, features].
        ids: Word ids, [batch, words].
        mask: [batch, words], False on padding.
        threshold: The cosine that a pair must exceed.

    Returns:
        The word ids of the pairs, [pairs, 2].
    """
    unit_states = F.normalize(states, dim=2)
    is_similar = (unit_states @ unit_states.mT > threshold) & mask[:, :, None] & mask[:, None, :]
    document, p, q = is_similar.triu(diagonal=1).nonzero(as_tuple=True)
    return torch.stack([ids[document, p], ids[document, q]], dim=1).int().cpu().numpy()


def build_relation_graph(pairs: Iterable[np.ndarray], counts: csr_array) -> csr_array:
    """Weight each pair of words by its relation count divided by its co-occurrence count.

    Both counts are over unordered pairs of positions within a document.

    Args:
        pairs: Batches of related word ids, each [pairs, 2].
        counts: Term counts, [documents, words].

    Returns:
        A symmetric matrix [words, words] with a zero diagonal.
    """
    shape = (counts.shape[1], counts.shape[1])
    relation_counts = csr_array(shape, dtype=np.float32)
    for chunk in _concatenate_into_chunks(pairs):
        i, j = chunk.T
        relation_counts += csr_array(((i != j).astype(np.float32), (i, j)), shape=shape)
    # Symmetric, so transposing only sorts its rows.
    cooccurrences = (counts.T.tocsr() @ counts).T.tocsr()
    np.reciprocal(cooccurrences.data, out=cooccurrences.data)
    return (relation_counts + relation_counts.T) * cooccurrences


def _concatenate_into_chunks(pairs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    pending: list[np.ndarray] = []
    for batch in pairs:
        pending.append(batch)
        if sum(map(len, pending)) >= PAIR_CHUNK_SIZE:
            yield np.concatenate(pending)
            pending = []
    if pending:
        yield np.concatenate(pending)
