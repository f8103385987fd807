"""The base of PyTorch Geometric networks over any of the kinds of graph."""

import copy
import json
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from tgbench.corpus.documents import Documents
from tgbench.errors import InputError
from tgbench.features.vectors import WordVectors
from tgbench.graphs.construction import build_graph
from tgbench.graphs.controls import apply_edge_control
from tgbench.graphs.geometric import NO_LABEL, DocumentGraphs, compute_node_features, create_corpus_data, create_masks
from tgbench.graphs.text_graph import TextGraph
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import GraphSettings
from tgbench.models.common.minibatch import MinibatchModel
from tgbench.models.common.transductive import TransductiveModel

if TYPE_CHECKING:
    from tgbench.nn.pyg import Data, HeteroData


class GraphModel[S: GraphSettings](MinibatchModel[S], TransductiveModel[S]):
    """A network over the graph that `settings.graph` names. Subclasses implement `build`.

    Graphs of documents are trained on in minibatches, and the model labels new text. The graph of a corpus is
    trained on with one step per epoch, and the model labels only the texts in it.

    Attributes:
        graph: The graph of the corpus, from the call of `build` on. Its `y` is -1 outside `train_mask`.
    """

    homogeneous = False
    """Whether the "heterogeneous" graph is passed as a `Data`, like the other graphs of a corpus."""

    graph: "Data | HeteroData"
    vectors: WordVectors
    class_count: int
    seed: int

    def __init__(self, settings: S, device: str = "cpu") -> None:
        if not isinstance(settings, GraphSettings):
            raise InputError(f"The Settings of a GraphModel must extend GraphSettings, got {type(settings).__bases__}.")
        super().__init__(settings, device)

    @abstractmethod
    def build(self, feature_dim: int, class_count: int) -> nn.Module:
        """Create the untrained network.

        Args:
            feature_dim: The number of columns of `x`, for every node type.
            class_count: The number of classes.

        Returns:
            A module that maps a `Batch` of documents' graphs to logits [graphs, classes]; or the graph of a corpus
            to logits [nodes, classes] or [documents, classes], of which the documents' rows come first.
        """

    def train_network(self, task: Task) -> None:
        self.class_count, self.seed = task.classes, task.seed
        if self.settings.is_corpus_graph:
            self._train_on_corpus(task)
        else:
            super().train_network(task)

    def start(self, task: Task) -> nn.Module:
        assert task.vectors, "settings.needs includes vectors, but task.vectors is None."
        self.vectors = task.vectors
        return self._create_network(self.vectors.width)

    def encode(self, documents: Documents) -> DocumentGraphs:
        return DocumentGraphs.from_graph(self._prepare_graph(documents), self.vectors, self.device)

    def predict_proba(self, documents: Documents) -> np.ndarray:
        if self.settings.is_corpus_graph:
            return TransductiveModel.predict_proba(self, documents)
        return super().predict_proba(documents)

    def save(self, directory: Path) -> None:
        if self.settings.is_corpus_graph:
            TransductiveModel.save(self, directory)
            return
        (directory / "graph.json").write_text(json.dumps({"classes": self.class_count, "seed": int(self.seed)}))
        self.vectors.save(directory / "vectors")
        self.save_network(directory)

    def load(self, directory: Path) -> None:
        if self.settings.is_corpus_graph:
            TransductiveModel.load(self, directory)
            return
        metadata = json.loads((directory / "graph.json").read_text())
        self.class_count, self.seed = metadata["classes"], metadata["seed"]
        self.vectors = WordVectors.load(directory / "vectors")
        self.load_network(self._create_network(self.vectors.width), directory)

    def _train_on_corpus(self, task: Task) -> None:
        parts = {"train": task.train, "validation": task.validation, "unlabelled": task.unlabelled, "test": task.test}
        documents = self._add_embeddings(task.train + task.validation + task.unlabelled + task.test, task)
        structure = self._prepare_graph(documents, task.graph)
        features = compute_node_features(structure, task.vectors, documents.embeddings)
        train_count, labelled_count = len(task.train), len(task.train) + len(task.validation)
        attributes = create_masks(np.repeat(list(parts), list(map(len, parts.values()))))
        attributes["y"] = np.pad(task.labels, (0, len(documents) - train_count), constant_values=NO_LABEL)
        homogeneous = self.homogeneous or self.settings.graph != "heterogeneous"
        self.graph = create_corpus_data(structure, features, attributes, homogeneous).to(self.device)
        self.network = self._create_network(features["document"].shape[1]).to(self.device)

        def compute_logits() -> Tensor:
            # A shallow copy, because a network may assign to the attributes of its input.
            return self.network(copy.copy(self.graph))[: len(documents)]

        self.train_full_batch(
            task,
            lambda labels: self.compute_loss(compute_logits()[:train_count], labels),
            lambda: compute_logits()[train_count:labelled_count],
        )
        with torch.no_grad():
            self.store_predictions(documents, compute_logits())

    def _add_embeddings(self, documents: Documents, task: Task) -> Documents:
        if "embeddings" not in self.settings.needs or documents.embeddings is not None:
            return documents
        from tgbench.features.frozen_encoder import FrozenEncoder

        assert task.encoder, "settings.needs includes encoder, but task.encoder is None."
        settings = self.settings
        encoder = FrozenEncoder(task.encoder, settings.max_tokens, settings.window_tokens, device_name=str(self.device))
        return replace(documents, embeddings=encoder.embed_cached(documents.texts).embeddings)

    def _prepare_graph(self, documents: Documents, cached_path: Path | None = None) -> TextGraph:
        graph = (
            TextGraph.load(cached_path) if cached_path else build_graph(documents, self.settings.graph_spec, self.seed)
        )
        return apply_edge_control(graph, self.settings.edges, documents.texts, self.seed)

    def _create_network(self, feature_dim: int) -> nn.Module:
        network = self.build(feature_dim, self.class_count)
        if not isinstance(network, nn.Module):
            raise InputError(f"build must return a torch.nn.Module, got {type(network).__name__}.")
        network.register_forward_hook(_LogitCheck(self.class_count))
        return network


class _LogitCheck:
    """A forward hook that refuses an output that is not logits for the documents of its input."""

    def __init__(self, class_count: int) -> None:
        self.class_count = class_count

    def __call__(self, _: nn.Module, inputs: tuple["Data | HeteroData", ...], logits: object) -> None:
        from tgbench.nn.pyg import Batch, HeteroData

        graph = inputs[0]
        shape = list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        if isinstance(graph, Batch):
            row_counts = {"graphs": graph.num_graphs}
        elif isinstance(graph, HeteroData):
            row_counts = {"documents": graph["document"].num_nodes}
        elif shape == [graph.num_nodes, self.class_count]:
            return
        else:
            row_counts = {"nodes": graph.num_nodes, "documents": int((graph.node_type == 0).sum())}
        if shape not in [[count, self.class_count] for count in row_counts.values()]:
            expected = " or ".join(
                f"[{count} {name}, {self.class_count} classes]" for name, count in row_counts.items()
            )
            raise InputError(f"The network must return logits of shape {expected}, got {shape}.")
