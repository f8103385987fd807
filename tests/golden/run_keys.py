"""The stored keys of the default config's runs at seed 0, and of a run on a user's file, for each built-in model."""

import json
from pathlib import Path
from typing import Any

from tests.golden.input_files import write_corpus
from tests.golden.planning import plan_config, plan_run
from tests.golden.store import OUTPUT_DIRECTORY, UPDATE_COMMAND, has_increment, write_json
from tgbench.models.common import registry
from tgbench.steps.runs import Run

KEY_DIRECTORY = OUTPUT_DIRECTORY / "keys"


def describe_runs(runs: dict[str, Run]) -> dict[str, Any]:
    """Return the `revision` of everything that `runs` depend on, and their `keys` by name."""
    return {
        "revision": dict(sorted(item for run in runs.values() for item in run.revisions.items())),
        "keys": {name: run.key for name, run in sorted(runs.items())},
    }


def compute_run_keys(scratch_directory: Path) -> dict[str, dict[str, Any]]:
    """Return, by model, `describe_runs` of two groups: the default config's runs, and one on a user's file."""
    dataset = {"name": "toy", "path": write_corpus(scratch_directory)}
    default_runs = {model: {} for model in registry.BUILT_IN_MODELS}
    for cell in plan_config(seeds=[0]).cells:
        default_runs[cell.run.model][f"{cell.study} {cell.run.dataset} {cell.variant}".strip()] = cell.run
    return {
        model: {"default": describe_runs(runs), "user": describe_runs({"supervised toy": plan_run(model, dataset)})}
        for model, runs in default_runs.items()
    }


def find_orphaned_runs(model: str, current_keys: dict[str, Any]) -> str | None:
    """Return an error message if `current_keys` lacks a stored key of `model` although no revision is new."""
    path = KEY_DIRECTORY / f"{model}.json"
    stored_groups = json.loads(path.read_bytes()) if path.exists() else {}
    orphaned_names = [
        cell
        for group, stored in stored_groups.items()
        if not has_increment(stored["revision"], current_keys[group]["revision"])
        for cell, key in stored["keys"].items()
        if key not in current_keys[group]["keys"].values()
    ]
    if not orphaned_names:
        return None
    return (
        f"{len(orphaned_names)} runs of {model} lost their keys without a new revision, "
        f"such as {orphaned_names[:3]}. Users would "
        "have to retrain them. Restore the keys: key fields keep their names, and new ones default to None. If the "
        f"config or a default was changed intentionally, delete {path} and run `{UPDATE_COMMAND} keys/{model}`."
    )


def check_run_keys(model: str, current_keys: dict[str, Any]) -> str | None:
    """Return an error message unless `current_keys` equals the stored keys of `model`."""
    path = KEY_DIRECTORY / f"{model}.json"
    if path.exists() and json.loads(path.read_bytes()) == current_keys:
        return None
    return find_orphaned_runs(model, current_keys) or f"{model} has new runs or revisions. Run `{UPDATE_COMMAND} keys`."


def update_run_keys(model: str, current_keys: dict[str, Any]) -> str | None:
    """Store `current_keys` for `model`, unless that would orphan runs. Returns the error message in that case."""
    error = find_orphaned_runs(model, current_keys)
    if not error and check_run_keys(model, current_keys):
        write_json(KEY_DIRECTORY / f"{model}.json", current_keys)
        print(f"Wrote {KEY_DIRECTORY / model}.json")
    return error
