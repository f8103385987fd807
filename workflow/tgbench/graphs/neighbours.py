"""Nearest neighbours among unit vectors: by FAISS on a CPU where it is usable, and otherwise by torch."""

import math
import sys
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

COSINE_CHUNK_SIZE = 2**26
# From this many points on, an inverted file is faster than comparing every pair.
MIN_APPROXIMATE_POINT_COUNT = 25_000
PROBE_COUNT = 48


@cache
def can_use_faiss() -> bool:
    """Return whether FAISS is usable. On macOS it and torch each bundle libomp, and loading both can crash."""
    return sys.platform != "darwin" and find_spec("faiss") is not None


def find_nearest_points(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Find each query's nearest points by exact search.

    Args:
        points: Unit vectors, [points, features].
        queries: Unit vectors, [queries, features].
        k: The number of neighbours. It is reduced to the number of points if there are fewer.

    Returns:
        The cosines and the row indices into `points`, both [queries, k], nearest first.
    """
    search = search_with_faiss if points.is_cpu and can_use_faiss() else search_with_torch
    return search(points.detach(), queries.detach(), min(k, len(points)))


def find_all_nearest_points(points: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the `k` nearest `points` of each point, approximated if there are MIN_APPROXIMATE_POINT_COUNT or more."""
    if points.is_cpu and can_use_faiss() and len(points) >= MIN_APPROXIMATE_POINT_COUNT:
        return search_inverted_file(points, k)
    return find_nearest_points(points, points, k)


def search_with_faiss(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Implement `find_nearest_points` for CPU tensors and `k` ≤ points."""
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())
    cosines, rows = faiss.knn(queries.numpy(), points.numpy(), k, metric=faiss.METRIC_INNER_PRODUCT)
    # A diverged encoder's NaNs get row -1. They must reach the loss, where they are reported.
    return torch.from_numpy(cosines), torch.from_numpy(rows).clamp_(min=0)


def search_with_torch(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Implement `find_nearest_points` for any device and `k` ≤ points."""
    queries_per_chunk = max(1, COSINE_CHUNK_SIZE // len(points))
    results = [(chunk @ points.T).topk(k) for chunk in queries.split(queries_per_chunk)]
    return torch.cat([result.values for result in results]), torch.cat([result.indices for result in results])


def search_inverted_file(points: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Approximate `find_nearest_points(points, points, k)` by searching only each point's nearest clusters.

    If these contain fewer than `k` points, the remaining results have a cosine below -1.
    """
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())
    x, cluster_count = points.numpy(), 2 * math.isqrt(len(points))
    index: Any = faiss.index_factory(x.shape[1], f"IVF{cluster_count},SQfp16", faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid = 64
    index.cp.min_points_per_centroid = 1
    index.nprobe = PROBE_COUNT
    index.train(x)
    index.add(x)
    # Queries are sorted by cluster, so that the lists being scanned stay in the cache.
    order = torch.from_numpy(index.quantizer.assign(x, 1)[:, 0]).argsort(stable=True)
    cosines, rows = map(torch.from_numpy, index.search(x[order.numpy()], k))
    return cosines[order.argsort()], rows[order.argsort()].clamp_(min=0)
