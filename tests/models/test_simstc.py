"""SimSTC against its equations on dense matrices."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from torch.nn import functional as F

from tests import toy
from tgbench.models import simstc


def fit_model(**settings):
    model = simstc.Classifier(simstc.Settings(epochs=1, hidden=8, phrase_pmi=0.5, **settings))
    model.fit(toy.create_task(model.settings))
    return model


def get_dense_block(graph, source, target):
    store, block = graph[source, "to", target], torch.zeros(graph[target].num_nodes, graph[source].num_nodes)
    return block.index_put(tuple(store.edge_index.flip(0)), store.edge_weight)


def compute_dense_views(network, graph):
    z = []
    for view in simstc.VIEWS:
        identity = torch.eye(graph[view].num_nodes)
        a, x = (
            get_dense_block(graph, view, view) + identity,
            F.normalize(graph[view].x) if view == "entity" else identity,
        )
        h = a @ (a @ x @ network.w[view]) @ network.w2[view]
        h = torch.cat([h, graph[view].x], dim=1) if view == "word" else h
        z.append(F.normalize(get_dense_block(graph, view, "document") @ h))
    return z


def compute_one_sided_loss(p, q):
    within, between = ((F.normalize(p) @ F.normalize(other).T / 0.5).exp() for other in (p, q))
    return -(between.diag() / (within.sum(dim=1) + between.sum(dim=1) - within.diag())).log().mean()


@pytest.mark.parametrize(("contrast_all_views", "pair_count"), [(False, 1), (True, 3)])
def test_logits_loss_and_gradients_equal_the_dense_equations(contrast_all_views, pair_count):
    model = fit_model(dropout=0, alpha=0.3, contrast_all_views=contrast_all_views)
    network, graph = model.network.train(), model.graph
    assert all(graph[view, "to", view].num_edges for view in simstc.VIEWS)
    z = compute_dense_views(network, graph)
    projections = network.projector(z[0]), network.word_projector(z[1]), network.projector(z[2])
    pairs = list(combinations(projections, 2))[:pair_count]
    loss = 0.3 * sum(compute_one_sided_loss(p, q) + compute_one_sided_loss(q, p) for p, q in pairs) / 2
    outputs = network.forward(graph), (F.normalize(network.classifier(torch.cat(z, dim=1))), loss)
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(x[:, 0].mean() + loss, list(network.parameters())) for x, loss in outputs)
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_the_contrastive_loss_is_over_a_sample_of_contrast_documents():
    model = fit_model(contrast_documents=10, temperature=1e6)
    assert model.network.train().forward(model.graph)[1].item() == pytest.approx(np.log(19), abs=1e-4)


@pytest.mark.parametrize(
    ("min_count", "drop_stop_words", "words"), [(5, True, ["rain"]), (4, False, ["the", "rain", "snow"])]
)
def test_documents_weigh_their_frequent_content_words_by_tf_idf(min_count, drop_stop_words, words):
    documents = toy.create_documents(["the rain"] * 5 + ["snow"] * 4 + [""])
    graph = simstc.build_views(documents, toy.create_vectors(), 5, 10, min_count, drop_stop_words, 5, 3)
    expected = TfidfVectorizer(vocabulary=words).fit_transform(documents.texts)
    np.testing.assert_allclose(graph.edges["document", "word"].toarray(), expected.toarray(), atol=1e-6)


def test_without_edges_the_documents_still_pool_their_nodes():
    real, empty = fit_model().graph, fit_model(edges="none").graph
    for view in simstc.VIEWS:
        assert not empty[view, "to", view].num_edges
        torch.testing.assert_close(*(get_dense_block(graph, view, "document") for graph in (real, empty)))


def test_trains_on_a_corpus_without_frequent_words_or_phrases():
    model, documents = simstc.Classifier(simstc.Settings(epochs=2)), toy.create_documents(["rain", "goal", "soup"])
    parts = dict.fromkeys(["train", "validation"], documents) | dict.fromkeys(
        ["unlabelled", "test"], documents.take([])
    )
    model.fit(replace(toy.create_task(model.settings), labels=np.arange(3), validation_labels=np.arange(3), **parts))
    assert model.predict_proba(documents).shape == (3, 3)
