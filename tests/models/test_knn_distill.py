import shutil

import numpy as np
import pytest
from scipy.special import softmax

import tgbench
from tests import toy
from tests.encoders import save_encoder
from tgbench.errors import InputError
from tgbench.features.encoder import load_sentence_encoder
from tgbench.models import knn_distill, knn_smooth
from tgbench.models.components.distillation import StudentSettings, compute_soft_targets, corrupt_tokens, draw_batches

FAST = {"student_steps": 20, "rounds": 2, "batch_size": 14, "learning_rate": 0.005, "transductive": True}


@pytest.fixture(scope="module")
def model(tiny_encoder):
    model = knn_distill.Classifier(knn_distill.Settings(**FAST))
    model.fit(toy.create_task(model.settings, tiny_encoder))
    return model


def test_the_student_separates_classes_and_the_first_encoder_stays_frozen(model, tiny_encoder):
    def compute_separation(x):
        is_same_class = toy.TEST_LABELS[:, None] == toy.TEST_LABELS
        return (x @ x.T)[is_same_class].mean() - (x @ x.T)[~is_same_class].mean()

    frozen = load_sentence_encoder(tiny_encoder, 64).embed(toy.TEST_TEXTS)
    np.testing.assert_allclose(model.embed(toy.create_documents(toy.TEST_TEXTS)), frozen, atol=1e-5)
    assert compute_separation(model.student.embed(toy.TEST_TEXTS)) > compute_separation(frozen) + 0.2


def test_the_mixing_weights_are_chosen_before_the_student_has_seen_the_labels(model, tiny_encoder):
    teacher = knn_smooth.Classifier(knn_smooth.Settings(transductive=True))
    teacher.fit(toy.create_task(teacher.settings, tiny_encoder))
    np.testing.assert_allclose(model.w / model.w.sum(), teacher.w / teacher.w.sum(), atol=1e-3)


def test_precomputed_embeddings_stand_for_the_frozen_encoder_alone(tiny_encoder):
    texts, labels, new_texts = toy.TEST_TEXTS, toy.TEST_LABELS, toy.generate_examples(6, seed=5)[0]
    encoder = load_sentence_encoder(tiny_encoder, 64)
    classifier = tgbench.TextClassifier("knn-distill", encoder=tiny_encoder, settings={"student_steps": 3, "rounds": 1})
    expected = classifier.fit(texts, labels).predict_proba(new_texts)
    classifier.fit(texts, labels, encoder.embed(texts))
    actual = classifier.predict_proba(new_texts, encoder.embed(new_texts))
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    table = classifier.predict_table(new_texts, explain=True)
    np.testing.assert_allclose(table["confidence"].astype(float), expected.max(axis=1), atol=1e-3)


def test_a_student_of_another_dimension_is_trained_and_saved_with_the_model(tiny_encoder, tmp_path):
    student_directory = tmp_path / "student"
    save_encoder(student_directory, "bert")
    settings = {"student_encoder": str(student_directory), "student_steps": 3, "rounds": 2}
    classifier = tgbench.TextClassifier("knn-distill", encoder=tiny_encoder, settings=settings)
    classifier.fit(toy.TEST_TEXTS, toy.TEST_LABELS).save(tmp_path / "model")
    new_texts = toy.generate_examples(6, seed=5)[0]
    initial, tuned = (
        e.embed(new_texts) for e in (load_sentence_encoder(student_directory, 64), classifier.model_.student)
    )
    assert tuned.shape == (6, 16)
    assert not np.allclose(tuned, initial, atol=1e-4)
    shutil.rmtree(student_directory)
    actual = tgbench.load(tmp_path / "model").predict_proba(new_texts)
    np.testing.assert_allclose(actual, classifier.predict_proba(new_texts), atol=1e-5)


def test_precomputed_embeddings_of_another_dimension_are_rejected(tiny_encoder):
    embeddings = np.random.default_rng(0).normal(size=(len(toy.TEST_TEXTS), 5))
    with pytest.raises(InputError, match=r"embeddings has 5 columns, but the encoder .* gives 32"):
        tgbench.TextClassifier("knn-distill", encoder=tiny_encoder).fit(toy.TEST_TEXTS, toy.TEST_LABELS, embeddings)


@pytest.mark.parametrize("token_dropout", [0, 0.5, 0.999])
def test_corruption_keeps_the_special_tokens_and_some_of_a_span(tiny_encoder, token_dropout):
    encoder = load_sentence_encoder(tiny_encoder, 200, window_tokens=20)
    tokens = encoder.tokenise(["rain", " ".join(toy.WORDS[:12]), " ".join(toy.WORDS * 3)] * 10)
    settings = StudentSettings(token_dropout=token_dropout, crop_tokens=8)
    corrupted = corrupt_tokens(encoder, tokens, settings, np.random.default_rng(0))
    for row, ids in enumerate(np.split(corrupted.ids, corrupted.starts[1:])):
        original = tokens.ids[tokens.starts[row] :][: min(tokens.lengths[row], 20)].tolist()
        positions = [original.index(token) for token in ids]
        assert positions == sorted(set(positions))
        assert (positions[0], positions[-1]) == (0, len(original) - 1)
        assert 0 <= positions[-2] - positions[1] < 8
    assert corrupted.lengths[1::3].mean() - 2 == pytest.approx(max(1, 8 * (1 - token_dropout)), abs=1)


def test_targets_are_sharpened_and_weighted_by_confidence():
    targets = compute_soft_targets(np.array([[0.75, 0.25], [1, 0]]), sharpness=2)
    np.testing.assert_allclose(targets, [[0.9 * 0.75**2, 0.1 * 0.75**2], [1, 0]])


def test_every_batch_has_labelled_texts_and_the_draw_does_not_grow_with_the_pool():
    rows, batches = draw_batches(10**6, 5, StudentSettings(student_steps=10, batch_size=14), np.random.default_rng(0))
    assert batches.shape == (10, 14)
    assert len(rows) == 10 * 12 + 5
    assert ((rows[batches] < 5).sum(axis=1) == 2).all()


def test_logits_are_scaled_down_to_a_mean_confidence_and_never_up():
    logits = 4 * np.random.default_rng(0).normal(size=(100, 3))
    confidence = softmax(0.4 * logits, axis=1).max(axis=1).mean()
    assert knn_distill.find_logit_scale(logits, confidence) == pytest.approx(0.4, abs=1e-3)
    assert knn_distill.find_logit_scale(logits, 0.999) == pytest.approx(1, abs=1e-3)
