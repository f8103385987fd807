import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tests import toy
from tests.encoders import TEXTS, save_encoder
from tgbench.features.encoder import Encoder
from tgbench.models.common import registry
from tgbench.models.components import int8_pass
from tgbench.nn.pooling import pool_masked_mean
from tgbench.training.batching import apply_batched


@pytest.fixture
def prefer_int8(monkeypatch):
    monkeypatch.setattr(int8_pass, "MIN_INT8_TOKENS", 0)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)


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


def test_int8_needs_auto_precision_a_bert_many_tokens_and_no_bfloat16(prefer_int8, tmp_path, monkeypatch):
    bert, roberta = (Encoder(save_encoder(tmp_path / name, name), 128) for name in ("bert", "roberta"))
    examples = bert.tokenise(TEXTS)
    assert int8_pass.should_use_int8(bert, "auto", examples)
    assert not int8_pass.should_use_int8(bert, "float32", examples)
    assert not int8_pass.should_use_int8(roberta, "auto", examples)
    with monkeypatch.context() as patch:
        patch.setattr(int8_pass, "MIN_INT8_TOKENS", examples.lengths.sum() + 1)
        assert not int8_pass.should_use_int8(bert, "auto", examples)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert not int8_pass.should_use_int8(bert, "auto", examples)


@pytest.mark.parametrize(
    ("name", "settings"), [("dyngraph-bert", {}), ("bertgcn", {"alone_epochs": 1, "min_steps": 1})]
)
def test_a_run_with_int8_passes_is_labelled_and_follows_the_float32_run(name, settings, prefer_int8, tiny_encoder):
    models = [
        registry.create_model(name, settings | {"epochs": 2, "precision": precision}, "cpu")
        for precision in ("auto", "float32")
    ]
    for model in models:
        model.fit(toy.create_task(model.settings, tiny_encoder))
    assert [model.ran_on for model in models] == ["cpu, float32_int8", "cpu, float32"]
    int8_losses, float32_losses = ([epoch.validation_loss for epoch in model.history] for model in models)
    assert int8_losses != float32_losses
    np.testing.assert_allclose(int8_losses, float32_losses, atol=0.02)


def test_bertgcn_predicts_from_float32_states(prefer_int8, tiny_encoder):
    model = registry.create_model("bertgcn", {"epochs": 1, "alone_epochs": 0, "min_steps": 1}, "cpu")
    task = toy.create_task(model.settings, tiny_encoder)
    model.fit(task)
    encoder = model.network.encoder
    expected = apply_batched(encoder.encode_first_token, encoder.tokenise(task.train.texts))
    torch.testing.assert_close(model.network.m[: len(task.train)], expected)
