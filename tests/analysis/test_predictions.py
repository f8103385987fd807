from dataclasses import astuple

import numpy as np
import pytest

from tgbench.analysis.predictions import TextPredictions, load_text_predictions, save_text_predictions
from tgbench.errors import InputError


def test_round_trip(tmp_path):
    predictions = TextPredictions(np.array([70_000, 3, 3, 0]), np.array([0, 300, 1, 2]), np.array([0, 0, 300, 2]))
    save_text_predictions(tmp_path / "predictions.parquet", {"run": predictions})
    np.testing.assert_array_equal(
        astuple(load_text_predictions(tmp_path / "predictions.parquet")["run"]), astuple(predictions)
    )


def test_runs_on_one_test_part_take_under_two_bits_per_prediction(tmp_path):
    generator = np.random.default_rng(0)
    group_ids, labels = np.sort(generator.choice(20_000, 6000, replace=False)), generator.integers(0, 8, 6000)
    predictions = {
        str(run): TextPredictions(group_ids, labels, np.where(generator.random(6000) < 0.85, labels, labels[::-1]))
        for run in range(30)
    }
    save_text_predictions(tmp_path / "predictions.parquet", predictions)
    assert 8 * (tmp_path / "predictions.parquet").stat().st_size < 2 * 30 * 6000


def test_a_corrupt_file_is_named(tmp_path):
    (tmp_path / "predictions.parquet").write_bytes(b"truncated")
    with pytest.raises(InputError, match=r"predictions\.parquet"):
        load_text_predictions(tmp_path / "predictions.parquet")
