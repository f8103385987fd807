"""Bi-LSTM: the recurrent baseline of Yao et al. (2019) and Zhao et al. (2021), who give no sizes.

H      = BiLSTM(X)                                                  [words, 2 hidden]
z      = [forward state at the last word; backward at the first]    [2 hidden]
logits = W z + b                                                    [classes]

Word vectors are trained.
"""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from tgbench.models.common.declaration import Card, DropRate, WordSettings
from tgbench.models.common.words import WordBatch, WordEmbedding, WordModel
from tgbench.nn.layers import BiLSTM, Dropout
from tgbench.training.hooks import clip_gradients


class Settings(WordSettings):
    hidden: PositiveInt = 128
    """The number of LSTM units in each direction."""
    dropout: DropRate = 0.5
    """The dropout rate."""
    max_gradient_norm: PositiveFloat = 5.0
    """The norm at which gradients are clipped."""


CARD = Card(
    title="Bi-LSTM",
    summary="The last states of two LSTMs that read the text in opposite directions",
    settings=Settings,
    revision=1,
    word_order=True,
    graph=False,
    cost=0.5,
)


class BiLSTMNetwork(nn.Module):
    def __init__(self, embedding: Tensor, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.embedding = WordEmbedding(embedding, trainable=True)
        self.lstm = BiLSTM(self.embedding.width, settings.hidden)
        self.dropout = Dropout(settings.dropout)
        self.linear = nn.Linear(2 * settings.hidden, class_count)

    def forward(self, batch: WordBatch) -> Tensor:
        h_forward, h_backward = self.lstm(self.embedding(batch), batch.mask).chunk(2, dim=2)
        last_indices = batch.mask.sum(dim=1) - 1
        z = torch.cat([h_forward.take_along_dim(last_indices[:, None, None], dim=1)[:, 0], h_backward[:, 0]], dim=1)
        return self.linear(self.dropout(z))


class Classifier(WordModel[Settings]):
    replayable = True

    def build(self, embedding: Tensor, class_count: int) -> nn.Module:
        return BiLSTMNetwork(embedding, class_count, self.settings)

    def create_optimiser(self, step_count: int) -> torch.optim.Optimizer:
        return clip_gradients(super().create_optimiser(step_count), self.settings.max_gradient_norm)
