"""Controls for whether a graph's edges matter: the same nodes with randomly rewired edges, or with none."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from tgbench.graphs.text_graph import TextGraph

# Each round proposes one swap for every edge.
SWAP_ROUNDS = 10


def apply_edge_control(graph: TextGraph, control: str, texts: Sequence[str], seed: int) -> TextGraph:
    """Return `graph` with the edges that `control` names.

    Args:
        graph: The graph of `texts`.
        control: "real" changes nothing, and "none" removes every edge. "rewired" keeps each node's number of edges
            to each node type, its self-loop, and the edges of a document's own graph within it. Neither changes
            `graph.fixed_edges`.
        texts: A document's own graph is rewired by its text and `seed` alone, so other texts do not affect it.
        seed: The seed of the rewiring.
    """
    if control == "real":
        return graph
    edges = dict(graph.edges)
    pending = {key: block for key, block in edges.items() if key not in graph.fixed_edges}
    if control == "none":
        empty = {key: csr_array(block.shape, dtype=np.float32) for key, block in pending.items()}
        return replace(graph, edges=edges | empty)
    while pending:
        target, source, *relation = key = next(iter(pending))
        block, reverse_key = pending.pop(key), (source, target, *relation)
        offsets = np.array([0, block.shape[0]]) if graph.offsets is None else graph.offsets
        names = [" ".join(key)] if graph.offsets is None else texts
        salts = np.array([zlib.crc32(f"{seed} {name}".encode(errors="replace")) for name in names], np.uint64)
        if target == source and block.diagonal().any():
            loops = sparse.diags_array(block.diagonal(), format="csr")
            edges[key] = loops + _rewire_block(block - loops, True, offsets, salts)
        else:
            edges[key] = _rewire_block(block, target == source, offsets, salts)
        if reverse_key in pending and not (pending[reverse_key] != block.T).nnz:
            del pending[reverse_key]
            edges[reverse_key] = edges[key].T.tocsr()
    return replace(graph, edges=edges)


def _rewire_block(block: csr_array, is_same_type: bool, offsets: np.ndarray, salts: np.ndarray) -> csr_array:
    """Swap (a, b), (c, d) for (a, d), (c, b), unless that makes a self-loop or a duplicate. Edges keep their weights.

    The rows offsets[g] : offsets[g + 1] are group g, whose edges swap among themselves, seeded by salts[g].
    """
    is_undirected = is_same_type and not (block != block.T).nnz
    entries = (sparse.triu(block, format="csr") if is_undirected else block).sorted_indices().tocoo()
    rows, columns = (index.astype(np.int64) for index in entries.coords)
    groups = np.searchsorted(offsets, rows, side="right") - 1
    ranks = np.arange(len(rows)) - np.searchsorted(groups, groups)
    pair_starts = np.flatnonzero((ranks[:-1] % 2 == 0) & (groups[:-1] == groups[1:]))
    states = (salts[groups] << 32) + ranks.astype(np.uint64)

    def encode_edges(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.minimum(a, b) * block.shape[1] + np.maximum(a, b) if is_undirected else a * block.shape[1] + b

    for _ in range(SWAP_ROUNDS):
        states = _mix_bits(states)
        if is_undirected:
            is_flipped = (states & 1).astype(bool)
            rows, columns = np.where(is_flipped, columns, rows), np.where(is_flipped, rows, columns)
        order = np.argsort((groups.astype(np.uint64) << 32) + (states >> 32), kind="stable")
        pairs = np.stack([order[pair_starts], order[pair_starts + 1]])
        new_columns = columns[pairs[::-1]]
        keys = np.concatenate([encode_edges(rows, columns), encode_edges(rows[pairs], new_columns).ravel()])
        _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        is_valid = (counts[inverse[len(rows) :]] == 1).reshape(pairs.shape)
        if is_same_type:
            is_valid &= rows[pairs] != new_columns
        is_accepted = is_valid.all(axis=0)
        columns[pairs[:, is_accepted]] = new_columns[:, is_accepted]
    rewired = csr_array((entries.data, (rows, columns)), shape=block.shape)
    return rewired + rewired.T if is_undirected else rewired


def _mix_bits(states: np.ndarray) -> np.ndarray:
    """One step of SplitMix64 for each uint64 of `states`: a random stream for each edge, which NumPy lacks."""
    z = states + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> 31)
