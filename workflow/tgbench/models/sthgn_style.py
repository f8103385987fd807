"""Our own design after the abstract of STHGN (Cao et al. 2023, doi 10.1111/exsy.13249). It is not their model.

The abstract describes a heterogeneous graph, an encoder with self-attention, and self-supervision
from internal and external similarities among texts. No code is public. Every choice below is ours,
so its scores say nothing about theirs.

h     = HGT over `hgt`'s graph and `hgat`'s topics                   [documents, hidden]
z     = MLP(h), of unit length
L(z') = mean over i of -ln softmax over j of (z_i · z'_j / temperature), at j = i
loss  = cross-entropy + weight · (L(internal) + L(external))

i and j run over documents sampled at each step. A document's internal positive is itself in a graph
with some edges dropped, and its external positive one of its nearest documents by TF-IDF cosine.
"""

from collections.abc import Callable

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.graphs.construction import add_topic_nodes
from tgbench.graphs.heterogeneous import drop_edges
from tgbench.graphs.sparsify import link_most_similar_rows
from tgbench.graphs.text_graph import TextGraph
from tgbench.graphs.word_document import compute_tf_idf, count_terms
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import Card, DropRate
from tgbench.models.components.task_corpus import TaskCorpus
from tgbench.models.hgat import TopicSettings
from tgbench.models.hgt import HGT, HGTModel, Relation
from tgbench.models.hgt import Settings as HGTSettings


class Settings(HGTSettings, TopicSettings):
    contrast_weight: NonNegativeFloat = 0.1
    """The weight of the two contrastive losses."""
    temperature: PositiveFloat = 0.5
    """The temperature of the contrastive losses."""
    sample: PositiveInt = 1024
    """The number of documents in each step's contrastive loss."""
    edge_dropout: DropRate = 0.2
    """The fraction of edges dropped from the graph that gives a document's internal positive."""
    document_neighbours: PositiveInt = 5
    """The number of nearest documents by TF-IDF cosine from which the external positive is drawn."""


CARD = Card(
    title="STHGN-style (our design)",
    summary="HGT over documents, words and topics, with two contrastive losses; our guess from STHGN's abstract",
    settings=Settings,
    revision=1,
    word_order=False,
    graph=True,
    labels_new_text=False,
    cost=2,
    megabytes=4000,
)


class ContrastiveHGT(HGT):
    def __init__(
        self, feature_dims: dict[str, int], relations: list[Relation], class_count: int, settings: Settings
    ) -> None:
        super().__init__(feature_dims, relations, class_count, settings)
        hidden = settings.hidden
        self.projection = nn.Sequential(nn.Linear(hidden, hidden), nn.ELU(), nn.Linear(hidden, hidden))
        self.temperature = settings.temperature

    def compute_contrastive_loss(self, h: Tensor, positives: Tensor) -> Tensor:
        """Return InfoNCE: row i of `positives` is the positive for row i of `h`, and the other rows are negatives."""
        z, z_positives = (F.normalize(self.projection(states)) for states in (h, positives))
        return F.cross_entropy(z @ z_positives.T / self.temperature, torch.arange(len(z), device=z.device))


def sample_positives(neighbours: csr_array, document_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random neighbour of each of `document_indices`, or the document itself if it has none."""
    starts, counts = neighbours.indptr[document_indices], np.diff(neighbours.indptr)[document_indices]
    positives, has_neighbours = document_indices.copy(), counts > 0
    positives[has_neighbours] = neighbours.indices[starts[has_neighbours] + rng.integers(counts[has_neighbours])]
    return positives


class Classifier(HGTModel[Settings]):
    network: ContrastiveHGT

    def build_graph(self, corpus: TaskCorpus, seed: int) -> TextGraph:
        settings, graph = self.settings, super().build_graph(corpus, seed)
        return add_topic_nodes(graph, settings.topics, settings.lda_iterations, settings.min_documents, seed)

    def create_network(self, feature_dims: dict[str, int], relations: list[Relation], class_count: int) -> nn.Module:
        return ContrastiveHGT(feature_dims, relations, class_count, self.settings)

    def create_loss_function(self, corpus: TaskCorpus, task: Task) -> Callable[[Tensor], Tensor]:
        settings, network, document_count = self.settings, self.network, len(corpus.documents)
        neighbours = link_most_similar_rows(compute_tf_idf(count_terms(corpus.tokens)), settings.document_neighbours)
        rng = np.random.default_rng(task.seed)

        def compute_step_loss(labels: Tensor) -> Tensor:
            sample = rng.choice(document_count, min(settings.sample, document_count), replace=False)
            groups = np.arange(len(labels)), sample, sample_positives(neighbours, sample, rng)
            # One forward pass computes all three groups, whose receptive fields mostly overlap.
            distinct_indices, rows = np.unique(np.concatenate(groups), return_inverse=True)
            states = network.encode_documents(self.build_inputs(self.graph, distinct_indices))
            states = states.index_select(0, torch.as_tensor(rows, device=self.device))
            labelled, h, external = states.split([len(group) for group in groups])
            internal = network.encode_documents(
                self.build_inputs(drop_edges(self.graph, settings.edge_dropout, rng), sample)
            )
            contrastive_loss = network.compute_contrastive_loss(h, internal) + network.compute_contrastive_loss(
                h, external
            )
            return self.compute_loss(network.linear(labelled), labels) + settings.contrast_weight * contrastive_loss

        return compute_step_loss
