"""Sparse nearest-neighbour graphs over unit vectors, and smoothing along their edges."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from tgbench.graphs.neighbours import find_all_nearest_points, find_nearest_points

# Keeps edge weights positive, so that the weighted mean of a text's neighbours is always defined.
MIN_COSINE = 1e-3


def find_edges_among(points: np.ndarray, k: int) -> sparse.csr_array:
    """Return [points, points]: cos³ from each unit vector of `points` to itself and to its `k` nearest others."""
    return _build_edge_matrix(*find_all_nearest_points(points, k + 1), len(points))


def find_edges_to(points: np.ndarray, queries: np.ndarray, k: int) -> sparse.csr_array:
    """Return [queries, points]: cos³ from each query to its `k` + 1 nearest points, which may include itself."""
    return _build_edge_matrix(*find_nearest_points(points, queries, k + 1), len(points))


def _build_edge_matrix(cosines: np.ndarray, columns: np.ndarray, point_count: int) -> sparse.csr_array:
    offsets = np.arange(0, cosines.size + 1, cosines.shape[1])
    weights = cosines.clip(min=MIN_COSINE).ravel() ** 3
    return sparse.csr_array((weights, columns.ravel(), offsets), shape=(len(cosines), point_count))


def symmetrise_edges(edges: sparse.csr_array) -> sparse.csr_array:
    """Return `edges` [nodes, nodes] with the larger weight in both directions, and without self-loops."""
    upper = sparse.triu(edges.maximum(edges.T), k=1)
    return upper + upper.T


def build_adjacency(edges: sparse.csr_array) -> sparse.csr_array:
    """Return Â = D^-1/2 A D^-1/2, where A is `edges` [nodes, nodes], symmetrised and without self-loops."""
    a = symmetrise_edges(edges)
    scale = sparse.diags_array(np.maximum(a.sum(axis=1), MIN_COSINE**3) ** -0.5)
    return sparse.csr_array(scale @ a @ scale, dtype=np.float32)


def smooth_features(x: np.ndarray, a_hat: sparse.csr_array, alpha: float, step_count: int) -> np.ndarray:
    """Return H [nodes, features] after `step_count` steps of H ← α Â H + (1 − α) X, starting from X."""
    h, residual = x, (1 - alpha) * x
    for _ in range(step_count):
        h = (alpha * a_hat) @ h
        h += residual
    return h


def blend_features(x: np.ndarray, edges: sparse.csr_array, nodes: np.ndarray, alpha: float) -> np.ndarray:
    """Interpolate between each row of `x` and the weighted mean of its neighbours.

    Args:
        x: [queries, features].
        edges: Edge weights, [queries, nodes].
        nodes: [nodes, features].
        alpha: The weight of the neighbours' mean.

    Returns:
        [queries, features].
    """
    return (1 - alpha) * x + alpha * (normalize(edges, "l1") @ nodes)
