"""Nearest neighbours among unit vectors: by FAISS on a CPU where it is usable, and otherwise by torch.

torch is imported only where it is needed, because models without a network run without it.
"""

import math
import sys
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from torch import Tensor

QUERY_CHUNK_SIZE = 256
# From this many points on, an inverted file is measured to be faster than comparing every pair.
MIN_APPROXIMATE_POINT_COUNT = 300_000
PROBE_COUNT = 48


@cache
def can_use_faiss() -> bool:
    """Return whether FAISS is usable. On macOS it and torch each bundle libomp, and loading both can crash."""
    return sys.platform != "darwin" and find_spec("faiss") is not None


def find_nearest_points(points: np.ndarray, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Find each query's nearest points by exact search.

    Args:
        points: Unit vectors, [points, features].
        queries: Unit vectors, [queries, features].
        k: The number of neighbours. It is reduced to the number of points if there are fewer.

    Returns:
        The cosines and the row indices into `points`, both [queries, k], nearest first.
    """
    k = min(k, len(points))
    if not k or not len(queries):
        return np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
    if not can_use_faiss():
        cosines, rows = search_with_torch(points, queries, k)
        return cosines.numpy(), rows.numpy()
    faiss = _import_faiss()
    cosines, rows = faiss.knn(queries, points, k, metric=faiss.METRIC_INNER_PRODUCT)
    # A diverged encoder's NaNs get row -1. They must reach the loss, where they are reported.
    return cosines, rows.clip(min=0)


def find_nearest_tensors(points: "Tensor", queries: "Tensor", k: int) -> tuple["Tensor", "Tensor"]:
    """Return `find_nearest_points` for tensors, on their device."""
    import torch

    points, queries = points.detach(), queries.detach()
    if not points.is_cpu:
        return search_with_torch(points, queries, k)
    cosines, rows = find_nearest_points(points.numpy(), queries.numpy(), k)
    return torch.from_numpy(cosines), torch.from_numpy(rows)


def find_all_nearest_points(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `k` nearest `points` of each point, approximated if there are MIN_APPROXIMATE_POINT_COUNT or more."""
    if can_use_faiss() and len(points) >= MIN_APPROXIMATE_POINT_COUNT:
        return search_inverted_file(points, k)
    return find_nearest_points(points, points, k)


def search_with_torch(points: Any, queries: Any, k: int, zero_diagonal: bool = False) -> tuple["Tensor", "Tensor"]:
    """Implement `find_nearest_points` for arrays, sparse matrices or tensors.

    With `zero_diagonal`, the cosine of query i and point i counts as zero.
    """
    import torch

    columns, results = points.T.tocsr() if sparse.issparse(points) else points.T, []
    for start in range(0, queries.shape[0], QUERY_CHUNK_SIZE):
        product = queries[start : start + QUERY_CHUNK_SIZE] @ columns
        cosines = torch.as_tensor(product.toarray() if sparse.issparse(product) else product)
        if zero_diagonal:
            cosines.diagonal(start).zero_()
        results.append(cosines.topk(min(k, points.shape[0])))
    return torch.cat([result.values for result in results]), torch.cat([result.indices for result in results])


def search_inverted_file(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Approximate `find_nearest_points(points, points, k)` by searching only each point's nearest clusters.

    If these contain fewer than `k` points, the remaining results have a cosine below -1.
    """
    faiss, cluster_count = _import_faiss(), 2 * math.isqrt(len(points))
    index = faiss.index_factory(points.shape[1], f"IVF{cluster_count},SQfp16", faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid = 64
    index.cp.min_points_per_centroid = 1
    index.nprobe = PROBE_COUNT
    index.train(points)
    index.add(points)
    # Queries are sorted by cluster, so that the lists being scanned stay in the cache.
    order = index.quantizer.assign(points, 1)[:, 0].argsort(stable=True)
    cosines, rows = index.search(points[order], k)
    return cosines[order.argsort()], rows[order.argsort()].clip(min=0)


def _import_faiss() -> Any:
    import faiss

    if torch := sys.modules.get("torch"):
        faiss.omp_set_num_threads(torch.get_num_threads())
    return faiss
