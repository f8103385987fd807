"""Detecting texts that fit no class, from cosine distances to the training texts.

d = the distance to the nearest labelled text
a = the mean distance to the three nearest training texts, labelled or not, each capped at d
b = (d + the mean excess of the nearest unlabelled texts) / 2
score = (1 − w) a + w b

An unlabelled text's excess is its own d minus its mean distance to its unlabelled neighbours, smoothed over their
graph. It is high in a cluster that has no labels. a is the better score if all unlabelled texts are in scope, and b
if they are not, so w rises with an estimate of the fraction that is not. The unlabelled texts farthest from the
labels never count in a. Without unlabelled texts, the score is d.

The threshold is an upper tolerance bound on the scores of labelled texts, each computed without its own fold.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from tgbench.graphs.neighbours import find_nearest_points

MAX_FLAG_RATE = 0.05
# The probability, over samples of labelled texts, that the flag rate of in-scope texts is at most MAX_FLAG_RATE.
TOLERANCE_CONFIDENCE = 0.9
# The smallest sample whose maximum is such a bound.
MIN_CALIBRATION_COUNT = int(np.ceil(np.log(1 - TOLERANCE_CONFIDENCE) / np.log(1 - MAX_FLAG_RATE)))
MAX_CALIBRATION_COUNT = 2000
# The largest cosine distance.
UNCALIBRATED_THRESHOLD = 2.0
FOLD_COUNT = 10
NEIGHBOUR_COUNT, AVERAGED_COUNT = 10, 3
SMOOTHING, SMOOTHING_STEPS = 0.7, 3
TRUSTED_FRACTION = 0.95
# w rises from MIN_WEIGHT by WEIGHT_SLOPE times the estimated fraction of unlabelled texts that are out of scope.
MIN_WEIGHT, WEIGHT_SLOPE = 0.3, 8.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Neighbours:
    """The nearest points of each query, nearest first. Both arrays are [queries, neighbours]."""

    distances: np.ndarray
    indices: np.ndarray

    @classmethod
    def find(cls, points: np.ndarray, queries: np.ndarray, count: int) -> Self:
        """Return the `count` nearest `points` of each of `queries`, or all if there are fewer. All are unit vectors."""
        cosines, indices = find_nearest_points(points, queries, count)
        return cls(1 - cosines, indices)

    @classmethod
    def find_among(cls, points: np.ndarray, count: int) -> Self:
        """Return the `count` nearest other `points` of each point."""
        neighbours = cls.find(points, points, count + 1)
        return cls(neighbours.distances[:, 1:], neighbours.indices[:, 1:])

    def take(self, rows: np.ndarray) -> Self:
        """Return the neighbours of the queries at `rows`."""
        return type(self)(self.distances[rows], self.indices[rows])


@dataclass(frozen=True)
class PoolStatistics:
    """What the score uses of each unlabelled text, for one set of labelled texts. Both arrays are [unlabelled]."""

    excess: np.ndarray
    is_trusted: np.ndarray

    @classmethod
    def fit(cls, d: np.ndarray, graph: Neighbours) -> Self:
        """Return the statistics of unlabelled texts with the distances `d` and the neighbours `graph`."""
        if not len(d):
            return cls(d, d.astype(bool))
        signals = smoothed = np.stack([d, _compute_excess(d, graph)], axis=1)
        for _ in range(SMOOTHING_STEPS):
            smoothed = (1 - SMOOTHING) * signals + SMOOTHING * smoothed[graph.indices].mean(axis=1)
        return cls(smoothed[:, 1], smoothed[:, 0] <= np.quantile(smoothed[:, 0], TRUSTED_FRACTION))

    def compute_terms(self, d: np.ndarray, neighbours: Neighbours) -> np.ndarray:
        """Return [texts, 2]: a and b of texts with the distances `d` and the unlabelled `neighbours`."""
        if not len(self.excess):
            return np.stack([d, d], axis=1)
        trusted_distances = np.where(self.is_trusted[neighbours.indices], neighbours.distances, np.inf)
        candidates = np.column_stack([d, np.minimum(trusted_distances, d[:, None])])
        a = np.sort(candidates, axis=1)[:, :AVERAGED_COUNT].mean(axis=1)
        return np.stack([a, (d + self.excess[neighbours.indices].mean(axis=1)) / 2], axis=1)


@dataclass(frozen=True)
class ScopeDetector:
    """The score and the threshold of this module's docstring."""

    labelled: np.ndarray
    """[labelled, embedding_dim]."""
    unlabelled: np.ndarray
    """[unlabelled, embedding_dim]."""
    pool: PoolStatistics
    weight: float
    threshold: float

    @classmethod
    def fit(cls, labelled: np.ndarray, folds: np.ndarray, unlabelled: np.ndarray) -> tuple[Self, np.ndarray]:
        """Fit a detector on unit vectors of texts among which there are no near duplicates.

        Args:
            labelled: [labelled, embedding_dim], in random order.
            folds: [labelled], each in range(FOLD_COUNT), or -1 for a text that is never held out.
            unlabelled: [unlabelled, embedding_dim]: none, or more than NEIGHBOUR_COUNT.

        Returns:
            The detector, and the result of `compute_scores` for each unlabelled text if it were not its own neighbour.
        """
        held_out = np.flatnonzero(folds >= 0)[:MAX_CALIBRATION_COUNT]
        graph = Neighbours.find_among(unlabelled, NEIGHBOUR_COUNT)
        neighbours = Neighbours.find(unlabelled, labelled[held_out], NEIGHBOUR_COUNT)
        fold_ids = np.unique(folds)
        queries = np.concatenate([labelled[held_out], unlabelled])
        fold_distances = np.hstack(
            [Neighbours.find(labelled[folds == fold], queries, 1).distances for fold in fold_ids]
        )

        terms, ranks = np.empty((len(held_out), 2)), []
        for fold in np.unique(folds[held_out]):
            rows = np.flatnonzero(folds[held_out] == fold)
            # 2 is the largest cosine distance.
            d, pool_d = np.split(fold_distances[:, fold_ids != fold].min(axis=1, initial=2), [len(held_out)])
            terms[rows] = PoolStatistics.fit(pool_d, graph).compute_terms(d[rows], neighbours.take(rows))
            if len(unlabelled):
                pool_excess = np.sort(_compute_excess(pool_d, graph))
                ranks += list(pool_excess.searchsorted(_compute_excess(d[rows], neighbours.take(rows))) / len(pool_d))
        # An in-scope text's mean rank among the unlabelled ones is half the fraction of those that are in scope.
        # The last term is the standard error of that estimate.
        contamination = 1 - 2 * np.mean(ranks) - (3 * len(ranks)) ** -0.5 if ranks else 0
        weight = float(np.clip(MIN_WEIGHT + WEIGHT_SLOPE * contamination, MIN_WEIGHT, 1))

        pool_d = fold_distances[len(held_out) :].min(axis=1)
        pool = PoolStatistics.fit(pool_d, graph)
        scores, pool_scores = (pair @ [1 - weight, weight] for pair in (terms, pool.compute_terms(pool_d, graph)))
        # Out-of-scope texts among the unlabelled ones can only raise the bound.
        use_pool = len(scores) < MIN_CALIBRATION_COUNT <= len(pool_scores)
        threshold = compute_tolerance_bound(pool_scores if use_pool else scores)
        return cls(labelled, unlabelled, pool, weight, threshold), pool_scores - threshold

    def compute_scores(self, embeddings: np.ndarray) -> np.ndarray:
        """Return [texts]: the score minus the threshold, for the unit vectors `embeddings` [texts, embedding_dim]."""
        d = Neighbours.find(self.labelled, embeddings, 1).distances[:, 0]
        terms = self.pool.compute_terms(d, Neighbours.find(self.unlabelled, embeddings, NEIGHBOUR_COUNT))
        return terms @ [1 - self.weight, self.weight] - self.threshold

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays from which `from_arrays` restores this detector, with its embeddings in float16."""
        embeddings = {"labelled": self.labelled.astype(np.float16), "unlabelled": self.unlabelled.astype(np.float16)}
        return embeddings | vars(self.pool) | {"weight_and_threshold": np.array([self.weight, self.threshold])}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the detector whose `to_arrays` gave `arrays`."""
        labelled, unlabelled = arrays["labelled"].astype(np.float32), arrays["unlabelled"].astype(np.float32)
        pool = PoolStatistics(arrays["excess"], arrays["is_trusted"])
        return cls(labelled, unlabelled, pool, *arrays["weight_and_threshold"].tolist())


def assign_folds(class_indices: np.ndarray) -> np.ndarray:
    """Return [texts]: a fold for each text, such that the folds have equal parts of each class."""
    return np.argsort(np.argsort(class_indices, kind="stable")) % FOLD_COUNT


def compute_tolerance_bound(scores: np.ndarray) -> float:
    """Return a value that at most MAX_FLAG_RATE of the population of `scores` exceeds, with TOLERANCE_CONFIDENCE.

    It is an order statistic, which assumes no distribution. For fewer than MIN_CALIBRATION_COUNT scores it is the
    bound for a normal distribution, and for fewer than two it is above every score.
    """
    count = len(scores)
    if count >= MIN_CALIBRATION_COUNT:
        return float(np.sort(scores)[int(stats.binom.ppf(TOLERANCE_CONFIDENCE, count, 1 - MAX_FLAG_RATE))])
    if count < 2:
        log.warning(f"Too few texts to calibrate out_of_scope on ({count}), so it is blank for texts with letters.")
        return UNCALIBRATED_THRESHOLD
    noncentrality = stats.norm.isf(MAX_FLAG_RATE) * np.sqrt(count)
    factor = stats.nct.ppf(TOLERANCE_CONFIDENCE, count - 1, noncentrality) / np.sqrt(count)
    return float(max(scores.max(), scores.mean() + factor * scores.std(ddof=1)))


def has_only_symbols(text: str) -> bool:
    """Return whether `text` has no letter or digit, in any script."""
    return not any(map(str.isalnum, text))


def _compute_excess(d: np.ndarray, neighbours: Neighbours) -> np.ndarray:
    return d - neighbours.distances[:, : NEIGHBOUR_COUNT // 2].mean(axis=1)
