"""The manifest: a plan and its jobs as one JSON file. Rules and jobs read it, and never plan."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tgbench.errors import InputError
from tgbench.files import hash_json, write_text
from tgbench.models.common import registry
from tgbench.models.common.declaration import GraphSettings
from tgbench.steps.base import Step, Workspace, get_mirror_directory, iterate_with_inputs
from tgbench.steps.corpus import Dependencies, Embeddings, Split
from tgbench.steps.graphs import Graph
from tgbench.steps.resources import Download, Vectors
from tgbench.steps.runs import Run
from tgbench.steps.serialisation import StepTable
from tgbench.steps.training import TrainingJob
from tgbench.steps.tuning import Choice
from tgbench.studies.cell import Cell
from tgbench.studies.config import Config
from tgbench.studies.graph_plan import PlannedGraph
from tgbench.studies.job_resources import JobResources, JobSizer, is_timed, uses_device
from tgbench.studies.jobs import PlannedJob
from tgbench.studies.plan import CorpusSummary, Plan
from tgbench.studies.study import Study
from tgbench.studies.tuning import Tuning

MANIFEST_DIRECTORY = Path("results/cache/manifests")
ENCODER_MODULES = ["tgbench.features.embeddings", "transformers.models.bert.modeling_bert"]


@dataclass(frozen=True)
class JobEntry:
    """The inputs, resources and scheduling data of the job that builds one output."""

    inputs: list[str]
    resources: JobResources
    priority: int
    is_timed: bool
    uses_device: bool
    modules: list[str]
    """The modules that are slow to import, for the fork server to load once."""


class Manifest:
    """The JSON document `content`, with accessors that decode only what is asked for."""

    def __init__(self, content: dict[str, Any], path: Path | None = None) -> None:
        self.content = content
        # Named by its content, so that another invocation never replaces the file that running jobs read.
        self.path = path or MANIFEST_DIRECTORY / f"{content['config']['name']}-{hash_json(content)}.json"
        self.steps = StepTable(content["steps"])

    @classmethod
    def from_plan(
        cls, plan: Plan, jobs: Iterable[PlannedJob], sizer: JobSizer, graphs: Sequence[PlannedGraph] = ()
    ) -> Self:
        """Return the manifest of `plan`, its training `jobs` and `graphs`, with resource requests from `sizer`."""
        table = StepTable()
        graph_steps = [step for planned in graphs for step in planned.steps]
        # Training goes seed by seed, after the other rules, whose priority is 0.
        priorities: dict[Step, int] = {job.step: -1 - job.seed_index for job in jobs}
        summary_steps = [step for summary in plan.corpus_summaries.values() for step in summary.steps]
        choices = [tuning.choice for tuning in plan.tunings]
        reused_splits = [cell.run.split for cell in plan.reused_cells]
        # No rule declares a run as its output, so a step that reads one depends on the sentinel of its job.
        sentinels = {run.path: job.path for job in priorities if type(job) is TrainingJob for run in job.runs}

        def encode_cell(cell: Cell) -> list[Any]:
            return [cell.study, cell.variant, cell.overrides, table.add(cell.run)]

        entries = {
            table.add(step): {
                "inputs": list(dict.fromkeys(sentinels.get(item.path, item.path).as_posix() for item in step.inputs)),
                "resources": sizer.get_resources(step),
                "priority": priorities.get(step, 0),
                "is_timed": is_timed(step),
                "uses_device": uses_device(step),
                "modules": list_slow_modules(step, sizer.runs_on_gpu(step)),
            }
            for step in iterate_with_inputs([*priorities, *graph_steps, *summary_steps, *choices, *reused_splits])
            if not isinstance(step, Run)
        }
        user_models = {
            name: registry.user_models[name] for name in plan.config.model_names if name in registry.user_models
        }
        mirror = get_mirror_directory(plan.config.mirror)
        return cls(
            {
                "config": plan.config.model_dump(mode="json")
                | {"mirror": mirror and str(mirror), "models": plan.config.model_names},
                "user_models": {
                    name: [str(model.path), model.source, model.imported_sources] for name, model in user_models.items()
                },
                "extra_targets": plan.extra_targets,
                "studies": {name: study.model_dump(mode="json") for name, study in plan.studies.items()},
                "cells": list(map(encode_cell, plan.cells)),
                "tunings": [
                    [
                        table.add(item.choice),
                        item.settings,
                        [list(map(encode_cell, cells)) for cells in item.candidates],
                    ]
                    for item in plan.tunings
                ],
                "reused_keys": sorted(plan.reused_keys),
                "corpus_summaries": {
                    name: [table.add(summary.graphs), {key: table.add(split) for key, split in summary.splits.items()}]
                    for name, summary in plan.corpus_summaries.items()
                },
                "graphs": [[dataset, table.add(graph), table.add(split)] for dataset, graph, split in graphs],
                "jobs": entries,
                "steps": table.entries,
            }
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a manifest, and register the users' models in it with the source that was planned."""
        if not path.is_file():
            raise InputError(f"There is no manifest {path}. Run snakemake again to write it.")
        content = json.loads(path.read_bytes())
        for name, (model_path, *sources) in content["user_models"].items():
            registry.user_models[name] = registry.UserModel(Path(model_path), *sources)
        return cls(content, path)

    def save(self) -> None:
        """Write the manifest to `self.path`, unless that exists."""
        if not self.path.exists():
            write_text(self.path, json.dumps(self.content))

    def get_job(self, output: str) -> JobEntry:
        """Return the entry of the job that builds the path `output`. Raise `InputError` if there is none."""
        if output not in self.content["jobs"]:
            raise InputError(f"No job of this config makes {output}.")
        entry = self.content["jobs"][output]
        return JobEntry(**entry | {"resources": JobResources(*entry["resources"])})

    def list_upstream_paths(self, outputs: Iterable[str]) -> list[str]:
        """Return the inputs of the jobs that make `outputs`, their inputs, and so on."""
        upstream_paths: dict[str, None] = {}
        pending = [output for output in outputs if output in self.content["jobs"]]
        while pending:
            new_paths = [path for path in self.content["jobs"][pending.pop()]["inputs"] if path not in upstream_paths]
            upstream_paths |= dict.fromkeys(new_paths)
            pending += new_paths
        return list(upstream_paths)

    def create_workspace(self) -> Workspace:
        """Return a workspace in the current directory, with the config's mirror and device."""
        config = self.content["config"]
        return Workspace(Path(), get_mirror_directory(config["mirror"]), config["device"])

    def load_planned_graphs(self) -> list[PlannedGraph]:
        """Return the graphs of the target `graphs`, which is an empty list unless it was requested."""
        return [PlannedGraph(dataset, *map(self.steps.load, paths)) for dataset, *paths in self.content["graphs"]]

    def load_plan(self) -> Plan:
        """Return the plan that the manifest was created from."""
        content, load_step = self.content, self.steps.load
        config = Config.model_validate(content["config"])
        summaries = {
            name: CorpusSummary(
                config.known_datasets[name], load_step(graphs), {key: load_step(path) for key, path in splits.items()}
            )
            for name, (graphs, splits) in content["corpus_summaries"].items()
        }
        studies = {name: Study.model_validate(values) for name, values in content["studies"].items()}

        def decode_cells(entries: list[list[Any]]) -> list[Cell]:
            return [Cell(study, variant, overrides, load_step(run)) for study, variant, overrides, run in entries]

        # A workflow that started before an upgrade has a manifest without `tunings` and `reused_keys`.
        tunings = [
            Tuning(load_step(choice), settings, list(map(decode_cells, candidates)))
            for choice, settings, candidates in content.get("tunings", [])
        ]
        cells, reused_keys = decode_cells(content["cells"]), frozenset(content.get("reused_keys", []))
        return Plan(config, content["extra_targets"], studies, cells, summaries, tunings, reused_keys)


def list_slow_modules(step: Step, on_gpu: bool = False) -> list[str]:
    """Return the modules that building `step` imports, and that are worth importing once for many jobs."""
    if isinstance(step, Download):
        return ["tgbench.corpus.download"]
    modules = ["pandas", "pyarrow.parquet", "pyarrow.dataset"]
    if isinstance(step, Split):
        return [*modules, "tgbench.corpus.splits"]
    if isinstance(step, Choice):
        return [*modules, "sklearn.metrics"]
    if isinstance(step, Dependencies):
        # Not spaCy: on import it counts the GPUs through torch and CuPy, which can initialise the CUDA driver.
        return [*modules, "torch"]
    if isinstance(step, Graph):
        return [*modules, "tgbench.graphs.construction", "tgbench.models.common.fitting"]
    if (isinstance(step, Embeddings) and on_gpu) or (isinstance(step, Vectors) and step.source_format == "encoder"):
        return [*modules, *ENCODER_MODULES]
    if isinstance(step, TrainingJob):
        run = step.runs[0]
        modules += ["tgbench.models.common.fitting"]
        modules += [type(run.settings).__module__] if run.model in registry.BUILT_IN_MODELS else []
        modules += ["tgbench.nn.pyg"] if isinstance(run.settings, GraphSettings) else []
        # torch's optimisers import it when the first one is created.
        modules += ["torch._dynamo"] if run.uses_device else []
        modules += ENCODER_MODULES if run.encoder and run.uses_device else []
    return modules
