"""A `TextGraph` with features, as PyTorch Geometric's objects."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from scipy import sparse
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional as F

from tgbench.features.vectors import WordVectors
from tgbench.graphs.text_graph import TextGraph
from tgbench.training.batching import to_device

if TYPE_CHECKING:
    from tgbench.nn.pyg import Batch, Data, HeteroData

NO_LABEL = -1
MASK_ROLES = {"train_mask": "train", "val_mask": "validation", "test_mask": "test"}


@dataclass(frozen=True)
class DocumentGraphs:
    """One graph for each document, collated once. Features are looked up for each batch, to bound the memory.

    Attributes:
        adjacency: Block-diagonal, [nodes, nodes].
        offsets: [documents + 1]: each document's first node.
        word_ids: [nodes]: each node's row of `word_vectors`.
        word_vectors: [words, feature_dim], on the device on which batches are built.
    """

    adjacency: csr_array
    offsets: np.ndarray
    word_ids: np.ndarray
    word_vectors: Tensor
    # Batches have no padding, so a long text does not enlarge the others.
    max_unsplit_length = sys.maxsize

    @classmethod
    def from_graph(cls, graph: TextGraph, vectors: WordVectors, device: torch.device) -> Self:
        """Give the nodes of `graph`, of the kind "window" or "dependency", their `vectors` on `device`."""
        assert graph.offsets is not None, "Expected one graph for each document."
        word_vectors = to_device(vectors.lookup(graph.words), device)
        return cls(graph.edges["word", "word"], graph.offsets, graph.contents["word"].indices, word_vectors)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def device(self) -> torch.device:
        return self.word_vectors.device

    def build_data(self, row: int) -> "Data":
        """Return the graph of document `row`, with `x` [nodes, feature_dim] and `edge_index` [2, edges]."""
        from tgbench.nn.pyg import Data

        tensors = self._collate_graphs(np.array([row]))
        return Data(x=tensors["x"], edge_index=tensors["edge_index"])

    def build_batch(self, rows: np.ndarray) -> "Batch":
        """Return the graphs of the documents `rows`, with the tensors that `Batch.from_data_list` would give."""
        from tgbench.nn.pyg import Batch

        return Batch(**self._collate_graphs(rows))

    def _collate_graphs(self, rows: np.ndarray) -> dict[str, Tensor]:
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        ptr = np.concatenate([[0], lengths.cumsum()])
        shifts = (self.offsets[rows] - ptr[:-1]).repeat(lengths)
        nodes = np.arange(ptr[-1]) + shifts
        edge_index = _get_edge_index(self.adjacency[nodes])
        edge_index[0] -= shifts[edge_index[1]]
        arrays = {"edge_index": edge_index, "batch": np.arange(len(rows)).repeat(lengths), "ptr": ptr}
        x = F.embedding(to_device(self.word_ids[nodes], self.device), self.word_vectors)
        return {"x": x, **{name: to_device(array, self.device) for name, array in arrays.items()}}


def compute_node_features(
    graph: TextGraph, vectors: WordVectors | None, embeddings: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Return [nodes, feature_dim] for each node type: from `vectors`, or the `embeddings` if `graph` has no words."""
    if not graph.words:
        assert embeddings is not None, "This graph kind needs embeddings, got None."
        return {"document": embeddings}
    assert vectors, "This graph kind needs vectors, got None."
    word_vectors = vectors.lookup(graph.words)
    return {node_type: content @ word_vectors for node_type, content in graph.contents.items()}


def create_masks(roles: np.ndarray) -> dict[str, np.ndarray]:
    """Return `train_mask`, `val_mask` and `test_mask`, boolean [documents], from the documents' `roles`."""
    return {name: roles == role for name, role in MASK_ROLES.items()}


def create_corpus_data(
    graph: TextGraph, features: Mapping[str, np.ndarray], attributes: Mapping[str, np.ndarray], homogeneous: bool
) -> "Data | HeteroData":
    """Convert the graph of a corpus.

    Args:
        graph: Its structure.
        features: The result of `compute_node_features`.
        attributes: Boolean or integer arrays [documents], such as `y` and the masks.
        homogeneous: Return a `Data` in which the documents come first and `node_type` [nodes] numbers the types.
            Other nodes get False or -1 in `attributes`. Otherwise return a `HeteroData`, whose edge types are
            (source type, "to", target type).

    Returns:
        The graph with `x`, `edge_index`, `edge_weight` and `attributes`.
    """
    from tgbench.nn.pyg import Data, HeteroData

    if not homogeneous:
        data = HeteroData()
        for node_type, x in features.items():
            data[node_type].x = torch.from_numpy(x)
        data["document"].update({name: torch.from_numpy(values) for name, values in attributes.items()})
        for (target, source), block in graph.edges.items():
            data[source, "to", target].update(_convert_edges(block))
        return data
    counts = graph.node_counts
    # With None for an empty block, SciPy would go through COO.
    blocks = [
        [graph.edges.get((target, source), csr_array((rows, columns), dtype="f")) for source, columns in counts.items()]
        for target, rows in counts.items()
    ]
    padding = 0, sum(counts.values()) - counts["document"]
    arrays = {
        "x": np.concatenate([features[node_type] for node_type in counts]),
        "node_type": np.arange(len(counts)).repeat(list(counts.values())),
        **{
            name: np.pad(values, padding, constant_values=False if values.dtype == bool else NO_LABEL)
            for name, values in attributes.items()
        },
    }
    edges = _convert_edges(sparse.block_array(blocks, format="csr"))
    return Data(**edges, **{name: torch.from_numpy(array) for name, array in arrays.items()})


def _convert_edges(block: csr_array) -> dict[str, Tensor]:
    return {"edge_index": torch.from_numpy(_get_edge_index(block)), "edge_weight": torch.from_numpy(block.data)}


def _get_edge_index(block: csr_array) -> np.ndarray:
    """Return int64 [2, edges] for `block` [targets, sources]: the sources, then the targets in ascending order."""
    return np.stack(block.tocoo(copy=False).coords[::-1], dtype=np.int64)
