"""The rows and columns of adjacency matrices that a two-layer graph network needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_array

from tgbench.nn.sparse import SparseMatrix


@dataclass(frozen=True)
class TwoHopSubgraph:
    """The parts of each graph's Â on which two layers' outputs for some documents depend.

    The second layer is needed only for those documents, and the first only for their neighbours.
    """

    first: list[SparseMatrix]
    """[neighbours, nodes]."""
    second: list[SparseMatrix]
    """[documents, neighbours]."""

    @classmethod
    def from_graphs(cls, document_count: int, graphs: Sequence[csr_array], device: torch.device) -> Self:
        """Slice each Â [nodes, nodes] in `graphs` for the first `document_count` nodes, and move it to `device`."""
        rows = [graph[:document_count] for graph in graphs]
        neighbours = np.flatnonzero(np.bincount(np.concatenate([part.indices for part in rows])))
        return cls(
            first=[SparseMatrix(graph[neighbours], device) for graph in graphs],
            second=[SparseMatrix(part[:, neighbours], device) for part in rows],
        )
