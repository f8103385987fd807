"""WideMLP: Galke and Scherp (2022), "Bag-of-Words vs. Graph vs. Sequence in Text Classification".

h      = ReLU(mean of E over the text's known words)    [width]
logits = W dropout(h) + b                               [classes]

E is initialised randomly, and out-of-vocabulary words are skipped.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.features.vocabulary import PADDING_ID
from tgbench.models.common.declaration import Card, DropRate, Need, WordSettings
from tgbench.models.common.words import WordBatch, WordModel
from tgbench.nn.layers import Dropout

INITIAL_STD = 0.1


class Settings(WordSettings):
    width: PositiveInt = 1024
    """The width of the hidden layer."""
    dropout: DropRate = 0.5
    """The dropout rate."""
    batch_size: PositiveInt = 128
    """The number of texts in a batch. Each step updates the whole embedding table, so small batches are slow."""
    patience: PositiveInt = 5
    batch_by_length: bool = False

    @property
    def needs(self) -> set[Need]:
        return set()


CARD = Card(
    title="WideMLP",
    summary="One wide hidden layer on a bag of words",
    settings=Settings,
    revision=1,
    word_order=False,
    graph=False,
    cost=0.1,
)


class WideMLP(nn.Module):
    def __init__(self, row_count: int, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.words = nn.Parameter(INITIAL_STD * torch.randn(row_count, settings.width))
        self.dropout = Dropout(settings.dropout)
        self.output = nn.Linear(settings.width, class_count)

    def forward(self, batch: WordBatch) -> Tensor:
        ids = batch.ids.where(batch.mask & (batch.ids < len(self.words)), PADDING_ID)
        return self.output(self.dropout(F.embedding_bag(ids, self.words, mode="mean", padding_idx=PADDING_ID).relu()))


class Classifier(WordModel[Settings]):
    replayable = True

    def build(self, embedding: Tensor, class_count: int) -> nn.Module:
        return WideMLP(len(embedding), class_count, self.settings)

    def create_optimiser(self, step_count: int) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.network.parameters(), lr=self.settings.learning_rate, fused=True)
