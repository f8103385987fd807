"""The base of networks that read a document as a padded row of word vectors."""

import json
from abc import abstractmethod
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.corpus.documents import Documents
from tgbench.features.vectors import WordVectors
from tgbench.features.vocabulary import PADDING_ID, build_vocabulary
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import WordSettings
from tgbench.models.common.minibatch import MinibatchModel
from tgbench.training.batching import RaggedSequences, to_device


@dataclass(frozen=True)
class WordBatch:
    """A batch of documents as padded rows of word ids."""

    ids: Tensor
    """[batch, words]. Ids past the vocabulary index `unseen`."""
    positions: Tensor
    """[batch, words]: word indices in the unfiltered text."""
    mask: Tensor
    """[batch, words]: False on padding. A row has at least one True, and its padding comes last."""
    unseen: Tensor
    """[unseen words, embedding_dim]: the pretrained vectors of out-of-vocabulary words."""


class WordEmbedding(nn.Module):
    """An embedding table for the training vocabulary. Out-of-vocabulary words keep their pretrained vectors.

    Args:
        weight: [vocabulary size + 1, width], the initial table. Row 0 is padding.
        trainable: Whether the table receives gradients.
    """

    def __init__(self, weight: Tensor, trainable: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight, requires_grad=trainable)
        self.width = weight.shape[1]

    def forward(self, batch: WordBatch) -> Tensor:
        """Return the word vectors of `batch`: [batch, words, width], zero on padding."""
        if not len(batch.unseen):
            return F.embedding(batch.ids, self.weight, PADDING_ID)
        unseen_indices = batch.ids - len(self.weight)
        vectors = F.embedding(batch.ids.masked_fill(unseen_indices >= 0, PADDING_ID), self.weight, PADDING_ID)
        return torch.where(unseen_indices[..., None] >= 0, batch.unseen[unseen_indices.clamp(min=0)], vectors)


@dataclass(frozen=True)
class WordExamples(RaggedSequences):
    """The concatenated word ids and positions of many documents."""

    ids: np.ndarray
    positions: np.ndarray
    unseen: Tensor

    def build_batch(self, rows: np.ndarray) -> WordBatch:
        indices, is_word = self.get_padded_indices(rows)
        ids, positions, mask = (
            to_device(array, self.device)
            for array in (np.where(is_word, self.ids[indices], PADDING_ID), self.positions[indices], is_word)
        )
        return WordBatch(ids, positions, mask, self.unseen)


class WordModel[W: WordSettings](MinibatchModel[W]):
    """A network over sequences of word vectors. Subclasses implement `build`."""

    vocabulary: dict[str, int]
    vectors: WordVectors | None
    class_count: int

    @abstractmethod
    def build(self, embedding: Tensor, class_count: int) -> nn.Module:
        """Create the untrained network.

        Args:
            embedding: [vocabulary size + 1, embedding_dim], the pretrained vectors. Rows are zero for padding
                (row 0) and for words without a vector. `embedding_dim` is 0 if the settings need no vectors.
            class_count: The number of classes.

        Returns:
            A module that maps a `WordBatch` to logits [batch, classes].
        """

    def start(self, task: Task) -> nn.Module:
        self.vocabulary = build_vocabulary((words[: self.settings.max_words] for words in task.train.words), start=1)
        self.vectors, self.class_count = task.vectors, task.classes
        return self._create_network()

    def encode(self, documents: Documents) -> WordExamples:
        max_words = self.settings.max_words
        # An empty document becomes one out-of-vocabulary word.
        texts = [words[:max_words] or [""] for words in documents.words]
        positions = [text_positions[:max_words] or [0] for text_positions in documents.positions]
        new_words = ([word for word in words if word not in self.vocabulary] for words in texts)
        unseen = build_vocabulary(new_words, start=len(self.vocabulary) + 1)
        ids = [self.vocabulary.get(word) or unseen[word] for word in chain.from_iterable(texts)]
        lengths = np.array([len(words) for words in texts])
        return WordExamples(
            device=self.device,
            ids=np.array(ids, np.int64),
            positions=np.fromiter(chain.from_iterable(positions), np.int64),
            starts=lengths.cumsum() - lengths,
            lengths=lengths,
            unseen=self.lookup_vectors(list(unseen)).to(self.device),
        )

    def lookup_vectors(self, words: list[str]) -> Tensor:
        """Return the pretrained vectors of `words`, [words, embedding_dim]; zeros for a word without one."""
        return torch.from_numpy(self.vectors.lookup(words)) if self.vectors else torch.zeros(len(words), 0)

    def _create_network(self) -> nn.Module:
        return self.build(F.pad(self.lookup_vectors(list(self.vocabulary)), (0, 0, 1, 0)), self.class_count)

    def save(self, directory: Path) -> None:
        (directory / "vocabulary.json").write_text(
            json.dumps({"words": list(self.vocabulary), "classes": self.class_count})
        )
        if self.vectors:
            self.vectors.save(directory / "vectors")
        self.save_network(directory)

    def load(self, directory: Path) -> None:
        metadata = json.loads((directory / "vocabulary.json").read_text())
        self.vocabulary, self.class_count = build_vocabulary([metadata["words"]], start=1), metadata["classes"]
        self.vectors = WordVectors.load(directory / "vectors") if "vectors" in self.settings.needs else None
        self.load_network(self._create_network(), directory)
