"""From rows of scores.csv to an `Estimate`, with per-text predictions where runs have them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tgbench.analysis.metrics import ACCURACY, EPOCH_SECONDS, Metric, linearise_runs
from tgbench.analysis.predictions import TextPredictions
from tgbench.analysis.statistics import Estimate, estimate_from_accuracies, estimate_from_residuals
from tgbench.corpus.protocol import SplitProtocol

# scores.csv has percentages with three decimals, so every accuracy is a multiple of 1 / ACCURACY_STEP_COUNT.
ACCURACY_STEP_COUNT = 100_000


def estimate_score(
    runs: pd.DataFrame,
    baseline_runs: pd.DataFrame | None,
    metric: Metric,
    protocol: SplitProtocol,
    predictions: Mapping[str, TextPredictions],
) -> Estimate | None:
    """Estimate one model's mean score on one dataset, or its difference from a baseline on the seeds that both have.

    Args:
        runs: Rows of scores.csv, indexed by seed, with `test_rows` filled in.
        baseline_runs: The same for the model to subtract, or None.
        metric: The score to estimate.
        protocol: The split that the runs used.
        predictions: Per-text predictions by run id. The seeds that have them give the variance from the test sample.
            If none has, or not every fold, accuracy gets a worst-case interval and macro-F1 gets none.

    Returns:
        None if there is no seed to estimate from.
    """
    models = [runs]
    if baseline_runs is not None and len(runs):
        seeds = runs.index.intersection(baseline_runs.index)
        models = [runs.loc[seeds], baseline_runs.loc[seeds]]
    if models[0].empty:
        return None
    values = [frame[metric.column].to_numpy(float) for frame in models]
    has_predictions = np.all([[run in predictions for run in frame["run"]] for frame in models], axis=0)
    if metric is not EPOCH_SECONDS and (has_predictions.all() if protocol.folds else has_predictions.any()):
        text_predictions = [[predictions[run] for run in frame["run"][has_predictions]] for frame in models]
        other_scores = (values[0] - sum(values[1:]))[~has_predictions]
        training_share = _get_training_share(runs, protocol)
        return _estimate_with_predictions(text_predictions, other_scores, metric, protocol, training_share)
    if metric is ACCURACY:
        test_row_count = min(frame["test_rows"].min() for frame in models)
        return estimate_from_accuracies(values[0], values[1] if values[1:] else None, test_row_count)
    scores = pd.Series(values[0] - sum(values[1:]))
    is_timing = metric is EPOCH_SECONDS
    return Estimate(scores.mean(), len(scores), scores.var(), 0 if is_timing else np.nan, not is_timing)


def fill_test_row_counts(scores: pd.DataFrame) -> pd.Series:
    """Return the `test_rows` column of one study's `scores`, with a lower bound where it is missing.

    Other runs on the same split may have the count. Otherwise, an accuracy is a multiple of 1 / n, so n is at least
    the smallest number that fits all the accuracies of a split.
    """
    counts = scores["test_rows"].astype(float)
    counts = counts.fillna(counts.groupby([scores["dataset"], scores["train_labels"]], dropna=False).transform("min"))
    for _, runs in scores[counts.isna()].groupby(["dataset", "train_labels"], dropna=False):
        counts[runs.index] = max(_find_min_denominator(split["accuracy"]) for _, split in runs.groupby("seed"))
    return counts


def _find_min_denominator(accuracies: pd.Series) -> int:
    candidates = np.arange(1, ACCURACY_STEP_COUNT + 1)
    for steps in np.round(accuracies.to_numpy(float) / 100 * ACCURACY_STEP_COUNT).astype(np.int64):
        remainders = steps * candidates % ACCURACY_STEP_COUNT
        candidates = candidates[2 * np.minimum(remainders, ACCURACY_STEP_COUNT - remainders) <= candidates]
    return int(candidates[0])


def _estimate_with_predictions(
    models: list[list[TextPredictions]],
    other_scores: np.ndarray,
    metric: Metric,
    protocol: SplitProtocol,
    training_share: float,
) -> Estimate:
    group_count = 1 + max(int(run.group_ids.max()) for runs in models for run in runs)
    model, *baselines = (linearise_runs(metric, runs, bool(protocol.folds), group_count) for runs in models)
    scores = model.scores - sum(baseline.scores for baseline in baselines)
    residuals = model.residuals - sum(baseline.residuals for baseline in baselines)
    return estimate_from_residuals(np.append(scores, other_scores), residuals, training_share, model.resolution)


def _get_training_share(runs: pd.DataFrame, protocol: SplitProtocol) -> float:
    if protocol.has_fixed_test_part:
        return 0
    label_count = (runs["train_labels"] + runs["validation_labels"]).mean()
    return label_count / (label_count + runs["test_rows"].mean())
