import numpy as np
import pytest

from tests.analysis.simulation import DESIGNS, add_seeds_until_verdict, draw_features, simulate_trials
from tgbench.analysis.statistics import Estimate
from tgbench.analysis.verdicts import Difference, Interval, Verdict, compute_interval, has_disagreement


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.1, 1.5, "better"),
        (-3, -0.1, "worse"),
        (-0.9, 0.9, "equivalent"),
        (0.1, 0.9, "equivalent"),
        (-0.1, 1.1, "undecided"),
        (-np.inf, np.inf, "undecided"),
    ],
)
def test_verdict_of_an_interval(low, high, expected):
    assert Interval(0, low, high).get_verdict(margin=1) == expected


@pytest.mark.parametrize(
    ("mean", "seed_variance", "text_variance", "expected"),
    [
        # The total is at least t(2)² × seed_variance / (scale / 2)², which is 74.05 × seed_variance / scale².
        (0, 0.081, 0, None),
        (0, 0.082, 0, 10),
        (0, 0.27, 0, 20),
        (0, 0.28, 0, 50),
        (-4, 4, 0, 20),
        (0, 4, 4.2, 20),
    ],
)
def test_planned_seed_count(mean, seed_variance, text_variance, expected):
    assert Difference([[Estimate(mean, 3, seed_variance, text_variance)]]).plan_seed_count(margin=1) == expected


@pytest.mark.parametrize("design", DESIGNS)
def test_following_the_planned_total_rarely_gives_a_false_verdict_or_another_total(design):
    trials = simulate_trials(draw_features(trial_count=600, row_count=300), design, 50, has_training_noise=True)
    verdicts, seed_counts = add_seeds_until_verdict(trials, follows_plan=True)
    assert np.isin(verdicts, ["better", "worse"]).mean() <= 0.07
    assert np.mean([len(counts) > 2 for counts in seed_counts if len(counts) > 1]) <= 0.1


def test_the_simulation_rejects_adding_one_seed_at_a_time():
    trials = simulate_trials(draw_features(trial_count=300, row_count=300), DESIGNS[3], 20, has_training_noise=True)
    verdicts, _ = add_seeds_until_verdict(trials, follows_plan=False)
    assert np.isin(verdicts, ["better", "worse"]).mean() > 0.07


@pytest.mark.parametrize("difference", [0, 1, 3])
def test_datasets_with_one_true_difference_are_rarely_called_mixed(difference):
    generator, scales = np.random.default_rng(0), np.linspace(0.3, 3, 9)[:, None]
    scores = difference + scales * generator.normal(size=(1000, 9, 5))
    estimate = Estimate(scores.mean(axis=-1), 5, scores.var(axis=-1, ddof=1), 0)
    limits = np.stack([estimate.mean + sign * estimate.get_half_width() for sign in (0, -1, 1)], axis=-1)
    assert np.mean([has_disagreement([(Interval(*item), 1) for item in trial], 1) for trial in limits]) <= 0.07


def test_datasets_of_one_corpus_are_not_independent():
    estimate = Estimate(1, 3, 0, 1)
    assert Difference([[estimate], [estimate]]).get_half_width(0.05) == pytest.approx(1.96 / 2**0.5, rel=1e-3)
    assert Difference([[estimate, estimate]]).get_half_width(0.05) == pytest.approx(1.96, rel=1e-3)


@pytest.mark.parametrize(("dataset_count", "seed_count", "row_count"), [(5, 1, 2), (5, 3, 2), (1, 10, 6)])
def test_equal_rows_rarely_get_a_direction_across_datasets_or_baselines(dataset_count, seed_count, row_count):
    generator, verdicts = np.random.default_rng(0), []
    for _ in range(400):
        scales = np.arange(1, dataset_count + 1)[:, None]
        first, *others = scales * generator.normal(size=(row_count, dataset_count, seed_count))
        differences = {
            index: Difference([[Estimate(d.mean(), seed_count, d.var(ddof=seed_count > 1), 0)] for d in first - other])
            for index, other in enumerate(others)
        }
        verdicts.append(compute_interval({0: differences}).get_verdict(margin=0))
    assert 1 - verdicts.count(Verdict.UNDECIDED) / len(verdicts) <= 0.07
