"""HeteGCN (F-X): Ragesh et al. (2021), "HeteGCN: Heterogeneous Graph Convolutional Networks for Text Classification".

F      = positive PMI between words, with a unit diagonal      [words, words]
X      = TF-IDF, each row scaled to sum to one                 [documents, words]
logits = X ReLU(F W0) W1                W0: [words, hidden]    [documents, classes]
loss   = cross-entropy + gamma · mean of W1²

F and the IDF are counted on all texts, test texts included. No weight belongs to a document, so a
new one needs only its row of X.
"""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.special import softmax
from torch import Tensor, nn

from tgbench.corpus.documents import Documents
from tgbench.features.vocabulary import build_vocabulary
from tgbench.graphs.word_document import (
    TokenisedCorpus,
    add_self_loops,
    compute_idf,
    compute_positive_pmi,
    compute_tf_idf,
    count_terms,
    normalise_rows,
)
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import Card, CorpusGraphSettings
from tgbench.models.common.network import NetworkModel
from tgbench.models.components.task_corpus import TaskCorpus
from tgbench.nn.sparse import OneHotConvolution, SparseMatrix, create_glorot_weight
from tgbench.nn.two_hop import TwoHopSubgraph


class Settings(CorpusGraphSettings):
    window: Annotated[int, Field(ge=2)] = 20
    """The length in words of the sliding window in which PMI is counted."""
    hidden: PositiveInt = 200
    """The width of the hidden layer."""
    gamma: NonNegativeFloat = 10
    """The weight of the L2 penalty on the output layer."""
    learning_rate: PositiveFloat = 0.002
    epochs: PositiveInt = 300
    patience: PositiveInt = 300
    """Equal to `epochs`: the original's 30 ends a run on MR while the accuracy is still at chance."""


CARD = Card(
    title="HeteGCN",
    summary="A convolution over the graph of words, then a TF-IDF mean for each document",
    settings=Settings,
    revision=1,
    word_order=False,
    graph=True,
    cost=0.09,
    megabytes=4000,
)


class HeteGCN(nn.Module):
    def __init__(self, vocabulary_size: int, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.convolution = OneHotConvolution(vocabulary_size, settings.hidden)
        self.w1 = create_glorot_weight(settings.hidden, class_count)

    def forward(self, subgraph: TwoHopSubgraph) -> Tensor:
        (f,), (x,) = subgraph.first, subgraph.second
        return x @ self.compute_word_logits(f)

    def compute_word_logits(self, f: SparseMatrix) -> Tensor:
        return self.convolution(f).relu() @ self.w1


class Classifier(NetworkModel[Settings]):
    network: HeteGCN
    vocabulary: dict[str, int]
    idf: np.ndarray
    word_logits: np.ndarray

    def train_network(self, task: Task) -> None:
        corpus = TaskCorpus.from_task(task)
        counts = count_terms(corpus.tokens)
        self.vocabulary, self.idf = corpus.vocabulary, compute_idf(counts)
        f = SparseMatrix(add_self_loops(compute_positive_pmi(corpus.tokens, self.settings.window)), self.device)
        x = SparseMatrix(normalise_rows(compute_tf_idf(counts[: corpus.labelled_count], self.idf)), self.device)
        self.network = HeteGCN(len(self.vocabulary), task.classes, self.settings).to(self.device)
        subgraph, train_count = TwoHopSubgraph([f], [x]), len(task.labels)
        self.train_full_batch(
            task,
            lambda labels: self.compute_loss(self.network(subgraph)[:train_count], labels) + self.compute_penalty(),
            lambda: self.network(subgraph)[train_count:],
        )
        with torch.no_grad():
            self.word_logits = self.network.compute_word_logits(f).cpu().numpy()

    def compute_penalty(self) -> Tensor:
        return self.settings.gamma * self.network.w1.square().mean()

    def predict_proba(self, documents: Documents) -> np.ndarray:
        x = normalise_rows(
            compute_tf_idf(count_terms(TokenisedCorpus.from_texts(documents.words, self.vocabulary)), self.idf)
        )
        return softmax(x @ self.word_logits, axis=1)

    def save(self, directory: Path) -> None:
        (directory / "vocabulary.json").write_text(json.dumps(list(self.vocabulary)))
        np.savez(directory / "words.npz", idf=self.idf, logits=self.word_logits)

    def load(self, directory: Path) -> None:
        self.vocabulary = build_vocabulary([json.loads((directory / "vocabulary.json").read_text())])
        with np.load(directory / "words.npz", allow_pickle=False) as arrays:
            self.idf, self.word_logits = arrays["idf"], arrays["logits"]
