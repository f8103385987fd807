import numpy as np

import tgbench
from tests import toy
from tgbench.features.encoder import load_sentence_encoder
from tgbench.models import setfit


def test_half_of_the_pairs_share_a_class_and_anchors_are_uniform():
    labels = np.array([0, 0, 0, 0, 1, 1, 2])
    first, second = setfit.draw_pairs(labels, 140, np.random.default_rng(0)).T
    assert np.bincount(first).tolist() == [20] * 7
    assert (labels[first] == labels[second]).sum() == 70


def test_tuning_separates_classes_within_max_steps(tiny_encoder, monkeypatch):
    def compute_separation(encoder):
        x = encoder.embed(toy.TEST_TEXTS)
        is_same_class = toy.TEST_LABELS[:, None] == toy.TEST_LABELS
        return (x @ x.T)[is_same_class].mean() - (x @ x.T)[~is_same_class].mean()

    steps, apply_to_batch = [], setfit.apply_to_batch
    monkeypatch.setattr(setfit, "apply_to_batch", lambda *arguments: steps.append(1) or apply_to_batch(*arguments))
    model = setfit.Classifier(setfit.Settings(max_steps=30, learning_rate=0.005))
    model.fit(toy.create_task(model.settings, tiny_encoder))
    assert len(steps) == 30
    assert compute_separation(model.encoder) > compute_separation(load_sentence_encoder(tiny_encoder, 64)) + 0.5


def test_embeddings_of_the_untuned_encoder_are_ignored(tiny_encoder):
    texts, labels = toy.TEST_TEXTS, toy.TEST_LABELS
    untuned = load_sentence_encoder(tiny_encoder, 64).embed(texts)
    model = tgbench.TextClassifier("setfit", encoder=tiny_encoder, settings={"max_steps": 3, "learning_rate": 0.005})
    expected = model.fit(texts, labels).predict_proba(texts)
    np.testing.assert_allclose(model.fit(texts, labels, untuned).predict_proba(texts, untuned), expected, atol=1e-4)
