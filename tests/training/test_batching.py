import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tgbench.training.batching import (
    PREDICTION_TOKENS_PER_THREAD,
    draw_training_batches,
    merge_single_rows,
    split_prediction_batches,
)


@pytest.mark.parametrize("sort_by_length", [False, True])
def test_an_epoch_has_every_row_once_in_batches_that_change(sort_by_length):
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 60, 3001)
    first, second = (draw_training_batches(lengths, 32, rng, sort_by_length) for _ in range(2))
    assert sorted(np.concatenate(first)) == list(range(3001))
    assert not {frozenset(rows) for rows in first} & {frozenset(rows) for rows in second}
    padded_token_count = sum(len(rows) * lengths[rows].max() for rows in first)
    assert (padded_token_count < 1.1 * lengths.sum()) == sort_by_length


@given(st.lists(st.integers(1, 3), min_size=1, max_size=6))
def test_merging_keeps_every_row_and_changes_only_batches_of_one_row(sizes):
    batches = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    merged = merge_single_rows(batches)
    assert np.concatenate(merged).tolist() == list(range(sum(sizes)))
    assert min(map(len, merged)) >= min(2, sum(sizes))
    assert len(merged) >= len(sizes) - sizes.count(1)


def test_prediction_batches_are_bounded():
    lengths = np.array([5, 2 * PREDICTION_TOKENS_PER_THREAD, *[100] * 200])
    batches = split_prediction_batches(lengths, torch.device("cpu"))
    assert sorted(np.concatenate(batches)) == list(range(202))
    assert all(len(rows) == 1 or len(rows) * lengths[rows].max() <= PREDICTION_TOKENS_PER_THREAD for rows in batches)
