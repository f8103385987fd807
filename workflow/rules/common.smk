# Helper functions of the rules. The main process plans once into a manifest, which the rules and their jobs read.

import inspect
import os
import subprocess
import sys
import time
from functools import cache, wraps
from tempfile import mkdtemp

from tgbench.errors import InputError
from tgbench.pipeline.graph_table import list_graph_table_outputs
from tgbench.pipeline.manifest import Manifest, replace_inline_steps
from tgbench.pipeline.monitor import Monitor
from tgbench.pipeline.planner import Planner, create_unknown_target_error, get_target_names
from tgbench.pipeline.progress import Progress
from tgbench.schema import merge_configs
from tgbench.steps.store import REPLACED_RUN_DIRECTORY
from tgbench.studies.config import create_config
from tgbench.studies.job_resources import JobSizer, scale_megabytes, scale_minutes
from tgbench.training.garbage_collection import reduce_full_collections
from tgbench.training.hardware import get_usable_megabytes

reduce_full_collections()


def is_executor_local():
    """Snakemake sets `workflow.executor_plugin` only after parsing, so it is read from the command line's frame."""
    for frame_info in inspect.stack(context=0):
        if frame_info.function == "args_to_api":
            return frame_info.frame.f_locals["executor_plugin"].common_settings.local_exec
    # Through Snakemake's Python API the executor is not chosen yet. Only a cluster requires `nodes`.
    return not workflow.resource_settings.nodes


IS_DRY_RUN = workflow.output_settings.dryrun
IS_LOCAL = not workflow.remote_exec and is_executor_local()
MANIFEST_VARIABLE = "TGBENCH_MANIFEST"


def exit_on_input_error(function):
    """Report an `InputError` from `function` as one line, without a traceback."""

    @wraps(function)
    def wrapper(*arguments):
        try:
            return function(*arguments)
        except InputError as error:
            sys.exit(f"Error: {error}")

    return wrapper


def parse_nulls(value):
    """Return `value` with each nested "null" replaced by None, since --config leaves it as a string."""
    if isinstance(value, dict):
        return {key: parse_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [parse_nulls(item) for item in value]
    return None if value == "null" else value


@exit_on_input_error
def create_planner():
    settings = workflow.config_settings
    overrides = merge_configs(settings.overwrite_config, parse_nulls(dict(settings.config)))
    parsed_config = create_config(config, overrides, settings.configfiles)
    if not IS_LOCAL:
        return Planner(JobSizer(parsed_config, None), IS_DRY_RUN)
    sizer = JobSizer.from_local_machine(parsed_config, workflow.resource_settings.cores or 1)
    # Limit the concurrent jobs to this machine's cores, GPUs and memory.
    for name, amount in {
        "cpus": sizer.cores,
        "gpu_slots": sizer.gpu_slots,
        "mem_mb": get_usable_megabytes(),
    }.items():
        if name not in workflow.global_resources:
            workflow.register_resource(name, amount)
    return Planner(sizer, IS_DRY_RUN)


@cache
@exit_on_input_error
def get_planner():
    """Return PLANNER with its targets selected. Snakemake sets them only after it has parsed the Snakefile."""
    settings = workflow.dag_settings
    forced = {*settings.forcerun, *(["train"] if settings.forceall else [])}
    # --touch runs no job, so nothing would replace the runs.
    PLANNER.select_targets(settings.targets, () if workflow.touch else forced)
    return PLANNER


@cache
def get_manifest():
    if not workflow.is_main_process:
        return Manifest.load(Path(os.environ[MANIFEST_VARIABLE]))
    manifest = get_planner().manifest
    if not IS_DRY_RUN:
        manifest.save()
    elif workflow.output_settings.printshellcmds and not manifest.path.exists():
        # The printed commands need it, and a dry run changes nothing in the working directory.
        manifest.path = Path(mkdtemp(prefix="tgbench-"), manifest.path.name)
        manifest.save()
    os.environ[MANIFEST_VARIABLE] = str(manifest.path)
    return manifest


def get_manifest_path(wildcards):
    return get_manifest().path.as_posix()


@exit_on_input_error
def get_job(pattern, wildcards):
    return get_manifest().get_job(pattern.format(**wildcards))


def get_paths(steps):
    return [step.path.as_posix() for step in steps]


def flag_inputs(paths, is_forced):
    """Return `paths` flagged as ancient, because an input that has changed has a new path.

    A forced job is the exception. Snakemake skips it if it depends on another forced job only through ancient inputs,
    so it names every existing file upstream as an ordinary input.
    """
    if not is_forced:
        return ancient(paths)
    existing_paths = [path for path in get_manifest().list_upstream_paths(paths) if os.path.exists(path)]
    return list(dict.fromkeys([*paths, *existing_paths]))


def get_inputs(pattern, *rule_names):
    """Return the input function for those inputs of the job of `pattern` that the rules `rule_names` build."""

    def get_rule_outputs(wildcards):
        paths = [path for name in rule_names for path in get_job(pattern, wildcards).inputs.get(name, [])]
        return flag_inputs(paths, pattern.format(**wildcards) in workflow.dag.forcefiles)

    return get_rule_outputs


def get_threads(pattern):
    return lambda wildcards: get_job(pattern, wildcards).resources.threads


def get_resources(pattern):
    def get_request(wildcards):
        return get_job(pattern, wildcards).resources

    return {
        "cpus": get_threads(pattern),
        "mem_mb": lambda wildcards, attempt: scale_megabytes(get_request(wildcards).megabytes, attempt, IS_LOCAL),
        "runtime": lambda wildcards, attempt: scale_minutes(get_request(wildcards).minutes, attempt),
        "gpu_slots": lambda wildcards: get_request(wildcards).gpu_slots,
        "gpu": lambda wildcards: get_request(wildcards).gpus,
        "gres": lambda wildcards: get_request(wildcards).gres,
    }


def get_report_inputs(wildcards):
    """Return the report's inputs, and force the jobs whose outputs exist but are stale."""
    planner = get_planner()
    if not planner.is_up_to_date:
        workflow.dag.forcefiles.update(path.as_posix() for path in planner.list_report_outputs())
        workflow.dag.forcefiles.update(get_paths(planner.list_forced_steps()))
    preview = [PREVIEW] if planner.list_preview_inputs() else []
    return flag_inputs([*get_paths(planner.list_report_inputs()), *preview], not planner.is_up_to_date)


def get_graph_table_inputs(wildcards):
    """Return the graph table's inputs, and force the table, whose path does not depend on them."""
    workflow.dag.forcefiles.update(GRAPH_TABLE_OUTPUTS)
    return ancient(get_paths(replace_inline_steps(step for graph in get_planner().graphs for step in graph.steps)))


@exit_on_input_error
def reject_target(wildcards):
    raise create_unknown_target_error(wildcards.name, PLANNER.config)


@cache
def get_monitor():
    parallel_job_count = PLANNER.sizer.cores or workflow.resource_settings.nodes
    shows_jobs = workflow.output_settings.printshellcmds or workflow.output_settings.verbose
    targets = set(workflow.dag_settings.targets)
    trains = not targets or not targets <= {"prepare", "graphs", *GRAPH_TABLE_OUTPUTS}
    progress = Progress(get_planner(), parallel_job_count, since=time.time()) if trains else None
    return Monitor(progress, logger, shows_jobs)


def disable_default_rate_limit():
    """With a rate limit, Snakemake 9.27 leaks a repeating timer for each finished job, until they occupy a core."""
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


def start_workflow():
    disable_default_rate_limit()
    if migrated_count := get_planner().migrate_runs():
        logger.info(f"Migrated {migrated_count} runs of format version 1.")
    scheduled_outputs = {str(path) for job in workflow.dag.needrun_jobs() for path in job.output}
    if moved_count := get_planner().move_forced_runs(scheduled_outputs):
        logger.info(f"Moved {moved_count} runs to {REPLACED_RUN_DIRECTORY}, to train them again.")
    get_monitor().start()


def finish_workflow():
    get_monitor().stop()
    if get_planner().graphs:
        logger.info(f"The statistics of the graphs are in {REPORT_DIRECTORY}/tables/graphs.md.")
    if get_planner().is_report_current():
        logger.info(f"Tables, figures and report.html are in {REPORT_DIRECTORY}.")


def report_failed_workflow():
    # In a process of its own, as the package may have been upgraded during a long workflow.
    command = [sys.executable, "-P", "-m", "tgbench.job", "write-report", "--manifest", get_manifest_path(None)]
    report_job = subprocess.run(command)
    get_monitor().stop()
    if not report_job.returncode:
        logger.info(f"What has finished, and what failed: {REPORT_DIRECTORY}/report.html")
    get_monitor().report_failures()


# A job on a cluster reads this file too, but needs only its own entry of the manifest.
PLANNER = create_planner() if workflow.is_main_process else None
TARGET_NAMES = get_target_names(PLANNER.config) if PLANNER else []
UNSELECTED_STUDIES = [name for name in PLANNER.config.studies if name not in PLANNER.plan.studies] if PLANNER else []
REPORT_DIRECTORY = f"results/{PLANNER.config.name if PLANNER else config['name']}"
REPORT_OUTPUTS = [path.as_posix() for path in PLANNER.list_report_outputs()] if PLANNER else []
GRAPH_TABLE_OUTPUTS = [path.as_posix() for path in list_graph_table_outputs(PLANNER.config)] if PLANNER else []
PREVIEW = f"{REPORT_DIRECTORY}/.preview.done"
ENVIRONMENT = "../../envs/tgbench.yaml"
# Snakemake's own Python, so that .venv need not be activated; under conda, the environment's.
USES_CONDA = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
PYTHON = "python" if USES_CONDA else sys.executable


# These take seconds, or need the network. Cluster scheduling would take longer than the job.
localrules:
    download,
    encoder,
    parser,
    corpus,
    clean,
    graphs,
    corpus_vectors,
    choose_setting,
    report,
    preview_report,
    unselected_study,


wildcard_constraints:
    name="[^/]+",
    dataset="[^/]+",
    models="[^/]+",
    key="[0-9a-f]{16}",
