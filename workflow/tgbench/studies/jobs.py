"""Grouping a plan's runs into training jobs, and ordering those so that early seeds come first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

from tgbench.models.common.declaration import BatchSettings
from tgbench.steps.runs import Run
from tgbench.steps.training import TrainingJob
from tgbench.steps.tuning import TunedTrainingJob
from tgbench.studies.job_resources import GPU_SPEEDUP, JobSizer
from tgbench.studies.plan import Plan


@dataclass(frozen=True)
class PlannedJob:
    """A training job, the studies that need its runs, and the index in `seeds` of its earliest seed."""

    step: TrainingJob
    studies: frozenset[str]
    seed_index: int

    def serves_target(self, target: str) -> bool:
        """Return whether `target` is one of this job's studies or its dataset."""
        return target in self.studies or target == self.step.label


def group_runs(plan: Plan, sizer: JobSizer) -> list[PlannedJob]:
    """Put each run in exactly one job of about `job_seconds`.

    No job mixes the first seed with later ones, except for small networks on a GPU, whose seeds run concurrently.
    """
    seed_indices = {seed: index for index, seed in enumerate(plan.config.seeds)}
    studies_by_run = defaultdict(set)
    for study, run in plan.required_runs:
        studies_by_run[run.path].add(study)
    groups = defaultdict(list)
    # In order of seeds, so that adding seeds leaves the earlier jobs as they are.
    for run in sorted(plan.runs, key=lambda run: seed_indices[run.split.seed]):
        # The folds of a cross-validation together make its first estimate.
        is_first_round = seed_indices[run.split.seed] < (run.split.protocol.folds or 1)
        is_first_round |= _trains_batches_on_gpu(run, sizer) and not run.encoder
        groups[run.label, run.model, frozenset(studies_by_run[run.path]), is_first_round].append(run)

    jobs = []
    for (dataset, _, studies, _), runs in groups.items():
        runs_per_job = _count_runs_per_job(runs, sizer)
        for start in range(0, len(runs), runs_per_job):
            step = TrainingJob(dataset, tuple(runs[start : start + runs_per_job]))
            jobs.append(PlannedJob(step, studies, seed_indices[runs[start].split.seed]))
    return [*jobs, *_group_tuned_runs(plan, sizer)]


def _group_tuned_runs(plan: Plan, sizer: JobSizer) -> Iterator[PlannedJob]:
    """Yield the jobs that train each chosen setting on the seeds that its trials do not cover."""
    for tuning in plan.tunings:
        if not (runs_by_seed := tuning.list_remaining_runs()):
            continue
        for batch in batched(runs_by_seed, _count_runs_per_job(runs_by_seed[0], sizer)):
            candidates = tuple(zip(*batch, strict=True))
            runs = max(candidates, key=lambda candidate: candidate[0].cost)
            step = TunedTrainingJob(runs[0].label, runs, tuning.choice, candidates)
            yield PlannedJob(step, frozenset([tuning.first_cell.study]), plan.config.seeds.index(runs[0].split.seed))


def _count_runs_per_job(runs: Sequence[Run], sizer: JobSizer) -> int:
    speedup = GPU_SPEEDUP if _trains_batches_on_gpu(runs[0], sizer) else 1
    return max(1, int(sizer.config.job_seconds * speedup / max(1, *(run.cost for run in runs))))


def _trains_batches_on_gpu(run: Run, sizer: JobSizer) -> bool:
    """Other runs on a GPU spend most of their time building graphs, which only separate jobs can do in parallel."""
    return sizer.runs_on_gpu(run) and isinstance(run.settings, BatchSettings)
