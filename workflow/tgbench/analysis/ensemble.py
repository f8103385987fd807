"""One prediction from several runs on the same split: softmax of a weighted sum of their log-probabilities."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from tgbench.analysis.results import RunPredictions
from tgbench.training.linear_heads import fit_mixing_weights

# Bounds the effect of one overconfident member on a class.
MIN_PROBABILITY = 1e-4
L2_PENALTY = 5
MIN_WEIGHT_SHARE = 0.05


def fit_weights(members: list[RunPredictions]) -> np.ndarray:
    """Fit non-negative weights, shape [members], on the validation rows alone. Small weights are set to zero."""
    first = members[0]
    is_validation = first.is_validation
    labels = np.searchsorted(first.metadata.classes, first.labels[is_validation])
    uniform, penalties = np.full(len(members), 1 / len(members)), np.full(len(members), L2_PENALTY)
    weights = fit_mixing_weights(_stack_log_probabilities(members)[is_validation], labels, uniform, penalties)
    return np.where(weights >= min(MIN_WEIGHT_SHARE * weights.sum(), weights.max()), weights, 0)


def combine_members(members: list[RunPredictions], weights: np.ndarray) -> RunPredictions:
    """Return the first of `members` with the ensemble's probabilities. `weights` has the shape [members]."""
    return replace(members[0], probabilities=softmax(_stack_log_probabilities(members) @ weights, axis=1))


def _stack_log_probabilities(members: list[RunPredictions]) -> np.ndarray:
    return np.log(np.stack([member.probabilities for member in members], axis=2) + MIN_PROBABILITY)
