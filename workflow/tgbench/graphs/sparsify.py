"""Sparsifying a graph to each node's highest-weighted edges."""

from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

ROW_CHUNK_SIZE = 256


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
    columns = unit_rows.T.tocsr() if sparse.issparse(unit_rows) else unit_rows.T
    results = []
    for start in range(0, row_count, ROW_CHUNK_SIZE):
        product = unit_rows[start : start + ROW_CHUNK_SIZE] @ columns
        cosines = torch.from_numpy(product.toarray() if sparse.issparse(product) else product)
        cosines.diagonal(start).zero_()
        results.append(cosines.topk(min(k, row_count)))
    top_cosines, top_columns = (np.concatenate(parts) for parts in zip(*results, strict=True))
    is_edge = top_cosines > threshold
    coordinates = is_edge.nonzero()[0], top_columns[is_edge]
    return csr_array((top_cosines[is_edge], coordinates), shape=(row_count, row_count), dtype=np.float32)
