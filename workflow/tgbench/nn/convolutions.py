"""Four graph convolutions on `Edges`. They equal PyTorch Geometric's, without storing a vector for each edge.

Each maps h [nodes, width] and a `Neighbourhoods` to [nodes, width]. Only `GCNConv` reads the edge weights.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.nn.edges import Edges
from tgbench.nn.sparse import create_glorot_weight


@dataclass(frozen=True)
class Neighbourhoods:
    """A graph without self-loops, and the forms of it that the convolutions need, each computed once.

    Attributes:
        edge_index: [2, edges]: the sources, then the targets.
        edge_weight: [edges], or None for ones.
        node_count: The number of nodes.
    """

    edge_index: Tensor
    edge_weight: Tensor | None
    node_count: int

    @cached_property
    def edges(self) -> Edges:
        return Edges.from_unsorted(self.edge_index[1], self.edge_index[0], (self.node_count, self.node_count))[0]

    @cached_property
    def ones(self) -> Tensor:
        return torch.ones(self.edge_index.shape[1], device=self.edge_index.device)

    @cached_property
    def with_self_loops(self) -> tuple[Edges, Tensor]:
        """The edges of A + I, and their weights in D^-1/2 (A + I) D^-1/2."""
        nodes = torch.arange(self.node_count, device=self.edge_index.device)
        sources, targets = torch.cat([self.edge_index, nodes.expand(2, -1)], dim=1)
        edges, order = Edges.from_unsorted(targets, sources, (self.node_count, self.node_count))
        weights = F.pad(self.ones if self.edge_weight is None else self.edge_weight, (0, self.node_count), value=1)
        scale = weights.new_zeros(self.node_count).index_add(0, targets, weights).rsqrt()
        return edges, (scale[sources] * weights * scale[targets])[order]


class GCNConv(nn.Module):
    """Kipf and Welling 2017: D^-1/2 (A + I) D^-1/2 h W + b."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, h: Tensor, graph: Neighbourhoods) -> Tensor:
        edges, weights = graph.with_self_loops
        return self.linear(edges.sum(weights, h))


class GATConv(nn.Module):
    """Veličković et al. 2018: attention over a node and its neighbours, in `head_count` concatenated heads."""

    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width, bias=False)
        self.a_source = create_glorot_weight(head_count, width // head_count)
        self.a_target = create_glorot_weight(head_count, width // head_count)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, h: Tensor, graph: Neighbourhoods) -> Tensor:
        edges, _ = graph.with_self_loops
        heads = self.linear(h).chunk(len(self.a_source), dim=1)
        messages = []
        for z, a_source, a_target in zip(heads, self.a_source, self.a_target, strict=True):
            scores = (z @ a_source).index_select(0, edges.sources) + (z @ a_target).index_select(0, edges.targets)
            messages.append(edges.sum(edges.softmax(F.leaky_relu(scores, 0.2)), z))
        return torch.cat(messages, dim=1) + self.bias


class SAGEConv(nn.Module):
    """Hamilton et al. 2017: h W1 + mean(neighbours' h) W2 + b."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.root, self.neighbours = nn.Linear(width, width, bias=False), nn.Linear(width, width)

    def forward(self, h: Tensor, graph: Neighbourhoods) -> Tensor:
        degrees = graph.edges.offsets.diff().clamp(min=1)
        return self.root(h) + self.neighbours(graph.edges.sum(graph.ones, h) / degrees[:, None])


class GINConv(nn.Module):
    """Xu et al. 2019, with ε = 0: MLP(h + sum(neighbours' h))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, h: Tensor, graph: Neighbourhoods) -> Tensor:
        return self.mlp(h + graph.edges.sum(graph.ones, h))
