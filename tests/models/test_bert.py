"""BERT, C-BERT and their base, against transformers' own models run on one text at a time."""

import gc
import shutil
import weakref

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from transformers import AutoModel, AutoTokenizer

from tests import toy
from tests.encoders import ARCHITECTURES, TEXTS, save_encoder
from tgbench.features.packing import compute_attention
from tgbench.models.common import registry

LABELS = torch.tensor([0, 1, 2, 0])


def build_model(name, encoder_directory, **settings):
    model = registry.create_model(name, {"dropout": 0.0, **settings}, "cpu")
    model.network = model.start(toy.create_task(model.settings, encoder_directory)).train()
    return model


def compute_logits(model):
    return model.network(model.encode(toy.create_documents(TEXTS)).build_batch(np.arange(len(TEXTS))))


def pool_first_token(states):
    return states[0]


def pool_window_graph(states, window=3, alpha=0.3, layers=2):
    h = h0 = states[1:-1]
    neighbours = [[j for j in range(len(h0)) if abs(i - j) < window] for i in range(len(h0))]
    for _ in range(layers):
        aggregated = [
            sum(h[j] / (len(node_neighbours) * len(neighbours[j])) ** 0.5 for j in node_neighbours)
            for node_neighbours in neighbours
        ]
        h = (1 - alpha) * torch.stack(aggregated) + alpha * h0
    return h.max(dim=0).values


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    ("name", "settings", "pool"),
    [("bert", {}, pool_first_token), ("c-bert", {"window": 3, "alpha": 0.3, "layers": 2}, pool_window_graph)],
)
def test_logits_and_gradients_equal_the_reference_model(name, settings, pool, architecture, tmp_path):
    # A rate that drops nothing, yet takes the path of attention with dropout.
    model = build_model(name, save_encoder(tmp_path, architecture, attention_dropout=1e-12), **settings)
    logits = compute_logits(model)
    F.cross_entropy(logits, LABELS).backward()

    reference, tokeniser = AutoModel.from_pretrained(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    pooled = [pool(reference(torch.tensor([tokeniser.encode(text)])).last_hidden_state[0]) for text in TEXTS]
    expected = model.network.linear(torch.stack(pooled))
    F.cross_entropy(expected, LABELS).backward()

    torch.testing.assert_close(logits, expected, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(
        {key: weight.grad for key, weight in model.encoder.transformer.named_parameters()},
        {key: weight.grad for key, weight in reference.named_parameters() if not key.startswith("pooler")},
        atol=1e-5,
        rtol=1e-4,
    )


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("dropout_parameter", ["dropout", "attention_dropout"])
def test_the_encoder_drops_out_in_training_only(dropout_parameter, architecture, tmp_path):
    model = build_model("bert", save_encoder(tmp_path, architecture, **{dropout_parameter: 0.3}))
    assert not torch.equal(compute_logits(model), compute_logits(model))
    model.network.eval()
    assert torch.equal(compute_logits(model), compute_logits(model))


def test_attention_drops_weights_at_the_rate_and_rescales_the_rest():
    torch.manual_seed(0)
    query, key, value = torch.randn(50, 2, 8, 8), torch.randn(50, 2, 8, 8), torch.eye(8).expand(50, 2, 8, 8)
    weights = compute_attention(None, query, key, value, None, scaling=0.5, dropout=0.25)[0].transpose(1, 2)
    is_retained = weights > 0
    assert is_retained.float().mean().item() == pytest.approx(0.75, abs=0.02)
    torch.testing.assert_close(weights[is_retained], (0.5 * query @ key.mT).softmax(dim=3)[is_retained] / 0.75)


def test_the_schedule_is_linear_and_only_matrices_have_weight_decay(tiny_encoder):
    model = build_model("bert", tiny_encoder, learning_rate=0.8, warm_up=0.2)
    optimiser, linear = model.create_optimiser(10), model.network.linear
    weight, bias = linear.weight.detach().clone(), linear.bias.detach().clone()
    linear.weight.grad, linear.bias.grad = torch.zeros_like(weight), torch.zeros_like(bias)
    for rate in [0, 0.4, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1]:
        optimiser.step()
        weight *= 1 - 0.01 * rate
        torch.testing.assert_close(linear.weight, weight)
    assert torch.equal(linear.bias, bias)


def test_gradients_are_clipped_before_the_step(tiny_encoder):
    model = build_model("bert", tiny_encoder)
    optimiser, bias = model.create_optimiser(10), model.network.linear.bias
    bias.grad = torch.tensor([3.0, 0.0, 4.0])
    optimiser.step()
    torch.testing.assert_close(optimiser.state[bias]["exp_avg"], 0.1 * torch.tensor([0.6, 0.0, 0.8]))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_saved_model_needs_nothing_from_the_original_encoder(architecture, tmp_path):
    original_directory = save_encoder(tmp_path / "original", architecture, dropout=0.1, attention_dropout=0.1)
    model = registry.create_model("c-bert", {"epochs": 1, "learning_rate": 0.01, "precision": "bfloat16"}, "cpu")
    model.fit(toy.create_task(model.settings, original_directory))
    (tmp_path / "saved").mkdir()
    model.save(tmp_path / "saved")
    shutil.rmtree(original_directory)

    loaded = registry.create_model("c-bert", {}, "cpu")
    loaded.load(tmp_path / "saved")
    texts = toy.create_documents(TEXTS)
    np.testing.assert_allclose(loaded.predict_proba(texts), model.predict_proba(texts), atol=1e-5)
    assert "tgbench" not in (tmp_path / "saved/encoder/config.json").read_text()


@pytest.mark.parametrize("name", ["bert", "dyngraph-bert"])
def test_a_deleted_model_frees_its_weights_without_garbage_collection(name, tiny_encoder):
    model = registry.create_model(name, {"epochs": 1}, "cpu")
    gc.disable()
    try:
        model.fit(toy.create_task(model.settings, tiny_encoder))
        weight = weakref.ref(next(model.network.parameters()))
        del model
        assert weight() is None
    finally:
        gc.enable()
