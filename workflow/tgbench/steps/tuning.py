"""The two steps that follow a model's trials: choosing a setting on validation, and training the chosen one."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Any, Literal

from tgbench.errors import TrainingError
from tgbench.steps.base import Step, Workspace
from tgbench.steps.runs import Run
from tgbench.steps.store import load_run
from tgbench.steps.training import TrainingJob

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True, eq=False)
class Choice(Step):
    """The mean validation score of each candidate setting, as a JSON list. No test label affects it.

    Attributes:
        trials: For each candidate, its run on each seed that takes part in the choice.
        metric: The score to maximise.
    """

    kind, revision, rule, suffix = "choice", 2, "choose_setting", ".json"

    trials: tuple[tuple[Run, ...], ...]
    metric: Literal["accuracy", "macro_f1"]

    def get_key_fields(self) -> dict[str, Any]:
        return {"runs": tuple(self.runs), "candidate_count": len(self.trials), "metric": self.metric}

    @property
    def runs(self) -> list[Run]:
        """The runs of all the trials."""
        return [run for runs in self.trials for run in runs]

    @property
    def sources(self) -> list[Step]:
        return [*self.runs, self.runs[0].split.corpus]

    def build(self, target: Path, workspace: Workspace) -> None:
        labels = self.runs[0].split.corpus.read(workspace)["label"].to_numpy(dtype=str)
        scores = [mean(self._score_run(run, labels, workspace) for run in runs) for runs in self.trials]
        target.write_text(json.dumps(scores))

    def has_all_trials(self, workspace: Workspace) -> bool:
        """Return whether every run of every trial is finished and intact in `workspace`."""
        return all(run.is_intact(workspace) for run in self.runs)

    def load_scores(self, workspace: Workspace) -> list[float]:
        """Return each candidate's mean validation score in percent, from the output in `workspace`."""
        return json.loads(workspace.get_path(self).read_bytes())

    def load_index(self, workspace: Workspace) -> int | None:
        """Return the index of the best candidate, or of the first of those that tie.

        It is None if the output or any trial is missing or damaged in `workspace`.
        """
        if not (workspace.get_path(self).exists() and self.is_intact(workspace) and self.has_all_trials(workspace)):
            return None
        scores = self.load_scores(workspace)
        return scores.index(max(scores))

    def _score_run(self, run: Run, corpus_labels: "np.ndarray", workspace: Workspace) -> float:
        import numpy as np
        from sklearn.metrics import accuracy_score

        from tgbench.training.metrics import compute_macro_f1

        metadata, table = load_run(workspace.get_path(run))
        validation = table[table["role"] == "validation"]
        labels = corpus_labels[validation["id"].to_numpy()]
        predicted = np.array(metadata.classes)[validation.drop(columns=["id", "role"]).to_numpy().argmax(axis=1)]
        if self.metric == "accuracy":
            return 100 * float(accuracy_score(labels, predicted))
        return 100 * compute_macro_f1(labels, predicted)


@dataclass(frozen=True, eq=False)
class TunedTrainingJob(TrainingJob):
    """A training job whose runs depend on a choice that is made after planning.

    Attributes:
        runs: Those of the most expensive candidate. They size the job, and are placeholders in counts of runs.
        choice: Selects one of `candidates`.
        candidates: For each candidate setting, the runs to train if it is chosen.
    """

    kind = "tuned_train"

    choice: Choice
    candidates: tuple[tuple[Run, ...], ...]

    def get_key_fields(self) -> dict[str, Any]:
        return {"choice": self.choice, "candidates": self.candidates}

    @property
    def sources(self) -> list[Step]:
        run_inputs = {step.path: step for runs in self.candidates for run in runs for step in run.inputs}
        return [self.choice, *run_inputs.values()]

    def find_chosen_runs(self, workspace: Workspace) -> tuple[Run, ...] | None:
        """Return the runs of the chosen candidate, or None if `choice` has not been made in `workspace`."""
        index = self.choice.load_index(workspace)
        return None if index is None else self.candidates[index]

    def build(self, target: Path, workspace: Workspace) -> None:
        if not (runs := self.find_chosen_runs(workspace)):
            raise TrainingError(f"A trial of {self.choice.path} is missing or damaged. Rerun the command.")
        self.train_runs(runs, workspace)
        target.touch()
