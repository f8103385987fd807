"""From paired differences to a verdict: on one dataset or on the mean of several, against one baseline or many."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from tgbench.analysis.statistics import ALPHA, Estimate

SEED_COUNTS = (*range(3, 11), 12, 15, 20, 25, 30, 40, 50, 75, 100, 200, 500, 1000, 10_000, 100_000)


class Verdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    EQUIVALENT = "equivalent"
    UNDECIDED = "undecided"
    NOT_RUN = "not run"


class Interval(NamedTuple):
    """A difference and its 95% confidence limits, in points. A limit that cannot be estimated is infinite."""

    mean: float
    low: float
    high: float

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).all())

    def get_verdict(self, margin: float) -> Verdict:
        """Return equivalent if within ±`margin`; otherwise better or worse if the interval excludes zero."""
        if -margin <= self.low and self.high <= margin:
            return Verdict.EQUIVALENT
        if self.low > 0:
            return Verdict.BETTER
        return Verdict.WORSE if self.high < 0 else Verdict.UNDECIDED


@dataclass(frozen=True)
class Difference:
    """The mean of one paired difference over one or more datasets.

    Attributes:
        by_corpus: The datasets' estimates, grouped by corpus. Errors are independent between corpora only.
    """

    by_corpus: list[list[Estimate]]

    @property
    def estimates(self) -> list[Estimate]:
        return [estimate for estimates in self.by_corpus for estimate in estimates]

    @property
    def mean(self) -> float:
        return float(np.mean([estimate.mean for estimate in self.estimates]))

    @property
    def seed_count(self) -> int:
        return min(estimate.seed_count for estimate in self.estimates)

    def get_half_width(self, alpha: float) -> float:
        """Return half the width of the interval with confidence `1 - alpha`, or infinity if there is none."""
        dataset_count, corpus_count = len(self.estimates), len(self.by_corpus)
        if self.seed_count > 1 or corpus_count == 1:
            widths = [sum(estimate.get_half_width(alpha) for estimate in corpus) for corpus in self.by_corpus]
            half_width = np.linalg.norm(widths) / dataset_count
        else:
            # One seed gives no variance estimate. The variance between corpora is an upper bound of it.
            terms = [sum(e.mean for e in corpus) * corpus_count / dataset_count for corpus in self.by_corpus]
            text_errors = [sum(np.sqrt(e.text_variance) for e in corpus) / dataset_count for corpus in self.by_corpus]
            estimate = Estimate(self.mean, corpus_count, np.var(terms, ddof=1), np.square(text_errors).sum())
            half_width = estimate.get_half_width(alpha)
        return np.inf if np.isnan(half_width) else float(half_width)

    def extrapolate_to_seed_count(self, seed_count: int) -> "Difference":
        """Return the same means and variances with at least `seed_count` seeds on each dataset."""
        return Difference([[estimate.extrapolate(seed_count) for estimate in corpus] for corpus in self.by_corpus])


# For each candidate, its difference from each baseline. Both keys are indices of table rows.
Differences = Mapping[int, Mapping[int, Difference]]


def compute_interval(differences: Differences) -> Interval:
    """Compute the interval of the best candidate's difference from its strongest baseline.

    It is positive only if one candidate beats every baseline, so the lower limit needs Bonferroni's correction
    for the candidates alone. It is negative if each candidate loses to any baseline, so the upper limit needs it for
    the baselines alone.
    """
    intervals = [
        [
            min(item.mean for item in by_baseline.values()),
            min(item.mean - item.get_half_width(ALPHA / len(differences)) for item in by_baseline.values()),
            min(item.mean + item.get_half_width(ALPHA / len(by_baseline)) for item in by_baseline.values()),
        ]
        for by_baseline in differences.values()
    ]
    return Interval(*np.max(intervals, axis=0).tolist())


def find_required_seed_count(differences: Differences, margin: float) -> int | None:
    """Return about how many seeds in all would give a verdict if means and variances stayed, or None if none would."""
    for seed_count in SEED_COUNTS:
        extrapolated = {
            candidate: {baseline: item.extrapolate_to_seed_count(seed_count) for baseline, item in by_baseline.items()}
            for candidate, by_baseline in differences.items()
        }
        if compute_interval(extrapolated).get_verdict(margin) != Verdict.UNDECIDED:
            return seed_count
    return None


def is_equivalent(estimate: Estimate, margin: float) -> bool:
    """Return whether the 95% interval of one paired difference lies within ±`margin` points."""
    return compute_interval({0: {1: Difference([[estimate]])}}).get_verdict(margin) == Verdict.EQUIVALENT
