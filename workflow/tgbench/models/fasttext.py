"""fastText without bigrams: Joulin et al. (2017), "Bag of Tricks for Efficient Text Classification".

z      = mean of E over the text's known words and an end-of-line token    [width]
logits = W z                                                               [classes]

E is initialised randomly, and out-of-vocabulary words are skipped.
"""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.features.vocabulary import PADDING_ID
from tgbench.models.common.declaration import Card, Need, WordSettings
from tgbench.models.common.words import WordBatch, WordModel


class Settings(WordSettings):
    width: PositiveInt = 100
    """The dimension of the word vectors, which are learnt from scratch."""
    learning_rate: PositiveFloat = 0.005
    batch_by_length: bool = False
    """Sort texts by length within pools of batches. Padding adds almost no cost to an embedding bag."""

    @property
    def needs(self) -> set[Need]:
        return set()


CARD = Card(
    title="fastText",
    summary="A linear classifier on the mean of word vectors learnt from scratch",
    settings=Settings,
    revision=1,
    word_order=False,
    graph=False,
    cost=0.035,
)


class FastText(nn.Module):
    def __init__(self, row_count: int, class_count: int, embedding_dim: int) -> None:
        super().__init__()
        self.words = nn.Parameter(torch.empty(row_count, embedding_dim).uniform_(-1 / embedding_dim, 1 / embedding_dim))
        self.end_of_line = nn.Parameter(torch.empty(embedding_dim).uniform_(-1 / embedding_dim, 1 / embedding_dim))
        self.output = nn.Parameter(torch.zeros(class_count, embedding_dim))

    def forward(self, batch: WordBatch) -> Tensor:
        is_in_vocabulary = batch.mask & (batch.ids < len(self.words))
        total = F.embedding_bag(
            batch.ids.where(is_in_vocabulary, PADDING_ID), self.words, mode="sum", padding_idx=PADDING_ID
        )
        z = (total + self.end_of_line) / (is_in_vocabulary.sum(dim=1, keepdim=True) + 1)
        return F.linear(z, self.output)


class Classifier(WordModel[Settings]):
    replayable = True

    def build(self, embedding: Tensor, class_count: int) -> nn.Module:
        return FastText(len(embedding), class_count, self.settings.width)
