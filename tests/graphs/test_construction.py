"""The five kinds of graph, their edge controls and their statistics, against reference implementations."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch

from tests import toy
from tests.golden.model_cases import build_documents
from tgbench.graphs.construction import build_graph
from tgbench.graphs.controls import apply_edge_control
from tgbench.graphs.geometric import DocumentGraphs, compute_node_features, create_corpus_data
from tgbench.graphs.kinds import DOCUMENT_GRAPHS, GRAPH_KINDS, create_graph_spec
from tgbench.graphs.statistics import measure_graph
from tgbench.graphs.text_graph import TextGraph
from tgbench.graphs.window import build_window_adjacency
from tgbench.graphs.word_document import (
    TokenisedCorpus,
    build_corpus_edges,
    compute_positive_pmi,
    compute_tf_idf,
    count_terms,
)
from tgbench.nn.pyg import Batch

TEXTS = [*toy.generate_examples(24, seed=0)[0], "", "rain", " ".join(toy.WORDS)]
EMBEDDINGS = torch.nn.functional.normalize(torch.randn(len(TEXTS), 5, generator=torch.Generator().manual_seed(0)))
DOCUMENTS = replace(build_documents(TEXTS), embeddings=EMBEDDINGS.numpy())


def create_graph(kind, documents=DOCUMENTS, window=3, max_words=100):
    return build_graph(documents, create_graph_spec(kind, window, 3, max_words), seed=0)


def collate_graphs(graph):
    return DocumentGraphs.from_graph(graph, toy.create_vectors(), torch.device("cpu"))


def list_edges(data):
    return set(map(tuple, data.edge_index.T.tolist()))


@pytest.fixture(scope="module", params=GRAPH_KINDS)
def graph(request):
    return create_graph(request.param)


@pytest.mark.parametrize("window", [2, 4, 50])
def test_window_edges_equal_those_of_the_dense_builder(window):
    graphs = collate_graphs(create_graph("window", window=window, max_words=8))
    for row, positions in enumerate(DOCUMENTS.positions):
        positions = torch.tensor([positions[:8] or [0]])
        dense = build_window_adjacency(positions, torch.ones_like(positions, dtype=bool), window)[0].fill_diagonal_(0)
        data = graphs.build_data(row)
        assert list_edges(data) == set(map(tuple, dense.nonzero().tolist()))
        np.testing.assert_array_equal(data.x, toy.create_vectors().lookup(DOCUMENTS.words[row][:8] or [""]))


def test_dependency_edges_join_the_distinct_words_that_are_kept():
    graphs = collate_graphs(create_graph("dependency", max_words=4))
    for row, pairs in enumerate(DOCUMENTS.dependencies):
        words = list(dict.fromkeys(DOCUMENTS.words[row][:4]))
        expected = {(words.index(a), words.index(b)) for a, b in pairs if a in words and b in words}
        assert list_edges(graphs.build_data(row)) == expected | {(b, a) for a, b in expected}


def test_a_batch_equals_that_of_pytorch_geometric():
    graphs, rows = collate_graphs(create_graph("window")), np.array([26, 3, 24, 3, 0])
    batch, expected = graphs.build_batch(rows), Batch.from_data_list(list(map(graphs.build_data, rows)))
    torch.testing.assert_close(batch.to_dict(), expected.to_dict())
    assert batch.num_graphs == len(rows)


def test_the_word_document_graph_is_that_of_textgcn():
    graph = create_graph("word_document")
    data = create_corpus_data(graph, compute_node_features(graph, toy.create_vectors(), None), {}, homogeneous=True)
    tokens = TokenisedCorpus.from_texts(DOCUMENTS.words, {word: index for index, word in enumerate(graph.words)})
    expected = build_corpus_edges(compute_tf_idf(count_terms(tokens)), compute_positive_pmi(tokens, 3))
    np.testing.assert_array_equal(
        torch.sparse_coo_tensor(data.edge_index, data.edge_weight, expected.shape, check_invariants=True).to_dense(),
        expected.toarray(),
    )


def test_knn_joins_each_document_to_its_nearest_in_both_directions():
    nearest = (EMBEDDINGS @ EMBEDDINGS.T).fill_diagonal_(-2).topk(3).indices
    expected = torch.zeros(len(TEXTS), len(TEXTS), dtype=bool).scatter(1, nearest, True)
    np.testing.assert_array_equal(
        create_graph("knn").edges["document", "document"].toarray() > 0, expected | expected.T
    )


def test_a_saved_graph_is_unchanged(graph, tmp_path):
    graph.save(tmp_path / "graph")
    loaded = TextGraph.load(tmp_path / "graph")
    assert (loaded.words, loaded.node_counts) == (graph.words, graph.node_counts)
    np.testing.assert_array_equal(loaded.offsets, graph.offsets)
    for name, matrix in (graph.contents | graph.edges).items():
        np.testing.assert_array_equal((loaded.contents | loaded.edges)[name].toarray(), matrix.toarray())


def test_rewiring_moves_edges_and_keeps_degrees_weights_and_symmetry(graph):
    rewired, other_seed_graph = (apply_edge_control(graph, "rewired", TEXTS, seed) for seed in (0, 1))
    for (target, source), block in graph.edges.items():
        before, after = block.toarray() > 0, rewired.edges[target, source].toarray() > 0
        for axis in (0, 1):
            np.testing.assert_array_equal(after.sum(axis), before.sum(axis))
        np.testing.assert_array_equal(np.sort(rewired.edges[target, source].data), np.sort(block.data))
        assert (after != before).any()
        assert (after != (other_seed_graph.edges[target, source].toarray() > 0)).any()
        assert target != source or not after.diagonal().any()
        if np.array_equal(before.T, graph.edges[source, target].toarray() > 0):
            np.testing.assert_array_equal(after.T, rewired.edges[source, target].toarray() > 0)


@pytest.mark.parametrize("kind", DOCUMENT_GRAPHS)
def test_a_document_is_rewired_independently_of_the_other_documents(kind):
    corpus_graphs = collate_graphs(apply_edge_control(create_graph(kind), "rewired", TEXTS, 0))
    for row, text in enumerate(TEXTS):
        single_graph = collate_graphs(
            apply_edge_control(create_graph(kind, DOCUMENTS.take([row])), "rewired", [text], 0)
        )
        assert list_edges(corpus_graphs.build_data(row)) == list_edges(single_graph.build_data(0))


def test_the_control_none_keeps_only_the_nodes(graph):
    statistics = measure_graph(apply_edge_control(graph, "none", TEXTS, 0), np.arange(3), np.arange(3))
    assert (statistics["nodes"], statistics["edges"]) == (sum(graph.node_counts.values()), 0)
    assert np.isnan(statistics["homophily"])


def count_links(graph, first, second):
    if graph.offsets is not None:
        graphs, pair_sets = collate_graphs(graph), []
        for row in first, second:
            ids = graphs.word_ids[graph.offsets[row] :]
            pair_sets.append({frozenset(ids[list(edge)]) for edge in list_edges(graphs.build_data(row))})
        return len(pair_sets[0] & pair_sets[1])
    if ("document", "document") in graph.edges:
        return int(graph.edges["document", "document"][first, second] > 0)
    blocks = [block.toarray() > 0 for (target, _), block in graph.edges.items() if target == "document"]
    return sum((block[first] & block[second]).sum() for block in blocks)


def test_homophily_equals_a_count_over_pairs_of_training_documents(graph):
    train_indices = np.arange(4, 16)
    links = Counter()
    for first, second in combinations(train_indices, 2):
        links[first % 3 == second % 3] += count_links(graph, first, second)
    statistics = measure_graph(graph, train_indices, train_indices % 3)
    assert statistics["homophily"] == pytest.approx(100 * links[True] / links.total())
    assert statistics["chance_homophily"] == pytest.approx(100 * 3 / 11)
    assert statistics["edges"] == sum(np.count_nonzero(block.toarray()) for block in graph.edges.values())
