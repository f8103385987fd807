"""`--fast`, with small samples."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

import tgbench
from tests import toy
from tgbench.commands.predict import predict_file
from tgbench.corpus.read_options import ReadOptions
from tgbench.toolkit.prediction import cascade, student
from tgbench.toolkit.prediction.columns import Predictions
from tgbench.toolkit.prediction.options import PredictionOptions
from tgbench.toolkit.prediction.text_embeddings import get_token_table, quantise_encoder
from tgbench.toolkit.prediction.token_features import TokenTable

# Sorted by class, so that the first rows are not a sample of the input.
TEXTS = [text for _, text in sorted(zip(*toy.generate_examples(1200, seed=5)[::-1], strict=True))]


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    for name in ("CALIBRATION_COUNT", "INITIAL_COUNT", "AUDIT_COUNT"):
        monkeypatch.setattr(cascade, name, 100)
    monkeypatch.setattr(cascade, "SAMPLE_SIZE", 800)
    monkeypatch.setattr("tgbench.toolkit.prediction.predictor.MIN_TEXT_COUNT", 300)


@pytest.fixture(scope="module")
def model(tiny_encoder):
    return tgbench.TextClassifier("linear-probe", encoder=tiny_encoder).fit(*toy.generate_examples(90, seed=0))


def test_the_student_equals_kernel_ridge_regression_on_explicit_features(model, monkeypatch):
    monkeypatch.setattr(student, "TEXT_CHUNK_SIZE", 7)
    encoder, texts = model.model_.load_trainable_encoder(), TEXTS[::20]
    token_lists = [encoder.tokeniser.encode(text, add_special_tokens=False) for text in texts]
    terms = pd.DataFrame(
        [
            pd.Series([*map(str, ids), *(f"{a} {b}" for a, b in itertools.pairwise(ids))]).value_counts()
            for ids in token_lists
        ]
    ).fillna(0)
    t = TfidfTransformer(norm=None, sublinear_tf=True).fit(terms[:40]).transform(terms).toarray()
    t = normalize(t * np.where(terms.columns.str.contains(" "), student.BIGRAM_WEIGHT, 1))
    s = normalize([TokenTable.from_encoder(encoder).embeddings[ids].sum(axis=0) for ids in token_lists])
    s = normalize(s - s[:40].mean(axis=0))
    kernel = student.STATIC_WEIGHT * np.exp(s @ s[:40].T - 1) + student.NGRAM_WEIGHT * t @ t[:40].T
    targets = np.random.default_rng(0).normal(size=(40, 3))
    ridge = KernelRidge(student.L2_PENALTY, kernel="precomputed").fit(kernel[:40], targets - targets.mean(axis=0))
    outputs, similarities = student.Student(get_token_table(model.model_), texts[:40], targets).predict(texts)
    np.testing.assert_allclose(outputs, ridge.predict(kernel) + targets.mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(similarities, kernel.max(axis=1), atol=1e-4)


def test_the_student_answers_most_rows_as_the_full_model_does(model):
    texts = [*TEXTS, "", "?", "xyzzy qwxz jjj zqzq"]
    expected, table = model.predict_table(texts, top_k=2), model.predict_table(texts, top_k=2, fast=True)
    agreement = table.attrs["agreement"]
    assert (agreement.row_count, agreement.audit_row_count) == (1202, 100)
    assert agreement.student_row_count > 500
    actual_agreement = (table["predicted"] == expected["predicted"]).mean()
    assert actual_agreement > 0.97
    assert agreement.label_interval[0] <= actual_agreement <= agreement.label_interval[1]
    pd.testing.assert_frame_equal(table.tail(3), expected.tail(3), atol=0.02)


def test_only_the_full_model_leaves_a_label_blank(model, monkeypatch):
    monkeypatch.setattr("tgbench.toolkit.prediction.predictor.quantise_encoder", lambda model: model)
    expected = model.predict_table(TEXTS, min_confidence=0.99)
    table = model.predict_table(TEXTS, min_confidence=0.99, fast=True)
    is_blank = table["predicted"].isna()
    assert is_blank.any()
    pd.testing.assert_frame_equal(table[is_blank], expected[is_blank], atol=2e-4)


def test_a_model_that_cannot_be_learnt_answers_the_rows_itself(model):
    rng = np.random.default_rng(0)
    classes = {text: rng.integers(3) for text in TEXTS}

    def predict_exactly(texts):
        return Predictions.from_probabilities(np.eye(3)[[classes[text] for text in texts]])

    fast_model = cascade.Cascade(predict_exactly, get_token_table(model.model_), cascade.sample_texts(TEXTS), None)
    is_correct = fast_model.predict(TEXTS).select_classes(None) == [classes[text] for text in TEXTS]
    agreement = fast_model.measure_agreement(predict_exactly)
    assert agreement.student_row_count < 100
    assert agreement.label_agreement == pytest.approx(is_correct.mean(), abs=0.04)
    assert is_correct.mean() > 0.96


def test_deferred_texts_are_embedded_in_int8_without_changing_the_model(model):
    documents = toy.create_documents(TEXTS[:70])
    expected = model.model_.embed(documents)
    assert 1e-5 < np.abs(quantise_encoder(model.model_).embed(documents) - expected).max() < 0.01
    np.testing.assert_array_equal(model.model_.embed(documents), expected)


def test_a_small_input_is_left_to_the_full_model(model, caplog):
    texts = TEXTS[:10] * 100
    pd.testing.assert_frame_equal(model.predict_table(texts, fast=True), model.predict_table(texts))
    assert "found 10" in caplog.text


def test_the_command_prints_the_agreement_and_does_not_depend_on_its_batches(model, tmp_path, monkeypatch, caplog):
    model.save(tmp_path / "saved")
    pd.DataFrame({"text": TEXTS}).to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr("tgbench.toolkit.tables.predicted_rows.BATCH_SIZE", 250)
    predict_file(
        tmp_path / "saved",
        tmp_path / "new.csv",
        tmp_path / "out.csv",
        text_columns=None,
        read_options=ReadOptions(),
        options=PredictionOptions(fast=True),
        model_file=None,
        device="cpu",
        overwrite=False,
        escape_formulas=True,
    )
    expected = model.predict_table(TEXTS, fast=True)
    assert str(expected.attrs["agreement"]) in caplog.text
    actual = pd.read_csv(tmp_path / "out.csv").drop(columns="text")
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=2e-4)
