"""From paired differences to a verdict: on one dataset or on the mean of several, against one baseline or many."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import count
from typing import NamedTuple

import numpy as np

from tgbench.analysis.statistics import ALPHA, Estimate

MIN_PILOT_SEED_COUNT = 3
"""Fewer seeds estimate their variance too poorly to plan a total from."""


class Verdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    EQUIVALENT = "equivalent"
    MIXED = "mixed"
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
        """Return equivalent if within ±`margin`; otherwise better or worse if the interval excludes zero.

        `margin` is the result of `get_equivalence_margin`.
        """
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
            # Opposite differences on two splits of one corpus cancel in its term.
            variance = max(np.var(terms, ddof=1), np.var([e.mean for e in self.estimates], ddof=1))
            estimate = Estimate(self.mean, corpus_count, variance, np.square(text_errors).sum())
            half_width = estimate.get_half_width(alpha)
        return np.inf if np.isnan(half_width) else float(half_width)

    def plan_seed_count(self, margin: float) -> int | None:
        """Return the total of seeds to plan for, or None if the seeds so far suffice.

        The total shrinks the seeds' part of the interval to half the largest of `margin`, the difference and the test
        sample's part. As in Stein's (1945) two-stage design, it keeps Student's quantile for the seeds so far, which
        allows for an underestimated variance. It is rounded up to 10, 20, 50, 100...
        """

        def get_partial_width(seed_weight: int, text_weight: int) -> float:
            by_corpus = [
                [
                    replace(
                        estimate,
                        seed_variance=seed_weight * estimate.seed_variance * estimate.seed_count,
                        text_variance=text_weight * estimate.text_variance,
                    )
                    for estimate in corpus
                ]
                for corpus in self.by_corpus
            ]
            return Difference(by_corpus).get_half_width(ALPHA)

        target_width = max(margin, abs(self.mean), get_partial_width(0, 1)) / 2
        required_count = (get_partial_width(1, 0) / target_width) ** 2
        # Without this tolerance, noise in the variances would often raise a total that has just been reached.
        if not required_count > 2 * self.seed_count:
            return None
        totals = (factor * 10**exponent for exponent in count(1) for factor in (1, 2, 5))
        return next(total for total in totals if total >= required_count)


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


def get_equivalence_margin(margin: float, scores: Iterable[float]) -> float:
    """Return `margin`, or 0 if it is as large as the error of one of `scores`, which are in percent.

    No model could beat that score by more than `margin`, so an interval within it would show nothing.
    """
    return margin if max(scores) + margin < 100 else 0


def has_disagreement(intervals: list[tuple[Interval, float]], margin: float) -> bool:
    """Return whether one interval shows a gain, or a loss, of more than `margin`, and another excludes it.

    Each of `intervals` comes with its result of `get_equivalence_margin`.
    """
    has_gain = any(interval.low > margin for interval, _ in intervals)
    has_loss = any(interval.high < -margin for interval, _ in intervals)
    return any(
        (has_gain and interval.high < own_margin) or (has_loss and interval.low > -own_margin)
        for interval, own_margin in intervals
    )


def is_equivalent(estimate: Estimate, margin: float) -> bool:
    """Return whether the 95% interval of one paired difference lies within ±`margin` points."""
    return compute_interval({0: {1: Difference([[estimate]])}}).get_verdict(margin) == Verdict.EQUIVALENT
