"""`load_graphs`, `GraphModel` and `snakemake graphs`, as the manual describes them."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import SAGEConv, to_hetero

import tgbench
from tests import toy
from tests.golden import input_files
from tests.golden.planning import plan_run
from tests.project import CONFIG
from tgbench.errors import InputError
from tgbench.files import get_resource_path
from tgbench.graphs.kinds import CORPUS_GRAPHS, DOCUMENT_GRAPHS
from tgbench.models.common.declaration import GraphSettings
from tgbench.steps.base import Workspace

TEXTS, LABELS = toy.generate_examples(60, seed=0)
LABEL_NAMES = [*np.array(["weather", "sport", "food"])[LABELS[:-2]], "", ""]


@pytest.fixture
def data_path(tmp_path):
    pd.DataFrame({"text": TEXTS, "label": LABEL_NAMES}).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


@pytest.fixture
def resources(tmp_path, tiny_encoder):
    parser, vectors = input_files.create_spacy_model(tmp_path), toy.write_vectors(tmp_path / "vectors.txt")
    return {"vectors": str(vectors), "encoder": str(tiny_encoder), "parser": str(parser)}


def load_run_inputs(graph, data_path, resources):
    run = plan_run("gnn", {"name": "data", "path": data_path}, settings={"gnn": {"graph": graph}}, **resources)
    workspace = Workspace(data_path.parent)
    for step in run.inputs:
        workspace.ensure_output(step)
    return run, run.load(workspace)


class LinearModel(tgbench.GraphModel):
    def build(self, feature_dim, class_count):
        return DocumentLinear(feature_dim, class_count)


class DocumentLinear(torch.nn.Linear):
    def forward(self, graph):
        return super().forward(graph.node_stores[0].x)


@pytest.mark.parametrize("graph", DOCUMENT_GRAPHS)
def test_document_graphs_are_in_corpus_order_with_the_split_of_a_run(graph, data_path, resources):
    dataset = tgbench.load_graphs(data_path, graph, seed=4, **resources)
    run, inputs = load_run_inputs(graph, data_path, resources)
    assert (len(dataset), dataset.num_classes, dataset.num_features) == (60, 3, 12)
    assert [[*dataset.classes, ""][y] for y in dataset.y] == LABEL_NAMES
    np.testing.assert_array_equal(dataset.test_mask, inputs.roles == "test")
    train = dataset[dataset.train_mask]
    np.testing.assert_array_equal(train.y, inputs.task.labels)

    model = LinearModel(run.settings)
    model.vectors, model.seed, model.vocabulary = inputs.task.vectors, 4, {}
    model_batch = model.encode(inputs.task.train).build_batch(np.arange(len(train)))
    (batch,) = DataLoader(train, batch_size=100)
    assert batch.num_edges and batch.train_mask.all()
    assert set(model_batch.keys()) == {"x", "edge_index", "edge_weight", "word_id", "batch", "ptr"}
    del model_batch.word_id
    torch.testing.assert_close(model_batch.to_dict(), {name: batch[name] for name in model_batch.to_dict()})


@pytest.mark.parametrize("graph", CORPUS_GRAPHS)
def test_a_model_gets_the_loaded_corpus_graph_with_training_labels_alone(graph, data_path, resources):
    dataset = tgbench.load_graphs(data_path, graph, seed=4, root=data_path.parent, **resources)
    (loaded,) = dataset
    assert loaded.validate() and next(iter(DataLoader(dataset))).num_graphs == 1
    run, inputs = load_run_inputs(graph, data_path, resources)
    assert len(list(data_path.parent.glob("results/cache/text_graph/*.npz"))) == 1
    documents = loaded.node_stores[0]
    rows = documents.row[:60]
    assert [[*dataset.classes, ""][y] for y in documents.y[:60]] == [LABEL_NAMES[row] for row in rows]
    np.testing.assert_array_equal(documents.test_mask[:60], inputs.roles[rows] == "test")

    documents.y = documents.y.where(documents.train_mask, -1)
    del documents.row
    for cached_path in inputs.task.graph, None:
        model = LinearModel(run.settings.model_copy(update={"epochs": 1}))
        model.fit(replace(inputs.task, graph=cached_path))
        torch.testing.assert_close(model.graph.to_dict(), loaded.to_dict())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dataset": "mr", "graph": "kn"}, "Unknown graph 'kn'. Did you mean 'knn'"),
        ({"dataset": "trek"}, "Did you mean 'trec'"),
        ({"dataset": "absent.csv"}, "no file or directory 'absent.csv'"),
        ({"dataset": "mr", "settings": {"window": 1}}, "window: Input should be greater than or equal to 2"),
        ({"dataset": "mr", "split": "few"}, "Unknown split of mr"),
    ],
)
def test_bad_arguments_are_refused_before_any_download(arguments, message):
    with pytest.raises(InputError, match=message):
        tgbench.load_graphs(**arguments)


@pytest.mark.parametrize("file_name", ["gat.py", "corpus_appnp.py"])
def test_the_examples_learn_and_are_unchanged_by_saving(file_name, resources, tmp_path):
    path = get_resource_path("docs/examples") / file_name
    classifier = tgbench.TextClassifier(str(path), vectors=resources["vectors"], settings={"epochs": 30})
    classifier.fit([*TEXTS, *toy.TEST_TEXTS], [*LABELS, *[None] * len(toy.TEST_TEXTS)])
    assert classifier.score(toy.TEST_TEXTS, toy.TEST_LABELS) >= 0.9
    classifier.save(tmp_path / "saved")
    loaded = tgbench.load(tmp_path / "saved", model_file=path)
    np.testing.assert_allclose(
        loaded.predict_proba(toy.TEST_TEXTS), classifier.predict_proba(toy.TEST_TEXTS), atol=1e-6
    )


@pytest.mark.parametrize("graph", ["dependency", "knn"])
def test_the_estimator_parses_and_embeds_as_the_graph_needs(graph, resources):
    classifier = tgbench.TextClassifier("gnn", settings={"graph": graph, "epochs": 1}, **resources).fit(TEXTS, LABELS)
    edge_counts = []
    classifier.model_.network.register_forward_pre_hook(lambda _, inputs: edge_counts.append(inputs[0].num_edges))
    assert classifier.predict_proba(TEXTS[:5]).shape == (5, 3)
    assert edge_counts[0] if graph == "dependency" else classifier.model_.graph.num_edges


def test_a_heterogeneous_network_is_built_from_the_metadata_with_lazy_layers():
    class Layer(torch.nn.Module):
        def __init__(self, class_count):
            super().__init__()
            self.conv = SAGEConv((-1, -1), class_count)

        def forward(self, x, edge_index):
            return self.conv(x, edge_index)

    class Network(torch.nn.ModuleList):
        def forward(self, graph):
            return self[0](graph.x_dict, graph.edge_index_dict)["document"]

    class Classifier(tgbench.GraphModel):
        def build(self, feature_dim, class_count):
            return Network([to_hetero(Layer(class_count), self.graph.metadata())])

    model = Classifier(GraphSettings(graph="heterogeneous", epochs=20, learning_rate=0.05))
    model.fit(toy.create_task(model.settings))
    assert model.history[-1].validation_accuracy >= 0.9


def test_logits_for_nodes_in_place_of_graphs_are_refused():
    model = LinearModel(GraphSettings())
    with pytest.raises(InputError, match=r"logits of shape \[32 graphs, 3 classes\], got \[\d+, 3\]"):
        model.fit(toy.create_task(model.settings))


@pytest.mark.parametrize(("batch_size", "merged_count"), [(2, 1), (5, 0), (32, 1), (33, 0)])
def test_a_network_with_batch_statistics_gets_no_training_batch_of_one_graph(batch_size, merged_count):
    class Network(torch.nn.Sequential):
        def forward(self, batch):
            batch_sizes.extend([batch.num_graphs] * self.training)
            return super().forward(batch.x[batch.ptr[:-1]])

    class Classifier(tgbench.GraphModel):
        def build(self, feature_dim, class_count):
            return Network(torch.nn.BatchNorm1d(feature_dim), torch.nn.Linear(feature_dim, class_count))

    model, batch_sizes = Classifier(GraphSettings(epochs=1, batch_size=batch_size)), []
    task = toy.create_task(model.settings)
    model.fit(replace(task, train=task.train.take(np.arange(33)), labels=task.labels[:33]))
    assert (sum(batch_sizes), batch_sizes.count(batch_size + 1)) == (33, merged_count)


def test_snakemake_builds_the_graphs_and_trains_a_model_of_two_files(project, tiny_encoder):
    example = get_resource_path("docs/examples/corpus_appnp.py")
    shutil.copyfile(example, project.directory / "parts.py")
    (project.directory / "mine.py").write_text("from parts import CARD, Classifier, Settings\n")
    datasets = [CONFIG["datasets"][0] | {"settings": {"epochs": 2}}]
    overrides = {"run": ["supervised"], "models": ["mine.py"], "encoder": str(tiny_encoder), "parser": None}
    project.run_snakemake("graphs", "supervised", datasets=datasets, **overrides)
    table = pd.read_csv(project.directory / "results/tiny/tables/graphs.csv").set_index("graph")
    assert table["graphs"].to_dict() == {"window": 90, "word_document": 1, "knn": 1, "heterogeneous": 1}
    assert table.loc["window", "homophily"] > table.loc["window", "chance_homophily"]
    assert len(list(project.directory.glob("results/cache/text_graph/*.npz"))) == 4
    assert project.read_scores()["model"].tolist() == ["mine"]
