"""TextING: Zhang et al. (2020), "Every Document Owns Its Structure: Inductive Text Classification via GNNs".

The nodes of a document are its distinct words, joined when a sliding window holds both. There are no self-loops.

h      = tanh(W_x x + b_x)                       [nodes, hidden]
a      = S h                                     S = D^-1/2 A D^-1/2       (1)
z, r   = σ(W a + U h + b)                                                  (2, 3)
h~     = tanh(W_h a + U_h (r h) + b_h)                                     (4)
h      = z h~ + (1 - z) h                        1 to 5 are one step       (5)
v      = σ(f1(h)) tanh(f2(h))                    f1 gives one number       (6)
logits = W (mean of v + max of v) + b            [classes]                 (7, 8)

Word vectors are frozen.
"""

import zlib
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from scipy import sparse
from torch import Tensor, nn

from tgbench.corpus.documents import Documents
from tgbench.features.vocabulary import build_vocabulary
from tgbench.graphs.window import normalise_adjacency
from tgbench.models.common.declaration import Card, DropRate, WordSettings
from tgbench.models.common.words import WordBatch, WordEmbedding, WordExamples, WordModel
from tgbench.nn.layers import Dropout, tanh
from tgbench.nn.onednn import OneDNNLinear
from tgbench.nn.pooling import pool_masked_max, pool_masked_mean
from tgbench.training.batching import to_device


class Settings(WordSettings):
    window: Annotated[int, Field(ge=2)] = 3
    """Two words are linked if a sliding window of this length holds both."""
    steps: PositiveInt = 2
    """The number of gated message-passing steps."""
    hidden: PositiveInt = 96
    """The width of the node states."""
    dropout: DropRate = 0.5
    """The dropout rate."""
    learning_rate: PositiveFloat = 0.005
    batch_size: PositiveInt = 256
    epochs: PositiveInt = 200
    patience: PositiveInt = 30


CARD = Card(
    title="TextING",
    summary="A gated graph network over each text's distinct words",
    settings=Settings,
    revision=1,
    word_order=False,
    graph=True,
    cost=0.5,
    megabytes=3000,
)


@dataclass(frozen=True)
class GraphBatch(WordBatch):
    """Its words are the nodes."""

    adjacency: Tensor
    """[batch, nodes, nodes]: S, zero on padding."""


@dataclass(frozen=True)
class GraphExamples(WordExamples):
    edges: sparse.csr_array
    """[documents, max nodes²]: each document's adjacency matrix as one row."""

    def build_batch(self, rows: np.ndarray) -> GraphBatch:
        nodes = super().build_batch(rows)
        edges, node_count = self.edges[rows].tocoo(), nodes.ids.shape[1]
        adjacency = torch.zeros(len(rows), node_count, node_count, device=self.device)
        flat_indices = np.ravel_multi_index((edges.row, *np.divmod(edges.col, self.max_length)), adjacency.shape)
        adjacency.view(-1).index_fill_(0, to_device(flat_indices, self.device), 1)
        return GraphBatch(**vars(nodes), adjacency=normalise_adjacency(adjacency))


def build_window_edges(texts: list[list[int]], window: int, max_node_count: int) -> sparse.csr_array:
    """Return `GraphExamples.edges` for texts whose words are given as node ids."""
    node_ids = np.array([node_id for text in texts for node_id in text], dtype=np.int64)
    document_ids = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    rows, columns = [], []
    for distance in range(1, window):
        is_edge = (document_ids[:-distance] == document_ids[distance:]) & (node_ids[:-distance] != node_ids[distance:])
        first, second = node_ids[:-distance][is_edge], node_ids[distance:][is_edge]
        rows += [document_ids[distance:][is_edge]] * 2
        columns += [first * max_node_count + second, second * max_node_count + first]
    coordinates = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array(
        (np.ones(len(coordinates[0]), dtype=bool), coordinates), shape=(len(texts), max_node_count**2)
    )


class TextING(nn.Module):
    def __init__(self, embedding: Tensor, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.steps, hidden = settings.steps, settings.hidden
        self.embedding = WordEmbedding(embedding, trainable=False)
        self.dropout = Dropout(settings.dropout)
        self.encode = OneDNNLinear(self.embedding.width, hidden)
        self.update, self.reset, self.candidate = (OneDNNLinear(2 * hidden, hidden) for _ in range(3))
        self.f1, self.f2 = nn.Linear(hidden, 1), OneDNNLinear(hidden, hidden)
        self.linear = nn.Linear(hidden, class_count)
        gates = [self.update, self.reset, self.candidate]
        for layer in [self.encode, *gates, self.f1, self.f2, self.linear]:
            # A gate holds W and U side by side, and Glorot's bound is that of each.
            for matrix in layer.weight.detach().chunk(2 if layer in gates else 1, dim=1):
                nn.init.xavier_uniform_(matrix)
            nn.init.zeros_(layer.bias)

    def forward(self, batch: GraphBatch) -> Tensor:
        h = tanh(self.encode(self.dropout(self.embedding(batch))))
        s = batch.adjacency.to(h.dtype)
        for _ in range(self.steps):
            a = self.dropout(s) @ h
            a_h = torch.cat([a, h], dim=2)
            z, r = self.update(a_h).sigmoid(), self.reset(a_h).sigmoid()
            h = h.lerp(tanh(self.candidate(torch.cat([a, r * h], dim=2))), z)
        v = self.f1(h).sigmoid() * tanh(self.f2(h))
        return self.linear(self.dropout(pool_masked_mean(v, batch.mask) + pool_masked_max(v, batch.mask)))


class Classifier(WordModel[Settings]):
    replayable = True

    def build(self, embedding: Tensor, class_count: int) -> nn.Module:
        return TextING(embedding, class_count, self.settings)

    def encode(self, documents: Documents) -> GraphExamples:
        texts = [words[: self.settings.max_words] for words in documents.words]
        vocabularies = [build_vocabulary([words]) for words in texts]
        distinct_words = [list(vocabulary) for vocabulary in vocabularies]
        # Nodes have no position in the text, so their ids are placeholders.
        nodes = super().encode(
            replace(
                documents, words=distinct_words, positions=[list(vocabulary.values()) for vocabulary in vocabularies]
            )
        )
        node_sequences = [
            [vocabulary[word] for word in words] for words, vocabulary in zip(texts, vocabularies, strict=True)
        ]
        return GraphExamples(
            **vars(nodes), edges=build_window_edges(node_sequences, self.settings.window, int(nodes.lengths.max()))
        )

    def lookup_vectors(self, words: list[str]) -> Tensor:
        """Return the vectors of `words`. An out-of-vocabulary word gets a small, deterministic random one."""
        vectors = super().lookup_vectors(words)
        for row in np.flatnonzero(~vectors.numpy().any(axis=1)):
            rng = np.random.default_rng(zlib.crc32(words[row].encode()))
            vectors[row] = torch.from_numpy(rng.uniform(-0.01, 0.01, vectors.shape[1]))
        return vectors
