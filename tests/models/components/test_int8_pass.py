import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tests import toy
from tests.encoders import TEXTS, save_encoder
from tgbench.errors import InputError
from tgbench.features.encoder import Encoder
from tgbench.models.common import registry
from tgbench.models.components import int8_pass
from tgbench.nn.pooling import pool_masked_mean
from tgbench.training.batching import apply_batched


@pytest.mark.parametrize("pool", [None, pool_masked_mean])
@pytest.mark.parametrize("window_tokens", [None, 6])
def test_int8_states_approximate_those_of_the_current_weights(pool, window_tokens, tmp_path):
    encoder = Encoder(save_encoder(tmp_path, "bert"), 128, window_tokens)
    torch.nn.init.normal_(encoder.transformer.encoder.layer[1].output.dense.weight, std=0.3)
    examples = encoder.tokenise([*TEXTS, "snow"])

    def pool_windows(windows):
        return pool(encoder(windows), windows.mask) if pool else encoder(windows)[:, 0]

    expected = apply_batched(lambda batch: encoder.average_windows(pool_windows, batch), examples)
    actual = int8_pass.pool_in_int8(encoder, examples, pool)
    assert F.cosine_similarity(actual, expected).min() > 0.998
    torch.testing.assert_close(int8_pass.pool_in_int8(encoder, examples.take(np.array([2])), pool)[0], actual[2])


MODELS = [("dyngraph-bert", {}), ("bertgcn", {"alone_epochs": 1, "min_steps": 1})]


@pytest.mark.parametrize(("name", "settings"), MODELS)
def test_int8_refuses_an_encoder_that_is_not_a_bert(name, settings, tmp_path):
    model = registry.create_model(name, settings | {"graph_precision": "int8"}, "cpu")
    with pytest.raises(InputError, match="graph_precision is 'int8', which needs"):
        model.fit(toy.create_task(model.settings, save_encoder(tmp_path, "roberta")))


def test_int8_refuses_a_gpu(tiny_encoder):
    with pytest.raises(InputError, match="the device is cuda"):
        int8_pass.check_int8_support(Encoder(tiny_encoder, 128), torch.device("cuda"))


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
