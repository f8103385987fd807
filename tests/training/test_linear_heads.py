import numpy as np
from scipy.sparse import csr_array

from tgbench.training.linear_heads import LinearHead


def test_sparse_weights_are_saved_exactly_and_in_less_space(tmp_path):
    rng = np.random.default_rng(0)
    head = LinearHead((rng.normal(size=(13, 500)) * (rng.random((13, 500)) < 0.2)).T, rng.normal(size=13))
    head.save(tmp_path / "head")
    np.testing.assert_equal(vars(LinearHead.load(tmp_path / "head")), vars(head))
    assert (tmp_path / "head").stat().st_size < head.weight.nbytes / 3


def test_the_csr_weights_of_a_released_svm_are_saved_and_loaded(tmp_path):
    LinearHead(csr_array([[0.0, 2.0], [3.0, 0.0]]), np.array([1.0, -1.0])).save(tmp_path / "head")
    np.testing.assert_array_equal(LinearHead.load(tmp_path / "head")(csr_array([[1.0, 2.0]])), [[7, 1]])
