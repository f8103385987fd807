"""TextGCN: Yao, Mao and Luo (2019), "Graph Convolutional Networks for Text Classification".

A      = TF-IDF between a document and a word, positive PMI between words    [nodes, nodes]
Â      = D^-1/2 (A + I) D^-1/2
logits = Â Dropout(ReLU(Â W0)) W1       W0: [nodes, hidden]                  [documents, classes]

The nodes are all words and all documents, test documents included. Features are one-hot.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt
from scipy.sparse import csr_array
from torch import Tensor, nn

from tgbench.graphs.word_document import build_corpus_adjacency, compute_positive_pmi, compute_tf_idf, count_terms
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import Card, CorpusGraphSettings, DropRate
from tgbench.models.common.transductive import TransductiveModel
from tgbench.models.components.task_corpus import TaskCorpus
from tgbench.nn.layers import Dropout
from tgbench.nn.sparse import OneHotConvolution, create_glorot_weight
from tgbench.nn.two_hop import TwoHopSubgraph
from tgbench.training.history import EarlyStopping, Epoch, StoppingRule


class Settings(CorpusGraphSettings):
    window: Annotated[int, Field(ge=2)] = 20
    """The length in words of the sliding window in which PMI is counted."""
    hidden: PositiveInt = 200
    """The width of the hidden layer."""
    dropout: DropRate = 0.5
    """The dropout rate."""
    learning_rate: PositiveFloat = 0.02
    epochs: PositiveInt = 200
    patience: PositiveInt = 10
    """Training stops when the validation loss exceeds its mean over this many epochs before."""


CARD = Card(
    title="TextGCN",
    summary="Two graph convolutions over one graph of all documents and words",
    settings=Settings,
    revision=1,
    word_order=False,
    graph=True,
    labels_new_text=False,
    cost=0.015,
    megabytes=3000,
)


class TextGCN(nn.Module):
    def __init__(self, node_count: int, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.convolution = OneHotConvolution(node_count, settings.hidden)
        self.dropout = Dropout(settings.dropout)
        self.w1 = create_glorot_weight(settings.hidden, class_count)

    def forward(self, a_hat: TwoHopSubgraph) -> Tensor:
        h = self.convolution(a_hat.first[0]).relu()
        return a_hat.second[0] @ (self.dropout(h) @ self.w1)


class RisingLossStopping(EarlyStopping):
    """Stop when the validation loss exceeds its mean over the previous `patience` epochs, excluding the first."""

    def should_stop(self, history: Sequence[Epoch]) -> bool:
        *previous_losses, last_loss = (epoch.validation_loss for epoch in history)
        return len(previous_losses) > self.patience and last_loss > fmean(previous_losses[-self.patience :])


class Classifier(TransductiveModel[Settings]):
    def train_network(self, task: Task) -> None:
        corpus = TaskCorpus.from_task(task)
        graphs = self.build_graphs(corpus, task)
        self.network = TextGCN(graphs[0].shape[0], task.classes, self.settings).to(self.device)
        self.train_on_graphs(graphs, corpus, task)

    def build_graphs(self, corpus: TaskCorpus, task: Task) -> list[csr_array]:
        tokens = corpus.tokens
        return [
            build_corpus_adjacency(
                compute_tf_idf(count_terms(tokens)), compute_positive_pmi(tokens, self.settings.window)
            )
        ]

    def create_stopping_rule(self) -> StoppingRule:
        return RisingLossStopping(self.settings.patience)
