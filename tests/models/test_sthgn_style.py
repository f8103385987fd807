from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import log_softmax

from tests import toy
from tests.reference import graphs as reference
from tgbench.models import sthgn_style
from tgbench.models.components.task_corpus import TaskCorpus

# With this last text, no document has two nearest ones.
TEXTS = [*reference.TEXTS[:-1], "snow team team"]
IDS = [[reference.WORDS.index(word) for word in text.split()] for text in TEXTS]
TASK = replace(reference.TASK, test=toy.create_documents(TEXTS[-2:]), vectors=toy.create_vectors())


def remove_topic_edges(graph, *_):
    return {types: csr_array(block.shape) if "topic" in types else block for types, block in graph.items()}


@torch.no_grad()
def test_the_loss_equals_its_definition(monkeypatch):
    monkeypatch.setattr(sthgn_style, "drop_edges", remove_topic_edges)
    torch.manual_seed(0)
    settings = sthgn_style.Settings(hidden=8, topics=3, min_documents=1, document_neighbours=1, contrast_weight=0.3)
    model, corpus = sthgn_style.Classifier(settings), TaskCorpus.from_task(TASK)
    network = model.network = model.prepare_network(corpus, TASK).eval()
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.5)

    graphs = model.graph, remove_topic_edges(model.graph)
    h, internal = (network.encode_documents(model.build_inputs(graph, np.arange(8))) for graph in graphs)
    x = reference.compute_tf_idf(IDS, len(reference.WORDS))
    x /= np.linalg.norm(x, axis=1, keepdims=True).clip(min=1e-9)
    cosines = x @ x.T * (1 - np.eye(8))
    nearest = [row.argmax() if row.any() else index for index, row in enumerate(cosines)]

    def compute_contrastive_loss(positives):
        z, z_positives = (network.projection(states).numpy() for states in (h, positives))
        z, z_positives = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (z, z_positives))
        return -log_softmax(z @ z_positives.T / 0.5, axis=1).diagonal().mean()

    supervised = -log_softmax(network.linear(h).numpy(), axis=1)[range(3), reference.LABELS].mean()
    expected = supervised + 0.3 * (compute_contrastive_loss(internal) + compute_contrastive_loss(h[nearest]))
    np.testing.assert_allclose(
        model.create_loss_function(corpus, TASK)(torch.tensor(reference.LABELS)), expected, rtol=1e-5
    )
