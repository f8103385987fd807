"""InducT-GCN: Wang, Han and Poon (2022), "InducT-GCN: Inductive Graph Convolutional Networks for Text Classification".

Â      = TextGCN's, over the training and validation documents and their words    [nodes, nodes]
X      = one-hot for a word, TF-IDF / length for a document                       [nodes, words]
H      = ReLU(Â Dropout(X W0) + b0)                                               [nodes, hidden]
logits = Â Dropout(H) W1 + b1                                                     [documents, classes]

A new document aggregates its words and changes nothing in the graph. With its features x, its edges
t to the words and its loop s:

h      = ReLU((t + s x) W0 + b0)
logits = (t H[words] + s h) W1 + b1

Validation documents are labelled as new ones.
"""

import json
from collections import Counter
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from safetensors.torch import load_file, save_file
from scipy import sparse
from scipy.sparse import csr_array
from torch import Tensor, nn

from tgbench.corpus.documents import Documents
from tgbench.errors import InputError
from tgbench.features.stop_words import mask_content_words
from tgbench.features.vocabulary import build_vocabulary
from tgbench.graphs.word_document import (
    TokenisedCorpus,
    add_self_loops,
    build_corpus_edges,
    compute_idf,
    compute_positive_pmi,
    compute_tf_idf,
    count_terms,
    normalise_rows,
    normalise_symmetrically,
)
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import Card, DropRate, TrainingSettings
from tgbench.models.common.network import NetworkModel
from tgbench.nn.layers import Dropout
from tgbench.nn.sparse import SparseMatrix, create_glorot_weight
from tgbench.nn.two_hop import TwoHopSubgraph
from tgbench.training.history import EarlyStopping, StoppingRule


class Settings(TrainingSettings):
    min_count: PositiveInt = 2
    """A word that occurs fewer times is not a node."""
    window: Annotated[int, Field(ge=2)] = 20
    """The length in words of the sliding window in which PMI is counted."""
    normalise_new: bool = True
    """Scale a new document's edges as Â's are. The released code leaves them raw, unlike those it trains on."""
    hidden: PositiveInt = 200
    """The width of the hidden layer."""
    dropout: DropRate = 0.5
    """The dropout rate."""
    learning_rate: PositiveFloat = 0.02
    epochs: PositiveInt = 200


CARD = Card(
    title="InducT-GCN",
    summary="Two graph convolutions over the training documents and their words, to which a new text is attached",
    settings=Settings,
    revision=1,
    word_order=False,
    graph=True,
    cost=0.035,
)


@dataclass(frozen=True)
class NewDocuments:
    x: SparseMatrix
    t: SparseMatrix
    s: Tensor
    """[documents, 1]."""


class InductGCN(nn.Module):
    word_logits: Tensor
    """H[words] W1, which is all that a new document needs of the graph."""

    def __init__(self, vocabulary_size: int, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.w0, self.w1 = (
            create_glorot_weight(vocabulary_size, settings.hidden),
            create_glorot_weight(settings.hidden, class_count),
        )
        self.b0, self.b1 = nn.Parameter(torch.zeros(settings.hidden)), nn.Parameter(torch.zeros(class_count))
        self.dropout = Dropout(settings.dropout)
        self.register_buffer("word_logits", torch.zeros(vocabulary_size, class_count))

    def forward(self, x: SparseMatrix, a_hat: TwoHopSubgraph) -> Tensor:
        return a_hat.second[0] @ (self.dropout(self.compute_hidden_states(x, a_hat.first[0])) @ self.w1) + self.b1

    def compute_hidden_states(self, x: SparseMatrix, a_hat: SparseMatrix) -> Tensor:
        return (a_hat @ self.dropout(x @ self.w0) + self.b0).relu()

    def classify_new_documents(self, documents: NewDocuments) -> Tensor:
        h = (documents.t @ self.w0 + documents.s * (documents.x @ self.w0) + self.b0).relu()
        return documents.t @ self.word_logits + documents.s * (h @ self.w1) + self.b1


class Classifier(NetworkModel[Settings]):
    network: InductGCN
    vocabulary: dict[str, int]
    idf: np.ndarray
    degrees: np.ndarray
    """[words]: each word's degree in A + I."""

    def train_network(self, task: Task) -> None:
        settings, device = self.settings, self.device
        texts = task.train.words + task.validation.words
        self.vocabulary = build_content_vocabulary(texts, settings.min_count)
        tokens = TokenisedCorpus.from_texts(texts, self.vocabulary)
        counts = count_terms(tokens)
        self.idf = compute_idf(counts)
        a = add_self_loops(
            build_corpus_edges(
                compute_tf_idf(counts), compute_positive_pmi(tokens, settings.window, count_repeats=False)
            )
        )
        self.degrees, a_hat = a.sum(axis=1)[len(texts) :], normalise_symmetrically(a)
        one_hot = sparse.eye_array(tokens.vocabulary_size, dtype=np.float32, format="csr")
        x = SparseMatrix(sparse.vstack([self.compute_features(counts), one_hot], format="csr"), device)
        word_rows, validation = SparseMatrix(a_hat[len(texts) :], device), self.attach_documents(task.validation)
        training = TwoHopSubgraph.from_graphs(len(task.train), [a_hat], device)
        self.network = network = InductGCN(tokens.vocabulary_size, task.classes, settings).to(device)

        def compute_validation_logits() -> Tensor:
            network.word_logits = network.compute_hidden_states(x, word_rows) @ network.w1
            return network.classify_new_documents(validation)

        self.train_full_batch(
            task, lambda labels: self.compute_loss(network(x, training), labels), compute_validation_logits
        )

    def create_stopping_rule(self) -> StoppingRule:
        return EarlyStopping(self.settings.patience, monitor="loss")

    def compute_features(self, counts: csr_array) -> csr_array:
        return compute_tf_idf(normalise_rows(counts), self.idf)

    def attach_documents(self, documents: Documents) -> NewDocuments:
        counts = count_terms(TokenisedCorpus.from_texts(documents.words, self.vocabulary))
        t, s = compute_tf_idf(counts, self.idf), np.ones(len(documents), dtype=np.float32)
        if self.settings.normalise_new:
            s /= 1 + t.sum(axis=1)
            t.data *= np.sqrt(s.repeat(np.diff(t.indptr)) / self.degrees[t.indices])
        x = SparseMatrix(self.compute_features(counts), self.device)
        return NewDocuments(x, SparseMatrix(t, self.device), torch.as_tensor(s[:, None], device=self.device))

    @torch.no_grad()
    def predict_proba(self, documents: Documents) -> np.ndarray:
        return self.network.classify_new_documents(self.attach_documents(documents)).softmax(dim=1).cpu().numpy()

    def save(self, directory: Path) -> None:
        (directory / "vocabulary.json").write_text(json.dumps(list(self.vocabulary)))
        np.savez(directory / "words.npz", idf=self.idf, degrees=self.degrees)
        save_file(self.network.state_dict(), directory / "network.safetensors")

    def load(self, directory: Path) -> None:
        self.vocabulary = build_vocabulary([json.loads((directory / "vocabulary.json").read_text())])
        with np.load(directory / "words.npz", allow_pickle=False) as arrays:
            self.idf, self.degrees = arrays["idf"], arrays["degrees"]
        weights = load_file(directory / "network.safetensors")
        self.network = InductGCN(len(self.vocabulary), len(weights["b1"]), self.settings).to(self.device).eval()
        self.network.load_state_dict(weights)


def build_content_vocabulary(texts: list[list[str]], min_count: int) -> dict[str, int]:
    """Return the index of each content word that occurs at least `min_count` times in `texts`."""
    frequent_words = [word for word, count in Counter(chain.from_iterable(texts)).items() if count >= min_count]
    vocabulary = build_vocabulary([list(compress(frequent_words, mask_content_words(frequent_words)))])
    if not vocabulary:
        raise InputError(f"Only stop words occur {min_count} times or more in the labelled texts. Lower min_count.")
    return vocabulary
