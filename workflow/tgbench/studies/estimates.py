"""Estimating the time that unfinished runs will take, from the runs that this machine has finished."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from tgbench.errors import InputError
from tgbench.steps.base import Workspace
from tgbench.steps.provenance import get_processor_name
from tgbench.steps.runs import Run
from tgbench.steps.store import load_run_metadata
from tgbench.studies.job_resources import GPU_SPEEDUP, JobSizer

MAX_SAMPLES_PER_CELL = 5
# Starting Python and importing a model's libraries.
JOB_STARTUP_SECONDS = 5


class TimeEstimator:
    """Scales each run's declared cost by the ratio of measured to declared seconds in the most similar runs."""

    def __init__(self, sizer: JobSizer, workspace: Workspace) -> None:
        self.sizer, self.workspace = sizer, workspace
        self.sample_count = 0
        self._ratios: dict[tuple[object, ...], list[float]] = defaultdict(list)

    def add_measurement(self, run: Run, check_hardware: bool = True) -> None:
        """Add the time of the finished `run`. With `check_hardware`, ignore a run from other hardware."""
        groups = self._list_groups(run)
        if len(self._ratios[groups[0]]) >= MAX_SAMPLES_PER_CELL or not run.cost:
            return
        try:
            metadata = load_run_metadata(self.workspace.get_path(run))
        except InputError:
            return
        ran_on_gpu = ", cpu, " not in metadata.hardware
        is_same_hardware = metadata.hardware.startswith(get_processor_name()) and ran_on_gpu == self.sizer.runs_on_gpu(
            run
        )
        if is_same_hardware or not check_hardware:
            self.sample_count += 1
            # `seconds` includes the run's embeddings, which can take far longer than the run itself.
            cost = run.cost + (run.embeddings.cost if run.embeddings else 0)
            for group in groups:
                self._ratios[group].append(metadata.seconds / cost)

    def estimate_run_seconds(self, run: Run) -> float:
        """Return the estimated wall-clock seconds of `run`."""
        default_ratio = 1 / GPU_SPEEDUP if self.sizer.runs_on_gpu(run) else 1
        ratios = next(filter(None, map(self._ratios.get, self._list_groups(run))), [default_ratio])
        return run.cost * median(ratios)

    def estimate_wall_seconds(self, runs: Iterable[Run], job_count: int, parallel_job_count: int) -> float:
        """Return the time for `runs` in `job_count` jobs, of which the CPUs take `parallel_job_count` at once."""
        cpu_seconds, gpu_seconds = float(job_count * JOB_STARTUP_SECONDS), 0.0
        for run in runs:
            seconds = self.estimate_run_seconds(run)
            cpu_seconds += seconds
            gpu_seconds += seconds * self.sizer.runs_on_gpu(run)
        # A run's measured seconds include those that it waited for the other jobs on its GPU.
        return max(cpu_seconds / parallel_job_count, gpu_seconds / (self.sizer.gpu_slots or parallel_job_count))

    def _list_groups(self, run: Run) -> list[tuple[object, ...]]:
        """Return the keys of the measurement groups of `run`, from the most to the least specific."""
        on_gpu = self.sizer.runs_on_gpu(run)
        return [(on_gpu, run.model, run.label, run.settings.test_text), (on_gpu, run.model), (on_gpu,)]


def format_duration(seconds: float) -> str:
    """Return `seconds` as text, in the largest unit that gives a value of at least 2."""
    for unit, unit_seconds in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.0f} {unit}"
    return f"{seconds:.0f} seconds"
