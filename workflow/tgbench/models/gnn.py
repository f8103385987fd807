"""A plain graph neural network, for comparing graphs, convolutions and edge controls under equal conditions.

h(0)    = Linear(x)                                                      [nodes, hidden]
h(l+1)  = h(l) + ReLU(LayerNorm(Conv(Dropout(h(l)))))
logits  = Linear(Dropout(mean(h(L)) ‖ max(h(L))))   over a document's own graph
logits  = Linear(Dropout(h(L)))                     at a document's node in the graph of a corpus

Without edges, `gcn`, `gat` and `sage` are each one linear layer.
"""

from typing import TYPE_CHECKING, Any, Literal, Self

import torch
from pydantic import PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.graphs.kinds import CORPUS_GRAPHS
from tgbench.models.common.declaration import SENTENCE_ENCODER, Card, DropRate, GraphSettings
from tgbench.models.common.graph import GraphModel
from tgbench.nn.layers import Dropout

if TYPE_CHECKING:
    from tgbench.nn.pyg import Data

# An epoch on the graph of a corpus is a single step.
CORPUS_GRAPH_DEFAULTS = {"learning_rate": 0.01, "epochs": 200, "patience": 20}


class Settings(GraphSettings):
    conv: Literal["gcn", "gat", "sage", "gin"] = "gcn"
    """The graph convolution. Each equals PyTorch Geometric's layer, and only `gcn` reads edge weights."""
    layers: PositiveInt = 2
    """The number of graph convolutions."""
    hidden: PositiveInt = 64
    """The width of the node states."""
    heads: PositiveInt = 4
    """The number of attention heads of `gat`. `hidden` must be a multiple of it."""
    dropout: DropRate = 0.3
    """The dropout rate."""
    learning_rate: PositiveFloat = 0.005
    batch_size: PositiveInt = 128
    epochs: PositiveInt = 50
    patience: PositiveInt = 8

    @model_validator(mode="before")
    @classmethod
    def resolve_defaults(cls, values: Any) -> Any:
        is_corpus_graph = isinstance(values, dict) and values.get("graph") in CORPUS_GRAPHS
        return CORPUS_GRAPH_DEFAULTS | values if is_corpus_graph else values

    @model_validator(mode="after")
    def check_head_count(self) -> Self:
        if self.conv == "gat" and self.hidden % self.heads:
            raise ValueError(f"hidden ({self.hidden}) must be a multiple of heads ({self.heads})")
        return self


CARD = Card(
    title="GNN",
    summary="GCN, GAT, GraphSAGE or GIN layers over any kind of graph, with real, rewired or no edges",
    settings=Settings,
    revision=1,
    graph=True,
    cost=0.1,
    megabytes=3000,
    encoder=SENTENCE_ENCODER,
)


def pool_graphs(h: Tensor, ptr: Tensor) -> Tensor:
    """Return [graphs, 2 hidden]: the mean and the maximum of `h` [nodes, hidden] between the offsets `ptr`."""
    nodes = torch.arange(len(h), device=h.device)
    pooled = [F.embedding_bag(nodes, h.float(), ptr, mode=mode, include_last_offset=True) for mode in ("mean", "max")]
    return torch.cat(pooled, dim=1)


class GNN(nn.Module):
    def __init__(self, feature_dim: int, class_count: int, settings: Settings) -> None:
        from tgbench.nn.convolutions import create_convolution

        super().__init__()
        self.kind, self.pools = settings.conv, not settings.is_corpus_graph
        self.projection = nn.Linear(feature_dim, settings.hidden)
        self.convolutions = nn.ModuleList(
            create_convolution(settings.conv, settings.hidden, settings.heads) for _ in range(settings.layers)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(settings.hidden) for _ in range(settings.layers))
        self.dropout = Dropout(settings.dropout)
        self.linear = nn.Linear(settings.hidden * (2 if self.pools else 1), class_count)

    def forward(self, graph: "Data") -> Tensor:
        from tgbench.nn.convolutions import create_graph_arguments

        arguments = create_graph_arguments(self.kind, graph.edge_index, graph.edge_weight, len(graph.x))
        h = self.projection(graph.x)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            # A CPU has no sparse product in bfloat16.
            with torch.autocast(h.device.type, enabled=False):
                messages = convolution(self.dropout(h).float(), *arguments)
            h = h + norm(messages).relu()
        return self.linear(self.dropout(pool_graphs(h, graph.ptr) if self.pools else h))


class Classifier(GraphModel[Settings]):
    homogeneous = True

    def build(self, feature_dim: int, class_count: int) -> nn.Module:
        return GNN(feature_dim, class_count, self.settings)
