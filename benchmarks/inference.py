"""False positives and power of the intervals, in the tests' simulation: `python -m benchmarks.inference`."""

from dataclasses import replace
from itertools import product

import numpy as np

from tests.analysis.simulation import DESIGNS, draw_features, simulate_trials

SEED_COUNTS = (3, 10)
GAPS = (2, 5)


def format_rate(is_counted: np.ndarray) -> str:
    return f"{100 * is_counted.mean():5.1f}"


def print_false_positives() -> None:
    """Print the worst rate over informative and random labels, each with and without training noise."""
    corpora = [draw_features(trial_count=1000, row_count=300, signal=signal) for signal in (1.1, 0)]
    print("False positives (%): design, seeds, with predictions, without them, t-test on seeds alone")
    for design, seed_count in product(DESIGNS, SEED_COUNTS):
        rates = []
        for features, has_training_noise in product(corpora, (False, True)):
            trials = simulate_trials(features, design, seed_count, has_training_noise)
            estimate = trials.estimate_with_predictions()
            estimates = (estimate, trials.estimate_without_predictions(), replace(estimate, text_variance=0))
            rates.append([100 * np.mean(np.abs(item.mean) > item.get_half_width()) for item in estimates])
        print(f"{design:16}{seed_count:3}", *(f"{rate:5.1f}" for rate in np.max(rates, axis=0)))


def print_power() -> None:
    features = draw_features(trial_count=200, row_count=10_000)
    print(f"Power (%): design, seeds, then without and with training noise: gaps of {GAPS} found, no gap equivalent")
    for design, seed_count in product(DESIGNS, SEED_COUNTS):
        rates = []
        for has_training_noise, gap in product((False, True), (*GAPS, 0)):
            estimate = simulate_trials(
                features, design, seed_count, has_training_noise, gap
            ).estimate_with_predictions()
            half_width = estimate.get_half_width()
            rates.append(format_rate(estimate.mean > half_width if gap else np.abs(estimate.mean) + half_width <= 1))
        print(f"{design:16}{seed_count:3}", *rates)


if __name__ == "__main__":
    print_false_positives()
    print_power()
