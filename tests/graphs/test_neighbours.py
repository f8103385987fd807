import sys

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from tgbench.graphs import neighbours


@pytest.mark.parametrize("use_faiss", {False, neighbours.can_use_faiss()})
@pytest.mark.parametrize(("point_count", "query_count"), [(30, 1), (30, 40), (2, 5), (0, 5), (30, 0)])
def test_the_search_is_exact(use_faiss, point_count, query_count, monkeypatch):
    monkeypatch.setattr(neighbours, "can_use_faiss", lambda: use_faiss)
    monkeypatch.setattr(neighbours, "QUERY_CHUNK_SIZE", 7)
    vectors = normalize(np.random.default_rng(0).standard_normal((70, 8), np.float32))
    points, queries = vectors[:point_count], vectors[30 : 30 + query_count]
    cosines, rows = neighbours.find_nearest_points(points, queries, 4)
    np.testing.assert_array_equal(rows, np.argsort(-queries @ points.T)[:, :4], strict=True)
    np.testing.assert_allclose(cosines, -np.sort(-queries @ points.T)[:, :4], atol=1e-6, strict=True)


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_torch_searches_on_macos_and_where_faiss_is_not_installed(platform, monkeypatch):
    monkeypatch.setattr(neighbours, "can_use_faiss", neighbours.can_use_faiss.__wrapped__)
    monkeypatch.setattr(neighbours, "MIN_APPROXIMATE_POINT_COUNT", 2)
    monkeypatch.setattr(neighbours, "find_spec", lambda name: object() if platform == "darwin" else None)
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setitem(sys.modules, "faiss", None)  # Importing it raises.
    points = np.array([[1.0, 0.0], [0.8, 0.6], [0.0, 1.0]])
    assert neighbours.find_all_nearest_points(points, 2)[1].tolist() == [[0, 1], [1, 0], [2, 1]]
