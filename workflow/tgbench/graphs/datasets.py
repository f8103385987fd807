"""The PyTorch Geometric datasets that `load_graphs` returns."""

import copy
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from tgbench.graphs.geometric import DocumentGraphs
from tgbench.nn.pyg import Data, Dataset, HeteroData


class TextGraphDataset(Dataset):
    """A dataset whose class index i is the label `classes[i]`."""

    def __init__(self, classes: list[str]) -> None:
        super().__init__()
        self.classes = classes

    @property
    def num_classes(self) -> int:
        return len(self.classes)


class CorpusGraphDataset(TextGraphDataset):
    """A dataset whose only item is `graph`."""

    def __init__(self, graph: Data | HeteroData, classes: list[str]) -> None:
        super().__init__(classes)
        self.graph = graph

    def len(self) -> int:
        return 1

    def get(self, idx: int) -> Data | HeteroData:
        return copy.copy(self.graph)


class DocumentGraphDataset(TextGraphDataset):
    """A dataset with one graph for each document.

    Each of `attributes`, [documents], is an attribute [1] of every graph. `y` and the masks are also attributes of
    the dataset, so that `dataset[dataset.train_mask]` is its training part.
    """

    def __init__(self, graphs: DocumentGraphs, attributes: Mapping[str, np.ndarray], classes: list[str]) -> None:
        super().__init__(classes)
        self.graphs = graphs
        self.attributes = {name: torch.from_numpy(values) for name, values in attributes.items()}

    def len(self) -> int:
        return len(self.graphs.offsets) - 1

    def get(self, idx: int) -> Data:
        data = self.graphs.build_data(idx)
        return data.update({name: values[[idx]] for name, values in self.attributes.items()})

    @property
    def y(self) -> Tensor:
        return self._select_attribute("y")

    @property
    def train_mask(self) -> Tensor:
        return self._select_attribute("train_mask")

    @property
    def val_mask(self) -> Tensor:
        return self._select_attribute("val_mask")

    @property
    def test_mask(self) -> Tensor:
        return self._select_attribute("test_mask")

    def _select_attribute(self, name: str) -> Tensor:
        return self.attributes[name][list(self.indices())]
