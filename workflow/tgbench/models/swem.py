"""SWEM-concat: Shen et al. (2018), "Baseline Needs More Love: On Simple Word-Embedding-Based Models".

z      = [mean over words of X; max over words of X]    [2 width]
logits = W2 ReLU(W1 z + b1) + b2                        [classes]

Word vectors are trained.
"""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from tgbench.models.common.declaration import Card, DropRate, WordSettings
from tgbench.models.common.words import WordBatch, WordEmbedding, WordModel
from tgbench.nn.layers import Dropout
from tgbench.nn.pooling import pool_masked_max, pool_masked_mean


class Settings(WordSettings):
    hidden: PositiveInt = 300
    """The width of the hidden layer."""
    dropout: DropRate = 0.2
    """The dropout rate."""
    learning_rate: PositiveFloat = 2e-4
    batch_size: PositiveInt = 50


CARD = Card(
    title="SWEM",
    summary="A small network on the mean and the maximum of the word vectors",
    settings=Settings,
    revision=1,
    word_order=False,
    graph=False,
    cost=0.4,
)


class SWEM(nn.Module):
    def __init__(self, embedding: Tensor, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.embedding = WordEmbedding(embedding, trainable=True)
        self.dropout = Dropout(settings.dropout)
        self.hidden = nn.Linear(2 * self.embedding.width, settings.hidden)
        self.linear = nn.Linear(settings.hidden, class_count)

    def forward(self, batch: WordBatch) -> Tensor:
        x = self.dropout(self.embedding(batch))
        z = torch.cat([pool_masked_mean(x, batch.mask), pool_masked_max(x, batch.mask)], dim=1)
        return self.linear(self.dropout(self.hidden(self.dropout(z)).relu()))


class Classifier(WordModel[Settings]):
    replayable = True

    def build(self, embedding: Tensor, class_count: int) -> nn.Module:
        return SWEM(embedding, class_count, self.settings)
