"""The int8 back end of `Encoder` against torch in float32, and the settings that select it."""

import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional as F

from tests import toy
from tests.encoders import TEXTS, save_encoder
from tgbench.errors import InputError
from tgbench.features.encoder import Encoder, load_sentence_encoder
from tgbench.models.common import registry
from tgbench.training.batching import apply_batched

HARD_TEXTS = [*TEXTS, "", "RAIN Sóup 雨", "goal [SEP] [PAD] team", " ".join(toy.WORDS), TEXTS[0]]


@pytest.fixture
def directory(tmp_path):
    directory = save_encoder(tmp_path / "encoder", "bert")
    # transformers initialises every bias to zero and every LayerNorm to the identity.
    weights, generator = load_file(directory / "model.safetensors"), torch.Generator().manual_seed(0)
    weights = {name: value + 0.2 * torch.randn(value.shape, generator=generator) for name, value in weights.items()}
    save_file(weights, directory / "model.safetensors")
    return directory


def update_config(directory, changes):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("window_tokens", [None, 6])
def test_int8_states_approximate_those_of_the_current_weights(window_tokens, directory):
    update_config(directory, {"layer_norm_eps": 0.1})
    encoder = Encoder(directory, 128, window_tokens)
    torch.nn.init.normal_(encoder.transformer.encoder.layer[1].output.dense.weight, std=0.3)
    batch = encoder.tokenise(HARD_TEXTS).build_batch(np.arange(len(HARD_TEXTS)))
    actual, expected = (
        torch.cat([model(batch)[batch.mask], model.encode_first_token(batch)])
        for model in (encoder.quantise(), encoder)
    )
    assert not torch.allclose(actual, expected, atol=1e-4)
    assert F.cosine_similarity(actual, expected).min() > 0.998


def test_int8_embeddings_approximate_float32_ones_in_any_batch(directory):
    exact, quantised = (load_sentence_encoder(directory, 128, None, precision) for precision in (None, "int8"))
    embeddings = quantised.embed(HARD_TEXTS)
    assert 1e-4 < np.abs(exact.embed(HARD_TEXTS) - embeddings).max() < 0.03
    np.testing.assert_allclose(np.concatenate([quantised.embed([text]) for text in HARD_TEXTS]), embeddings, atol=1e-6)


@pytest.mark.parametrize("precision", [None, "int8"])
def test_an_encoder_is_saved_and_pickled_without_its_directory(precision, directory, tmp_path):
    encoder = load_sentence_encoder(directory, 8, None, precision)
    expected = encoder.embed(HARD_TEXTS)
    shutil.rmtree(directory)
    encoder.save(tmp_path / "saved")
    for restored in (
        pickle.loads(pickle.dumps(encoder)),
        load_sentence_encoder(tmp_path / "saved", 8, None, precision),
    ):
        np.testing.assert_array_equal(restored.embed(HARD_TEXTS), expected)


@pytest.mark.parametrize("changes", [{"hidden_act": "relu"}, {"is_decoder": True}, {"model_type": "roberta"}])
def test_embedding_precision_refuses_another_computation(changes, directory):
    update_config(directory, changes)
    with pytest.raises(InputError, match="embedding_precision is 'int8', which needs"):
        load_sentence_encoder(directory, 128, precision="int8")


def test_telemetry_is_disabled():
    code = "import os, tgbench.features.onnx_runtime; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "1\n"


MODELS = [("dyngraph-bert", {}), ("bertgcn", {"alone_epochs": 1, "min_steps": 1})]


@pytest.mark.parametrize(("name", "settings"), MODELS)
def test_int8_refuses_an_encoder_that_is_not_a_bert(name, settings, tmp_path):
    model = registry.create_model(name, settings | {"graph_precision": "int8"}, "cpu")
    with pytest.raises(InputError, match="graph_precision is 'int8', which needs"):
        model.fit(toy.create_task(model.settings, save_encoder(tmp_path, "roberta")))


def test_int8_refuses_a_gpu(tiny_encoder):
    with pytest.raises(InputError, match="the device is cuda"):
        Encoder(tiny_encoder, 128).check_int8_support("graph_precision", torch.device("cuda"))


@pytest.mark.parametrize(("name", "settings"), MODELS)
def test_only_the_setting_selects_int8_and_it_approximates_float32(name, settings, tiny_encoder, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)

    def compute_losses(**overrides):
        model = registry.create_model(name, settings | {"epochs": 2} | overrides, "cpu")
        model.fit(toy.create_task(model.settings, tiny_encoder))
        return [epoch.validation_loss for epoch in model.history]

    int8_losses, float32_losses = compute_losses(graph_precision="int8"), compute_losses(precision="float32")
    assert compute_losses() == float32_losses != int8_losses
    np.testing.assert_allclose(int8_losses, float32_losses, atol=0.02)


def test_bertgcn_predicts_from_float32_states(tiny_encoder):
    settings = {"epochs": 1, "alone_epochs": 0, "min_steps": 1, "graph_precision": "int8"}
    model = registry.create_model("bertgcn", settings, "cpu")
    task = toy.create_task(model.settings, tiny_encoder)
    model.fit(task)
    encoder = model.network.encoder
    expected = apply_batched(encoder.encode_first_token, encoder.tokenise(task.train.texts))
    torch.testing.assert_close(model.network.m[: len(task.train)], expected)
