"""False positives and power of the intervals, in the tests' simulation: `python -m benchmarks.inference`."""

from dataclasses import replace
from itertools import product

import numpy as np

from tests.analysis.simulation import DESIGNS, add_seeds_until_verdict, draw_features, simulate_trials

SEED_COUNTS = (3, 10)
GAPS = (2, 5)
MAX_SEED_COUNT = 50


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


def print_false_positives_after_adding_seeds() -> None:
    """Print the worst rate over informative and random labels, with training noise, from a pilot of three seeds."""
    corpora = [draw_features(trial_count=1000, row_count=300, signal=signal) for signal in (1.1, 0)]
    print("Adding seeds (%): design, false positives one at a time and as planned, planned totals that were raised")
    for design in DESIGNS:
        rates = []
        for features in corpora:
            trials = simulate_trials(features, design, MAX_SEED_COUNT, has_training_noise=True)
            unplanned_verdicts, _ = add_seeds_until_verdict(trials, follows_plan=False)
            planned_verdicts, seed_counts = add_seeds_until_verdict(trials, follows_plan=True)
            errors = [np.isin(verdicts, ["better", "worse"]) for verdicts in (unplanned_verdicts, planned_verdicts)]
            is_raised = [len(counts) > 2 for counts in seed_counts if len(counts) > 1]
            rates.append([100 * np.mean(mask) for mask in (*errors, is_raised)])
        print(f"{design:16}", *(f"{rate:5.1f}" for rate in np.max(rates, axis=0)))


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
    print_false_positives_after_adding_seeds()
    print_power()
