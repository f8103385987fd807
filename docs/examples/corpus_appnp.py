"""An MLP whose logits are propagated over one graph of all documents and words."""

from torch import nn
from torch_geometric.nn import APPNP, MLP

from tgbench import GraphModel
from tgbench.models.common.declaration import Card, GraphSettings


class Settings(GraphSettings):
    graph: str = "word_document"
    alpha: float = 0.5
    learning_rate: float = 0.01
    epochs: int = 200
    patience: int = 30


CARD = Card(title="APPNP", summary="An MLP and PageRank", settings=Settings, graph=True, labels_new_text=False)


class Network(nn.Module):
    def __init__(self, feature_dim, class_count, alpha):
        super().__init__()
        self.mlp = MLP([feature_dim, 64, class_count], dropout=0.5, norm=None)
        self.propagation = APPNP(K=2, alpha=alpha, cached=True)

    def forward(self, graph):
        return self.propagation(self.mlp(graph.x), graph.edge_index, graph.edge_weight)


class Classifier(GraphModel):
    def build(self, feature_dim, class_count):
        return Network(feature_dim, class_count, self.settings.alpha)
