"""TensorGCN's semantic graph: words are related where an LSTM classifier gives them similar states."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.graphs.relations import build_relation_graph, find_similar_pairs
from tgbench.graphs.word_document import TokenisedCorpus, count_terms
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import WordSettings
from tgbench.models.common.words import WordBatch, WordEmbedding, WordModel
from tgbench.models.components.task_corpus import TaskCorpus
from tgbench.nn.layers import LSTM
from tgbench.nn.pooling import pool_masked_mean
from tgbench.training.batching import split_prediction_batches
from tgbench.training.history import Epoch, StoppingRule


class SemanticLSTMSettings(WordSettings):
    hidden: int
    """The dimension of the word vectors and of the states."""


class MeanLSTM(nn.Module):
    def __init__(self, embedding: Tensor, class_count: int) -> None:
        super().__init__()
        hidden_size = embedding.shape[1]
        self.embedding = WordEmbedding(F.pad(embedding, (0, 0, 1, 0)), trainable=True)
        self.lstm = LSTM(hidden_size, hidden_size, batch_first=True)
        self.linear = nn.Linear(hidden_size, class_count)

    def forward(self, batch: WordBatch) -> Tensor:
        return self.linear(pool_masked_mean(self.compute_states(batch), batch.mask))

    def compute_states(self, batch: WordBatch) -> Tensor:
        """Return the states of `batch`, [batch, words, hidden]. Padding comes last, so it affects no word's state."""
        return self.lstm(self.embedding(batch))


class NoEarlyStopping:
    """Train for all epochs and select the last, regardless of validation scores."""

    def find_best_epoch(self, history: Sequence[Epoch]) -> int:
        return len(history) - 1

    def should_stop(self, history: Sequence[Epoch]) -> bool:
        return False


class SemanticLSTM(WordModel[SemanticLSTMSettings]):
    """The LSTM classifier. It has a random vector for each word of the corpus, and sees only training labels."""

    network: MeanLSTM
    replayable = True

    def __init__(self, corpus: TaskCorpus, settings: SemanticLSTMSettings, device: str) -> None:
        super().__init__(settings, device)
        self.corpus = corpus

    def train_network(self, task: Task) -> None:
        # The loop requires a validation set. One batch of training texts is a placeholder, used only for logging.
        indices = np.arange(min(len(task.train), self.settings.batch_size))
        super().train_network(
            replace(task, validation=task.train.take(indices), validation_labels=task.labels[indices])
        )

    def start(self, task: Task) -> nn.Module:
        # Row 0 is padding.
        self.vocabulary = {word: word_id + 1 for word, word_id in self.corpus.vocabulary.items()}
        return self.build(torch.randn(len(self.vocabulary), self.settings.hidden), task.classes)

    def lookup_vectors(self, words: list[str]) -> Tensor:
        """Return the vectors of `words`. Only the placeholder for an empty document is out of vocabulary."""
        return torch.zeros(len(words), self.settings.hidden)

    def build(self, embedding: Tensor, class_count: int) -> nn.Module:
        return MeanLSTM(embedding, class_count)

    def create_optimiser(self, step_count: int) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.network.parameters(), lr=self.settings.learning_rate, fused=True)

    def create_stopping_rule(self) -> StoppingRule:
        return NoEarlyStopping()

    def build_graph(self, threshold: float) -> csr_array:
        """Return the adjacency [words, words] of words whose states have a cosine above `threshold`.

        Only the first `max_words` of each document in the corpus are read.
        """
        truncated_texts = [words[: self.settings.max_words] for words in self.corpus.documents.words]
        return build_relation_graph(
            self._generate_pairs(threshold),
            count_terms(TokenisedCorpus.from_texts(truncated_texts, self.corpus.vocabulary)),
        )

    @torch.no_grad()
    def _generate_pairs(self, threshold: float) -> Iterator[np.ndarray]:
        examples = self.encode(self.corpus.documents)
        for rows in split_prediction_batches(examples.lengths, examples.device):
            batch = examples.build_batch(rows)
            yield find_similar_pairs(self.network.compute_states(batch), batch.ids - 1, batch.mask, threshold)
