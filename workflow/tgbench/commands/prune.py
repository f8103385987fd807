"""`tgbench prune`: listing, and on request deleting, runs of older revisions and damaged runs."""

import shutil

from tgbench.pipeline.planner import Planner
from tgbench.steps.inventory import ObsoleteRun, find_damaged_runs, find_outdated_runs


def list_outdated_runs(planner: Planner) -> list[ObsoleteRun]:
    """Return the stored runs in the workspace of `planner` that have an older revision."""
    user_datasets = [dataset.name for dataset in planner.config.listed_datasets if dataset.path]
    current_paths = {run.path for run in planner.plan.runs} | set(planner.migratable_runs.values())
    return list(find_outdated_runs(planner.workspace.root, user_datasets, current_paths))


def prune_runs(planner: Planner, delete: bool) -> None:
    """Print the outdated and damaged runs in the workspace of `planner`. With `delete`, also delete them."""
    obsolete_runs = [*list_outdated_runs(planner), *find_damaged_runs(planner.workspace.root)]
    runs = list({run.directory: run for run in obsolete_runs}.values())
    for run in runs:
        print(f"{run.directory}: {run.reason}")
        if delete:
            shutil.rmtree(run.directory)
    if not runs:
        print("No stored run is damaged or of an older revision.")
    else:
        print(f"Deleted {len(runs)} runs." if delete else f"To delete these {len(runs)} runs, pass --delete.")
