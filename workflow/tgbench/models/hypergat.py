"""HyperGAT: Ding, Wang, Li, Li and Liu (2020), "Be More with Less: Hypergraph Attention Networks for Inductive Text
Classification", as in the authors' code.

A document's distinct words i are the nodes. Each sentence is a hyperedge j, and so are each LDA topic's top words:

alpha_ji = softmax over the words i of j of LeakyReLU(a · [u; h_i W2])
f_j      = sum over i of alpha_ji h_i W                                      the first layer has no W
beta_ij  = softmax over the hyperedges j of i of LeakyReLU(a2 · [h_i W2; f_j W3])
h'_i     = sum over j of beta_ij f_j                                         the first layer adds an ELU
logits   = Linear(LayerNorm(mean over i of h''_i))
"""

import re
from bisect import bisect_left
from itertools import compress, count
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.corpus.documents import Documents
from tgbench.features.stop_words import mask_content_words
from tgbench.graphs.text_graph import TextGraph
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import Card, GraphSettings
from tgbench.models.common.graph import GraphModel
from tgbench.nn.edges import Edges

if TYPE_CHECKING:
    from torch_geometric.data import Batch


def split_sentences(text: str, words: list[str]) -> list[set[str]]:
    """Return the `words` of each sentence of `text`."""
    ends = [match.start() for match in re.finditer(r"(?<=[.!?])\s", text)]
    sentences, text, cursor = [set[str]() for _ in range(len(ends) + 1)], text.lower(), 0
    for word in words:
        if (start := text.find(word, cursor)) >= 0:
            cursor = start + len(word)
        sentences[bisect_left(ends, cursor)].add(word)
    return sentences


def build_hypergraphs(documents: Documents, max_words: int, topics: list[list[str]]) -> TextGraph:
    """Return each document's words, then a node for each hyperedge, with an edge to it from each of its words."""
    nodes, edges = [], []
    for text, words in zip(documents.texts, documents.words, strict=True):
        indices = {word: index for index, word in enumerate(dict.fromkeys(words[:max_words]))}
        hyperedges = [
            *filter(None, (indices.keys() & group for group in [*split_sentences(text, words[:max_words]), *topics]))
        ]
        nodes.append([*indices, *[""] * len(hyperedges)])
        edges.append([(indices[word], j) for j, group in enumerate(hyperedges, len(indices)) for word in group])
    return TextGraph.from_documents(nodes, member_of=edges)


class Settings(GraphSettings):
    document_graphs: ClassVar = {"hypergraph": build_hypergraphs}
    graph: Literal["hypergraph"] = "hypergraph"
    """The kind of graph."""
    topic_words: NonNegativeInt = 10
    """The number of top words of each LDA topic, of which there is one for each class. 0 leaves only sentences."""
    pretrained: bool = True
    """Start from the pretrained word vectors, and not from random ones."""
    hidden: PositiveInt = 100
    """The width of the second layer."""
    dropout: float = Field(default=0.3, ge=0, lt=1)
    """The dropout rate."""
    weight_decay: NonNegativeFloat = 1e-6
    """The optimiser's weight decay."""
    rate_decay: PositiveFloat = 0.1
    """The factor on the learning rate after the second epoch, and after every three more."""
    class_weight: Literal["balanced"] | dict[str, PositiveFloat] | None = "balanced"
    batch_size: PositiveInt = 8
    epochs: PositiveInt = 10


CARD = Card(
    title="HyperGAT",
    summary="Attention between a document's words and its hyperedges, which are sentences and topics",
    settings=Settings,
    graph=True,
    cost=0.3,
)


class HyperAttention(nn.Module):
    def __init__(self, input_dim: int, output_dim: int, dropout: float, transforms: bool) -> None:
        super().__init__()

        def create_parameter(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape).uniform_(-(output_dim**-0.5), output_dim**-0.5))

        self.w = create_parameter(input_dim, output_dim) if transforms else None
        self.w2, self.w3 = create_parameter(input_dim, output_dim), create_parameter(output_dim, output_dim)
        self.u, self.a, self.a2 = (create_parameter(*shape, output_dim) for shape in [(), (2,), (2,)])
        self.dropout = nn.Dropout(dropout)

    def forward(self, h: Tensor, to_hyperedges: Edges) -> Tensor:
        to_words, _ = to_hyperedges.transposed
        scores = self.u @ self.a[0] + (h @ (self.w2 @ self.a[1]))[to_hyperedges.sources]
        alpha = to_hyperedges.softmax(self.dropout(F.leaky_relu(scores, 0.2)))
        f = self.dropout(to_hyperedges.sum(alpha, h if self.w is None else h @ self.w))
        scores = (h @ (self.w2 @ self.a2[0]))[to_words.targets] + (f @ (self.w3 @ self.a2[1]))[to_words.sources]
        return to_words.sum(to_words.softmax(self.dropout(F.leaky_relu(scores, 0.2))), f)


class HyperGAT(nn.Module):
    def __init__(self, vectors: Tensor, class_count: int, settings: Settings) -> None:
        super().__init__()
        feature_dim, hidden, self.pretrained = vectors.shape[1], settings.hidden, settings.pretrained
        self.embedding = nn.Embedding(*vectors.shape)
        self.head = nn.Sequential(nn.LayerNorm(hidden, eps=1e-6), nn.Linear(hidden, class_count))
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(hidden**-0.5), hidden**-0.5)
        if self.pretrained:
            self.embedding.weight = nn.Parameter(vectors)
        self.first = HyperAttention(feature_dim, feature_dim, settings.dropout, transforms=False)
        self.second = HyperAttention(feature_dim, hidden, settings.dropout, transforms=True)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, batch: "Batch") -> Tensor:
        (words, hyperedges), node_count = batch.edge_index, len(batch.x)
        edges = Edges(hyperedges, words, (node_count, node_count))
        h = torch.where(batch.word_id[:, None] > 0, self.embedding(batch.word_id), batch.x * self.pretrained)
        h = self.second(self.dropout(F.elu(self.first(h, edges))), edges)
        # A hyperedge's own row of h is zero, so only the divisor must exclude it.
        is_word = h.new_zeros(node_count).index_fill(0, words, 1)
        sums = h.new_zeros(batch.num_graphs, h.shape[1]).index_add(0, batch.batch, h)
        word_counts = h.new_zeros(batch.num_graphs).index_add(0, batch.batch, is_word)
        return self.head(sums / word_counts.clamp(min=1)[:, None])


class Classifier(GraphModel[Settings]):
    def fit_graph_parameters(self, task: Task) -> dict[str, Any]:
        texts = [list(compress(words, mask_content_words(words))) for words in (task.train + task.unlabelled).words]
        if not (self.settings.topic_words and any(texts)):
            return {"topics": []}
        vectoriser = CountVectorizer(analyzer=list)
        lda = LatentDirichletAllocation(
            task.classes, learning_method="online", learning_offset=50, random_state=task.seed
        )
        top_words = (-lda.fit(vectoriser.fit_transform(texts)).components_).argsort()[:, : self.settings.topic_words]
        return {"topics": vectoriser.get_feature_names_out()[top_words].tolist()}

    def build(self, feature_dim: int, class_count: int) -> nn.Module:
        assert self.vectors, "settings.needs includes vectors, but self.vectors is None."
        return HyperGAT(torch.from_numpy(self.vectors.lookup(["", *self.vocabulary])), class_count, self.settings)

    def create_optimiser(self, step_count: int) -> torch.optim.Optimizer:
        settings, steps = self.settings, count()
        optimiser = torch.optim.Adam(self.network.parameters(), weight_decay=settings.weight_decay, fused=True)

        def set_learning_rate(optimiser: torch.optim.Optimizer, *_: object) -> None:
            epoch = next(steps) * settings.epochs // step_count + 1
            optimiser.param_groups[0]["lr"] = settings.learning_rate * settings.rate_decay ** (epoch // 3)

        optimiser.register_step_pre_hook(set_learning_rate)
        return optimiser
