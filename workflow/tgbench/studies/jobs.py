"""Grouping a plan's runs into training jobs, and ordering those so that early seeds come first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched

from tgbench.models.common import registry
from tgbench.models.common.declaration import BatchSettings
from tgbench.steps.runs import Run
from tgbench.steps.training import TrainingJob
from tgbench.steps.tuning import TunedTrainingJob
from tgbench.studies.job_resources import GPU_SPEEDUP, MAX_SINGLE_THREAD_SECONDS, JobSizer
from tgbench.studies.plan import Plan


@dataclass(frozen=True)
class PlannedJob:
    """A training job, the studies that need its runs, and the index in `seeds` of its earliest seed."""

    step: TrainingJob
    studies: frozenset[str]
    seed_index: int

    def serves_target(self, target: str) -> bool:
        """Return whether `target` is one of this job's studies or its dataset."""
        return target in self.studies or target == self.step.runs[0].dataset


def group_runs(plan: Plan, sizer: JobSizer) -> list[PlannedJob]:
    """Put each run in exactly one job of about `job_seconds`.

    No job mixes the first seed with later ones, except for small networks on a GPU, whose seeds run concurrently.
    Built-in models share a job if their runs are short, because importing their libraries takes seconds.
    """
    seed_indices = {seed: index for index, seed in enumerate(plan.config.seeds)}
    studies_by_run = defaultdict(set)
    for study, run in plan.required_runs:
        studies_by_run[run.path].add(study)
    groups: dict[tuple[str, frozenset[str], bool], dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    # In order of seeds, so that adding seeds leaves the earlier jobs as they are.
    for run in sorted(plan.runs, key=lambda run: seed_indices[run.split.seed]):
        # The folds of a cross-validation together make its first estimate.
        is_first_round = seed_indices[run.split.seed] < (run.split.protocol.folds or 1)
        is_first_round |= _trains_batches_on_gpu(run, sizer) and not run.encoder
        groups[run.dataset, frozenset(studies_by_run[run.path]), is_first_round][run.model].append(run)

    jobs = []
    for (dataset, studies, _), runs_by_model in groups.items():
        batches = [
            batch for runs in runs_by_model.values() for batch in batched(runs, _count_runs_per_job(runs, sizer))
        ]
        for runs in _merge_short_batches(batches, sizer):
            seed_index = min(seed_indices[run.split.seed] for run in runs)
            jobs.append(PlannedJob(TrainingJob(dataset, tuple(runs)), studies, seed_index))
    return [*jobs, *_group_tuned_runs(plan, sizer)]


def _merge_short_batches(batches: Iterable[Sequence[Run]], sizer: JobSizer) -> list[list[Run]]:
    """Pack `batches`, each of one model, into jobs of at most `job_seconds` that need one thread and one device."""
    jobs: list[list[Run]] = []
    shared_jobs: dict[bool, list[list[Run]]] = defaultdict(list)
    for batch in batches:
        run = batch[0]
        # A user's model may change global state, which later runs in its process would inherit.
        is_shareable = run.model in registry.BUILT_IN_MODELS and not run.timed_on
        is_shareable &= all(item.cost <= MAX_SINGLE_THREAD_SECONDS for item in batch)
        candidates = shared_jobs[sizer.runs_on_gpu(run)] if is_shareable else []
        for job in candidates:
            if sum(_estimate_job_seconds(item, sizer) for item in [*job, *batch]) <= sizer.config.job_seconds:
                job.extend(batch)
                break
        else:
            jobs.append(list(batch))
            candidates.append(jobs[-1])
    return jobs


def _group_tuned_runs(plan: Plan, sizer: JobSizer) -> list[PlannedJob]:
    """Return the jobs that train each chosen setting on the seeds that its trials do not cover."""
    jobs: dict[str, PlannedJob] = {}
    for tuning in plan.tunings:
        if not (runs_by_seed := tuning.list_remaining_runs()):
            continue
        for batch in batched(runs_by_seed, _count_runs_per_job(runs_by_seed[0], sizer)):
            candidates = tuple(zip(*batch, strict=True))
            runs = max(candidates, key=lambda candidate: candidate[0].cost)
            step = TunedTrainingJob(runs[0].dataset, runs, tuning.choice, candidates)
            # Studies that share a choice may share a row.
            studies = frozenset([tuning.first_cell.study, *(jobs[step.key].studies if step.key in jobs else [])])
            jobs[step.key] = PlannedJob(step, studies, plan.config.seeds.index(runs[0].split.seed))
    return list(jobs.values())


def _count_runs_per_job(runs: Sequence[Run], sizer: JobSizer) -> int:
    return max(1, int(sizer.config.job_seconds / max(_estimate_job_seconds(run, sizer) for run in runs)))


def _estimate_job_seconds(run: Run, sizer: JobSizer) -> float:
    """Return the seconds that `run` adds to its job. Loading its data takes about one CPU second."""
    return max(1, run.cost) / (GPU_SPEEDUP if _trains_batches_on_gpu(run, sizer) else 1)


def _trains_batches_on_gpu(run: Run, sizer: JobSizer) -> bool:
    """Other runs on a GPU spend most of their time building graphs, which only separate jobs can do in parallel."""
    return sizer.runs_on_gpu(run) and isinstance(run.settings, BatchSettings)
