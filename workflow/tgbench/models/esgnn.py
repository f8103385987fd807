"""ESGNN: Zhao et al. (2021), "A Sequential Graph Neural Network for Short Text Classification".

H(0)   = BiLSTM(X)                           [words, 2 hidden]   (3)
H(l+1) = (1 - alpha) Â H(l) + alpha H(0)     Â: window graph     (5)
logits = max over words of H(L) · W + b      [classes]           (6, 7)
"""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from tgbench.graphs.window import build_window_adjacency, propagate_features
from tgbench.models.common.declaration import Card, DropRate, Probability, WordSettings
from tgbench.models.common.words import WordBatch, WordEmbedding, WordModel
from tgbench.nn.layers import BiLSTM, Dropout
from tgbench.nn.pooling import pool_masked_max


class Settings(WordSettings):
    alpha: Probability = 0.2
    """α, the share of a node's initial state that each step of propagation retains."""
    layers: NonNegativeInt = 1
    """L, the steps of propagation. 0 leaves the Bi-LSTM and the pooling."""
    window: Annotated[int, Field(ge=2)] = 4
    """Two words are linked if they are fewer than this many positions apart."""
    hidden: PositiveInt = 128
    """The number of LSTM units in each direction."""
    lstm_layers: PositiveInt = 2
    """The number of Bi-LSTM layers."""
    dropout: DropRate = 0.5
    """The dropout rate on the word vectors, between the LSTM layers and before the classifier."""
    train_vectors: bool = False
    """Fine-tune the word vectors."""
    learning_rate: PositiveFloat = 0.002


CARD = Card(
    title="ESGNN",
    summary="Bi-LSTM states spread over a window graph, keeping a share of their start",
    settings=Settings,
    revision=1,
    word_order=True,
    graph=True,
    cost=0.65,
)


class ESGNN(nn.Module):
    def __init__(self, embedding: Tensor, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.embedding = WordEmbedding(embedding, settings.train_vectors)
        self.lstm = BiLSTM(self.embedding.width, settings.hidden, settings.lstm_layers, settings.dropout)
        self.dropout = Dropout(settings.dropout)
        self.linear = nn.Linear(2 * settings.hidden, class_count)

    def forward(self, batch: WordBatch) -> Tensor:
        x = self.dropout(self.embedding(batch))
        h0 = self.lstm(x, batch.mask)
        a_hat = build_window_adjacency(batch.positions, batch.mask, self.settings.window)
        h = propagate_features(h0, a_hat, self.settings.layers, self.settings.alpha)
        x_doc = pool_masked_max(h, batch.mask)
        return self.linear(self.dropout(x_doc))


class Classifier(WordModel[Settings]):
    replayable = True

    def build(self, embedding: Tensor, class_count: int) -> nn.Module:
        return ESGNN(embedding, class_count, self.settings)
