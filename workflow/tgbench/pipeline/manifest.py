"""The manifest: a plan and its jobs as one JSON file. Rules and jobs read it, and never plan."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tgbench.errors import InputError
from tgbench.files import hash_json, write_text
from tgbench.models.common import registry
from tgbench.steps.base import Step, Workspace, get_mirror_directory, iterate_with_inputs
from tgbench.steps.corpus import AugmentedTexts, FilteredWords, Split
from tgbench.steps.runs import Run
from tgbench.steps.serialisation import StepTable
from tgbench.steps.training import TrainingJob
from tgbench.steps.tuning import TunedTrainingJob
from tgbench.studies.cell import Cell
from tgbench.studies.config import Config
from tgbench.studies.graph_plan import PlannedGraph
from tgbench.studies.job_resources import JobResources, JobSizer, is_timed
from tgbench.studies.jobs import PlannedJob
from tgbench.studies.plan import CorpusSummary, Plan
from tgbench.studies.study import Study
from tgbench.studies.tuning import Tuning

MANIFEST_DIRECTORY = Path("results/cache/manifests")
# These have no rule. There is one for each seed, and it is cheap, so the first job that reads one builds it.
INLINE_STEP_TYPES = (Split, FilteredWords, AugmentedTexts)


@dataclass(frozen=True)
class JobEntry:
    """The inputs, resources and scheduling data of the job that builds one output."""

    inputs: dict[str, list[str]]
    """The paths of the inputs, by the rule that builds them."""
    resources: JobResources
    priority: int
    is_timed: bool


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
        training_jobs = {run.path: job for job in priorities if type(job) is TrainingJob for run in job.runs}

        def encode_cell(cell: Cell) -> list[Any]:
            return [cell.study, cell.variant, cell.overrides, table.add(cell.run)]

        def group_inputs(step: Step) -> dict[str, list[str]]:
            paths: dict[str, dict[str, None]] = defaultdict(dict)
            for item in replace_inline_steps(step.inputs):
                upstream = training_jobs.get(item.path, item)
                paths[upstream.rule][upstream.path.as_posix()] = None
            return {rule: list(rule_paths) for rule, rule_paths in paths.items()}

        entries = {
            table.add(step): {
                "inputs": group_inputs(step),
                "resources": sizer.get_resources(step),
                "priority": priorities.get(step, 0),
                "is_timed": is_timed(step),
            }
            for step in iterate_with_inputs([*priorities, *graph_steps, *summary_steps, *choices, *reused_splits])
            if not isinstance(step, (Run, *INLINE_STEP_TYPES))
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
                    name: [table.add(summary.words), {key: table.add(split) for key, split in summary.splits.items()}]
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

    def load_job_step(self, output: str) -> Step:
        """Return the step of the job that builds the path `output`. Raise `InputError` if there is none."""
        self.get_job(output)
        return self.steps.load(output)

    def list_upstream_paths(self, outputs: Iterable[str]) -> list[str]:
        """Return the inputs of the jobs that make `outputs`, their inputs, and so on."""
        upstream_paths: dict[str, None] = {}
        pending = [output for output in outputs if output in self.content["jobs"]]
        while pending:
            inputs = self.content["jobs"][pending.pop()]["inputs"]
            new_paths = [path for paths in inputs.values() for path in paths if path not in upstream_paths]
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
                config.known_datasets[name], load_step(words), {key: load_step(path) for key, path in splits.items()}
            )
            for name, (words, splits) in content["corpus_summaries"].items()
        }
        studies = {name: Study.model_validate(values) for name, values in content["studies"].items()}

        def decode_cells(entries: list[list[Any]]) -> list[Cell]:
            return [Cell(study, variant, overrides, load_step(run)) for study, variant, overrides, run in entries]

        tunings = [
            Tuning(load_step(choice), settings, list(map(decode_cells, candidates)))
            for choice, settings, candidates in content["tunings"]
        ]
        cells, reused_keys = decode_cells(content["cells"]), frozenset(content["reused_keys"])
        return Plan(config, content["extra_targets"], studies, cells, summaries, tunings, reused_keys)


def resolve_job_runs(job: TrainingJob, workspace: Workspace) -> tuple[Run, ...]:
    """Return the runs that `job` trains in `workspace`: none, if they depend on a choice that is not made yet."""
    return (job.find_chosen_runs(workspace) or ()) if isinstance(job, TunedTrainingJob) else job.runs


def replace_inline_steps(steps: Iterable[Step]) -> list[Step]:
    """Return `steps` without duplicates, and with each inline step replaced by the outputs of jobs that it needs."""
    groups = (replace_inline_steps(step.inputs) if isinstance(step, INLINE_STEP_TYPES) else [step] for step in steps)
    return list({step.path: step for group in groups for step in group}.values())
