"""Models that a released version saved give the predictions that they gave then."""

import json
from functools import cache

import numpy as np
import pytest

import tgbench
from tests.released import extract_fixture, get_fixture_path

EXPECTED = {version: json.loads(get_fixture_path("probabilities.json", version).read_bytes()) for version in (1, 2)}


@pytest.fixture(scope="module")
def load_model(tmp_path_factory):
    @cache
    def extract_once(name, format_version):
        return extract_fixture(name, format_version, tmp_path_factory.mktemp("released"))

    def load_model(name, format_version):
        model_file = extract_once("project", format_version) / "naive_bayes.py" if name == "naive-bayes" else None
        return tgbench.load(extract_once("models", format_version) / name, "cpu", model_file)

    return load_model


@pytest.mark.parametrize(
    ("format_version", "name"), [(version, name) for version in EXPECTED for name in EXPECTED[version]]
)
def test_a_released_model_gives_the_same_predictions(format_version, name, load_model):
    model, expected = load_model(name, format_version), EXPECTED[format_version][name]
    assert model.classes_.tolist() == expected["classes"]
    np.testing.assert_allclose(model.predict_proba(expected["texts"]), expected["probabilities"], atol=1e-5)
    if columns := expected.get("columns"):
        table = model.predict_table(expected["texts"], explain="nearest_1_row" in columns)
        assert table.to_dict("list") == columns | {"confidence": pytest.approx(columns["confidence"], abs=2e-4)}


def test_a_released_model_recognises_its_training_texts(load_model):
    labelled_texts = EXPECTED[2]["tfidf-svm"]["texts"][:3]
    texts, labels = [*labelled_texts, "rain cloud very is snow"], ["weather", "sport", "food", "weather"]
    assert tgbench.evaluate(load_model("tfidf-svm", 2), texts, labels).row_count == 1
