"""Any dataset's graphs as a PyTorch Geometric dataset."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tgbench.files import get_cache_directory, load_resource_yaml
from tgbench.graphs.controls import apply_edge_control
from tgbench.graphs.datasets import CorpusGraphDataset, DocumentGraphDataset, TextGraphDataset
from tgbench.graphs.geometric import NO_LABEL, DocumentGraphs, compute_node_features, create_corpus_data, create_masks
from tgbench.models.common.declaration import GraphSettings
from tgbench.steps.base import Workspace, get_mirror_directory, sanitise_label
from tgbench.steps.pins import PIN_DIRECTORY, PinStore
from tgbench.studies.config import create_config
from tgbench.studies.dataset import load_published_datasets
from tgbench.studies.graph_plan import create_graph_run
from tgbench.studies.step_factory import StepFactory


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
        root: A working directory whose cache is shared with the workflow. By default, the user's cache directory.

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
    workspace = Workspace(get_cache_directory() if root is None else Path(root), get_mirror_directory(), device)
    factory = StepFactory(config, PinStore(workspace.root / PIN_DIRECTORY, False), workspace.root)
    run = create_graph_run(factory, config.listed_datasets[0], split, config.seeds[0], graph_settings)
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
