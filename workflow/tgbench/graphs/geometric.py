"""A `TextGraph` with features, as PyTorch Geometric's objects."""

import sys
from collections.abc import Mapping, Sequence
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
        adjacencies: For each relation, block-diagonal [nodes, nodes].
        offsets: [documents + 1]: each document's first node.
        word_ids: [nodes]: each node's row of `word_vectors`.
        word_vectors: [words, feature_dim], on the device on which batches are built.
        vocabulary_ids: [words]: the `word_id` of each row of `word_vectors`, if batches have that attribute.
        embeddings: [documents, embedding_dim], if batches have the attribute `embedding`.
    """

    adjacencies: list[csr_array]
    offsets: np.ndarray
    word_ids: np.ndarray
    word_vectors: Tensor
    vocabulary_ids: np.ndarray | None = None
    embeddings: np.ndarray | None = None
    # Batches have no padding, so a long text does not enlarge the others.
    max_unsplit_length = sys.maxsize

    @classmethod
    def from_graph(cls, graph: TextGraph, vectors: WordVectors, device: torch.device) -> Self:
        """Give the nodes of `graph`, which has one graph for each document, their `vectors` on `device`."""
        assert graph.offsets is not None, "Expected one graph for each document."
        word_vectors = to_device(vectors.lookup(graph.words), device)
        return cls(list(graph.edges.values()), graph.offsets, graph.contents["word"].indices, word_vectors)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def device(self) -> torch.device:
        return self.word_vectors.device

    def build_data(self, row: int) -> "Data":
        """Return the graph of document `row`, with `x` [nodes, feature_dim], `edge_index` and `edge_weight`."""
        from tgbench.nn.pyg import Data

        tensors = self._collate_graphs(np.array([row]))
        return Data(**{name: tensor for name, tensor in tensors.items() if name not in ("batch", "ptr")})

    def build_batch(self, rows: np.ndarray) -> "Batch":
        """Return the graphs of the documents `rows`, with the tensors that `Batch.from_data_list` would give."""
        from tgbench.nn.pyg import Batch

        return Batch(**self._collate_graphs(rows))

    def _collate_graphs(self, rows: np.ndarray) -> dict[str, Tensor]:
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        ptr = np.concatenate([[0], lengths.cumsum()])
        shifts = (self.offsets[rows] - ptr[:-1]).repeat(lengths)
        nodes = np.arange(ptr[-1]) + shifts
        arrays = _convert_edges([adjacency[nodes] for adjacency in self.adjacencies])
        arrays["edge_index"][0] -= shifts[arrays["edge_index"][1]]
        arrays |= {"batch": np.arange(len(rows)).repeat(lengths), "ptr": ptr}
        if self.vocabulary_ids is not None:
            arrays["word_id"] = self.vocabulary_ids[self.word_ids[nodes]]
        if self.embeddings is not None:
            arrays["embedding"] = self.embeddings[rows]
        x = F.embedding(to_device(self.word_ids[nodes], self.device), self.word_vectors)
        return {"x": x, **{name: to_device(array, self.device) for name, array in arrays.items()}}


def compute_node_features(
    graph: TextGraph, vectors: WordVectors | None, embeddings: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Return [nodes, feature_dim] for each node type: from `vectors`, or the `embeddings` of a graph without words."""
    if not graph.words and embeddings is not None and len(graph.contents) == 1:
        return {"document": embeddings}
    word_vectors = vectors.lookup(graph.words) if vectors else np.zeros((len(graph.words), 0), np.float32)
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
            (source type, relation, target type).

    Returns:
        The graph with `x`, `edge_index`, `edge_weight`, `word_id` and `attributes`.
    """
    from tgbench.nn.pyg import Data, HeteroData

    counts = graph.node_counts
    word_ids = {node_type: _get_word_ids(graph, node_type) for node_type in counts}
    if not homogeneous:
        data = HeteroData()
        for node_type, x in features.items():
            data[node_type].update(_convert_arrays({"x": x, "word_id": word_ids[node_type]}))
        data["document"].update(_convert_arrays(attributes))
        for relation, blocks in graph.relations.items():
            for (target, source), block in blocks.items():
                data[source, relation, target].update(_convert_arrays(_convert_edges([block])))
        return data
    padding = 0, sum(counts.values()) - counts["document"]
    arrays = {
        "x": np.concatenate([features[node_type] for node_type in counts]),
        "word_id": np.concatenate(list(word_ids.values())),
        "node_type": np.arange(len(counts)).repeat(list(counts.values())),
        **{
            name: np.pad(values, padding, constant_values=False if values.dtype == bool else NO_LABEL)
            for name, values in attributes.items()
        },
    }
    edges = _convert_edges([_join_blocks(blocks, counts) for blocks in graph.relations.values() or [{}]])
    return Data(**_convert_arrays(edges | arrays))


def _join_blocks(blocks: Mapping[tuple[str, str], csr_array], counts: Mapping[str, int]) -> csr_array:
    """Return [nodes, nodes] from the `blocks` between the node types, which have `counts` nodes."""
    # With None for an empty block, SciPy would go through COO.
    grid = [
        [blocks.get((target, source), csr_array((rows, columns), dtype="f")) for source, columns in counts.items()]
        for target, rows in counts.items()
    ]
    return sparse.block_array(grid, format="csr")


def _get_word_ids(graph: TextGraph, node_type: str) -> np.ndarray:
    """Return int64 [nodes]: the index in `graph.words` from 1 for a node of the type "word", and otherwise 0."""
    content = graph.contents[node_type]
    if node_type != "word":
        return np.zeros(content.shape[0], np.int64)
    return content.astype(bool) @ np.arange(1, len(graph.words) + 1) * (np.diff(content.indptr) == 1)


def _convert_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _convert_edges(blocks: Sequence[csr_array]) -> dict[str, np.ndarray]:
    """Return `edge_index` and `edge_weight` of the relations `blocks`, and `edge_type` if there are several."""
    arrays = {
        "edge_index": np.hstack([_get_edge_index(block) for block in blocks]),
        "edge_weight": np.hstack([block.data for block in blocks]),
    }
    if len(blocks) > 1:
        arrays["edge_type"] = np.arange(len(blocks)).repeat([block.nnz for block in blocks])
    return arrays


def _get_edge_index(block: csr_array) -> np.ndarray:
    """Return int64 [2, edges] for `block` [targets, sources]: the sources, then the targets in ascending order."""
    return np.stack(block.tocoo(copy=False).coords[::-1], dtype=np.int64)
