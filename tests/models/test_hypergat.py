"""HyperGAT against its equations on a dense incidence matrix."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tests import toy
from tgbench.models import hypergat

TEXTS = ["Rain and snow. The match is today! rain", "xyzzy storm", "soup", ""]
TOPICS = [["rain", "match", "soup"], ["cheese"]]
HYPEREDGES = [
    [{"rain", "and", "snow"}, {"the", "match", "is", "today"}, {"rain"}, {"rain", "match"}],
    [{"xyzzy", "storm"}],
    [{"soup"}, {"soup"}],
    [],
]


def apply_dense_layer(layer, h, incidence):
    """`incidence` is boolean [hyperedges, words]."""

    def compute_attention(left, right, a, dim):
        pairs = torch.cat([part.expand(*incidence.shape, -1) for part in (left, right)], dim=2)
        return F.leaky_relu(pairs @ a.flatten(), 0.2).masked_fill(~incidence, -torch.inf).softmax(dim)

    f = compute_attention(layer.u, h @ layer.w2, layer.a, 1) @ (h if layer.w is None else h @ layer.w)
    return compute_attention(h @ layer.w2, (f @ layer.w3)[:, None], layer.a2, 0).T @ f


def compute_dense_logits(model, hyperedges):
    network, words = model.network, sorted(set().union(*hyperedges))
    if not words:
        return network.head(torch.zeros(model.settings.hidden))
    unseen = torch.from_numpy(model.vectors.lookup(words)) * model.settings.pretrained
    ids = [model.vocabulary.get(word) for word in words]
    h = torch.stack([network.embedding.weight[i] if i else x for i, x in zip(ids, unseen, strict=True)])
    incidence = torch.tensor([[word in group for word in words] for group in hyperedges])
    h = apply_dense_layer(network.second, F.elu(apply_dense_layer(network.first, h, incidence)), incidence)
    return network.head(h.mean(dim=0))


@pytest.mark.parametrize("pretrained", [True, False])
def test_logits_and_gradients_equal_the_dense_equations(pretrained, monkeypatch):
    monkeypatch.setattr(hypergat.Classifier, "fit_graph_parameters", lambda *_: {"topics": TOPICS})
    model = hypergat.Classifier(hypergat.Settings(epochs=1, hidden=8, pretrained=pretrained))
    model.fit(toy.create_task(model.settings))
    for parameter in model.network.parameters():
        torch.nn.init.normal_(parameter, std=0.5, generator=torch.Generator().manual_seed(parameter.numel()))
    documents = replace(toy.create_documents([text.lower().translate({46: "", 33: ""}) for text in TEXTS]), texts=TEXTS)
    actual = model.network(model.encode(documents).build_batch(np.arange(len(TEXTS))))
    expected = torch.stack([compute_dense_logits(model, hyperedges) for hyperedges in HYPEREDGES])
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(x.square().sum(), list(model.network.parameters())) for x in (actual, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_there_is_one_topic_for_each_class_without_stop_words():
    task = toy.create_task(hypergat.Settings())
    topics = hypergat.Classifier(hypergat.Settings(topic_words=4)).fit_graph_parameters(task)["topics"]
    assert np.shape(topics) == (3, 4) and not {"the", "a", "is"} & set(np.ravel(topics))
    assert hypergat.Classifier(hypergat.Settings(topic_words=0)).fit_graph_parameters(task) == {"topics": []}


def test_the_learning_rate_decays_after_two_epochs_and_then_every_three():
    model, rates = hypergat.Classifier(hypergat.Settings(epochs=6, learning_rate=1)), []
    model.network = torch.nn.Linear(1, 1)
    optimiser = model.create_optimiser(step_count=12)
    for _ in range(12):
        optimiser.step()
        rates.append(optimiser.param_groups[0]["lr"])
    assert rates == pytest.approx([1] * 4 + [0.1] * 6 + [0.01] * 2)
