"""Counting the runs that are done, running and failed, and estimating the time left."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from tgbench.pipeline.planner import Planner
from tgbench.steps.runs import Run
from tgbench.steps.status import is_running, load_failure
from tgbench.studies.estimates import TimeEstimator, format_duration

RunStatus = Literal["done", "running", "failed", "waiting"]


class Progress:
    """The status of a planner's selected runs.

    Args:
        planner: Gives the runs.
        parallel_job_count: How many jobs run at once.
        since: Failures before this time count as waiting, because they will be retried.
    """

    def __init__(self, planner: Planner, parallel_job_count: int, since: float = 0) -> None:
        self.planner, self.parallel_job_count, self.since = planner, parallel_job_count, since
        self.estimator = TimeEstimator(planner.sizer, planner.workspace)
        self.statuses: dict[Run, RunStatus] = {
            run: "waiting" if run in planner.pending_runs else "done" for run in planner.runs
        }
        for run, resolved in planner.resolve_runs().items():
            if self.statuses[run] == "done":
                self.estimator.add_measurement(resolved)
        self.update()

    def update(self) -> None:
        """Refresh `statuses` from the workspace."""
        workspace = self.planner.workspace
        for run, resolved in self.planner.resolve_runs().items():
            if self.statuses[run] == "done":
                continue
            if is_running(resolved, workspace):
                self.statuses[run] = "running"
            elif resolved.is_intact(workspace):
                self.statuses[run] = "done"
                # On a cluster the nodes' hardware may differ from this machine's.
                self.estimator.add_measurement(resolved, check_hardware=False)
            else:
                self.statuses[run] = "failed" if load_failure(resolved, workspace, self.since) else "waiting"

    def count_statuses(self, runs: Iterable[Run]) -> Counter[RunStatus]:
        """Return the number of `runs` with each status."""
        return Counter(map(self.statuses.__getitem__, runs))

    def estimate_seconds_left(self, runs: Iterable[Run]) -> float:
        """Return the remaining wall-clock seconds of `runs`. Failed runs count only if `since` is 0."""
        final_statuses = ("done", "failed") if self.since else ("done",)
        unfinished = {run for run in runs if self.statuses[run] not in final_statuses}
        job_count = sum(not unfinished.isdisjoint(job.step.runs) for job in self.planner.pending_jobs)
        return self.estimator.estimate_wall_seconds(unfinished, job_count, self.parallel_job_count)

    def format_counts(self) -> str:
        """Return one line with the run counts."""
        counts, run_count = self.count_statuses(self.statuses), len(self.statuses)
        return f"Runs: {counts['done']} of {run_count} done, {counts['running']} running, {counts['failed']} failed."

    def format_summary(self) -> str:
        """Return one line with the run counts and the estimated remaining time."""
        summary = self.format_counts()
        if reused_count := len(self.planner.reused_runs):
            summary += f" {reused_count} more are reused from the recorded results."
        if not (seconds := self.estimate_seconds_left(self.statuses)):
            return summary
        sample_count = self.estimator.sample_count
        basis = f"from {sample_count} measured runs" if sample_count else "a guess until a run finishes here"
        return f"{summary} Time left: about {format_duration(seconds)} ({basis})."
