import numpy as np
import pytest

from tgbench.analysis.statistics import Estimate
from tgbench.analysis.verdicts import Difference, Interval, Verdict, compute_interval, find_required_seed_count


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


def test_required_seed_count():
    def find_count(text_variance):
        return find_required_seed_count({0: {1: Difference([[Estimate(2, 3, 4, text_variance)]])}}, margin=1)

    # The first n with t(n - 1) × 2 / √n < 2.
    assert find_count(text_variance=0) == 7
    assert find_count(text_variance=1.1) is None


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


def test_more_seeds_reduce_the_part_of_the_text_variance_that_comes_from_redrawing():
    estimate = Estimate(2, 3, 0, text_variance=1.2, reducible_variance=0.4)
    assert estimate.extrapolate(12).text_variance == pytest.approx(0.9)
    assert find_required_seed_count({0: {1: Difference([[estimate]])}}, margin=1) == 5
