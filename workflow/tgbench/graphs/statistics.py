"""The size of a graph, and how well its edges agree with the training labels."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from tgbench.graphs.text_graph import TextGraph


def measure_graph(graph: TextGraph, train_indices: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Measure `graph`.

    Args:
        graph: A graph of any kind.
        train_indices: [training documents]: their indices among the graph's documents.
        labels: [training documents]: their class indices.

    Returns:
        The numbers of `graphs`, `nodes` and directed `edges`; the `mean_degree` and `max_degree` of incoming edges;
        `homophily`, the percentage of links between training documents that join equal labels; and
        `chance_homophily`, that percentage among all their pairs. A link is an edge between the two documents or, in
        a graph without such edges, a neighbour that they share. In graphs of documents it is an edge that both have
        between the same two words. Without any link, `homophily` is NaN.
    """
    degrees = {node_type: np.zeros(count, np.int64) for node_type, count in graph.node_counts.items()}
    for (target, _), block in graph.edges.items():
        degrees[target] += np.diff(block.indptr)
    degree = np.concatenate(list(degrees.values()))
    if ("document", "document") in graph.edges:
        first, second = graph.edges["document", "document"][train_indices][:, train_indices].nonzero()
        homophily = _compute_percentage(int(np.sum(labels[first] == labels[second])), len(first))
    else:
        homophily = _compute_shared_homophily(_build_incidence(graph)[train_indices], labels)
    return {
        "graphs": 1 if graph.offsets is None else len(graph.offsets) - 1,
        "nodes": len(degree),
        "edges": int(degree.sum()),
        "mean_degree": float(degree.mean()),
        "max_degree": int(degree.max()),
        "homophily": homophily,
        "chance_homophily": _compute_shared_homophily(csr_array(np.ones((len(labels), 1))), labels),
    }


def _build_incidence(graph: TextGraph) -> csr_array:
    """Return [documents, items], positive where a document has an item: a neighbour, or a pair of linked words."""
    if graph.offsets is None:
        return sparse.hstack([block for (target, _), block in graph.edges.items() if target == "document"], "csr")
    targets, sources = sparse.triu(graph.edges["word", "word"]).coords
    word_pairs = np.sort(graph.contents["word"].indices.astype(np.int64)[np.stack([targets, sources])], axis=0)
    items, item_ids = np.unique(word_pairs[0] * len(graph.words) + word_pairs[1], return_inverse=True)
    document_ids = np.searchsorted(graph.offsets, targets, side="right") - 1
    return csr_array((np.ones(len(targets)), (document_ids, item_ids)), shape=(len(graph.offsets) - 1, len(items)))


def _compute_shared_homophily(incidence: csr_array, labels: np.ndarray) -> float:
    """Count the pairs of documents that share each item from its class counts, without forming the pairs."""
    class_members = csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    class_counts = class_members @ incidence.sign()
    totals = class_counts.sum(axis=0)
    return _compute_percentage(class_counts.data @ (class_counts.data - 1), totals @ (totals - 1))


def _compute_percentage(count: float, total: float) -> float:
    return float(100 * count / total) if total else math.nan
