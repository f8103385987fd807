"""Selecting the texts to label next: those nearest the centres of a k-means on embeddings smoothed over their graph.

The labelled texts are centres that do not move, so new centres go where no label is near. A text weighs more the less
certain a linear classifier is of it.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.preprocessing import normalize
from tqdm import tqdm

from tgbench.graphs.neighbours import find_nearest_points
from tgbench.graphs.smoothing import build_adjacency, find_edges_among, smooth_features
from tgbench.training.linear_heads import fit_logistic_regression

NEIGHBOUR_COUNT, SMOOTHING, SMOOTHING_STEPS = 15, 0.8, 6
HEAD_C = 50.0
MIN_WEIGHT = 1e-6
ITERATION_COUNT = 5
# Seeding tries this many texts for each centre, within a total that bounds its cost for many centres.
MAX_TRIALS_PER_CENTRE, MAX_TRIAL_COUNT = 100, 25_000


def select_informative_rows(
    embeddings: np.ndarray, labels: np.ndarray, row_counts: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Select unlabelled texts whose labels would teach a classifier most.

    Args:
        embeddings: float32 [texts, embedding_dim], of distinct texts.
        labels: [texts], class indices, or -1 for an unlabelled text.
        row_counts: [texts], how many rows of the corpus each text stands for.
        count: How many to select, at most the number of unlabelled texts.
        seed: The seed of the clustering.

    Returns:
        int64 [count]: distinct indices into `embeddings`, in the order in which their centres were seeded.
    """
    x = normalize(embeddings - embeddings.mean(axis=0), copy=False)
    a_hat = build_adjacency(find_edges_among(x, NEIGHBOUR_COUNT))
    h = normalize(smooth_features(x, a_hat, SMOOTHING, SMOOTHING_STEPS), copy=False)
    is_labelled = labels >= 0
    points, weights = h[~is_labelled], row_counts[~is_labelled].astype(np.float32)
    if len(set(labels[is_labelled])) > 1:
        head = fit_logistic_regression(h[is_labelled], labels[is_labelled], HEAD_C)
        second, first = np.partition(softmax(head(points), axis=1), -2, axis=1)[:, -2:].T
        weights *= 1 - (first - second) + MIN_WEIGHT
    label_distances = _find_nearest(points, h[is_labelled])[1] if is_labelled.any() else np.ones_like(weights)

    centres = _seed_centres(points, weights, label_distances, count, np.random.default_rng(seed))
    for _ in range(ITERATION_COUNT):
        clusters, distances = _find_nearest(points, centres)
        entries = weights * (distances < label_distances), (clusters, np.arange(len(points)))
        centres = normalize(csr_array(entries, shape=(count, len(points))) @ points + MIN_WEIGHT * centres)

    is_selected, selected = np.zeros(len(points), bool), []
    for centre in centres:
        selected.append(np.where(is_selected, -np.inf, points @ centre).argmax())
        is_selected[selected[-1]] = True
    return np.flatnonzero(~is_labelled)[selected]


def _find_nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each point's nearest centre, and the cosine distance to it. Both inputs are unit vectors."""
    cosines, indices = find_nearest_points(centres, points, 1)
    return indices[:, 0], 1 - cosines[:, 0]


def _seed_centres(
    points: np.ndarray, weights: np.ndarray, distances: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return [count, features] by greedy k-means++, from each point's cosine distance to the fixed centres.

    scikit-learn's `kmeans_plusplus` cannot start from fixed centres.
    """
    trial_count, indices = min(MAX_TRIALS_PER_CENTRE, MAX_TRIAL_COUNT // count + 1), []
    for _ in tqdm(range(count), desc="Selecting", unit=" rows", delay=5):
        costs = (weights * np.maximum(distances, MIN_WEIGHT)).astype(float)
        trials = rng.choice(len(points), trial_count, p=costs / costs.sum())
        trial_distances = np.minimum(1 - points[trials] @ points.T, distances)
        best_trial = (trial_distances @ weights).argmin()
        indices.append(trials[best_trial])
        distances = trial_distances[best_trial]
    return points[indices]
