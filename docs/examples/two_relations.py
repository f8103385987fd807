"""A relational GCN over each document's own graph, with trained word vectors and an auxiliary loss."""

from itertools import combinations
from typing import ClassVar

from torch import nn
from torch_geometric.nn import RGCNConv, global_mean_pool

from tgbench import GraphModel
from tgbench.graphs.text_graph import TextGraph
from tgbench.models.common.declaration import Card, GraphSettings


def build_graphs(documents, window):
    pairs = [[(i, j) for i, j in combinations(range(len(words)), 2) if j - i < window] for words in documents.words]
    reversed_pairs = [[(j, i) for i, j in edges] for edges in pairs]
    return TextGraph.from_documents(documents.words, before=pairs, after=reversed_pairs)


class Settings(GraphSettings):
    document_graphs: ClassVar = {"directed": build_graphs}
    graph: str = "directed"
    window: int = 3
    penalty: float = 0.1
    learning_rate: float = 0.005


CARD = Card(title="Directed", summary="A relational GCN over word order", settings=Settings, graph=True)


class Network(nn.Module):
    def __init__(self, vocabulary_size, feature_dim, class_count, penalty):
        super().__init__()
        self.offsets = nn.Embedding(vocabulary_size + 1, feature_dim, padding_idx=0)
        nn.init.zeros_(self.offsets.weight)
        self.conv, self.head, self.penalty = RGCNConv(feature_dim, 64, 2), nn.Linear(64, class_count), penalty

    def forward(self, batch):
        offsets = self.offsets(batch.word_id)
        h = self.conv(batch.x + offsets, batch.edge_index, batch.edge_type).relu()
        return self.head(global_mean_pool(h, batch.batch, batch.num_graphs)), self.penalty * offsets.square().mean()


class Classifier(GraphModel):
    def build(self, feature_dim, class_count):
        return Network(len(self.vocabulary), feature_dim, class_count, self.settings.penalty)
