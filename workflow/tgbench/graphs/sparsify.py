"""Sparsifying a graph to each node's highest-weighted edges."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from tgbench.graphs.neighbours import search_with_torch


def select_top_edges(matrix: csr_array, k: int) -> csr_array:
    """Return a copy of `matrix` with only the `k` largest stored entries of each row. Ties go to the first."""
    is_selected = np.zeros(matrix.nnz, dtype=bool)
    for start, end in pairwise(matrix.indptr.tolist()):
        is_selected[start + np.argsort(-matrix.data[start:end], kind="stable")[:k]] = True
    sparsified = matrix.copy()
    sparsified.data *= is_selected
    sparsified.eliminate_zeros()
    return sparsified


def link_most_similar_rows(rows: np.ndarray | csr_array, k: int, threshold: float = 0.0) -> csr_array:
    """Build a directed k-nearest-neighbour graph by cosine similarity.

    Args:
        rows: Dense or sparse vectors of any norm, [rows, features].
        k: The maximum number of neighbours of a row, excluding itself.
        threshold: The cosine that an edge must exceed. It must not be negative.

    Returns:
        The cosines, [rows, rows].
    """
    row_count = rows.shape[0]
    if row_count == 0:
        return csr_array((0, 0), dtype=np.float32)
    unit_rows = normalize(rows)
    top_cosines, top_columns = map(np.asarray, search_with_torch(unit_rows, unit_rows, k, zero_diagonal=True))
    is_edge = top_cosines > threshold
    coordinates = is_edge.nonzero()[0], top_columns[is_edge]
    return csr_array((top_cosines[is_edge], coordinates), shape=(row_count, row_count), dtype=np.float32)
