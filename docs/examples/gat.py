"""A graph attention network over each document's own graph."""

from torch import nn
from torch_geometric.nn import GATConv, global_max_pool

from tgbench import GraphModel
from tgbench.models.common.declaration import Card, GraphSettings


class Settings(GraphSettings):
    graph: str = "window"
    hidden: int = 16
    heads: int = 4
    learning_rate: float = 0.005


CARD = Card(title="GAT", summary="Graph attention over a document's words", settings=Settings, graph=True, cost=0.2)


class GAT(nn.Module):
    def __init__(self, feature_dim, class_count, hidden, heads):
        super().__init__()
        self.conv = GATConv(feature_dim, hidden, heads, residual=True)
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(hidden * heads, class_count))

    def forward(self, batch):
        h = self.conv(batch.x, batch.edge_index).relu()
        return self.head(global_max_pool(h, batch.batch, batch.num_graphs))


class Classifier(GraphModel):
    def build(self, feature_dim, class_count):
        return GAT(feature_dim, class_count, self.settings.hidden, self.settings.heads)
