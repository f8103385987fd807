"""The context graph of DynGraph-BERT (Perin et al. 2025), and the two-hop receptive field of a text attached to it.

A node is linked to those of its k nearest neighbours whose similarity (1 + cos) / 2 is above a threshold. A has these
similarities in both directions and unit self-loops, D has its row sums, and Â = D^-1/2 A D^-1/2.

The graph of the authors' released code differs: the similarity is 1 - 2 (1 - cos)², a node selects k + 1 neighbours
(one if k is 1), an edge between mutual neighbours counts twice, and an attached text may select its own node.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from tgbench.graphs.neighbours import find_nearest_tensors


@dataclass(frozen=True)
class ReceptiveField:
    """For each text, itself (first) and its k neighbours, in a graph to which it alone was added."""

    ax: Tensor
    """[texts, 1 + k, features]: their rows of Â X."""
    a: Tensor
    """[texts, 1, 1 + k]: the text's row of Â, without the columns that must be zero."""


class ContextGraph:
    """A k-nearest-neighbour graph with constant node features.

    Args:
        points: The unit vectors that determine the edges, [nodes, embedding_dim].
        x: The node features X, [nodes, features].
        k: The maximum number of neighbours that a node selects.
        threshold: The similarity that an edge must exceed.
        as_released: Build the graph of the authors' code instead of their paper's.
    """

    def __init__(self, points: Tensor, x: Tensor, k: int, threshold: float, as_released: bool = False) -> None:
        self.points, self.x, self.k, self.threshold, self.as_released = points, x, k, threshold, as_released
        nodes = torch.arange(len(points), device=points.device)
        weights, self.neighbours = self._find_edges(points, nodes, k + 1 if as_released and k > 1 else k)
        # A = H + Hᵀ + I, so an edge between mutual neighbours is halved in H.
        is_mutual = (self.neighbours[self.neighbours] == nodes[:, None, None]).any(dim=2)
        self.h = weights if as_released else torch.where(is_mutual, weights / 2, weights)

        sources, targets = nodes[:, None].expand_as(self.neighbours).flatten(), self.neighbours.flatten()
        a = torch.sparse_coo_tensor(
            torch.stack([torch.cat([sources, targets, nodes]), torch.cat([targets, sources, nodes])]),
            torch.cat([self.h.flatten(), self.h.flatten(), x.new_ones(len(x))]),
            (len(x), len(x)),
            check_invariants=False,
        ).coalesce()
        self.degrees = (a @ x.new_ones(len(x), 1)).squeeze(1)
        # A D^-1/2 X. With these sums precomputed, `attach_texts` need not gather two-hop neighbours.
        self.aggregated = a @ (x * self.degrees.rsqrt()[:, None])

    def attach_texts(self, points: Tensor, x: Tensor, own_nodes: Tensor) -> ReceptiveField:
        """Add each text to the graph separately, so that no text changes another's degrees.

        Args:
            points: The embeddings that determine the texts' edges, [texts, embedding_dim].
            x: The texts' features, [texts, features]. Gradients flow only to this argument.
            own_nodes: [texts]: the node that already represents a text, or -1. Only `as_released` links the two.
        """
        excluded_nodes = torch.full_like(own_nodes, -1) if self.as_released else own_nodes
        weights, neighbours = self._find_edges(F.normalize(points.detach()), excluded_nodes, self.k)
        # [texts, k, k, k]: whether the j-th neighbour of a text's i-th neighbour is also the text's l-th neighbour.
        is_shared = self.neighbours[neighbours][..., None] == neighbours[:, None, None]
        h = (self.h[neighbours][..., None] * is_shared).sum(dim=2)
        neighbour_adjacency = h + h.mT + torch.eye(neighbours.shape[1], device=x.device)
        scaled_features = self.x[neighbours] * self.degrees[neighbours].rsqrt()[..., None]
        outside_messages = self.aggregated[neighbours] - neighbour_adjacency @ scaled_features

        text_row = F.pad(weights, (1, 0), value=1)[:, None]
        neighbour_rows = torch.cat([weights[..., None], neighbour_adjacency], dim=2)
        a = torch.cat([text_row, neighbour_rows], dim=1)
        scale = torch.cat([text_row.sum(dim=2), self.degrees[neighbours] + weights], dim=1).rsqrt()[..., None]
        a_hat = scale * a * scale.mT
        features = torch.cat([x[:, None], self.x[neighbours]], dim=1)
        ax = a_hat @ features + scale * F.pad(outside_messages, (0, 0, 1, 0))
        return ReceptiveField(ax, a_hat[:, :1])

    def get_edges(self) -> Tensor:
        """Return [edges, 2]: each node with each neighbour that it selected."""
        is_edge = self.h > 0
        return torch.stack([is_edge.nonzero()[:, 0], self.neighbours[is_edge]], dim=1)

    def _find_edges(self, points: Tensor, excluded_nodes: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Return the edge weights and the neighbours, both [points, k]. A weight of zero means no edge."""
        cosines, nodes = find_nearest_tensors(self.points, points, k + 1)
        similarity = 1 - 2 * (1 - cosines).square() if self.as_released else (1 + cosines) / 2
        weights = similarity.where((similarity > self.threshold) & (nodes != excluded_nodes[:, None]), 0)
        weights, indices = weights.topk(min(k, len(self.points)))
        return weights, nodes.gather(1, indices)
