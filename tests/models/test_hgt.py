from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import erf, expit, softmax
from torch_geometric.nn import HGTConv

from tests import toy
from tests.reference import graphs as reference
from tgbench.errors import InputError
from tgbench.models import hgt
from tgbench.models.components.task_corpus import TaskCorpus

TASK = replace(reference.TASK, vectors=toy.create_vectors())


def build_model(**settings):
    torch.manual_seed(0)
    model = hgt.Classifier(hgt.Settings(window=3, word_neighbours=2, hidden=6, heads=2, **settings))
    network = model.prepare_network(TaskCorpus.from_task(TASK), TASK).eval()
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    return model, network


def test_the_graph_and_the_features_are_as_described():
    model, _ = build_model()
    words, weights = TASK.vectors.lookup(reference.WORDS), reference.compute_tf_idf(reference.IDS, len(reference.WORDS))
    means = weights @ words / weights.sum(axis=1, keepdims=True).clip(min=1e-9)
    np.testing.assert_allclose(model.features["document"], means, atol=1e-5)
    np.testing.assert_array_equal(model.graph["word", "document"].toarray().T > 0, weights > 0)
    word_word, pmi = (
        model.graph["word", "word"].toarray(),
        reference.compute_pmi(reference.IDS, len(reference.WORDS), 3),
    )
    np.testing.assert_allclose(np.sort(word_word)[:, -3:], np.sort(pmi)[:, -3:] * [0, 1, 1], rtol=1e-5)


def apply_reference_layer(layer, h, graph):
    w = {name: value.numpy() for name, value in layer.state_dict().items()}

    def apply_linear(name, node_type, x):
        return w[f"{name}.lins.{node_type}.weight"] @ x + w[f"{name}.lins.{node_type}.bias"]

    def update_node(node_type, t):
        m = np.zeros((2, 3))
        for head in range(2):
            q = apply_linear("kqv_lin", node_type, h[node_type][t]).reshape(3, 2, 3)[1, head]
            scores, messages = [], []
            for r, (source, _, target) in enumerate(layer.edge_types):
                mu, weight_index = w[f"p_rel.{source}__to__{target}"][0, head], head * len(layer.edge_types) + r
                for s in graph[target, source][[t]].indices if target == node_type else []:
                    k, _, v = apply_linear("kqv_lin", source, h[source][s]).reshape(3, 2, 3)[:, head]
                    scores.append(mu * (k @ w["k_rel.weight"][weight_index]) @ q / np.sqrt(3))
                    messages.append(v @ w["v_rel.weight"][weight_index])
            if scores:
                m[head] = softmax(scores) @ np.array(messages)
        b, gelu = expit(w[f"skip.{node_type}"]), (m * (1 + erf(m / np.sqrt(2))) / 2).ravel()
        return b * apply_linear("out_lin", node_type, gelu) + (1 - b) * h[node_type][t]

    return {node_type: np.array([update_node(node_type, t) for t in range(len(h[node_type]))]) for node_type in h}


@pytest.mark.parametrize("layers", [1, 2, 3])
@torch.no_grad()
def test_a_receptive_field_gives_the_equations_on_the_whole_graph(layers):
    model, network = build_model(layers=layers)
    h = {node_type: network.adapters[node_type](x).tanh().numpy() for node_type, x in model.features.items()}
    for layer in network.layers:
        h = apply_reference_layer(layer, h, model.graph)
    expected = network.linear(torch.tensor(h["document"]).float())
    # Document 4 has no words.
    for documents in ([6, 1], [4], range(8)):
        actual = network(model.build_inputs(model.graph, np.array(documents)))
        torch.testing.assert_close(actual, expected[list(documents)], atol=1e-4, rtol=0)


def test_the_low_memory_layer_has_the_outputs_and_gradients_of_the_library_layer():
    model, network = build_model()
    low_memory_layer, edges = network.layers[0], hgt.Hop.from_blocks(model.graph, model.device).edges
    library_layer = HGTConv(6, 6, (low_memory_layer.node_types, low_memory_layer.edge_types), heads=2)
    library_layer.load_state_dict(low_memory_layer.state_dict())
    h = {node_type: torch.randn(len(x), 6) for node_type, x in model.features.items()}
    results = []
    for layer in (low_memory_layer, library_layer):
        out = torch.cat(list(layer(h, edges).values()))
        results.append([out, *torch.autograd.grad(out.square().mean(), list(layer.parameters()))])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_heads_must_divide_hidden():
    with pytest.raises(InputError, match="multiple of heads"):
        hgt.Settings.parse({"heads": 3}, "settings.hgt")
