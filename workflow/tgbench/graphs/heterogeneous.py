"""Graphs with several node types, and the receptive field of a set of documents in one."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

HeteroAdjacency = dict[tuple[str, str], csr_array]
"""For each (target type, source type), the edges as a matrix [targets, sources]."""


@dataclass(frozen=True)
class HeteroReceptiveField:
    """A receptive field. Each layer's targets are the first of its sources, in the same order."""

    nodes: dict[str, np.ndarray]
    """The first layer's sources of each type, as indices into the whole graph."""
    layers: list[HeteroAdjacency]
    """First to last. The last has only the blocks that lead to documents."""


def add_reverse_edges(target: str, source: str, block: csr_array) -> HeteroAdjacency:
    """Return the graph of `block`, [`target` nodes, `source` nodes], and its transpose."""
    return {(target, source): block, (source, target): block.T.tocsr()}


def restrict_to_receptive_field(
    graph: HeteroAdjacency, documents: np.ndarray, layer_count: int
) -> HeteroReceptiveField:
    """Return the part of `graph` on which the outputs of `documents` depend.

    Args:
        graph: A graph with the node type "document".
        documents: Distinct document indices. They become the last layer's targets, in the order given.
        layer_count: The number of message-passing layers.
    """
    nodes = {"document": documents}
    layers: list[HeteroAdjacency] = []
    for _ in range(layer_count):
        target_rows = {
            (target, source): block[nodes[target]] for (target, source), block in graph.items() if target in nodes
        }
        reached = {source: np.zeros(block.shape[1], dtype=bool) for (_, source), block in target_rows.items()}
        for (_, source), block in target_rows.items():
            reached[source][block.indices] = True
        for node_type, is_reached in reached.items():
            previous_nodes = nodes.get(node_type, documents[:0])
            is_reached[previous_nodes] = False
            nodes[node_type] = np.concatenate([previous_nodes, np.flatnonzero(is_reached)])
        layers.insert(0, {(target, source): block[:, nodes[source]] for (target, source), block in target_rows.items()})
    return HeteroReceptiveField(nodes, layers)


def drop_edges(graph: HeteroAdjacency, rate: float, rng: np.random.Generator) -> HeteroAdjacency:
    """Return a copy of `graph` in which each directed edge is dropped independently with probability `rate`."""
    subgraph = {types: block.copy() for types, block in graph.items()}
    for block in subgraph.values():
        block.data *= rng.random(block.nnz, dtype=np.float32) >= rate
        block.eliminate_zeros()
    return subgraph
