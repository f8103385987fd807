import numpy as np

from tgbench.training.linear_heads import LinearHead


def test_sparse_weights_are_saved_exactly_and_in_less_space(tmp_path):
    rng = np.random.default_rng(0)
    head = LinearHead((rng.normal(size=(13, 500)) * (rng.random((13, 500)) < 0.2)).T, rng.normal(size=13))
    head.save(tmp_path / "head")
    np.testing.assert_equal(vars(LinearHead.load(tmp_path / "head")), vars(head))
    assert (tmp_path / "head").stat().st_size < head.weight.nbytes / 3
