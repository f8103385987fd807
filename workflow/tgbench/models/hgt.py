"""HGT: Hu, Dong, Wang and Sun (2020), "Heterogeneous Graph Transformer", with PyTorch Geometric's layer.

For an edge from s to t of relation r, in each head of width d, with q, k and v linear in h by node type:

h(0)    = tanh(Linear_type(x))                                           [nodes, hidden]
a_ts    = softmax over all edges into t of mu_r (k_s Wa_r) · q_t / √d
m_t     = sum over s of a_ts v_s Wm_r, heads side by side                [nodes, hidden]
h(l+1)  = b Linear_type(GELU(m)) + (1 - b) h(l)     b: a gate by type
logits  = Linear(h(L))                                                   [documents, classes]

Dropout follows every h. The paper defines no graph for text, so this one is ours: a document and
its words point to each other, and each word has edges from the words of highest PMI with it. A word's
x is its pretrained vector, and a document's the mean of its words' by TF-IDF.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from tgbench.graphs.construction import link_documents_and_words
from tgbench.graphs.geometric import compute_node_features
from tgbench.graphs.heterogeneous import HeteroAdjacency, restrict_to_receptive_field
from tgbench.graphs.text_graph import TextGraph
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import Card, CorpusGraphSettings, DropRate, Need
from tgbench.models.common.hetero_graph import HeteroGraphModel
from tgbench.models.components.task_corpus import TaskCorpus
from tgbench.nn.layers import Dropout


class Settings(CorpusGraphSettings):
    window: Annotated[int, Field(ge=2)] = 20
    """The length in words of the sliding window in which PMI is counted."""
    word_neighbours: PositiveInt = 20
    """The number of words of highest PMI from which each word has an edge."""
    layers: PositiveInt = 2
    """The number of HGT layers."""
    hidden: PositiveInt = 128
    """The width of the node states, a multiple of `heads`."""
    heads: PositiveInt = 4
    """The number of attention heads."""
    dropout: DropRate = 0.5
    """The dropout rate."""
    epochs: PositiveInt = 300
    patience: PositiveInt = 100
    """With few labels, accuracy peaks early and dips before it rises further: on Ohsumed for about 30 epochs."""

    @model_validator(mode="after")
    def check_head_count(self) -> Self:
        if self.hidden % self.heads:
            raise ValueError(f"hidden ({self.hidden}) must be a multiple of heads ({self.heads})")
        return self

    @property
    def needs(self) -> set[Need]:
        return {"vectors"}


CARD = Card(
    title="HGT",
    summary="Attention with weights for each type of node and edge, over one graph of documents and words",
    settings=Settings,
    revision=1,
    word_order=False,
    graph=True,
    labels_new_text=False,
    cost=0.38,
    megabytes=4000,
)

Relation = tuple[str, str, str]


def get_relation(target: str, source: str) -> Relation:
    """Return the edge type in PyTorch Geometric's format."""
    return source, "to", target


@dataclass(frozen=True)
class Hop:
    edges: dict[Relation, Tensor]
    """[2, edges]: sources, then targets."""
    targets: dict[str, int]
    """The number of leading nodes of each type that the next layer reads."""

    @classmethod
    def from_blocks(cls, blocks: HeteroAdjacency, device: torch.device) -> Self:
        pairs = {types: np.stack(block.tocoo().coords[::-1], dtype=np.int64) for types, block in blocks.items()}
        return cls(
            edges={
                get_relation(*types): torch.as_tensor(edge_index, device=device) for types, edge_index in pairs.items()
            },
            targets={target: block.shape[0] for (target, _), block in blocks.items()},
        )


@dataclass(frozen=True)
class Subgraph:
    x: dict[str, Tensor]
    hops: list[Hop]


class HGT(nn.Module):
    def __init__(
        self, feature_dims: dict[str, int], relations: list[Relation], class_count: int, settings: Settings
    ) -> None:
        from tgbench.nn.hgt_conv import LowMemoryHGTConv

        super().__init__()
        hidden = settings.hidden
        document_relations = [(source, name, target) for source, name, target in relations if target == "document"]
        self.adapters = nn.ModuleDict(
            {node_type: nn.Linear(feature_dim, hidden) for node_type, feature_dim in feature_dims.items()}
        )
        self.layers = nn.ModuleList(
            LowMemoryHGTConv(hidden, hidden, (list(feature_dims), layer_relations), settings.heads)
            for layer_relations in [relations] * (settings.layers - 1) + [document_relations]
        )
        self.dropout = Dropout(settings.dropout)
        self.linear = nn.Linear(hidden, class_count)

    def forward(self, graph: Subgraph) -> Tensor:
        return self.linear(self.encode_documents(graph))

    def encode_documents(self, graph: Subgraph) -> Tensor:
        """Return h(L), [documents, hidden]."""
        h = {node_type: self.dropout(self.adapters[node_type](x).tanh()) for node_type, x in graph.x.items()}
        for layer, hop in zip(self.layers, graph.hops, strict=True):
            h = layer(h, hop.edges)
            h = {node_type: self.dropout(h[node_type][:count]) for node_type, count in hop.targets.items()}
        return h["document"]


class HGTModel[S: Settings](HeteroGraphModel[S]):
    features: dict[str, Tensor]

    def build_graph(self, corpus: TaskCorpus, seed: int) -> TextGraph:
        settings = self.settings
        return link_documents_and_words(corpus.vocabulary, corpus.tokens, settings.window, settings.word_neighbours)

    def create_network(self, feature_dims: dict[str, int], relations: list[Relation], class_count: int) -> nn.Module:
        return HGT(feature_dims, relations, class_count, self.settings)

    def prepare_network(self, corpus: TaskCorpus, task: Task) -> nn.Module:
        graph = self.build_graph(corpus, task.seed)
        features, self.graph = compute_node_features(graph, task.vectors, None), graph.edges
        self.features = {node_type: torch.as_tensor(x, device=self.device) for node_type, x in features.items()}
        feature_dims = {node_type: x.shape[1] for node_type, x in features.items()}
        # `HGTConv` needs each call's relations in the order in which it was given them, and a field keeps the graph's.
        return self.create_network(feature_dims, [get_relation(*types) for types in self.graph], task.classes)

    def build_inputs(self, graph: HeteroAdjacency, document_indices: np.ndarray) -> Subgraph:
        field = restrict_to_receptive_field(graph, document_indices, self.settings.layers)
        rows = {node_type: torch.as_tensor(nodes, device=self.device) for node_type, nodes in field.nodes.items()}
        x = {node_type: self.features[node_type].index_select(0, rows[node_type]) for node_type in rows}
        return Subgraph(x, [Hop.from_blocks(blocks, self.device) for blocks in field.layers])

    def create_optimiser(self, step_count: int) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.network.parameters(), lr=self.settings.learning_rate, fused=True)


class Classifier(HGTModel[Settings]):
    pass
