"""The structure of a graph of any kind, without features or labels, and its file format."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from tgbench.errors import InputError
from tgbench.features.vocabulary import build_vocabulary

CSR_ARRAYS = ("data", "indices", "indptr")
DEFAULT_RELATION = "to"


@dataclass(frozen=True)
class TextGraph:
    """One graph of a corpus, or the disjoint union of one graph for each document."""

    words: list[str]
    """The vocabulary."""
    contents: dict[str, csr_array]
    """For each node type, [nodes, words]: the weights of the word vectors that sum to a node's `x`. In a graph of a
    corpus the first type is `document`."""
    edges: dict[Any, csr_array]
    """Edge weights [targets, sources], by `(target type, source type)` or `(target type, source type, relation)`."""
    offsets: np.ndarray | None = None
    """For graphs of documents, [documents + 1]: each document's first node."""
    fixed_edges: Sequence[tuple[str, ...]] = ()
    """The keys of `edges` that the edge controls leave unchanged, such as those that pool nodes into a document."""

    @classmethod
    def from_documents(cls, nodes: Sequence[Sequence[str]], **relations: Iterable[Iterable[Sequence[float]]]) -> Self:
        """Return one graph for each document.

        Args:
            nodes: For each document, the word of each node, or "" for a node that is no word. A document without
                nodes gets one of those.
            relations: By name, each document's directed edges as `(source, target)` or `(source, target, weight)`,
                with indices into its `nodes`. The weights of repeated edges add up.
        """
        nodes = [words or [""] for words in nodes]
        vocabulary, offsets = build_vocabulary(nodes), np.cumsum([0, *map(len, nodes)])
        ids, node_count = [vocabulary[word] for words in nodes for word in words], offsets[-1]
        one_hot = csr_array((np.ones(node_count), ids, np.arange(node_count + 1)), dtype=np.float32)
        edges = {}
        for relation, edge_lists in (relations or {DEFAULT_RELATION: [()] * len(nodes)}).items():
            rows = [(index, *edge, 1)[:4] for index, edge_list in enumerate(edge_lists) for edge in edge_list]
            table = np.array(rows, float).reshape(-1, 4).T
            indices, endpoints = table[0].astype(int), table[1:3].astype(int)
            is_outside = ((endpoints < 0) | (endpoints >= np.diff(offsets)[indices])).any(axis=0)
            if is_outside.any():
                index, *edge = rows[is_outside.argmax()][:3]
                raise InputError(f"{relation}[{index}] has the edge {edge}, but only {len(nodes[int(index)])} nodes.")
            sources, targets = endpoints + offsets[indices]
            entries = table[3].astype(np.float32), (targets, sources)
            edges["word", "word", relation] = csr_array(entries, shape=(node_count, node_count))
        return cls(list(vocabulary), {"word": one_hot}, edges, offsets)

    @property
    def node_counts(self) -> dict[str, int]:
        return {node_type: content.shape[0] for node_type, content in self.contents.items()}

    @property
    def relations(self) -> dict[str, dict[tuple[str, str], csr_array]]:
        """`edges` by relation, and then by (target type, source type)."""
        relations: dict[str, dict[tuple[str, str], csr_array]] = {}
        for (target, source, *name), block in self.edges.items():
            relations.setdefault(name[0] if name else DEFAULT_RELATION, {})[target, source] = block
        return relations

    def save(self, path: Path) -> None:
        """Write the graph to `path` as a NumPy archive without pickle."""
        matrices = [*self.contents.values(), *self.edges.values()]
        header = {
            "words": self.words,
            "node_types": list(self.contents),
            "edge_types": list(self.edges),
            "fixed_edges": self.fixed_edges,
            "shapes": [list(map(int, matrix.shape)) for matrix in matrices],
        }
        arrays: dict[str, Any] = {
            f"{name}{index}": getattr(matrix, name) for index, matrix in enumerate(matrices) for name in CSR_ARRAYS
        }
        if self.offsets is not None:
            arrays["offsets"] = self.offsets
        with path.open("wb") as file:
            np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return the graph that `save` wrote to `path`."""
        with np.load(path, allow_pickle=False) as arrays:
            header, offsets = json.loads(arrays["header"].tobytes()), arrays.get("offsets")
            matrices = (
                csr_array(tuple(arrays[f"{name}{index}"] for name in CSR_ARRAYS), shape=tuple(shape))
                for index, shape in enumerate(header["shapes"])
            )
            contents = {node_type: next(matrices) for node_type in header["node_types"]}
            edges = {tuple(key): next(matrices) for key in header["edge_types"]}
        return cls(header["words"], contents, edges, offsets, tuple(map(tuple, header.get("fixed_edges", ()))))
