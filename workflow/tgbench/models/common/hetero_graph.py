"""The base of networks over one graph of documents and other types of node."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tgbench.graphs.heterogeneous import HeteroAdjacency
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import TrainingSettings
from tgbench.models.common.transductive import TransductiveModel
from tgbench.models.components.task_corpus import TaskCorpus


class HeteroGraphModel[T: TrainingSettings](TransductiveModel[T]):
    """A network over a heterogeneous graph. Training and validation each use their documents' receptive field."""

    graph: HeteroAdjacency

    @abstractmethod
    def prepare_network(self, corpus: TaskCorpus, task: Task) -> nn.Module:
        """Set `graph` and the node features from `corpus`, and return the untrained network."""

    @abstractmethod
    def build_inputs(self, graph: HeteroAdjacency, document_indices: np.ndarray) -> Any:
        """Return the input, on `device`, that the network maps to the logits of `document_indices` in `graph`."""

    def create_loss_function(self, corpus: TaskCorpus, task: Task) -> Callable[[Tensor], Tensor]:
        """Return a function that maps the training labels [training documents] to one step's scalar loss."""
        training = self.build_inputs(self.graph, np.arange(len(task.train)))
        return lambda labels: self.compute_loss(self.network(training), labels)

    def train_network(self, task: Task) -> None:
        corpus = TaskCorpus.from_task(task)
        self.network = self.prepare_network(corpus, task).to(self.device)
        validation = self.build_inputs(self.graph, np.arange(len(task.train), corpus.labelled_count))
        self.train_full_batch(task, self.create_loss_function(corpus, task), lambda: self.network(validation))
        with torch.no_grad():
            self.store_predictions(
                corpus.documents, self.network(self.build_inputs(self.graph, np.arange(len(corpus.documents))))
            )
