"""SimSTC: Liu, Giunchiglia, Huang, Li, Feng and Guan (2025), "A Simple Graph Contrastive Learning Framework for Short
Text Classification", as in the authors' code.

Each view v has a graph A_v over part-of-speech tags, words or entities, and weights T_v from documents to its nodes:

H_v    = Dropout(A_v A_v X_v W_v W'_v)          A_v has self-loops and is not normalised; X_v = I, except for entities
Z_v    = normalise(T_v H_v)                     H_word is first concatenated with the word vectors
logits = normalise(MLP([Z_tag; Z_word; Z_entity]))
loss   = cross-entropy + alpha NT-Xent(MLP(Z_tag), MLP'(Z_word))

The paper's entities and their vectors are from the knowledge base NELL. Here they are frequent phrases with the mean
of their words' vectors, so they bring none of its knowledge.
"""

from collections import Counter
from itertools import chain, combinations, compress
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.corpus.documents import Documents
from tgbench.features.stop_words import mask_content_words
from tgbench.features.vectors import WordVectors
from tgbench.features.vocabulary import build_vocabulary
from tgbench.graphs.phrases import find_phrases
from tgbench.graphs.sparsify import link_most_similar_rows
from tgbench.graphs.text_graph import TextGraph
from tgbench.graphs.word_document import TokenisedCorpus, compute_positive_pmi, count_terms
from tgbench.models.common.declaration import Card, GraphSettings, Need
from tgbench.models.common.graph import GraphModel
from tgbench.nn.edges import Edges

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

VIEWS = ("tag", "word", "entity")


def build_views(
    documents: Documents,
    vectors: WordVectors,
    window: int,
    neighbours: int,
    min_count: int,
    drop_stop_words: bool,
    phrase_documents: int,
    phrase_pmi: float,
) -> TextGraph:
    """Return the graph A_v of each view without its self-loops, and the edges T_v from its nodes to the documents."""
    assert documents.tags is not None, "settings.needs includes tags, but documents.tags is None."
    counts = Counter(chain.from_iterable(documents.words))
    vocabulary, is_content_word = build_vocabulary([list(counts)]), mask_content_words(counts)
    is_node = (is_content_word | (not drop_stop_words)) & (np.array(list(counts.values())) >= min_count)
    # Each view needs a node, even in a corpus too small for the filter.
    words = list(compress(counts, is_node)) or list(counts)
    edges = {}
    for view, texts, nodes in ("tag", documents.tags, documents.tags), ("word", documents.words, [words]):
        tokens = TokenisedCorpus.from_texts(texts, build_vocabulary(nodes))
        edges["document", view] = TfidfTransformer().fit_transform(count_terms(tokens))
        edges[view, view] = compute_positive_pmi(tokens, window, count_repeats=False)
    tokens = TokenisedCorpus.from_texts(documents.words, vocabulary)
    edges["document", "entity"], entity_words = find_phrases(tokens, is_content_word, phrase_documents, phrase_pmi)
    cosines = link_most_similar_rows(entity_words @ vectors.lookup(list(vocabulary)), neighbours)
    edges["entity", "entity"] = cosines.maximum(cosines.T)
    word_contents = sparse.eye_array(len(vocabulary), format="csr")[[vocabulary[word] for word in words]]
    contents = {
        "document": edges["document", "word"] @ word_contents,
        "tag": sparse.csr_array((edges["tag", "tag"].shape[0], len(vocabulary))),
        "word": word_contents,
        "entity": entity_words,
    }
    return TextGraph(list(vocabulary), contents, edges, fixed_edges=[("document", view) for view in VIEWS])


class Settings(GraphSettings):
    corpus_graphs: ClassVar = {"views": build_views}
    graph: Literal["views"] = "views"
    """The kind of graph."""
    window: int = Field(default=5, ge=2)
    """The length of the sliding window of PMI, over words and over tags."""
    neighbours: PositiveInt = 10
    """The number of most similar entities to which each entity is linked."""
    min_count: PositiveInt = 5
    """A word that occurs fewer times is not in the word graph."""
    drop_stop_words: bool = True
    """Leave stop words and punctuation out of the word graph."""
    phrase_documents: PositiveInt = 5
    """A phrase in fewer documents than this is not an entity."""
    phrase_pmi: float = 3.0
    """The PMI that a phrase needs to be an entity."""
    hidden: PositiveInt = 128
    """The width of every layer."""
    dropout: float = Field(default=0.7, ge=0, lt=1)
    """The dropout rate."""
    alpha: NonNegativeFloat = 1.0
    """The weight of the contrastive loss."""
    temperature: PositiveFloat = 0.5
    """The temperature of the contrastive loss."""
    contrast_all_views: bool = False
    """Sum the contrastive loss over all three pairs of views. The released code returns after tags and words."""
    contrast_documents: int = Field(default=2048, ge=2)
    """Each step contrasts a random sample of this many documents. Its cost grows with their square."""
    weight_decay: NonNegativeFloat = 5e-4
    """The optimiser's weight decay."""
    epochs: PositiveInt = 500
    patience: PositiveInt = 500

    @property
    def needs(self) -> set[Need]:
        return {"vectors", "tags"}


CARD = Card(
    title="SimSTC (offline entities)",
    summary="Contrastive learning between views of a text, from graphs of words, tags and frequent phrases",
    settings=Settings,
    graph=True,
    labels_new_text=False,
    cost=2,
    megabytes=3000,
)


def create_mlp(input_dim: int, hidden: int, output_dim: int) -> nn.Module:
    """Return two linear layers. Their batch normalisation uses the statistics of its input in evaluation too."""
    norm = nn.BatchNorm1d(hidden, track_running_stats=False)
    return nn.Sequential(nn.Linear(input_dim, hidden), norm, nn.ReLU(), nn.Linear(hidden, output_dim))


def compute_nt_xent(p: Tensor, q: Tensor, temperature: float) -> Tensor:
    """Return the loss of identifying each row's partner among all other rows of `p` and `q` [documents, hidden]."""
    z = F.normalize(torch.cat([p, q]))
    similarities = (z / temperature) @ z.T
    # The softmax and its gradient are 0 at -inf, so autograd need not track this write, and saves a copy of the matrix.
    similarities.detach().fill_diagonal_(-torch.inf)
    return F.cross_entropy(similarities, torch.arange(len(z), device=z.device).roll(len(p)))


class SimSTC(nn.Module):
    def __init__(self, graph: "HeteroData", feature_dim: int, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.settings, hidden = settings, settings.hidden

        def create_weight(row_count: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(row_count, hidden).uniform_(-(hidden**-0.5), hidden**-0.5))

        self.w = nn.ParameterDict({v: create_weight(feature_dim if v == "entity" else len(graph[v].x)) for v in VIEWS})
        self.w2 = nn.ParameterDict({v: create_weight(hidden) for v in VIEWS})
        self.classifier = create_mlp(3 * hidden + feature_dim, hidden, class_count)
        self.projector = create_mlp(hidden, hidden, hidden)
        self.word_projector = create_mlp(hidden + feature_dim, hidden, hidden)
        self.edges = {
            (source, target): Edges(edge_index[1], edge_index[0], (len(graph[target].x), len(graph[source].x)))
            for (source, _, target), edge_index in graph.edge_index_dict.items()
        }

    def forward(self, graph: "HeteroData") -> tuple[Tensor, Tensor | None]:
        def propagate(h: Tensor, source: str, target: str) -> Tensor:
            return self.edges[source, target].sum(graph[source, "to", target].edge_weight, h)

        z = {}
        for v in VIEWS:
            h = F.normalize(graph[v].x) @ self.w[v] if v == "entity" else self.w[v]
            h = (h + propagate(h, v, v)) @ self.w2[v]
            h = propagate(F.dropout(h + propagate(h, v, v), self.settings.dropout, self.training), v, "document")
            # A document's x is T_word times the word vectors.
            z[v] = F.normalize(torch.cat([h, graph["document"].x], dim=1) if v == "word" else h)
        logits = F.normalize(self.classifier(torch.cat(list(z.values()), dim=1)))
        return logits, self.compute_contrastive_loss(z) if self.training and self.settings.alpha else None

    def compute_contrastive_loss(self, z: dict[str, Tensor]) -> Tensor:
        """Return the weighted loss between the views `z`, each [documents, width]."""
        settings, views = self.settings, VIEWS if self.settings.contrast_all_views else VIEWS[:2]
        rows = torch.randperm(len(z["word"]), device=z["word"].device)[: settings.contrast_documents]
        projections = [(self.word_projector if v == "word" else self.projector)(z[v][rows]) for v in views]
        losses = [compute_nt_xent(p, q, settings.temperature) for p, q in combinations(projections, 2)]
        return settings.alpha * torch.stack(losses).sum()


class Classifier(GraphModel[Settings]):
    def build(self, feature_dim: int, class_count: int) -> nn.Module:
        return SimSTC(self.graph, feature_dim, class_count, self.settings)

    def create_optimiser(self, step_count: int) -> torch.optim.Optimizer:
        learning_rate, weight_decay = self.settings.learning_rate, self.settings.weight_decay
        return torch.optim.Adam(self.network.parameters(), lr=learning_rate, weight_decay=weight_decay, fused=True)
