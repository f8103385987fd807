from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from scipy.special import softmax

from tgbench.analysis.ensemble import combine_members, fit_weights
from tgbench.analysis.results import RunPredictions

LABELS = np.arange(2000) % 2


def create_member(signal, seed):
    logits = signal * np.eye(2)[LABELS] + np.random.default_rng(seed).normal(size=(2000, 2))
    metadata = SimpleNamespace(classes=["a", "b"])
    labels, is_test = np.array(metadata.classes)[LABELS], np.arange(2000) >= 1000
    return RunPredictions(metadata, np.arange(2000), is_test, softmax(logits, axis=1), labels, np.zeros(2000, bool))


def compute_accuracy(run_predictions):
    return (run_predictions.predicted == run_predictions.labels)[run_predictions.is_test].mean()


def test_independent_members_raise_accuracy_and_an_uninformative_one_is_excluded():
    members = [create_member(1.5, 0), create_member(1.5, 1), create_member(0, 2)]
    weights = fit_weights(members)
    assert (weights > 0).tolist() == [True, True, False]
    assert compute_accuracy(combine_members(members, weights)) > max(map(compute_accuracy, members)) + 0.04


def test_test_labels_do_not_affect_the_weights():
    members = [create_member(1, 0), create_member(2, 1)]
    flipped = [replace(m, labels=np.where(m.is_test, m.labels[::-1], m.labels)) for m in members]
    np.testing.assert_array_equal(fit_weights(flipped), fit_weights(members))
