"""Generating a config's report, and storing a fingerprint of its inputs.

The report's files have fixed names, so unlike a step's output they do not show by their names whether they are current.
"""

import json
from pathlib import Path
from typing import Any

from tgbench.files import get_resource_path, hash_json, hash_path, write_text
from tgbench.locks import acquire_lock
from tgbench.models.common import registry
from tgbench.report.outputs import REPORT_REVISION
from tgbench.steps.base import Workspace
from tgbench.steps.store import read_signature
from tgbench.studies.config import Config
from tgbench.studies.plan import Plan
from tgbench.studies.reuse import SCORES_FILE, get_recorded_directory

STATE_FILE = ".state.json"


def get_report_directory(config: Config) -> Path:
    """Return the report directory of `config`, relative to the working directory."""
    return Path("results", config.name)


def generate_report(plan: Plan, workspace: Workspace) -> Path:
    """Write the scores, tables and figures from the runs that have finished, and return the path of the page."""
    from tgbench.report.render import render_report

    directory = workspace.root / get_report_directory(plan.config)
    with acquire_lock(directory / ".lock"):
        for run in plan.runs:
            workspace.discard_if_damaged(run)
        # Computed before rendering, so that a run that finishes meanwhile makes the report out of date.
        fingerprint = _compute_fingerprint(plan, workspace)
        _save_state(directory, plan, None)
        render_report(plan, workspace)
        _save_state(directory, plan, fingerprint)
    return directory / "report.html"


def is_report_current(plan: Plan, workspace: Workspace) -> bool:
    """Return whether the stored fingerprint matches `plan` and the finished runs in `workspace`."""
    return _load_state(plan.config, workspace).get("fingerprint") == _compute_fingerprint(plan, workspace)


def load_extra_targets(config: Config, workspace: Workspace) -> list[str]:
    """Return the studies and datasets that were once requested by name, and so stay in the tables."""
    return _load_state(config, workspace).get("extra_targets", [])


def _load_state(config: Config, workspace: Workspace) -> dict[str, Any]:
    path = workspace.root / get_report_directory(config) / STATE_FILE
    return json.loads(path.read_bytes()) if path.exists() else {}


def _save_state(directory: Path, plan: Plan, fingerprint: str | None) -> None:
    write_text(directory / STATE_FILE, json.dumps({"extra_targets": plan.extra_targets, "fingerprint": fingerprint}))


def _compute_fingerprint(plan: Plan, workspace: Workspace) -> str:
    models = sorted({model for study in plan.studies.values() if study.shows != "corpora" for model in study.models})
    runs = [*plan.runs, *(cell.run for cell in plan.possible_cells)]
    summary_steps = [step for summary in plan.corpus_summaries.values() for step in summary.steps]
    return hash_json(
        [
            REPORT_REVISION,
            hash_path(get_resource_path("resources/published.csv")),
            [[name, study.model_dump(mode="json")] for name, study in plan.studies.items()],
            [[dataset.title, dataset.caveat] for dataset in plan.config.known_datasets.values()],
            [registry.get_card(model).title for model in models],
            plan.config.settings,
            [[cell.run.key, cell.overrides, cell.run.input_labels] for cell in plan.possible_cells],
            [tuning.choice.key for tuning in plan.tunings],
            [sorted(plan.reused_keys), hash_path(get_recorded_directory() / SCORES_FILE)] if plan.reused_keys else [],
            [step.key for step in summary_steps],
            {run.path.as_posix(): read_signature(workspace.get_path(run)) for run in runs},
            [workspace.get_path(step).exists() for step in summary_steps],
        ]
    )
