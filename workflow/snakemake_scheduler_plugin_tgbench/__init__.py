"""The Snakemake scheduler `tgbench`, which never starts a job while one of higher priority waits for its resources.

Snakemake's own schedulers fill each free core at once. A first seed that needs several cores would then wait until
every single-threaded job, tenth seeds included, had finished.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from snakemake_interface_scheduler_plugins.base import SchedulerBase
from snakemake_interface_scheduler_plugins.interfaces.jobs import JobSchedulerInterface

# Waiting for one of these holds up only the jobs that need it too, or a queue for a GPU would leave the CPUs idle.
NON_BLOCKING_RESOURCES = {"gpu_slots"}


class Scheduler(SchedulerBase):
    def select_jobs(
        self,
        selectable_jobs: Sequence[JobSchedulerInterface],
        remaining_jobs: Sequence[JobSchedulerInterface],
        available_resources: Mapping[str, int | str],
        input_sizes: Any,
    ) -> list[JobSchedulerInterface]:
        """Select by descending priority and, within one priority, the shortest jobs that fit."""
        available = {name: amount for name, amount in available_resources.items() if not isinstance(amount, str)}
        selected, blocked_priority = [], None
        for job in sorted(selectable_jobs, key=_get_sort_key):
            if blocked_priority is not None and job.priority < blocked_priority:
                break
            requested = {name: int(job.scheduler_resources.get(name, 0)) for name in available}
            exhausted = {name for name, amount in requested.items() if amount > available[name]}
            if not exhausted:
                selected.append(job)
                available = {name: amount - requested[name] for name, amount in available.items()}
            elif exhausted.isdisjoint(NON_BLOCKING_RESOURCES):
                blocked_priority = job.priority
        return selected


def _get_sort_key(job: JobSchedulerInterface) -> tuple[int, int]:
    return -job.priority, int(job.scheduler_resources.get("runtime", 0))
