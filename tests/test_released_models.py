"""Models that a released version saved give the probabilities that they gave then."""

import json

import numpy as np
import pytest

import tgbench
from tests.released import FIXTURE_DIRECTORY, extract_fixture

EXPECTED = json.loads((FIXTURE_DIRECTORY / "probabilities.json").read_bytes())


@pytest.fixture(scope="module")
def models_directory(tmp_path_factory):
    return extract_fixture("models", tmp_path_factory.mktemp("released"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_model_gives_the_same_probabilities(name, models_directory, tmp_path):
    model_file = extract_fixture("project", tmp_path) / "naive_bayes.py" if name == "naive-bayes" else None
    model, expected = tgbench.load(models_directory / name, "cpu", model_file), EXPECTED[name]
    assert model.classes_.tolist() == expected["classes"]
    np.testing.assert_allclose(model.predict_proba(expected["texts"]), expected["probabilities"], atol=1e-5)
