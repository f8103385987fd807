"""The resource requests of each job: threads, memory, time and a GPU."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from tgbench.models.common import registry
from tgbench.steps.base import Step
from tgbench.steps.corpus import Dependencies, Embeddings
from tgbench.steps.runs import Run
from tgbench.steps.training import TrainingJob
from tgbench.studies.config import Config
from tgbench.training.hardware import get_usable_megabytes, may_use_gpu

MAX_SINGLE_THREAD_SECONDS = 120
# Estimates are for a recent core with bfloat16. A cluster's may be this much slower.
RUNTIME_MARGIN = 6
MIN_MINUTES, MAX_MINUTES = 20, 24 * 60
DEFAULT_MEGABYTES = 4000
EMBEDDING_THREADS = 8
# The approximate speed of a GPU relative to one core.
GPU_SPEEDUP = 100
# Host memory for CUDA itself, and the texts of the runs that share the GPU.
GPU_EXTRA_MEGABYTES = 6000


def count_usable_cores() -> int:
    """Return the number of cores that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    return cpu_count()


def uses_device(step: Step) -> bool:
    """Return whether `step` computes on the config's `device`."""
    step = step.runs[0] if isinstance(step, TrainingJob) else step
    return step.settings.uses_device if isinstance(step, Run) else isinstance(step, Embeddings) and not step.precision


def is_timed(step: Step) -> bool:
    """Return whether `step` is a training job that measures epoch time."""
    return isinstance(step, TrainingJob) and bool(step.runs[0].timed_on)


def estimate_core_seconds(step: Step) -> float:
    """Return the estimated CPU seconds of `step`, or 0 if it declares no cost."""
    if isinstance(step, TrainingJob):
        return sum(run.cost for run in step.runs)
    return step.cost if isinstance(step, Run | Embeddings | Dependencies) else 0


class JobResources(NamedTuple):
    """A job's resource request at its first attempt."""

    threads: int
    megabytes: int
    minutes: int
    gpu_slots: int
    """The number of slots on this machine's GPUs."""
    gpus: int
    """The number of GPUs on a cluster. `gres` also applies only to a cluster."""
    gres: str | None

    @property
    def has_gpu(self) -> bool:
        """Whether the job requests a GPU, locally or on a cluster."""
        return bool(self.gpu_slots or self.gpus or self.gres)


@dataclass(frozen=True)
class JobSizer:
    """Sizes jobs for one machine or a cluster.

    Attributes:
        config: The config.
        cores: The local core count, or None if jobs go to a cluster.
        gpu_slots: `jobs_per_gpu` for each of this machine's GPUs that the config allows.
    """

    config: Config
    cores: int | None
    gpu_slots: int = 0

    @classmethod
    def from_local_machine(cls, config: Config, max_cores: int | None = None) -> Self:
        """Return a sizer for `config` with this machine's GPUs and at most `max_cores` of its cores."""
        gpu_slots = 0
        if may_use_gpu(config.device):
            from tgbench.training.gpu_lock import list_gpu_indices

            gpu_slots = len(list_gpu_indices(config.device)) * config.jobs_per_gpu
        return cls(config, min(max_cores or count_usable_cores(), count_usable_cores()), gpu_slots)

    def runs_on_gpu(self, step: Step) -> bool:
        """Return whether `step` uses a GPU. On a cluster `device: auto` requests none."""
        return uses_device(step) and (bool(self.gpu_slots) or self.config.device.startswith("cuda"))

    def get_resources(self, step: Step) -> JobResources:
        """Return the resource request of the job that builds `step`."""
        thread_count, on_gpu = self._count_threads(step), self.runs_on_gpu(step)
        runs = step.runs if isinstance(step, TrainingJob) else ()
        megabytes = max((registry.get_card(run.model).megabytes for run in runs), default=DEFAULT_MEGABYTES)
        expected_minutes = estimate_core_seconds(step) / 60 / math.sqrt(GPU_SPEEDUP if on_gpu else thread_count)
        requests_gpu = on_gpu and not self.cores
        return JobResources(
            threads=thread_count,
            megabytes=megabytes + GPU_EXTRA_MEGABYTES * on_gpu,
            minutes=math.ceil(MIN_MINUTES + RUNTIME_MARGIN * expected_minutes),
            gpu_slots=int(on_gpu and bool(self.gpu_slots)),
            gpus=int(requests_gpu and not self.config.gres),
            gres=self.config.gres if requests_gpu else None,
        )

    def _count_threads(self, step: Step) -> int:
        """Return the thread count of `step`. A timed run reserves every local core, and a short run gets one."""
        if is_timed(step):
            return self.cores or 1
        requested = EMBEDDING_THREADS if isinstance(step, Embeddings) else 1
        if isinstance(step, TrainingJob) and step.runs[0].cost > MAX_SINGLE_THREAD_SECONDS:
            requested = registry.get_card(step.runs[0].model).threads
        return 1 if self.runs_on_gpu(step) else min(requested, self.cores or requested)


def scale_megabytes(megabytes: int, attempt: int, is_local: bool) -> int:
    """Double the request at each retry, up to this machine's memory if the job is local."""
    requested = megabytes * 2 ** (attempt - 1)
    return min(requested, get_usable_megabytes()) if is_local else requested


def scale_minutes(minutes: int, attempt: int) -> int:
    """Return `minutes` × `attempt`, capped at MAX_MINUTES. A run that times out resumes from its checkpoint."""
    return min(MAX_MINUTES, attempt * minutes)
