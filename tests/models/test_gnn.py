"""`gnn` on each kind of graph, and its study."""

import numpy as np
import pytest
import torch
from torch_geometric.nn import global_max_pool, global_mean_pool

from tests import toy
from tests.golden.planning import plan_config
from tgbench.errors import InputError
from tgbench.graphs.kinds import GRAPH_KINDS
from tgbench.models.common import registry
from tgbench.models.gnn import pool_graphs


@pytest.mark.parametrize(
    ("graph", "conv", "edges"),
    [
        ("window", "gat", "rewired"),
        ("dependency", "gin", "real"),
        ("word_document", "gcn", "real"),
        ("word_document", "gat", "none"),
        ("heterogeneous", "sage", "real"),
    ],
)
def test_learns_and_is_unchanged_by_saving(graph, conv, edges, tmp_path):
    settings = {"graph": graph, "conv": conv, "edges": edges, "epochs": 15, "patience": 15, "batch_size": 32}
    model, loaded = (registry.create_model("gnn", settings, "auto") for _ in range(2))
    model.fit(toy.create_task(model.settings, seed=1))
    test = toy.create_documents(toy.TEST_TEXTS)
    probabilities = model.predict_proba(test)
    assert (probabilities.argmax(axis=1) == toy.TEST_LABELS).mean() >= 0.9
    model.save(tmp_path)
    loaded.load(tmp_path)
    np.testing.assert_allclose(loaded.predict_proba(test), probabilities, atol=1e-6)


@pytest.mark.parametrize("conv", ["gcn", "gat", "sage", "gin"])
def test_trains_in_bfloat16(conv):
    model = registry.create_model("gnn", {"conv": conv, "precision": "bfloat16", "epochs": 2}, "cpu")
    model.fit(toy.create_task(model.settings))
    assert model.history[1].loss < model.history[0].loss


def test_pooling_equals_pytorch_geometric():
    h, batch = torch.randn(6, 4, requires_grad=True), torch.tensor([0, 0, 0, 1, 2, 2])
    outputs = [
        pool_graphs(h, torch.tensor([0, 3, 4, 6])),
        torch.cat([global_mean_pool(h, batch), global_max_pool(h, batch)], dim=1),
    ]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(output.square().sum(), h) for output in outputs))


def test_an_unknown_graph_is_refused_by_planning():
    with pytest.raises(InputError, match=r"Unknown graph 'windows'. Did you mean 'window'"):
        plan_config(
            run=["graph_construction"],
            studies={"graph_construction": {"variants": {"gnn": {"new": {"graph": "windows"}}}}},
        )


def test_the_study_covers_every_choice_and_its_runs_share_graphs():
    plan = plan_config(run=["graph_construction"], datasets=["trec"], seeds=1)
    assert {run.settings.graph for run in plan.runs} == set(GRAPH_KINDS)
    assert {run.settings.conv for run in plan.runs} == {"gcn", "gat", "sage", "gin"}
    assert {run.settings.edges for run in plan.runs} == {"real", "rewired", "none"}
    assert len({step.path for run in plan.runs for step in run.inputs if step.kind == "text_graph"}) == 3
