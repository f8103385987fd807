import numpy as np
import pytest
import torch
from scipy.special import expit
from torch.nn import functional as F
from torch_geometric.data import Batch

from tests import toy
from tests.models.word_models import (
    TEXTS,
    apply_linear,
    assert_logits,
    build_model,
    create_task_with_text,
    randomise_weights,
)
from tests.reference.texting import ReferenceTextING, build_reference_graph
from tgbench.models.common import registry


def test_a_repeated_word_is_one_node_without_a_loop_or_a_double_edge():
    examples = build_model("texting", max_words=6).encode(
        toy.create_documents(["goal", "rain rain snow rain a is the", ""])
    )
    batch = examples.build_batch(np.array([1, 0, 2]))
    edges = np.array([[0, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 1], [1, 0, 1, 0]])
    degrees = np.array([3, 2, 3, 2])
    assert batch.mask.sum(dim=1).tolist() == [4, 1, 1]
    np.testing.assert_allclose(batch.adjacency[0], edges / np.sqrt(np.outer(degrees, degrees)), rtol=1e-6)
    assert not batch.adjacency[1:].any()


def test_follows_the_equations_with_and_without_padding():
    model, weights = randomise_weights("texting", hidden=5)

    def apply_layer(name, rows):
        return np.array([apply_linear(weights, name, row) for row in rows])

    def compute_expected_logits(text):
        graph = build_reference_graph(model, text.split())
        s = np.zeros((graph.num_nodes, graph.num_nodes))
        sources, targets = graph.edge_index.tolist()
        for i, j in zip(sources, targets, strict=True):
            s[i, j] = (sources.count(i) * sources.count(j)) ** -0.5
        h = np.tanh(apply_layer("encode", graph.x.numpy()))
        for _ in range(2):
            z, r = expit(apply_layer("update", np.c_[s @ h, h])), expit(apply_layer("reset", np.c_[s @ h, h]))
            h = z * np.tanh(apply_layer("candidate", np.c_[s @ h, r * h])) + (1 - z) * h
        v = expit(apply_layer("f1", h)) * np.tanh(apply_layer("f2", h))
        return apply_linear(weights, "linear", v.mean(axis=0) + v.max(axis=0))

    assert_logits(model, compute_expected_logits)


@pytest.mark.parametrize("window", [2, 3, 5])
def test_logits_and_gradients_equal_pytorch_geometrics(window):
    model, _ = randomise_weights("texting", hidden=5, window=window)
    documents = toy.create_documents(TEXTS + toy.TEST_TEXTS)
    rows = np.random.default_rng(0).permutation(len(documents))[:25]
    parameters = [parameter for parameter in model.network.parameters() if parameter.requires_grad]

    def append_gradients(logits):
        return logits, *torch.autograd.grad(F.cross_entropy(logits, torch.tensor(rows % 3)), parameters)

    graphs = Batch.from_data_list([build_reference_graph(model, documents.words[row]) for row in rows])
    torch.testing.assert_close(
        append_gradients(model.network(model.encode(documents).build_batch(rows))),
        append_gradients(ReferenceTextING(model.network).eval()(graphs)),
    )


def test_a_word_without_a_vector_has_the_same_small_one_in_training_and_after():
    model = registry.create_model("texting", {}, "cpu")
    embedding_matrix = model.start(create_task_with_text("xyzzy", model.settings)).embedding.weight
    plugh, xyzzy, rain = model.lookup_vectors(["plugh", "xyzzy", "rain"])
    assert torch.equal(embedding_matrix[model.vocabulary["xyzzy"]], xyzzy)
    assert 0 < xyzzy.abs().max() <= 0.01
    assert not torch.equal(plugh, xyzzy)
    np.testing.assert_array_equal(rain, toy.create_vectors().lookup(["rain"])[0])
