import sys

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tgbench.graphs import neighbours


@pytest.mark.parametrize("search", [neighbours.find_nearest_points, neighbours.search_with_torch])
@pytest.mark.parametrize("query_count", [1, 40])
def test_both_searches_are_exact(search, query_count, monkeypatch):
    monkeypatch.setattr(neighbours, "COSINE_CHUNK_SIZE", 200)
    torch.manual_seed(0)
    points, queries = F.normalize(torch.randn(30, 2, 8), dim=2)[:, 0], F.normalize(torch.randn(query_count, 8))
    cosines, rows = search(points, queries, 4)
    expected_cosines = queries.numpy() @ points.numpy().T
    np.testing.assert_array_equal(rows, np.argsort(-expected_cosines)[:, :4])
    np.testing.assert_allclose(cosines, -np.sort(-expected_cosines)[:, :4], atol=1e-6)


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_torch_searches_on_macos_and_where_faiss_is_not_installed(platform, monkeypatch):
    monkeypatch.setattr(neighbours, "can_use_faiss", neighbours.can_use_faiss.__wrapped__)
    monkeypatch.setattr(neighbours, "MIN_APPROXIMATE_POINT_COUNT", 2)
    monkeypatch.setattr(neighbours, "find_spec", lambda name: object() if platform == "darwin" else None)
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setitem(sys.modules, "faiss", None)  # Importing it raises.
    points = torch.tensor([[1.0, 0.0], [0.8, 0.6], [0.0, 1.0]])
    assert neighbours.find_all_nearest_points(points, 2)[1].tolist() == [[0, 1], [1, 0], [2, 1]]


def test_too_few_points_are_all_returned():
    assert neighbours.find_nearest_points(torch.eye(2), torch.tensor([[0.6, 0.8]]), k=5)[1].tolist() == [[1, 0]]
