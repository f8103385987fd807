"""What a job's command does with its manifest: building a step or the report, and recording a crash."""

from dataclasses import replace
from functools import partial

from tgbench.errors import TrainingError
from tgbench.locks import acquire_lock
from tgbench.pipeline.manifest import INLINE_STEP_TYPES, Manifest, replace_inline_steps, resolve_job_runs
from tgbench.steps.base import Step
from tgbench.steps.provenance import get_project_commit
from tgbench.steps.status import Failure, load_failure, save_failure
from tgbench.steps.training import PROVISIONAL_CAUSE, TrainingJob


def build_step(manifest: Manifest, step: Step, skip_failed: bool = False) -> None:
    """Build the inline inputs of `step`, then `step`. With `skip_failed`, no run with a stored failure is retried."""
    get_project_commit()
    workspace, resources = manifest.create_workspace(), manifest.get_job(step.path.as_posix()).resources
    if not resources.has_gpu:
        # A cluster's node may expose GPUs that are allocated to other jobs.
        workspace = replace(workspace, device="cpu")
    build = partial(workspace.build, step)
    if isinstance(step, TrainingJob):
        # Run by hand, the job may find the sentinel of runs that have since been deleted.
        workspace.get_path(step).unlink(missing_ok=True)
        if skip_failed:
            build = partial(step.train_runs, resolve_job_runs(step, workspace), workspace, skip_failed=True)
    for upstream in step.inputs:
        if isinstance(upstream, INLINE_STEP_TYPES):
            # Otherwise two jobs could both find it damaged, and one could remove what the other has rebuilt.
            with acquire_lock(workspace.get_metadata_path("inline_locks", upstream)):
                workspace.ensure_output(upstream)
    if resources.has_gpu:
        from tgbench.training.gpu_lock import run_on_gpu

        # A cluster allocates the whole GPU to the job.
        run_on_gpu(build, workspace.device, manifest.content["config"]["jobs_per_gpu"] if resources.gpu_slots else 1)
    else:
        build()


def record_crash(manifest: Manifest, output: str, cause: str) -> None:
    """Store `cause` for the runs that the job of `output` was training. Raise `TrainingError` if there are none."""
    step, workspace = manifest.steps.load(output), manifest.create_workspace()
    provisional_failure = Failure(PROVISIONAL_CAUSE, step.log_path.as_posix())
    runs = [run for run in resolve_job_runs(step, workspace) if load_failure(run, workspace) == provisional_failure]
    if not runs:
        raise TrainingError(cause)
    for run in runs:
        save_failure(run, workspace, replace(provisional_failure, cause=cause))


def write_report(manifest: Manifest) -> None:
    """Write the report of the plan in `manifest`, with the statistics of every corpus whose jobs have finished."""
    from tgbench.pipeline.report_state import generate_report

    plan, workspace = manifest.load_plan(), manifest.create_workspace()
    try:
        for step in (step for summary in plan.corpus_summaries.values() for step in summary.steps):
            if all(workspace.get_path(upstream).exists() for upstream in replace_inline_steps([step])):
                workspace.ensure_output(step)
    finally:
        generate_report(plan, workspace)
