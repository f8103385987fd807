from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.analysis.simulation import DESIGNS, draw_features, simulate_trials
from tgbench.analysis.statistics import Estimate, adjust_p_values, estimate_from_accuracies, estimate_from_residuals

MAX_FALSE_POSITIVE_RATE = 0.07


@pytest.fixture(scope="module", params=[1.1, 0], ids=["informative features", "random labels"])
def features(request):
    return draw_features(trial_count=1000, row_count=300, signal=request.param)


def get_rejection_rate(estimate):
    return np.mean(np.abs(estimate.mean) > estimate.get_half_width())


@pytest.mark.parametrize("has_training_noise", [False, True])
@pytest.mark.parametrize("seed_count", [3, 10])
@pytest.mark.parametrize("design", DESIGNS)
def test_equal_models_are_rarely_called_different(features, design, seed_count, has_training_noise):
    trials = simulate_trials(features, design, seed_count, has_training_noise)
    assert get_rejection_rate(trials.estimate_with_predictions()) <= MAX_FALSE_POSITIVE_RATE
    assert get_rejection_rate(trials.estimate_without_predictions()) <= MAX_FALSE_POSITIVE_RATE


@pytest.mark.parametrize("design", [design for design in DESIGNS if design != "folds"])
def test_equal_models_are_rarely_called_different_when_only_some_seeds_have_predictions(features, design):
    trials = simulate_trials(features, design, 10, has_training_noise=False)
    for seed_count in (1, 2, 5):
        assert get_rejection_rate(trials.estimate_with_predictions(seed_count)) <= MAX_FALSE_POSITIVE_RATE


def test_the_simulation_rejects_a_t_test_on_seeds_alone(features):
    estimate = simulate_trials(features, "redrawn split", 10, has_training_noise=False).estimate_with_predictions()
    assert get_rejection_rate(replace(estimate, text_variance=0)) > 2 * MAX_FALSE_POSITIVE_RATE


@pytest.mark.parametrize("design", DESIGNS)
def test_a_real_difference_is_found_and_is_rarely_called_equivalent(design):
    features = draw_features(trial_count=100, row_count=3000)
    estimate = simulate_trials(features, design, 10, has_training_noise=True, gap=5).estimate_with_predictions()
    assert np.mean(estimate.mean > estimate.get_half_width()) > 0.8
    assert np.mean(estimate.mean + estimate.get_half_width() < 5) <= MAX_FALSE_POSITIVE_RATE


def test_without_text_variance_it_is_the_t_test():
    scores = np.array([0.5, 3, 1, 6, 2])
    expected = stats.ttest_1samp(scores, 0)
    estimate = estimate_from_residuals(scores, np.zeros((5, 1)), training_share=0, resolution=0)
    assert estimate.mean + estimate.get_half_width() == pytest.approx(expected.confidence_interval().high)
    assert estimate.get_p_value() == pytest.approx(expected.pvalue)


def test_identical_seeds_give_the_normal_interval_of_the_test_sample():
    differences = np.repeat([100.0, -100, 0], [30, 10, 960])
    residuals = np.tile((differences - 2) / 1000, (10, 1))
    estimate = estimate_from_residuals(np.full(10, 2.0), residuals, training_share=0, resolution=0)
    assert estimate.get_half_width() == pytest.approx(1.96 * stats.sem(differences, ddof=0), rel=1e-4)


def test_a_sample_without_errors_has_about_wilsons_interval():
    low, _ = stats.binomtest(1000, 1000).proportion_ci(method="wilson")
    estimate = estimate_from_accuracies(np.full(3, 100.0), None, 1000)
    assert estimate.get_half_width() == pytest.approx(100 * (1 - low), rel=0.01)


@pytest.mark.parametrize(("mean", "seed_count", "expected"), [(10, 1, np.nan), (0, 10, 1), (1000, 10, 1e-12)])
def test_p_value_limits(mean, seed_count, expected):
    assert Estimate(mean, seed_count, 1, 1).get_p_value() == pytest.approx(expected, nan_ok=True)


def test_holm_correction():
    np.testing.assert_allclose(adjust_p_values(pd.Series([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06])
