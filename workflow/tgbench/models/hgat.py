"""HGAT: Hu, Yang, Shi, Ji and Li (2019), "Heterogeneous Graph Attention Networks for Semi-supervised Short Text
Classification", as in the authors' code.

The nodes are documents, LDA topics and entities. Â_tu is the block of Â from type u to type t, and
i is a node of type t with neighbours j of type u:

P_u    = X_u W_u                                                           [nodes, hidden]
e_ij   = softmax over j of LeakyReLU(a_t · P_i + a'_t · P_j)               attention to nodes
M_iu   = sum over j of ((1 - gamma) Â_ij + gamma e_ij sum of Â_tu[i]) P_j + b
mix(M) = 3 sum over u of beta_u M_iu                                       attention to types
beta   = softmax over u of LeakyReLU(c_t · [y_u; y_t]),  y_u = Linear_t(M_iu)
H      = Dropout(ReLU(mix(M)))
logits = mix(Â_tu H_u W + b')                                              [documents, classes + 2]

The two extra logits join the softmax in training, and are never a target or a prediction.

The paper links entities to Wikipedia through a web service. Here they are frequent phrases with the
mean of their words' vectors, so they bring none of Wikipedia's knowledge.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.features.stop_words import mask_content_words
from tgbench.graphs.heterogeneous import HeteroAdjacency, restrict_to_receptive_field
from tgbench.graphs.phrases import find_phrases
from tgbench.graphs.sparsify import link_most_similar_rows
from tgbench.graphs.topics import (
    DEFAULT_LDA_ITERATIONS,
    DEFAULT_MIN_DOCUMENTS,
    DEFAULT_TOPIC_COUNT,
    find_topics,
    select_common_words,
)
from tgbench.graphs.word_document import (
    add_self_loops,
    compute_tf_idf,
    count_terms,
    normalise_rows,
    normalise_symmetrically,
)
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import Card, CorpusGraphSettings, DropRate, Need, Probability
from tgbench.models.common.hetero_graph import HeteroGraphModel
from tgbench.models.components.task_corpus import TaskCorpus
from tgbench.nn.edges import Edges
from tgbench.nn.layers import Dropout
from tgbench.nn.sparse import SparseMatrix


class TopicSettings(CorpusGraphSettings):
    topics: PositiveInt = DEFAULT_TOPIC_COUNT
    """The number of LDA topics."""
    lda_iterations: PositiveInt = DEFAULT_LDA_ITERATIONS
    """The number of iterations of LDA."""
    min_documents: PositiveInt = DEFAULT_MIN_DOCUMENTS
    """A word in fewer documents than this is excluded from the topic model."""


class Settings(TopicSettings):
    phrase_documents: PositiveInt = 5
    """A phrase in fewer documents than this is not an entity."""
    phrase_pmi: float = 3.0
    """The PMI that a phrase needs to be an entity."""
    entity_cosine: Probability = 0.5
    """The cosine similarity that two linked entities need."""
    entity_neighbours: PositiveInt = 10
    """The number of most similar entities to which each entity is linked."""
    hidden: PositiveInt = 512
    """The width of the hidden layer."""
    gamma: Probability = 0.1
    """The share of attention in an edge's weight. The rest is the normalised adjacency."""
    dropout: DropRate = 0.8
    """The dropout rate."""
    learning_rate: PositiveFloat = 0.005
    weight_decay: NonNegativeFloat = 5e-6
    """The optimiser's weight decay."""
    epochs: PositiveInt = 300
    patience: PositiveInt = 300

    @property
    def needs(self) -> set[Need]:
        return {"vectors"}


CARD = Card(
    title="HGAT (offline entities)",
    summary="Attention to nodes and to their types, over one graph of documents, topics and frequent phrases",
    settings=Settings,
    revision=2,
    word_order=False,
    graph=True,
    labels_new_text=False,
    cost=0.3,
    megabytes=4000,
)

NODE_TYPES = ("document", "topic", "entity")
TYPE_ATTENTION_DIM = 50
EXTRA_LOGIT_COUNT = 2


@dataclass(frozen=True)
class Block:
    """Â_tu as a list of edges."""

    edges: Edges
    weights: Tensor
    row_sums: Tensor
    """[edges]: the sum of the weights into each edge's target."""

    @classmethod
    def from_adjacency(cls, a_hat: csr_array, device: torch.device) -> Self:
        entries = a_hat.tocoo()
        targets, sources = (torch.as_tensor(indices, dtype=torch.int64, device=device) for indices in entries.coords)
        weights = (torch.as_tensor(values, device=device) for values in (entries.data, a_hat.sum(axis=1)[entries.row]))
        return cls(Edges(targets, sources, a_hat.shape), *weights)


@dataclass(frozen=True)
class Subgraph:
    x: dict[str, SparseMatrix | Tensor]
    first: dict[tuple[str, str], Block]
    second: dict[str, SparseMatrix]
    """From each type to the documents."""


def are_types_connected(t: str, u: str) -> bool:
    """Return whether an edge can join the node types `t` and `u`. Otherwise M is zero."""
    return {t, u} != {"topic", "entity"}


def create_uniform_parameter(*shape: int) -> nn.Parameter:
    """Return a parameter of `shape`, uniform within ±1/√(its last dimension)."""
    return nn.Parameter(torch.empty(shape).uniform_(-(shape[-1] ** -0.5), shape[-1] ** -0.5))


class NodeAttention(nn.Module):
    def __init__(self, feature_dim: int, gamma: float) -> None:
        super().__init__()
        self.a_target, self.a_source = (
            nn.Parameter(nn.init.xavier_normal_(torch.empty(feature_dim, 1), gain=2**0.5).flatten()) for _ in range(2)
        )
        self.gamma = gamma

    def forward(self, p_t: Tensor, p_u: Tensor, a_hat: Block) -> Tensor:
        edges = a_hat.edges
        scores = (p_t @ self.a_target).index_select(0, edges.targets)
        scores = scores + (p_u @ self.a_source).index_select(0, edges.sources)
        e = edges.softmax(F.leaky_relu(scores, 0.2))
        return edges.sum((1 - self.gamma) * a_hat.weights + self.gamma * e * a_hat.row_sums, p_u)


class TypeAttention(nn.Module):
    def __init__(self, feature_dim: int, target_type: str) -> None:
        super().__init__()
        self.linear = nn.Linear(feature_dim, TYPE_ATTENTION_DIM)
        self.c = nn.Parameter(torch.empty(2, TYPE_ATTENTION_DIM).uniform_(-1, 1))
        self.target_type_index = NODE_TYPES.index(target_type)

    def forward(self, m: Tensor) -> Tensor:
        """[types, nodes, width] to [nodes, width]."""
        # c · Linear(M), multiplied out from the left so that y is never formed.
        scores = F.linear(m, self.c @ self.linear.weight, self.c @ self.linear.bias)
        beta = F.leaky_relu(scores[..., :1] + scores[self.target_type_index, :, 1:]).softmax(dim=0)
        return (len(NODE_TYPES) * beta * m).sum(dim=0)


class HGAT(nn.Module):
    def __init__(self, feature_dims: dict[str, int], class_count: int, settings: Settings) -> None:
        super().__init__()
        hidden, output_dim = settings.hidden, class_count + EXTRA_LOGIT_COUNT
        self.w0 = nn.ParameterDict({u: create_uniform_parameter(feature_dims[u], hidden) for u in NODE_TYPES})
        self.b0, self.w1, self.b1 = (
            create_uniform_parameter(hidden),
            create_uniform_parameter(hidden, output_dim),
            create_uniform_parameter(output_dim),
        )
        self.to_nodes = nn.ModuleDict({t: NodeAttention(hidden, settings.gamma) for t in NODE_TYPES})
        self.to_types = nn.ModuleDict({t: TypeAttention(hidden, t) for t in NODE_TYPES})
        self.output = TypeAttention(output_dim, "document")
        self.dropout = Dropout(settings.dropout)

    def forward(self, graph: Subgraph) -> Tensor:
        p = {u: graph.x[u] @ self.w0[u] for u in NODE_TYPES}
        h = {}
        for t in NODE_TYPES:
            p_t = p[t][: graph.first[t, t].edges.shape[0]]
            messages = {
                u: self.to_nodes[t](p_t, p[u], graph.first[t, u]) + self.b0
                for u in NODE_TYPES
                if are_types_connected(t, u)
            }
            m = torch.stack([messages[u] if u in messages else torch.zeros_like(messages[t]) for u in NODE_TYPES])
            h[t] = self.dropout(self.to_types[t](m).relu())
        logits = self.output(torch.stack([graph.second[u] @ (h[u] @ self.w1) for u in NODE_TYPES]) + self.b1)
        return logits if self.training else logits[:, :-EXTRA_LOGIT_COUNT]


def build_hetero_adjacency(
    document_topic: csr_array, document_entity: csr_array, entity_entity: csr_array
) -> HeteroAdjacency:
    """Return Â of the undirected, unweighted graph, split into a block for each pair of joined types."""
    edges = sparse.block_array(
        [
            [None, document_topic, document_entity],
            [document_topic.T, None, None],
            [document_entity.T, None, entity_entity + entity_entity.T],
        ],
        format="csr",
    )
    a_hat = normalise_symmetrically(add_self_loops(edges.sign()))
    bounds = np.cumsum([0, *document_topic.shape, document_entity.shape[1]])
    spans = {node_type: slice(*indices) for node_type, indices in zip(NODE_TYPES, pairwise(bounds), strict=True)}
    return {(t, u): a_hat[spans[t], spans[u]] for t in NODE_TYPES for u in NODE_TYPES if are_types_connected(t, u)}


class Classifier(HeteroGraphModel[Settings]):
    features: dict[str, csr_array | np.ndarray]

    def prepare_network(self, corpus: TaskCorpus, task: Task) -> nn.Module:
        assert task.vectors, "settings.needs includes vectors, but task.vectors is None."
        settings, counts = self.settings, count_terms(corpus.tokens)
        counts = counts[:, select_common_words(counts, corpus.vocabulary, settings.min_documents)]
        document_topic, topics = find_topics(counts, settings.topics, settings.lda_iterations, task.seed)
        document_entity, entity_word = find_phrases(
            corpus.tokens, mask_content_words(corpus.vocabulary), settings.phrase_documents, settings.phrase_pmi
        )
        entities = F.normalize(torch.from_numpy(entity_word @ task.vectors.lookup(list(corpus.vocabulary)))).numpy()
        entity_entity = link_most_similar_rows(entities, settings.entity_neighbours, settings.entity_cosine)
        # Every type's features have an L1 norm of one. At unit length, entities would outweigh a text's own words.
        entities = F.normalize(torch.from_numpy(entities), p=1).numpy()
        self.graph = build_hetero_adjacency(document_topic, document_entity, entity_entity)
        self.features = {"document": normalise_rows(compute_tf_idf(counts)), "topic": topics, "entity": entities}
        return HGAT({node_type: x.shape[1] for node_type, x in self.features.items()}, task.classes, settings)

    def build_inputs(self, graph: HeteroAdjacency, document_indices: np.ndarray) -> Subgraph:
        field, device = restrict_to_receptive_field(graph, document_indices, layer_count=2), self.device
        first, second = field.layers
        rows = {node_type: x[field.nodes[node_type]] for node_type, x in self.features.items()}
        return Subgraph(
            x={
                node_type: SparseMatrix(x, device) if sparse.issparse(x) else torch.as_tensor(x, device=device)
                for node_type, x in rows.items()
            },
            first={types: Block.from_adjacency(block, device) for types, block in first.items()},
            second={source: SparseMatrix(block, device) for (_, source), block in second.items()},
        )

    def create_optimiser(self, step_count: int) -> torch.optim.Optimizer:
        learning_rate, weight_decay = self.settings.learning_rate, self.settings.weight_decay
        return torch.optim.Adam(self.network.parameters(), lr=learning_rate, weight_decay=weight_decay, fused=True)
