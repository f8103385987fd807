"""Building a `TextGraph` of each kind from documents. No label is read."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from tgbench.corpus.documents import Documents
from tgbench.errors import InputError
from tgbench.features.vocabulary import build_vocabulary
from tgbench.graphs.heterogeneous import add_reverse_edges
from tgbench.graphs.kinds import GraphSpec
from tgbench.graphs.relations import encode_dependency_pairs
from tgbench.graphs.smoothing import find_edges_among, symmetrise_edges
from tgbench.graphs.sparsify import select_top_edges
from tgbench.graphs.text_graph import TextGraph
from tgbench.graphs.topics import (
    DEFAULT_LDA_ITERATIONS,
    DEFAULT_MIN_DOCUMENTS,
    DEFAULT_TOPIC_COUNT,
    find_topics,
    select_common_words,
)
from tgbench.graphs.window import find_window_pairs
from tgbench.graphs.word_document import (
    TokenisedCorpus,
    compute_positive_pmi,
    compute_tf_idf,
    count_terms,
    normalise_rows,
)

# In a small corpus, a word in this fraction of the documents is common enough for the topic model.
COMMON_WORD_FRACTION = 0.02


def build_graph(documents: Documents, graph_spec: GraphSpec, seed: int) -> TextGraph:
    """Build the graph that `graph_spec` describes.

    Args:
        documents: With `dependencies` for the kind "dependency", and `embeddings` for "knn".
        graph_spec: The result of `create_graph_spec`.
        seed: The seed of the topic model, for "heterogeneous".
    """
    match graph_spec:
        case GraphSpec("window", window=int(window_size)):
            return _build_window_graphs(documents, window_size, graph_spec.max_words)
        case GraphSpec("dependency"):
            return _build_dependency_graphs(documents, graph_spec.max_words)
        case GraphSpec("word_document", window=int(window_size)):
            return _build_word_document_graph(documents, window_size)
        case GraphSpec("knn", neighbours=int(neighbour_count)):
            return _build_knn_graph(documents, neighbour_count)
        case GraphSpec("heterogeneous", window=int(window_size), neighbours=int(neighbour_count)):
            return _build_heterogeneous_graph(documents, window_size, neighbour_count, seed)
    raise ValueError(f"Expected a result of create_graph_spec, got {graph_spec}.")


def _build_window_graphs(documents: Documents, window_size: int, max_words: int | None) -> TextGraph:
    vocabulary, tokens = _encode_texts([words[:max_words] or [""] for words in documents.words])
    positions = np.fromiter(chain.from_iterable(row[:max_words] or [0] for row in documents.positions), np.int32)
    return _join_document_graphs(vocabulary, tokens, find_window_pairs(positions, tokens.offsets, window_size))


def _build_dependency_graphs(documents: Documents, max_words: int | None) -> TextGraph:
    """Return the dependency graphs of `documents`. The nodes are distinct words, since a parse has no positions."""
    texts = [list(dict.fromkeys(words[:max_words])) or [""] for words in documents.words]
    vocabulary, tokens = _encode_texts(texts)
    pairs = [
        encode_dependency_pairs([dependencies], build_vocabulary([words], start))
        for words, dependencies, start in zip(texts, documents.dependencies, tokens.offsets[:-1].tolist(), strict=True)
    ]
    return _join_document_graphs(vocabulary, tokens, np.concatenate(pairs))


def _join_document_graphs(vocabulary: dict[str, int], tokens: TokenisedCorpus, pairs: np.ndarray) -> TextGraph:
    """Each of `tokens` is a node, and each of `pairs` [pairs, 2] an undirected edge of weight one."""
    node_count = len(tokens.ids)
    one_hot = np.ones(node_count, np.float32), tokens.ids, np.arange(node_count + 1, dtype=np.int32)
    directed = csr_array((np.ones(len(pairs), np.float32), tuple(pairs.T)), shape=(node_count, node_count))
    return TextGraph(
        list(vocabulary),
        {"word": csr_array(one_hot, shape=(node_count, len(vocabulary)))},
        {("word", "word"): (directed + directed.T).sign()},
        tokens.offsets,
    )


def _build_word_document_graph(documents: Documents, window_size: int) -> TextGraph:
    vocabulary, tokens = _encode_texts(documents.words)
    tf_idf = compute_tf_idf(count_terms(tokens))
    word_word = compute_positive_pmi(tokens, window_size)
    edges = add_reverse_edges("document", "word", tf_idf) | {("word", "word"): word_word}
    return TextGraph(list(vocabulary), _create_contents(tf_idf), edges)


def _build_knn_graph(documents: Documents, neighbour_count: int) -> TextGraph:
    assert documents.embeddings is not None, "This graph kind needs embeddings, got None."
    edges = symmetrise_edges(find_edges_among(documents.embeddings, neighbour_count))
    contents = {"document": csr_array((len(documents), 0), dtype=np.float32)}
    return TextGraph([], contents, {("document", "document"): edges})


def _build_heterogeneous_graph(documents: Documents, window_size: int, neighbour_count: int, seed: int) -> TextGraph:
    graph = link_documents_and_words(*_encode_texts(documents.words), window_size, neighbour_count)
    min_documents = min(DEFAULT_MIN_DOCUMENTS, math.ceil(COMMON_WORD_FRACTION * len(documents)))
    return add_topic_nodes(graph, DEFAULT_TOPIC_COUNT, DEFAULT_LDA_ITERATIONS, min_documents, seed)


def link_documents_and_words(
    vocabulary: dict[str, int], tokens: TokenisedCorpus, window_size: int, neighbour_count: int
) -> TextGraph:
    """Return the heterogeneous graph without topics. A word has edges from the `neighbour_count` of highest PMI."""
    counts = count_terms(tokens)
    word_word = select_top_edges(compute_positive_pmi(tokens, window_size), neighbour_count)
    edges = add_reverse_edges("document", "word", counts) | {("word", "word"): word_word}
    return TextGraph(list(vocabulary), _create_contents(compute_tf_idf(counts)), edges)


def add_topic_nodes(
    graph: TextGraph, topic_count: int, iteration_count: int, min_documents: int, seed: int
) -> TextGraph:
    """Return `graph`, a result of `link_documents_and_words`, with LDA topics of the words in `min_documents` texts."""
    counts = graph.edges["document", "word"]
    word_ids = select_common_words(counts, graph.words, min_documents)
    document_topic, topic_word = find_topics(counts[:, word_ids], topic_count, iteration_count, seed)
    contents = graph.contents | {"topic": csr_array(topic_word) @ graph.contents["word"][word_ids]}
    return TextGraph(graph.words, contents, graph.edges | add_reverse_edges("document", "topic", document_topic))


def _create_contents(tf_idf: csr_array) -> dict[str, csr_array]:
    identity = sparse.eye_array(tf_idf.shape[1], dtype=np.float32, format="csr")
    return {"document": normalise_rows(tf_idf), "word": identity}


def _encode_texts(texts: Sequence[Sequence[str]]) -> tuple[dict[str, int], TokenisedCorpus]:
    vocabulary = build_vocabulary(texts)
    if not vocabulary:
        raise InputError("Cleaning left no word in any text, so there is no graph. Check the dataset's cleaning.")
    return vocabulary, TokenisedCorpus.from_texts(texts, vocabulary)
