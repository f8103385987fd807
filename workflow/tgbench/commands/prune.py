"""`tgbench prune`: listing, and on request deleting, runs of older revisions and damaged runs."""

import re
from pathlib import Path

from tgbench.files import hash_json
from tgbench.pipeline.planner import Planner
from tgbench.steps.inventory import ObsoleteRun, find_damaged_runs, find_outdated_runs, find_replaced_runs
from tgbench.steps.store import (
    CHECKSUM_FILE,
    DAMAGED_RUN_DIRECTORY,
    METADATA_FILE,
    PREDICTIONS_FILE,
    REPLACED_RUN_DIRECTORY,
    RUN_DIRECTORY,
)

RUN_FILES = METADATA_FILE, PREDICTIONS_FILE, CHECKSUM_FILE
# Building a run leaves a file in one of these, named by the hash of its path. Format version 1 wrote `seals`.
BUILD_RECORD_DIRECTORIES = Path("results/cache/locks"), Path("results/cache/seals")


def list_outdated_runs(planner: Planner) -> list[ObsoleteRun]:
    """Return the stored runs in the workspace of `planner` that have an older revision."""
    user_datasets = [dataset.name for dataset in planner.config.listed_datasets if dataset.path]
    current_paths = {run.path for run in planner.plan.runs} | set(planner.migratable_runs.values())
    return list(find_outdated_runs(planner.workspace.root, user_datasets, current_paths))


def prune_runs(planner: Planner, delete: bool) -> None:
    """Print the outdated, damaged and replaced runs of `planner`. With `delete`, delete those trained locally."""
    root = planner.workspace.root
    reasons = {
        run.directory: run.reason
        for run in [*list_outdated_runs(planner), *find_damaged_runs(root), *find_replaced_runs(root)]
        if any((run.directory / name).exists() for name in RUN_FILES)
    }
    local_count = 0
    for directory, reason in reasons.items():
        if not _is_trained_locally(directory, root):
            print(f"{directory}: {reason}. It is kept: results/cache has no record that it was trained here.")
            continue
        local_count += 1
        print(f"{directory}: {reason}")
        if delete:
            _delete_run(directory)
    if not reasons:
        print("No stored run is damaged or of an older revision.")
    elif delete:
        print(f"Deleted {local_count} runs.")
    elif local_count:
        print(f"To delete {local_count} runs, pass --delete.")


def _is_trained_locally(directory: Path, root: Path) -> bool:
    """Return whether the workspace at `root` built the run in `directory`, which then is no copy and no link."""
    path = directory.relative_to(root)
    if directory.resolve() != (root / RUN_DIRECTORY).resolve() / path.relative_to(RUN_DIRECTORY):
        return False
    if parent := next(filter(path.is_relative_to, [DAMAGED_RUN_DIRECTORY, REPLACED_RUN_DIRECTORY]), None):
        original_name = re.sub(r"-\d+$", "", path.name)  # Without the timestamp that `Run.move_to` appends.
        path = RUN_DIRECTORY / path.relative_to(parent).with_name(original_name)
    return any((root / parent / hash_json(path.as_posix())).exists() for parent in BUILD_RECORD_DIRECTORIES)


def _delete_run(directory: Path) -> None:
    """Delete the run's own files, and `directory` only if it has no others."""
    for name in RUN_FILES:
        (directory / name).unlink(missing_ok=True)
    if any(directory.iterdir()):
        print(f"{directory}: its other files are kept.")
    else:
        directory.rmdir()
