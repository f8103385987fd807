"""The job that trains a list of runs."""

import logging
import shutil
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

from tgbench.errors import InputError, TrainingError, format_error
from tgbench.locks import acquire_lock
from tgbench.models.common import registry
from tgbench.steps.base import Step, Workspace
from tgbench.steps.runs import Run
from tgbench.steps.status import Failure, clear_failure, load_failure, save_failure

# The part of `Card.megabytes` that is the interpreter and its libraries, and needs no GPU memory.
HOST_MEGABYTES = 1000
MAX_NAMED_MODELS = 3
PROVISIONAL_CAUSE = "The job was killed, perhaps for exceeding its memory or time limit."
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TrainingJob(Step):
    """Runs on the dataset `label`, with each model's runs adjacent.

    Its output is an empty sentinel file, because Snakemake deletes the declared outputs of a job that fails.
    """

    kind: ClassVar[str] = "train"
    revision, rule = 1, "train"

    runs: tuple[Run, ...]

    def get_key_fields(self) -> dict[str, Any]:
        return {"runs": self.runs}

    @cached_property
    def path(self) -> Path:
        models = list(dict.fromkeys(run.model for run in self.runs))
        if len(models) > MAX_NAMED_MODELS:
            models[1:] = [f"{len(models) - 1}-more"]
        seeds = [run.split.seed for run in self.runs]
        seed_range = "to".join(map(str, sorted({min(seeds), max(seeds)})))
        return Path("results/cache/train", self.label, "+".join(models), f"seeds{seed_range}-{self.key}.done")

    @property
    def log_path(self) -> Path:
        return Path("results/logs", self.path.relative_to("results/cache")).with_suffix(".log")

    @property
    def sources(self) -> list[Step]:
        return list({step.path: step for run in self.runs for step in run.inputs}.values())

    def build(self, target: Path, workspace: Workspace) -> None:
        self.train_runs(self.runs, workspace)
        target.touch()

    def train_runs(self, runs: tuple[Run, ...], workspace: Workspace, skip_failed: bool = False) -> None:
        """Train those of `runs` that are unfinished in `workspace`, and then raise `TrainingError` if any failed.

        With `skip_failed`, a run with a stored failure is reported without another attempt.
        """
        if not skip_failed:
            for run in runs:
                clear_failure(run, workspace)
        failures = {run: failure for run in runs if (failure := load_failure(run, workspace))}
        error_messages = [self._format_failure(run, failure.cause) for run, failure in failures.items()]
        for _, group in groupby((run for run in runs if run not in failures), lambda run: run.model):
            model_runs = list(group)
            attempts = [partial(self._attempt_run, run, workspace) for run in model_runs]
            if (concurrent_run_count := self._count_concurrent_runs(model_runs, workspace.device)) > 1:
                from tgbench.training.cuda_streams import attempt_concurrently

                attempts = attempt_concurrently(attempts, concurrent_run_count)
            error_messages += [message for attempt in attempts if (message := attempt())]
        if error_messages:
            raise TrainingError("\n".join(error_messages))

    def _count_concurrent_runs(self, runs: list[Run], device: str) -> int:
        run = runs[0]
        # A user's model may use global state, such as NumPy's generator, that concurrent runs would share.
        if not run.settings.uses_device or run.timed_on or run.model not in registry.BUILT_IN_MODELS:
            return 1
        from tgbench.training.cuda_streams import count_concurrent_runs
        from tgbench.training.device import choose_device

        if choose_device(device).type != "cuda":
            return 1
        gpu_megabytes = max(1, registry.get_card(run.model).megabytes - HOST_MEGABYTES)
        return min(len(runs), count_concurrent_runs(gpu_megabytes))

    def _attempt_run(self, run: Run, workspace: Workspace) -> str | None:
        """Train `run` unless it is finished. Return the error message, if any, so that the other runs continue."""
        with acquire_lock(workspace.get_metadata_path("attempts", run)):
            try:
                self._train_run(run, workspace)
            except (Exception, SystemExit) as error:
                if not isinstance(error, InputError | TrainingError | OSError):
                    log.exception("failed: %s", run.path)
                save_failure(run, workspace, Failure(format_error(error), self.log_path.as_posix()))
                return self._format_failure(run, format_error(error))
        return None

    def _format_failure(self, run: Run, cause: str) -> str:
        """Return the error message of `run`, with the settings that tell it from the model's other runs here."""
        other_settings = [dict(other.settings) for other in self.runs if other.model == run.model]
        variant = "".join(
            f" {name}={value}" for name, value in run.settings if any(item[name] != value for item in other_settings)
        )
        return f"{run.model}{variant} on {run.dataset}, seed {run.split.seed}: {cause}"

    def _train_run(self, run: Run, workspace: Workspace) -> None:
        if workspace.discard_if_damaged(run) or not workspace.get_path(run).exists():
            log.info("training: %s", run.path)
            # Saved first, because a killed process cannot save anything.
            save_failure(run, workspace, Failure(PROVISIONAL_CAUSE, self.log_path.as_posix()))
            workspace.build(run)
        clear_failure(run, workspace)
        shutil.rmtree(run.get_checkpoint_directory(workspace), ignore_errors=True)
