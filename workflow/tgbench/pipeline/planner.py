"""Selecting the jobs that the requested targets need, and those of them that must run."""

from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from tgbench.errors import InputError, create_unknown_name_error
from tgbench.pipeline.graph_table import list_graph_table_outputs
from tgbench.pipeline.manifest import Manifest, replace_inline_steps, resolve_job_runs
from tgbench.pipeline.report_state import generate_report, get_report_directory, is_report_current, load_extra_targets
from tgbench.report.outputs import list_report_outputs
from tgbench.steps.base import Step, Workspace, get_mirror_directory, iterate_with_inputs
from tgbench.steps.corpus import CorpusVectors
from tgbench.steps.migration import find_migratable_runs, migrate_run
from tgbench.steps.pins import PIN_DIRECTORY, PinStore
from tgbench.steps.resources import Download, HubEncoder
from tgbench.steps.runs import Run
from tgbench.steps.store import REPLACED_RUN_DIRECTORY
from tgbench.steps.tuning import Choice, TunedTrainingJob
from tgbench.studies.cell import Cell
from tgbench.studies.config import RESERVED_TARGETS, Config
from tgbench.studies.graph_plan import PlannedGraph, plan_graphs
from tgbench.studies.job_resources import JobSizer, estimate_core_seconds
from tgbench.studies.jobs import PlannedJob, group_runs
from tgbench.studies.plan import Plan, create_plan
from tgbench.studies.step_factory import StepFactory

# With less work than this after the first seeds, no preview report is generated.
MIN_PREVIEW_SECONDS = 3600


class Planner:
    """Plans one config in the current directory. Call `select_targets` before using any cached property.

    Args:
        sizer: The config, and the machine that its jobs are sized for.
        read_only: Whether this is a dry run, which must change no file.
    """

    def __init__(self, sizer: JobSizer, read_only: bool = False) -> None:
        self.sizer, self.config = sizer, sizer.config
        self.workspace = Workspace(Path(), get_mirror_directory(self.config.mirror), self.config.device)
        if self.workspace.mirror and not self.workspace.mirror.is_dir():
            raise InputError(f"mirror (or TGBENCH_MIRROR): there is no directory {str(self.workspace.mirror)!r}.")
        self._temporary_directory = TemporaryDirectory() if read_only else None
        download_root = Path(self._temporary_directory.name if self._temporary_directory else "")
        self._factory = StepFactory(self.config, PinStore(PIN_DIRECTORY, read_only), download_root)
        self.plan = self._create_plan(load_extra_targets(self.config, self.workspace))
        self.targets = list(self.config.run)
        self.graphs: list[PlannedGraph] = []
        self.forced_targets: Collection[str] = ()

    def select_targets(self, requested: Collection[str], forced: Collection[str] = ()) -> None:
        """Restrict the work to the command line's targets, adding to the plan those that the config does not select.

        Args:
            requested: The targets. Without any, those of the config's `run`.
            forced: What to train again: studies, datasets, the outputs of training jobs, or `train` for every run.
        """
        self.forced_targets = forced
        requested = [*(requested or ["all"]), *(name for name in forced if name in get_target_names(self.config))]
        resolved = list(map(self._resolve_target, requested))
        explicit_targets = sorted(filter(None, set(resolved)))
        self.targets = [*explicit_targets, *(self.config.run if None in resolved else [])]
        if extra_targets := [target for target in explicit_targets if not self._is_planned(target)]:
            self.plan = create_plan(self.config, [*self.plan.extra_targets, *extra_targets], self._factory)
        empty_targets = [target for target in explicit_targets if not self.plan.includes_target(target)]
        if empty_targets or not self.plan.studies:
            target = empty_targets[0] if empty_targets else "all"
            raise InputError(f"The config's `run`, `datasets` and `models` leave nothing to do for {target!r}.")
        graph_tables = {path.absolute() for path in list_graph_table_outputs(self.config)}
        if any(target == "graphs" or Path(target).absolute() in graph_tables for target in requested):
            self.graphs = plan_graphs(self.plan, self._factory)

    @cached_property
    def all_jobs(self) -> list[PlannedJob]:
        return group_runs(self.plan, self.sizer)

    @cached_property
    def jobs(self) -> list[PlannedJob]:
        """The training jobs of the selected targets."""
        return [job for job in self.all_jobs if any(map(job.serves_target, self.targets))]

    @cached_property
    def runs(self) -> list[Run]:
        """The runs of `jobs`. Those that follow a choice are placeholders: see `resolve_runs`."""
        return [run for job in self.jobs for run in job.step.runs]

    @cached_property
    def forced_jobs(self) -> list[PlannedJob]:
        """The selected jobs whose runs are trained again, although they may be finished."""
        paths = {Path(target).absolute() for target in self.forced_targets}
        return [
            job
            for job in self.jobs
            if job.step.path.absolute() in paths
            or any(target == job.step.rule or job.serves_target(target) for target in self.forced_targets)
        ]

    @cached_property
    def choices(self) -> list[Choice]:
        """The choices of the selected targets."""
        choices = (tuning.choice for tuning in self.plan.tunings if self._is_selected(tuning.first_cell))
        return list({choice.path: choice for choice in choices}.values())

    @cached_property
    def reused_runs(self) -> list[Run]:
        """The runs of the selected targets that are taken from the recorded results."""
        return list({cell.run.path: cell.run for cell in self.plan.reused_cells if self._is_selected(cell)}.values())

    def resolve_runs(self) -> dict[Run, Run]:
        """Map each of `runs` to the run that is trained for it. One whose setting is not chosen yet is omitted."""
        resolved: dict[Run, Run] = {}
        for step in (job.step for job in self.jobs):
            if runs := resolve_job_runs(step, self.workspace):
                resolved.update(zip(step.runs, runs, strict=True))
        return resolved

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.from_plan(self.plan, self.all_jobs, self.sizer, self.graphs)

    @cached_property
    def migratable_runs(self) -> dict[Run, Path]:
        return find_migratable_runs([run for run in self.plan.runs if not self._has_output(run)], self.workspace)

    @cached_property
    def is_up_to_date(self) -> bool:
        """Whether every selected run exists, and the report shows exactly the runs that exist."""
        if self.forced_jobs or any(run.list_changed_files(self.workspace) for run in self._list_shown_runs()):
            return False
        steps = [*self.resolve_runs().values(), *self._list_summary_steps()]
        return not self.pending_choices and all(map(self._has_output, steps)) and self.is_report_current()

    @cached_property
    def pending_choices(self) -> list[Choice]:
        """The selected choices that are missing or damaged, or that have such a trial."""
        return [choice for choice in self.choices if choice.load_index(self.workspace) is None]

    @cached_property
    def pending_runs(self) -> set[Run]:
        """The selected runs that are forced, stale, damaged, or missing and not stored in an earlier format."""
        if self.is_up_to_date:
            return set()
        intact_runs = {run for run, resolved in self.resolve_runs().items() if resolved.is_intact(self.workspace)}
        forced_runs = {run for job in self.forced_jobs for run in job.step.runs}
        return (set(self.runs) - intact_runs - self.migratable_runs.keys()) | forced_runs

    @cached_property
    def pending_jobs(self) -> list[PlannedJob]:
        return [job for job in self.jobs if not self.pending_runs.isdisjoint(job.step.runs)]

    def is_report_current(self) -> bool:
        """Return whether the report was generated from this plan and the runs that exist now."""
        return is_report_current(self.plan, self.workspace)

    def list_report_outputs(self) -> list[Path]:
        """Return the paths of the report's files, relative to the working directory."""
        return [get_report_directory(self.config) / path for path in list_report_outputs(self.plan)]

    def list_report_inputs(self) -> list[Step]:
        """Return the steps that the report depends on. A copied or migrated run has no sentinel and needs no job."""
        pending_steps = {job.step for job in self.pending_jobs}
        jobs = [job.step for job in self.jobs if job.step in pending_steps or self._has_output(job.step)]
        splits = [run.split for run in [*self.runs, *self.reused_runs]]
        return replace_inline_steps([*jobs, *self.choices, *splits, *self._list_summary_steps()])

    def list_forced_steps(self) -> list[Step]:
        """Return the pending jobs and choices, and the choices and jobs that depend on them."""
        steps = [job.step for job in self.pending_jobs]
        run_paths = {run.path for step in steps for run in step.runs}
        choices = [choice for choice in self.choices if any(run.path in run_paths for run in choice.runs)]
        choices += self.pending_choices
        choice_paths = {choice.path for choice in choices}
        tuned_steps = [job.step for job in self.jobs if isinstance(job.step, TunedTrainingJob)]
        return [*steps, *choices, *(step for step in tuned_steps if step.choice.path in choice_paths)]

    def list_preview_inputs(self) -> list[Step]:
        """Return the pending jobs of the first seed, if enough work follows them to be worth an early report."""
        later_seconds = sum(estimate_core_seconds(job.step) for job in self.pending_jobs if job.seed_index)
        return [job.step for job in self.pending_jobs if not job.seed_index and later_seconds > MIN_PREVIEW_SECONDS]

    def list_prepared_steps(self) -> list[Step]:
        """Return the steps that an offline node needs: downloads, encoders, and each corpus's word vectors."""
        reused_splits = [run.split for run in self.reused_runs]
        steps = iterate_with_inputs([*(job.step for job in self.jobs), *reused_splits, *self._list_summary_steps()])
        return [step for step in steps if isinstance(step, Download | HubEncoder | CorpusVectors)]

    def migrate_runs(self) -> int:
        """Migrate `migratable_runs`, and return their number."""
        migratable_runs = {run: path for run, path in self.migratable_runs.items() if not self._has_output(run)}
        for run, directory in migratable_runs.items():
            migrate_run(run, directory, self.workspace)
        return len(migratable_runs)

    def move_forced_runs(self, scheduled_outputs: Collection[str]) -> int:
        """Move the finished runs of the forced jobs among `scheduled_outputs` aside, and return their number."""
        steps = [job.step for job in self.forced_jobs if job.step.path.as_posix() in scheduled_outputs]
        runs = {run.path: run for step in steps for run in resolve_job_runs(step, self.workspace)}
        finished_runs = list(filter(self._has_output, runs.values()))
        for run in finished_runs:
            run.move_to(REPLACED_RUN_DIRECTORY, self.workspace)
        return len(finished_runs)

    def generate_report(self) -> Path:
        """Generate the report from the runs that have finished, and return the path of its page."""
        self.migrate_runs()
        return generate_report(self.plan, self.workspace)

    def _create_plan(self, extra_targets: Sequence[str]) -> Plan:
        try:
            return create_plan(self.config, extra_targets, self._factory)
        except InputError:
            # The config has changed, and may no longer be able to run targets that were requested earlier.
            return create_plan(self.config, [], self._factory)

    def _resolve_target(self, requested: str) -> str | None:
        """Return the study or dataset that a target names, or whose table or figure it is. None means `run`."""
        if requested in get_target_names(self.config):
            return requested
        path = Path(requested).absolute()
        study = path.name.partition(".")[0]
        is_report_file = path.parent.parent == get_report_directory(self.config).absolute()
        return study if is_report_file and study in self.config.studies else None

    def _is_selected(self, cell: Cell) -> bool:
        return cell.study in self.targets or cell.run.dataset in self.targets

    def _is_planned(self, target: str) -> bool:
        return target in self.plan.studies or self.plan.trains_on_dataset(target) or target in self.plan.extra_targets

    def _list_shown_runs(self) -> list[Run]:
        return [*self.plan.runs, *(cell.run for cell in self.plan.possible_cells)]

    def _list_summary_steps(self) -> list[Step]:
        return [
            step
            for name, study in self.plan.studies.items()
            if study.shows == "corpora"
            for dataset in study.datasets
            if name in self.targets or dataset in self.targets
            for step in self.plan.get_corpus_summary(dataset).steps
        ]

    def _has_output(self, step: Step) -> bool:
        return self.workspace.get_path(step).exists()


def get_target_names(config: Config) -> list[str]:
    """Return the names of the studies and datasets of `config`."""
    return [*config.studies, *config.known_datasets]


def create_unknown_target_error(name: str, config: Config) -> InputError:
    """Return the error for the target `name`, with the closest valid target of `config`."""
    return create_unknown_name_error("target", name, [*RESERVED_TARGETS, *get_target_names(config)])
