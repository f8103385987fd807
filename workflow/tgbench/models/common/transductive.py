"""The base class of networks that classify only the documents in their training graph."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from tgbench.corpus.documents import Documents
from tgbench.corpus.text_index import TextIndex
from tgbench.errors import InputError
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import TrainingSettings
from tgbench.models.common.network import NetworkModel
from tgbench.models.components.task_corpus import TaskCorpus
from tgbench.nn.two_hop import TwoHopSubgraph


class TransductiveModel[T: TrainingSettings](NetworkModel[T]):
    """A network that can label only the texts that are nodes of its graph.

    It stores only their `probabilities` [documents, classes], indexed by a digest of each text.
    """

    text_index: TextIndex
    probabilities: np.ndarray

    def train_on_graphs(self, graphs: Sequence[csr_array], corpus: TaskCorpus, task: Task) -> None:
        """Train a `network` that maps a `TwoHopSubgraph` to its documents' logits, and store its predictions.

        Args:
            graphs: Each graph's Â, [nodes, nodes], over the same nodes. The documents of `corpus` come first.
            corpus: All documents of `task`.
            task: The source of the training and validation labels.
        """
        subgraph, train_count = TwoHopSubgraph.from_graphs(corpus.labelled_count, graphs, self.device), len(task.labels)
        self.train_full_batch(
            task,
            lambda labels: self.compute_loss(self.network(subgraph)[:train_count], labels),
            lambda: self.network(subgraph)[train_count:],
        )
        subgraph = TwoHopSubgraph.from_graphs(len(corpus.documents), graphs, self.device)
        with torch.no_grad():
            self.store_predictions(corpus.documents, self.network(subgraph))

    def store_predictions(self, documents: Documents, logits: Tensor) -> None:
        """Store the softmax of `logits` [documents, classes] for all `documents` of the graph, after training."""
        self.text_index, self.probabilities = TextIndex.from_texts(documents.texts), logits.softmax(dim=1).cpu().numpy()

    def predict_proba(self, documents: Documents) -> np.ndarray:
        # The last duplicate of a text is used. A training node has learnt its own label, which must not
        # be returned for a test text that duplicates it.
        rows = self.text_index.find_rows(documents.texts)
        # An empty text is not a node unless it has a label, and is evidence of no class.
        is_empty = (rows < 0) & np.array([not text for text in documents.texts], bool)
        if new_text_count := np.count_nonzero((rows < 0) & ~is_empty):
            raise InputError(
                f"This model can label only texts that were in its graph when it was trained, and {new_text_count} of "
                f"these {len(rows)} were not. Train it again with them as unlabelled rows, or use a model that "
                "labels new text, such as knn-smooth, induct-gcn, esgnn or tfidf-svm."
            )
        return np.where(is_empty[:, None], self.probabilities.mean(axis=0), self.probabilities[rows])

    def save(self, directory: Path) -> None:
        np.savez(directory / "nodes.npz", digests=self.text_index.digests, probabilities=self.probabilities)

    def load(self, directory: Path) -> None:
        with np.load(directory / "nodes.npz", allow_pickle=False) as arrays:
            self.text_index, self.probabilities = TextIndex(arrays["digests"]), arrays["probabilities"]
