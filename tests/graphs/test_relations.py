import numpy as np
import pytest
import torch

from tgbench.graphs import relations
from tgbench.graphs.word_document import TokenisedCorpus, count_terms

VOCABULARY = {"a": 0, "b": 1, "c": 2}


@pytest.mark.parametrize("chunk_size", [1, 3, 100])
def test_a_weight_is_the_relation_count_over_the_cooccurrence_count(chunk_size, monkeypatch):
    monkeypatch.setattr(relations, "PAIR_CHUNK_SIZE", chunk_size)
    # a and b co-occur three times, b and c twice, a and c once.
    counts = count_terms(TokenisedCorpus.from_texts(["aab", "abc", "cb"], VOCABULARY))
    pairs = [np.array([[0, 1], [0, 0]]), np.array([[1, 0]]), np.array([[2, 1]])]
    graph = relations.build_relation_graph(pairs, counts)
    np.testing.assert_allclose(graph.toarray(), [[0, 2 / 3, 0], [2 / 3, 0, 1 / 2], [0, 1 / 2, 0]])
    assert graph.nnz == 4


def test_dependencies_of_filtered_words_are_dropped():
    dependencies = [[("a", "the"), ("c", "a")], [], [("the", "b"), ("b", "c")]]
    assert relations.encode_dependency_pairs(dependencies, VOCABULARY).tolist() == [[2, 0], [1, 2]]
    assert relations.encode_dependency_pairs([[]], VOCABULARY).shape == (0, 2)


def test_similar_pairs_are_selected_by_cosine_and_ignore_padding():
    states = torch.tensor([[[0.1, 0], [0.1, 0.1], [0, 9]], [[1, 0], [2, 0], [1, 0]]])
    ids = torch.tensor([[5, 6, 7], [8, 9, -1]])
    assert relations.find_similar_pairs(states, ids, ids >= 0, threshold=0.5).tolist() == [[5, 6], [6, 7], [8, 9]]
