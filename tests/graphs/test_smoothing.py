import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from tgbench.graphs import neighbours
from tgbench.graphs.smoothing import MIN_COSINE, build_adjacency, find_edges_among, smooth_features


@given(st.integers(2, 30), st.integers(1, 8), st.integers(0, 999))
def test_the_graph_equals_a_dense_builder_and_is_symmetric_and_normalised(point_count, k, seed):
    x = normalize(np.random.default_rng(seed).normal(size=(point_count, 5))).astype(np.float32)
    a = np.zeros((point_count, point_count))
    for row, cosines in enumerate(x @ x.T):
        for other in [other for other in np.argsort(-cosines) if other != row][:k]:
            a[row, other] = a[other, row] = max(cosines[other], MIN_COSINE) ** 3
    a_hat = build_adjacency(find_edges_among(x, k))
    np.testing.assert_allclose(a_hat.toarray(), a / np.sqrt(np.outer(a.sum(1), a.sum(1))), atol=1e-3)
    assert abs(np.linalg.eigvalsh(a_hat.toarray()).max() - 1) < 1e-3
    # Many steps reach APPNP's fixed point.
    fixed_point = 0.5 * np.linalg.solve(np.eye(point_count) - 0.5 * a_hat.toarray(), x)
    np.testing.assert_allclose(smooth_features(x, a_hat, 0.5, 30), fixed_point, atol=1e-4)


def test_approximate_search_finds_most_neighbours_of_clustered_points(monkeypatch):
    rng = np.random.default_rng(0)
    x = normalize(rng.normal(size=(30, 16))[np.arange(2000) % 30] + rng.normal(size=(2000, 16))).astype(np.float32)
    exact = neighbours.find_all_nearest_points(x, 10)[1]
    monkeypatch.setattr(neighbours, "MIN_APPROXIMATE_POINT_COUNT", 1000)
    monkeypatch.setattr(neighbours, "PROBE_COUNT", 16)
    approximate = neighbours.find_all_nearest_points(x, 10)[1]
    recall = (approximate[:, :, None] == exact[:, None]).any(axis=1).mean()
    assert 0.9 < recall < 1
