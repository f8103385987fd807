"""The detector, on Gaussian clusters on the unit sphere."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from tgbench.toolkit.prediction import reference
from tgbench.toolkit.prediction.columns import NO_ROW
from tgbench.toolkit.prediction.reference import TrainingReference
from tgbench.toolkit.prediction.scope import MAX_FLAG_RATE, TOLERANCE_CONFIDENCE, compute_tolerance_bound

CENTRES = np.random.default_rng(0).normal(size=(8, 24))
IN_SCOPE, OUT_OF_SCOPE = np.arange(6), np.arange(6, 8)


def draw_points(clusters, count, rng):
    class_indices = np.resize(clusters, count)
    return normalize(CENTRES[class_indices] + 0.5 * rng.normal(size=(count, 24))).astype(np.float32), class_indices


def fit_reference(labelled, class_indices, unlabelled, texts=None, row_numbers=None):
    embeddings = np.concatenate([labelled, unlabelled])
    texts = texts or [f"text{index}" for index in range(len(embeddings))]
    row_numbers = np.arange(len(texts)) if row_numbers is None else row_numbers
    return TrainingReference.fit(texts, embeddings, np.append(class_indices, [-1] * len(unlabelled)), row_numbers, 0)


def measure_flag_rates(fitted, rng):
    scores = (fitted.detector.compute_scores(draw_points(part, 1000, rng)[0]) for part in (IN_SCOPE, OUT_OF_SCOPE))
    return [np.mean(part_scores > 0) for part_scores in scores]


@pytest.mark.parametrize("count", [5, 44, 45, 200])
def test_the_tolerance_bound_holds_with_its_confidence(count):
    samples = np.random.default_rng(0).normal(size=(500, count))
    flag_rates = stats.norm.sf([compute_tolerance_bound(sample) for sample in samples])
    assert TOLERANCE_CONFIDENCE - 0.05 < np.mean(flag_rates <= MAX_FLAG_RATE) < 0.98


@pytest.mark.parametrize(("label_count", "pool_size"), [(18, 0), (120, 0), (120, 5), (120, 300), (12, 300)])
def test_few_in_scope_texts_and_most_others_are_flagged(label_count, pool_size):
    rng, rates = np.random.default_rng(0), []
    for _ in range(5):
        unlabelled = draw_points(IN_SCOPE, 300, rng)[0][:pool_size]
        rates.append(measure_flag_rates(fit_reference(*draw_points(IN_SCOPE, label_count, rng), unlabelled), rng))
    false_positive_rate, recall = np.mean(rates, axis=0)
    assert false_positive_rate <= MAX_FLAG_RATE
    assert recall > 0.9


def test_unlabelled_clusters_without_labels_are_out_of_scope():
    rng = np.random.default_rng(0)
    unlabelled, clusters = draw_points(np.arange(8), 800, rng)
    fitted = fit_reference(*draw_points(IN_SCOPE, 120, rng), unlabelled)
    false_positive_rate, recall = measure_flag_rates(fitted, rng)
    assert false_positive_rate <= MAX_FLAG_RATE
    assert recall > 0.9
    assert np.all(fitted.scope_scores[:120] <= 0)
    assert roc_auc_score(np.isin(clusters, OUT_OF_SCOPE), fitted.scope_scores[120:]) > 0.99


def test_near_duplicates_do_not_lower_the_threshold():
    rng = np.random.default_rng(0)
    points, class_indices = draw_points(IN_SCOPE, 120, rng)
    texts = [f"{prefix}my message x{index}" for prefix in ("", "Re: ", "Fwd: ") for index in range(120)]
    fitted = fit_reference(np.tile(points, (2, 1)), np.tile(class_indices, 2), points, texts)
    assert measure_flag_rates(fitted, rng)[0] <= MAX_FLAG_RATE


def test_class_names_alone_are_calibrated_on_the_unlabelled_texts():
    rng = np.random.default_rng(0)
    row_numbers = np.append(np.full(6, NO_ROW), np.arange(400))
    names, unlabelled = normalize(CENTRES[IN_SCOPE]), draw_points(IN_SCOPE, 400, rng)[0]
    fitted = fit_reference(names, IN_SCOPE, unlabelled, row_numbers=row_numbers)
    false_positive_rate, recall = measure_flag_rates(fitted, rng)
    assert 0 < false_positive_rate <= MAX_FLAG_RATE
    assert recall > 0.9
    assert not len(fitted.row_numbers)


def test_the_detector_holds_a_bounded_sample_with_every_class(monkeypatch):
    monkeypatch.setattr(reference, "MAX_LABELLED_COUNT", 50)
    monkeypatch.setattr(reference, "MAX_UNLABELLED_COUNT", 40)
    rng = np.random.default_rng(0)
    labelled, class_indices = draw_points([0, 1] * 249 + [2, 2], 500, rng)
    fitted = fit_reference(labelled, class_indices, draw_points([0, 1], 200, rng)[0])
    assert (len(fitted.detector.labelled), len(fitted.detector.unlabelled)) == (52, 40)
    assert np.all(fitted.detector.compute_scores(labelled[-2:]) < 0)
    assert np.isfinite(fitted.scope_scores).sum() == 700
    assert len(fitted.row_numbers) == 500
