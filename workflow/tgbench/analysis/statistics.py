"""Confidence intervals that account for both the seeds and the finite test sample.

The variance of a mean over seeds is the expected sample variance divided by the seed count, plus the covariance
between two seeds. The covariance comes from the test texts that the seeds share, and is estimated from per-text
residuals. The first term gets Student's quantile and the second the normal one, as in Banerjee's (1961) interval.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

ALPHA = 0.05
MIN_P_VALUE = 1e-12
# Texts added to the variance, so that a sample without errors gets Wilson's bound instead of a zero width.
TEXT_PSEUDOCOUNT = ndtri(ALPHA / 2) ** 2


@dataclass(frozen=True)
class Estimate:
    """A score or a paired difference of scores, in percentage points. Each statistic is a scalar or a batch of them.

    Attributes:
        mean: Mean over the seeds.
        seed_count: Number of seeds. With fewer than two, intervals and p-values are NaN.
        seed_variance: Sample variance between the seeds.
        text_variance: The part of the variance of `mean` that comes from the finite test sample.
        is_upper_bound: `text_variance` is a worst case, because per-text predictions were missing.
    """

    mean: Any
    seed_count: int
    seed_variance: Any
    text_variance: Any
    is_upper_bound: bool = False

    def get_half_width(self, alpha: float = ALPHA) -> Any:
        """Return half the width of the two-sided interval with confidence `1 - alpha`."""
        seed_term = stdtrit(self.seed_count - 1, alpha / 2) ** 2 * self.seed_variance / self.seed_count
        return np.sqrt(seed_term + ndtri(alpha / 2) ** 2 * self.text_variance)

    def get_p_value(self) -> float:
        """Return the smallest `alpha` whose interval excludes zero, for a scalar estimate."""

        def get_excess(log_alpha: float) -> float:
            return self.get_half_width(np.exp(log_alpha)) - abs(self.mean)

        if self.seed_count < 2:
            return np.nan
        if get_excess(0) >= 0:
            return 1.0
        if get_excess(np.log(MIN_P_VALUE)) <= 0:
            return MIN_P_VALUE
        return float(np.exp(brentq(get_excess, np.log(MIN_P_VALUE), 0)))


def estimate_from_residuals(
    scores: np.ndarray, residuals: np.ndarray, training_share: float, resolution: float
) -> Estimate:
    """Estimate a mean score, or a mean paired difference, from runs of which some have per-text predictions.

    Args:
        scores: Shape `[..., seeds]`.
        residuals: Shape `[..., seeds, texts]`: each text's contribution to the sampling error of that seed's score.
            It is zero where the seed did not test the text, and sums to zero over the texts. It may have fewer seeds
            than `scores`: any two estimate the covariance of all pairs, and one seed's variance is an upper bound.
        training_share: Probability that a test text is a labelled text of another seed. Such a text also affects
            the predictions for the others, which adds up to this fraction of the test sample's variance.
        resolution: Change of a score when one text of the whole sample changes from right to wrong.

    Returns:
        An estimate whose statistics have the shape `[...]`.
    """
    seed_count = residuals.shape[-2]
    squared_sum = np.square(residuals.sum(axis=-2)).sum(axis=-1)
    sum_of_squares = np.square(residuals).sum(axis=(-2, -1))
    covariance = (squared_sum - sum_of_squares) / max(1, seed_count * (seed_count - 1))
    if is_upper_bound := seed_count == 1 < scores.shape[-1]:
        covariance = sum_of_squares
    sample_variance = squared_sum / seed_count**2
    text_variance = np.maximum(covariance, 0) + training_share * sample_variance + TEXT_PSEUDOCOUNT * resolution**2
    return Estimate(scores.mean(axis=-1), scores.shape[-1], _get_seed_variance(scores), text_variance, is_upper_bound)


def estimate_from_accuracies(accuracies: np.ndarray, baseline: np.ndarray | None, test_row_count: int) -> Estimate:
    """Estimate a mean accuracy, or its paired difference from `baseline`, without per-text predictions.

    It assumes the worst case: all seeds share their test texts, and the two models disagree on as many as their
    accuracies allow.

    Args:
        accuracies: Shape `[..., seeds]`, in percent.
        baseline: The same for the model to subtract, or None.
        test_row_count: Size of one seed's test part, or a lower bound of it.

    Returns:
        An estimate whose statistics have the shape `[...]`.
    """
    scores = accuracies if baseline is None else accuracies - baseline
    total = (accuracies if baseline is None else accuracies + baseline).mean(axis=-1)
    mean = scores.mean(axis=-1)
    max_disagreement = np.minimum(total, 200 - total)
    text_variance = (100 * max_disagreement - mean**2) / test_row_count + TEXT_PSEUDOCOUNT * (100 / test_row_count) ** 2
    return Estimate(mean, scores.shape[-1], _get_seed_variance(scores), text_variance, is_upper_bound=True)


def adjust_p_values(p_values: pd.Series) -> pd.Series:
    """Apply Holm's correction, ignoring NaN. SciPy has only the weaker false-discovery corrections."""
    tested = p_values.dropna().sort_values()
    return (tested * np.arange(len(tested), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)


def _get_seed_variance(scores: np.ndarray) -> Any:
    return scores.var(axis=-1, ddof=1) if scores.shape[-1] > 1 else np.nan
