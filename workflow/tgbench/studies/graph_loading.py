"""Any dataset's graphs as a PyTorch Geometric dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from tgbench.files import get_cache_directory, load_resource_yaml
from tgbench.graphs.controls import apply_edge_control
from tgbench.graphs.datasets import CorpusGraphDataset, DocumentGraphDataset, TextGraphDataset
from tgbench.graphs.geometric import NO_LABEL, DocumentGraphs, compute_node_features, create_corpus_data, create_masks
from tgbench.models.common.declaration import GraphSettings
from tgbench.steps.base import Step, Workspace, get_mirror_directory, sanitise_label
from tgbench.steps.corpus import UserCorpus
from tgbench.steps.pins import PIN_DIRECTORY, PinStore
from tgbench.steps.runs import Run
from tgbench.studies.config import create_config
from tgbench.studies.dataset import load_published_datasets
from tgbench.studies.graph_plan import create_graph_run
from tgbench.studies.step_factory import StepFactory


@dataclass(frozen=True)
class PrivateWorkspace(Workspace):
    """A workspace that keeps every step derived from a user's file below `private_root` instead of `root`."""

    private_root: Path = field(kw_only=True)

    def get_path(self, step: Step) -> Path:
        return self._select_workspace(step).get_path(step)

    def get_metadata_path(self, category: str, step: Step) -> Path:
        return self._select_workspace(step).get_metadata_path(category, step)

    def _select_workspace(self, step: Step) -> Workspace:
        return Workspace(self.private_root if UserCorpus.kind in step.revisions else self.root)


def load_graphs(
    dataset: str | PathLike[str] | Mapping[str, Any],
    graph: str = "window",
    seed: int = 0,
    vectors: str | PathLike[str] = "glove",
    *,
    split: str = "supervised",
    settings: Mapping[str, Any] | None = None,
    encoder: str | PathLike[str] = "auto",
    parser: str | PathLike[str] = "en_core_web_sm",
    stop_words: str | PathLike[str] = "nltk",
    device: str = "auto",
    root: str | PathLike[str] | None = None,
) -> TextGraphDataset:
    """Return the graphs and the split that a `GraphModel` gets, with the labels of every row, test rows included.

    Args:
        dataset: A published name, a file with the columns `text` and `label`, or an entry of a config's `datasets`.
        graph: "window", "dependency", "word_document", "knn" or "heterogeneous".
        seed: The seed of the split, the topics and any rewiring.
        vectors: The word vectors that give `x`, as in a config. "knn" uses sentence embeddings instead.
        split: The name of one of the dataset's splits.
        settings: Other fields of `GraphSettings`, such as `window`, `neighbours`, `max_words` and `edges`.
        encoder: The sentence encoder of "knn", as in a config.
        parser: The spaCy pipeline of "dependency".
        stop_words: "nltk" or a file, for a dataset that drops stop words.
        device: Where the encoder runs. The graphs are on the CPU.
        root: A working directory whose cache is shared with the workflow. By default, the user's cache directory,
            which keeps no text or graph of a user's file.

    Returns:
        For "window" and "dependency", one `Data` for each row of the corpus, in its order. Otherwise one `Data` or
        `HeteroData`. Documents have `y` (an index into the dataset's `classes`, or -1 without a label), `row` (their
        index in the corpus), `train_mask`, `val_mask` and `test_mask`.

    Raises:
        InputError: An argument is invalid, or a resource cannot be found.
    """
    graph_settings = {**(settings or {}), "graph": graph}
    edge_control = GraphSettings.parse(graph_settings, "load_graphs").edges
    resources = {"vectors": vectors, "encoder": encoder, "parser": parser, "stop_words": stop_words, "device": device}
    overrides = {"datasets": [_create_dataset_entry(dataset)], "models": ["gnn"], "seeds": [seed]}
    overrides_with_resources = overrides | {name: str(value) for name, value in resources.items()}
    config = create_config(load_resource_yaml("config/config.yaml"), overrides_with_resources, [])
    with TemporaryDirectory(prefix="tgbench-") as temporary_directory:
        roots = (get_cache_directory(), temporary_directory) if root is None else (root, root)
        shared_root, private_root = map(Path, roots)
        workspace = PrivateWorkspace(shared_root, get_mirror_directory(), device, private_root=private_root)
        factory = StepFactory(config, PinStore(shared_root / PIN_DIRECTORY, False), private_root)
        run = create_graph_run(factory, config.listed_datasets[0], split, config.seeds[0], graph_settings)
        return _build_dataset(run, workspace, graph, edge_control)


def _build_dataset(run: Run, workspace: Workspace, graph: str, edge_control: str) -> TextGraphDataset:
    step = run.create_graph_step()
    for required_step in [*run.inputs, step]:
        workspace.ensure_output(required_step)

    inputs, rows = run.load(workspace), step.select_rows(workspace)
    documents, labels = inputs.documents.take(rows), run.split.corpus.read(workspace)["label"].to_numpy()[rows]
    # The training classes keep the indices that a model gives them.
    classes = [*inputs.classes, *sorted(set(labels) - {"", *inputs.classes})]
    class_indices = {label: index for index, label in enumerate(classes)}
    y = np.array([class_indices.get(label, NO_LABEL) for label in labels], np.int64)
    attributes = {"y": y, "row": rows, **create_masks(inputs.roles[rows])}
    structure = apply_edge_control(step.read(workspace), edge_control, documents.texts, run.split.seed)
    if structure.offsets is not None:
        assert inputs.task.vectors, "settings.needs includes vectors, but task.vectors is None."
        graphs = DocumentGraphs.from_graph(structure, inputs.task.vectors, torch.device("cpu"))
        return DocumentGraphDataset(graphs, attributes, classes)
    features = compute_node_features(structure, inputs.task.vectors, documents.embeddings)
    return CorpusGraphDataset(create_corpus_data(structure, features, attributes, graph != "heterogeneous"), classes)


def _create_dataset_entry(dataset: str | PathLike[str] | Mapping[str, Any]) -> Any:
    """Return `dataset` as an entry of `datasets`. An unknown name is kept, so that the config suggests a valid one."""
    if isinstance(dataset, Mapping):
        entry = dict(dataset)
    elif isinstance(dataset, str) and (
        dataset in load_published_datasets() or (sanitise_label(dataset) == dataset and not Path(dataset).exists())
    ):
        return dataset
    else:
        entry = {"path": dataset}
    return {"name": "data"} | entry if "path" in entry else entry
