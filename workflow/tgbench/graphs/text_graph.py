"""The structure of a graph of any kind, without features or labels, and its file format."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from tgbench.graphs.heterogeneous import HeteroAdjacency

CSR_ARRAYS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class TextGraph:
    """One graph of a corpus, or the disjoint union of one graph for each document.

    Attributes:
        words: The vocabulary.
        contents: For each node type, [nodes, words]: the weights of the word vectors that sum to a node's features.
            In a graph of a corpus, the first type is "document".
        edges: The edge weights between each pair of node types.
        offsets: For graphs of documents, [documents + 1]: document d has the nodes offsets[d] : offsets[d + 1].
    """

    words: list[str]
    contents: dict[str, csr_array]
    edges: HeteroAdjacency
    offsets: np.ndarray | None = None

    @property
    def node_counts(self) -> dict[str, int]:
        return {node_type: content.shape[0] for node_type, content in self.contents.items()}

    def save(self, path: Path) -> None:
        """Write the graph to `path` as a NumPy archive without pickle."""
        matrices = [*self.contents.values(), *self.edges.values()]
        header = {
            "words": self.words,
            "node_types": list(self.contents),
            "edge_types": list(self.edges),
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
            edges = {(target, source): next(matrices) for target, source in header["edge_types"]}
        return cls(header["words"], contents, edges, offsets)
