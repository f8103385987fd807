"""The graphs that are built without training: for `snakemake graphs` and `load_graphs`."""

from typing import Any, NamedTuple

from tgbench.graphs.kinds import GRAPH_KINDS
from tgbench.steps.base import Step
from tgbench.steps.corpus import Split
from tgbench.steps.graphs import Graph
from tgbench.steps.runs import Run
from tgbench.studies.dataset import Dataset
from tgbench.studies.plan import Plan
from tgbench.studies.step_factory import StepFactory
from tgbench.studies.study import Study, Variant


class PlannedGraph(NamedTuple):
    """A graph of the dataset named `dataset`, and the split whose training rows it is measured on."""

    dataset: str
    graph: Graph
    split: Split

    @property
    def steps(self) -> list[Step]:
        """What its statistics are computed from."""
        return [self.graph, self.split, self.split.corpus]


def create_graph_run(factory: StepFactory, dataset: Dataset, split: str, seed: int, settings: dict[str, Any]) -> Run:
    """Return the run of `gnn` with `settings`. Its inputs are those that any `GraphModel` gets with them."""
    return factory.create_run(Study(split=split), dataset, "gnn", Variant("", "", settings, {}), seed)


def plan_graphs(plan: Plan, factory: StepFactory) -> list[PlannedGraph]:
    """Return each kind of graph for each dataset of `plan`, at the first seed. Without a parser, omit `dependency`."""
    config, planned = plan.config, []
    for name in dict.fromkeys(name for study in plan.studies.values() for name in study.datasets):
        dataset = config.known_datasets[name]
        split = "supervised" if "supervised" in dataset.splits else next(iter(dataset.splits))
        for kind in GRAPH_KINDS:
            if kind != "dependency" or config.parser:
                run = create_graph_run(factory, dataset, split, config.seeds[0], {"graph": kind})
                planned.append(PlannedGraph(name, run.create_graph_step(), run.split))
    return planned
