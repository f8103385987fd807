"""The contract of every model, checked on each file in `tgbench.models`, on a GPU if there is one.

`test_simulated_accelerator.py` runs it again on a simulated device.
"""

import os

import numpy as np
import pytest
import torch

from tests import toy
from tgbench.errors import InputError
from tgbench.models.common import registry

DEVICE = os.environ.get("TGBENCH_TEST_DEVICE", "auto")
FAST_SETTINGS = {"epochs": 25, "patience": 25, "learning_rate": 0.005, "batch_size": 16}
# Adadelta's rate is a factor on a step size that it finds itself.
SETTING_OVERRIDES = {"textcnn": {"learning_rate": 1.0}, "knn-distill": {"student_steps": 10}}
# The second epoch covers the state that the first one leaves.
TWO_EPOCH_SETTINGS = {"epochs": 2, "alone_epochs": 2, "batch_size": 32, "max_steps": 3, "min_steps": 3}
if IS_SIMULATED := DEVICE == "simulated":
    # Every operator runs Python there.
    FAST_SETTINGS |= TWO_EPOCH_SETTINGS
else:
    # Its epochs have five times the steps, for the augmented texts.
    SETTING_OVERRIDES["dyngraph-bert"] = {"epochs": 8}


def create_model(name, device=DEVICE, **overrides):
    fields = registry.get_card(name).settings.model_fields
    settings = FAST_SETTINGS | SETTING_OVERRIDES.get(name, {}) | overrides
    return registry.create_model(name, {key: value for key, value in settings.items() if key in fields}, device)


def train_model(name, encoder, seed=0, **overrides):
    model = create_model(name, **overrides)
    model.fit(toy.create_task(model.settings, encoder, seed))
    return model


@pytest.fixture(scope="module", params=registry.list_models())
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name, tiny_encoder):
    return train_model(name, tiny_encoder)


@pytest.fixture(scope="module")
def probabilities(model):
    return model.predict_proba(toy.create_documents(toy.TEST_TEXTS))


@pytest.mark.skipif(IS_SIMULATED, reason="needs more epochs")
def test_learns_a_separable_problem(probabilities):
    assert probabilities.shape == (len(toy.TEST_TEXTS), 3)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert (probabilities.argmax(axis=1) == toy.TEST_LABELS).mean() >= 0.9


@pytest.mark.skipif(IS_SIMULATED, reason="the simulated device uses the CPU's generator")
def test_the_same_seed_gives_the_same_probabilities(name, tiny_encoder):
    documents = toy.create_documents(toy.TEST_TEXTS)
    first, second = (train_model(name, tiny_encoder, **TWO_EPOCH_SETTINGS).predict_proba(documents) for _ in range(2))
    # A GPU adds up some gradients in the order in which its threads finish.
    np.testing.assert_allclose(first, second, rtol=0, atol=0.02 if torch.cuda.is_available() else 0)


def test_padding_and_neighbours_in_the_batch_change_nothing(model, probabilities, monkeypatch):
    if getattr(model.settings, "propagate_at_test", False):
        # Propagation makes the set of texts matter, and nothing else about them.
        monkeypatch.setattr("tgbench.training.batching.PREDICTION_TOKENS_PER_THREAD", 1)
        reversed_probabilities = model.predict_proba(toy.create_documents(toy.TEST_TEXTS[::-1]))[::-1]
        np.testing.assert_allclose(np.log(reversed_probabilities + 1e-12), np.log(probabilities + 1e-12), atol=1e-3)
        monkeypatch.undo()
        monkeypatch.setattr(model, "settings", model.settings.model_copy(update={"propagate_at_test": False}))
        probabilities = model.predict_proba(toy.create_documents(toy.TEST_TEXTS))
    unbatched = np.concatenate([model.predict_proba(toy.create_documents([text])) for text in toy.TEST_TEXTS])
    # Logarithms, because probabilities near 0 and 1 would hide a difference.
    np.testing.assert_allclose(np.log(unbatched + 1e-12), np.log(probabilities + 1e-12), atol=1e-3)


@pytest.mark.parametrize("device", [DEVICE, "cpu"] if IS_SIMULATED else [DEVICE])
def test_a_saved_model_gives_the_same_probabilities(name, model, probabilities, device, tmp_path):
    (tmp_path / "saved").mkdir()
    model.save(tmp_path / "saved")
    loaded = create_model(name, device)
    loaded.load((tmp_path / "saved").rename(tmp_path / "moved"))
    np.testing.assert_allclose(loaded.predict_proba(toy.create_documents(toy.TEST_TEXTS)), probabilities, atol=1e-6)


@pytest.mark.parametrize("text", ["", "xyzzy", "storm xyzzy rain", "rain " * 2000], ids=lambda text: text[:16])
def test_new_text_is_classified_if_and_only_if_the_card_declares_labels_new_text(name, model, text):
    documents = toy.create_documents([toy.TEST_TEXTS[0], text])
    # An empty text is no node of a graph, so a transductive model gives it the mean of its predictions.
    if registry.get_card(name).labels_new_text or not text:
        probabilities = model.predict_proba(documents)
        assert probabilities.shape == (2, 3)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    else:
        assert model.settings.test_text == "in_training"
        with pytest.raises(InputError, match="esgnn"):
            model.predict_proba(documents)
