"""The command of every rule: build one output that a manifest lists, or generate its report."""

import argparse
import os
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from tgbench.pipeline.fork_server import delegate_job, serve_jobs
from tgbench.pipeline.job_process import THREAD_VARIABLES, preload_modules, redirect_output, run_with_logging
from tgbench.training.allocator import retain_freed_memory
from tgbench.training.garbage_collection import reduce_full_collections

if TYPE_CHECKING:
    from tgbench.pipeline.manifest import Manifest


@cache
def load_manifest(path: Path) -> "Manifest":
    """Return the manifest at `path`, cached for the lifetime of the process."""
    from tgbench.pipeline.manifest import Manifest

    return Manifest.load(path)


def build_output(manifest_path: Path, output: str) -> None:
    """Build the step whose path is `output` in the manifest at `manifest_path`."""
    from tgbench.steps.provenance import get_project_commit
    from tgbench.steps.training import TrainingJob

    get_project_commit()
    manifest = load_manifest(manifest_path)
    workspace = manifest.create_workspace()
    step = manifest.steps.load(output)
    if isinstance(step, TrainingJob):
        # Run by hand, the job may find the sentinel of runs that have since been deleted.
        workspace.get_path(step).unlink(missing_ok=True)
    resources = manifest.get_job(output).resources
    if resources.has_gpu:
        from tgbench.training.gpu_lock import run_on_gpu

        # A cluster allocates the whole GPU to the job.
        slot_count = manifest.content["config"]["jobs_per_gpu"] if resources.gpu_slots else 1
        run_on_gpu(lambda: workspace.build(step), workspace.device, slot_count)
    else:
        # A cluster's node may expose GPUs that are allocated to other jobs.
        replace(workspace, device="cpu").build(step)


def generate_manifest_report(manifest_path: Path) -> None:
    """Write the report of the plan in the manifest at `manifest_path`."""
    from tgbench.pipeline.report_state import generate_report

    manifest = load_manifest(manifest_path)
    generate_report(manifest.load_plan(), manifest.create_workspace())


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    """Return the options parsed from a job's command-line `arguments`."""
    parser = argparse.ArgumentParser("python -m tgbench.job", description=__doc__)
    parser.add_argument("manifest", type=Path)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--build", metavar="OUTPUT")
    action.add_argument("--report", action="store_true")
    action.add_argument("--graph-table", action="store_true")
    action.add_argument("--serve", type=int, metavar="DESCRIPTOR", help="Be the workflow's fork server.")
    parser.add_argument("--threads", default="1")
    parser.add_argument("--log", type=Path, help="The file that replaces standard output and standard error.")
    return parser.parse_args(arguments)


def prepare_job(arguments: list[str]) -> bool:
    """Import a job's libraries into the fork server, and return whether a fork of that server can run the job."""
    from tgbench.steps.provenance import get_project_commit, read_project_commit

    options = parse_arguments(arguments)
    # The server's libraries were loaded for one thread, and its code is that of the commit at which it started.
    if options.threads != "1" or read_project_commit() != get_project_commit():
        return False
    if options.report or options.graph_table:
        return True
    preload_modules(load_manifest(options.manifest).get_job(options.build).modules)
    return True


def run_job(arguments: list[str]) -> int:
    """Run the job that the command-line `arguments` describe, and return its exit status."""
    options = parse_arguments(arguments)
    if options.report:
        return run_with_logging(lambda: generate_manifest_report(options.manifest))
    if options.graph_table:
        from tgbench.pipeline.graph_table import write_graph_table

        return run_with_logging(lambda: write_graph_table(load_manifest(options.manifest)))
    return run_with_logging(lambda: build_output(options.manifest, options.build))


def main() -> None:
    """Run the job in `sys.argv`, in the fork server if one accepts it, and exit with its status."""
    arguments = sys.argv[1:]
    options = parse_arguments(arguments)
    # NumPy and torch read these when they are imported, which is why this module imports the package late.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, options.threads))
    # By default CUDA has eight queues, and streams that share one wait for each other.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
    retain_freed_memory()
    reduce_full_collections()
    if options.serve is not None:
        serve_jobs(options.serve, prepare_job, run_job)
        # Unloading torch takes a second, for which the workflow would wait.
        os._exit(0)
    if options.log:
        redirect_output(options.log)
    status = delegate_job(arguments)
    sys.exit(run_job(arguments) if status is None else status)


if __name__ == "__main__":
    main()
