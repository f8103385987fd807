import numpy as np
import pytest
from scipy.sparse import csr_array

from tgbench.graphs import sparsify


def test_each_row_keeps_its_largest_entries_and_the_first_of_equal_ones():
    matrix = csr_array(np.array([[1, 4, 0, 3], [0, 0, 0, 0], [2, 2, 5, 2], [0, 7, 0, 0]], dtype=np.float32))
    assert sparsify.select_top_edges(matrix, 2).toarray().tolist() == [
        [0, 4, 0, 3],
        [0] * 4,
        [2, 0, 5, 0],
        [0, 7, 0, 0],
    ]
    assert matrix.nnz == 8


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize(("k", "threshold"), [(2, 0), (3, 0.5), (20, 0)])
def test_similar_rows_equal_a_brute_force_search(convert, k, threshold, monkeypatch):
    monkeypatch.setattr("tgbench.graphs.neighbours.QUERY_CHUNK_SIZE", 4)
    rows = np.random.default_rng(0).normal(size=(10, 3)).astype(np.float32)
    rows[6] = 0
    expected = np.zeros((10, 10))
    for i, a in enumerate(rows):
        cosines = [(a @ b / np.sqrt(a @ a * (b @ b) + 1e-20), j) for j, b in enumerate(rows) if j != i]
        for cosine, j in sorted(cosines, reverse=True)[:k]:
            expected[i, j] = cosine * (cosine > threshold)
    np.testing.assert_allclose(
        sparsify.link_most_similar_rows(convert(rows), k, threshold).toarray(), expected, atol=1e-6
    )
