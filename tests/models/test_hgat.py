from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from scipy.special import softmax

from tests import toy
from tests.reference import graphs as reference
from tgbench.models import hgat
from tgbench.models.components.task_corpus import TaskCorpus

TASK = replace(reference.TASK, vectors=toy.create_vectors())
TYPES = ["document", "topic", "entity"]


def test_the_blocks_are_slices_of_one_normalised_undirected_graph():
    parts = [[1], [1]], [[1, 0], [0, 0]], [[0, 0.7], [0, 0]]
    blocks = hgat.build_hetero_adjacency(*(csr_array(np.array(part, dtype=np.float32)) for part in parts))
    # With loops, the documents have degrees 3 and 2, the topic 3, and the entities 3 and 2.
    np.testing.assert_allclose(blocks["topic", "document"].toarray(), [[1 / 3, 6**-0.5]], rtol=1e-6)
    np.testing.assert_allclose(blocks["entity", "entity"].toarray(), [[1 / 3, 6**-0.5], [6**-0.5, 1 / 2]], rtol=1e-6)
    np.testing.assert_allclose(blocks["document", "entity"].toarray(), [[1 / 3, 0], [0, 0]], rtol=1e-6)


def compute_reference_logits(w, x, a_hat, gamma):
    def apply_leaky_relu(score, slope):
        return np.where(score > 0, score, slope * score)

    def mix_types(name, m, type_index):
        y = [w[f"{name}.linear.weight"] @ m_u + w[f"{name}.linear.bias"] for m_u in m]
        beta = softmax([apply_leaky_relu(w[f"{name}.c"].ravel() @ np.r_[y_u, y[type_index]], 0.01) for y_u in y])
        return 3 * beta @ np.array(m)

    def compute_message(t, i, u):
        if (t, u) not in a_hat:
            return np.zeros_like(w["b0"])
        row = a_hat[t, u][i]
        scores = w[f"to_nodes.{t}.a_target"] @ p[t][i] + p[u] @ w[f"to_nodes.{t}.a_source"]
        e = np.exp(apply_leaky_relu(scores, 0.2)) * (row > 0)
        return ((1 - gamma) * row + gamma * e / max(e.sum(), 1e-30) * row.sum()) @ p[u] + w["b0"]

    p = {u: x[u] @ w[f"w0.{u}"] for u in TYPES}
    h = {t: np.zeros_like(p[t]) for t in TYPES}
    for type_index, t in enumerate(TYPES):
        for i in range(len(p[t])):
            h[t][i] = mix_types(f"to_types.{t}", [compute_message(t, i, u) for u in TYPES], type_index).clip(min=0)
    m = [a_hat["document", u] @ h[u] @ w["w1"] + w["b1"] for u in TYPES]
    return np.array([mix_types("output", m_i, 0) for m_i in zip(*m, strict=True)])


@pytest.mark.parametrize(("phrase_documents", "has_entities"), [(1, True), (5, False)])
@torch.no_grad()
def test_a_receptive_field_gives_the_equations_on_the_whole_graph(phrase_documents, has_entities):
    torch.manual_seed(0)
    graph = {"topics": 3, "min_documents": 1, "phrase_documents": phrase_documents, "phrase_pmi": 1}
    model = hgat.Classifier(hgat.Settings(hidden=5, gamma=0.4, dropout=0, **graph))
    network = model.prepare_network(TaskCorpus.from_task(TASK), TASK)
    x = model.features | {"document": model.features["document"].toarray()}
    assert bool(len(x["entity"])) == has_entities
    w = {name: value.numpy() for name, value in network.state_dict().items()}
    expected = compute_reference_logits(
        w, x, {types: block.toarray() for types, block in model.graph.items()}, gamma=0.4
    )
    assert expected.shape == (8, 4)
    for documents in ([6, 1], [4], list(range(8))):
        inputs = model.build_inputs(model.graph, np.array(documents))
        np.testing.assert_allclose(network.train()(inputs), expected[documents], atol=1e-4)
        np.testing.assert_allclose(network.eval()(inputs), expected[documents, :2], atol=1e-4)
