import numpy as np
import pytest

from tgbench.analysis.metrics import ACCURACY, MACRO_F1, compute_metric, linearise_runs
from tgbench.analysis.predictions import TextPredictions
from tgbench.analysis.statistics import estimate_from_residuals
from tgbench.training.metrics import compute_macro_f1


def draw_predicted(labels, generator):
    return np.where(generator.random(labels.shape) < 0.7, labels, generator.integers(0, 3, labels.shape))


def test_macro_f1_averages_over_the_true_classes():
    labels, predicted = np.array([0, 0, 0, 1, 4, 0]), np.array([0, 0, 1, 1, 0, 5])
    assert compute_metric(ACCURACY, labels, predicted)[0] == 50
    assert compute_metric(MACRO_F1, labels, predicted)[0] == pytest.approx(100 * (4 / 7 + 2 / 3 + 0) / 3)


def test_the_reported_macro_f1_equals_the_one_that_training_maximises():
    generator = np.random.default_rng(0)
    for row_count in generator.integers(1, 30, 100):
        labels, predicted = generator.integers(0, 8, (2, row_count))
        assert compute_metric(MACRO_F1, labels, predicted)[0] / 100 == pytest.approx(
            compute_macro_f1(labels, predicted)
        )


@pytest.mark.parametrize("metric", [ACCURACY, MACRO_F1])
def test_influence_is_the_change_from_omitting_a_text(metric):
    generator = np.random.default_rng(0)
    labels = generator.choice(3, 3000, p=[0.8, 0.15, 0.05])
    predicted = draw_predicted(labels, generator)
    score, influence = compute_metric(metric, labels, predicted)
    score_differences = [
        score - compute_metric(metric, np.delete(labels, i), np.delete(predicted, i))[0] for i in range(100)
    ]
    np.testing.assert_allclose(influence[:100], score_differences, rtol=0.02, atol=1e-4)


def test_equal_macro_f1_with_a_rare_class_is_rarely_called_different():
    generator, rejections = np.random.default_rng(0), []
    for _ in range(300):
        labels = generator.choice(3, 300, p=[0.8, 0.18, 0.02])
        first, second = (
            linearise_runs(MACRO_F1, [TextPredictions(np.arange(300), labels, predicted)] * 3, False, 300)
            for predicted in (draw_predicted(labels, generator), draw_predicted(labels, generator))
        )
        residuals = first.residuals - second.residuals
        estimate = estimate_from_residuals(first.scores - second.scores, residuals, 0, first.resolution)
        rejections.append(abs(estimate.mean) > estimate.get_half_width())
    assert np.mean(rejections) <= 0.07
