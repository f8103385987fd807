"""The job that trains a list of runs."""

import logging
import shutil
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

from tgbench.errors import InputError, TrainingError, format_error
from tgbench.locks import acquire_lock
from tgbench.models.common import registry
from tgbench.steps.base import Step, Workspace
from tgbench.steps.runs import Run
from tgbench.steps.status import Failure, clear_failure, save_failure

# The part of `Card.megabytes` that is the interpreter and its libraries, and needs no GPU memory.
HOST_MEGABYTES = 1000
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TrainingJob(Step):
    """Runs of one model on the dataset `label`.

    Its output is an empty sentinel file, because Snakemake deletes the declared outputs of a job that fails.
    """

    kind: ClassVar[str] = "train"
    revision, rule = 1, "train"

    runs: tuple[Run, ...]

    def get_key_fields(self) -> dict[str, Any]:
        return {"runs": self.runs}

    @cached_property
    def path(self) -> Path:
        first_seed, last_seed = self.runs[0].split.seed, self.runs[-1].split.seed
        seeds = f"{first_seed}" if first_seed == last_seed else f"{first_seed}to{last_seed}"
        return Path("results/cache/train", self.label, self.runs[0].model, f"seeds{seeds}-{self.key}.done")

    @property
    def log_path(self) -> Path:
        return Path("results/logs", self.path.relative_to("results/cache")).with_suffix(".log")

    @property
    def sources(self) -> list[Step]:
        return list({step.path: step for run in self.runs for step in run.inputs}.values())

    def build(self, target: Path, workspace: Workspace) -> None:
        self.train_runs(self.runs, workspace)
        target.touch()

    def train_runs(self, runs: tuple[Run, ...], workspace: Workspace) -> None:
        """Train those of `runs` that are unfinished in `workspace`, and then raise `TrainingError` if any failed."""
        attempts = [partial(self._attempt_run, run, workspace) for run in runs]
        if (concurrent_run_count := self._count_concurrent_runs(workspace.device)) > 1:
            from tgbench.training.cuda_streams import attempt_concurrently

            attempts = attempt_concurrently(attempts, concurrent_run_count)
        if error_messages := [message for attempt in attempts if (message := attempt())]:
            raise TrainingError("\n".join(error_messages))

    def _count_concurrent_runs(self, device: str) -> int:
        run = self.runs[0]
        # A user's model may use global state, such as NumPy's generator, that concurrent runs would share.
        if not run.uses_device or run.timed_on or run.model not in registry.BUILT_IN_MODELS:
            return 1
        from tgbench.training.cuda_streams import count_concurrent_runs
        from tgbench.training.device import choose_device

        if choose_device(device).type != "cuda":
            return 1
        gpu_megabytes = max(1, registry.get_card(run.model).megabytes - HOST_MEGABYTES)
        return min(len(self.runs), count_concurrent_runs(gpu_megabytes))

    def _attempt_run(self, run: Run, workspace: Workspace) -> str | None:
        """Train `run` unless it is finished. Return the error message, if any, so that the other runs continue."""
        with acquire_lock(workspace.get_metadata_path("attempts", run)):
            try:
                self._train_run(run, workspace)
            except Exception as error:
                if not isinstance(error, InputError | TrainingError | OSError):
                    log.exception("failed: %s", run.path)
                save_failure(run, workspace, Failure(format_error(error), self.log_path.as_posix()))
                return f"{run.model} on {run.label}, seed {run.split.seed}: {format_error(error)}"
        return None

    def _train_run(self, run: Run, workspace: Workspace) -> None:
        if workspace.discard_if_damaged(run) or not workspace.get_path(run).exists():
            log.info("training: %s", run.path)
            # Saved first, because a killed process cannot save anything.
            cause = "The job was killed, perhaps for exceeding its memory or time limit."
            save_failure(run, workspace, Failure(cause, self.log_path.as_posix()))
            workspace.build(run)
        clear_failure(run, workspace)
        shutil.rmtree(run.get_checkpoint_directory(workspace), ignore_errors=True)
