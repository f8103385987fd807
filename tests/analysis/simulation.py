"""Repeated comparisons of two nearest-centroid classifiers, each on a newly sampled corpus.

The classifiers read correlated, equally informative features, so they are equally accurate in the population. They
are really trained, so overlapping training parts make their errors dependent as in a real study.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from tgbench.analysis.statistics import Estimate, estimate_from_accuracies, estimate_from_residuals
from tgbench.analysis.verdicts import MIN_PILOT_SEED_COUNT, Difference, Interval, Verdict

DESIGNS = ("fixed test part", "redrawn split", "folds", "few-label draws")
TEST_SHARE, FOLD_COUNT, FEW_LABEL_COUNT = 0.3, 5, 20
FEATURE_CORRELATION = 0.9
# The training noise of a run: the standard deviation of its decision threshold and, in total, of its weights.
TRAINING_NOISE = 0.3


@dataclass(frozen=True)
class Trials:
    """`correct` has the shape [models, trials, seeds, texts], and `is_test` [seeds, texts]."""

    correct: np.ndarray
    is_test: np.ndarray
    training_share: float

    @property
    def accuracies(self):
        return 100 * (self.correct & self.is_test).sum(axis=-1) / self.is_test.sum(axis=-1)

    def estimate_with_predictions(self, seed_count=None):
        """Estimate the difference with the predictions of the first `seed_count` seeds, or of all."""
        first, second = self.accuracies
        differences = 100 * (self.correct[0].astype(np.float32) - self.correct[1])
        weights = (self.is_test / self.is_test.sum(axis=-1, keepdims=True)).astype(np.float32)
        residuals = (differences - (first - second)[..., None].astype(np.float32)) * weights
        resolution = 100 / self.is_test[:seed_count].any(axis=0).sum()
        return estimate_from_residuals(first - second, residuals[:, :seed_count], self.training_share, resolution)

    def estimate_without_predictions(self):
        return estimate_from_accuracies(*self.accuracies, self.is_test[0].sum())

    def select_first_seeds(self, seed_count):
        return replace(self, correct=self.correct[:, :, :seed_count], is_test=self.is_test[:seed_count])


def add_seeds_until_verdict(trials, follows_plan, margin=1):
    """Return each trial's verdict and seed counts, when an undecided pilot gets further seeds, up to those simulated.

    With `follows_plan` it gets each total that the report plans. Otherwise it gets one seed at a time.
    """
    trial_count, max_seed_count = trials.correct.shape[1:3]
    get_estimates = cache(lambda seed_count: trials.select_first_seeds(seed_count).estimate_with_predictions())
    verdicts, seed_counts = [], []
    for index in range(trial_count):
        seed_count, verdict = MIN_PILOT_SEED_COUNT, Verdict.UNDECIDED
        seed_counts.append([])
        while verdict == Verdict.UNDECIDED and seed_count and max_seed_count not in seed_counts[-1]:
            seed_count = min(seed_count, max_seed_count)
            seed_counts[-1].append(seed_count)
            batch = get_estimates(seed_count)
            estimate = Estimate(batch.mean[index], seed_count, batch.seed_variance[index], batch.text_variance[index])
            mean, half_width = estimate.mean, estimate.get_half_width()
            verdict = Interval(mean, mean - half_width, mean + half_width).get_verdict(margin)
            seed_count = Difference([[estimate]]).plan_seed_count(margin) if follows_plan else seed_count + 1
        verdicts.append(verdict)
    return np.array(verdicts), seed_counts


def draw_splits(design, seed_count, row_count, generator):
    """Return the masks of the training and the test rows, each of shape [seeds, texts]."""
    ranks = generator.permuted(np.tile(np.arange(row_count), (seed_count, 1)), axis=1)
    seeds = np.arange(seed_count)
    if design == "few-label draws":
        return ranks < FEW_LABEL_COUNT, ranks >= FEW_LABEL_COUNT
    if design == "folds":
        is_test = ranks[seeds // FOLD_COUNT] % FOLD_COUNT == (seeds % FOLD_COUNT)[:, None]
    else:
        is_test = ranks[seeds if design == "redrawn split" else 0 * seeds] < TEST_SHARE * row_count
    return ~is_test, is_test


def draw_features(trial_count, row_count, feature_count=10, signal=1.1):
    """Return features times labels of ±1, shape [models, trials, texts, features]: a positive score is correct."""
    shape = (trial_count, row_count, feature_count)
    first, independent = np.random.default_rng(0).standard_normal((2, *shape), dtype=np.float32)
    second = FEATURE_CORRELATION * first + (1 - FEATURE_CORRELATION**2) ** 0.5 * independent
    return np.stack([first, second]) + signal / feature_count**0.5


def simulate_trials(features, design, seed_count, has_training_noise, gap=0.0):
    """Train and test both models in every trial. The second loses `gap` points of accuracy in the population."""
    generator = np.random.default_rng(1)
    _, trial_count, row_count, feature_count = features.shape
    is_train, is_test = draw_splits(design, seed_count, row_count, generator)
    weights = is_train.astype(np.float32) @ features
    if design == "fixed test part":
        # The training part is fixed too, so the verdict is conditional on it: make the models equal on it.
        weights[1] = weights[0]
    weights /= np.linalg.norm(weights, axis=-1, keepdims=True)
    scores = weights @ features.swapaxes(-1, -2)
    if has_training_noise:
        noise = TRAINING_NOISE * generator.standard_normal((*weights.shape[:-1], feature_count + 1), dtype=np.float32)
        scores += noise[..., 1:] @ features.swapaxes(-1, -2) / feature_count**0.5 + noise[..., :1] / 3
    correct = scores > 0
    if gap:
        correct[1] &= generator.random((trial_count, 1, row_count)) >= gap / 100 / correct[1].mean()
    training_share = 0 if design == "fixed test part" else is_train.mean()
    return Trials(correct, is_test, training_share)
