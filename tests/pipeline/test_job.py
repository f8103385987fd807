import subprocess
import sys
from pathlib import Path

import pytest

from tgbench.errors import InputError, TrainingError
from tgbench.job import ERROR_STATUS, parse_arguments, run_job, supervise_training
from tgbench.steps.status import load_failure

FAULTY_MODEL = """
import os, signal, sys
import numpy as np
from tgbench.models.common.declaration import Card, ModelSettings

class Settings(ModelSettings):
    statement: str = ""

CARD = Card(title="Faulty", summary="Executes a statement", settings=Settings, cost=0.01)

class Classifier:
    history, ran_on, supports_class_weights = [], "cpu", False

    def __init__(self, settings, device):
        self.settings = settings

    def count_parameters(self):
        return None

    def fit(self, task):
        exec(self.settings.statement)

    def predict_proba(self, documents):
        return np.full((len(documents), 3), 1 / 3)
"""
CAUSES = {
    "sys.exit(0)": "SystemExit: 0",
    "os._exit(0)": "The process exited with status 0.",
    "input()": "EOFError: EOF when reading a line",
    "os.kill(os.getpid(), signal.SIGKILL)": "The process was terminated by signal 9",
}


def build_arguments(planner, command="train"):
    planner.manifest.save()
    (job,) = planner.jobs
    return [command, job.step.path.as_posix(), "--manifest", str(planner.manifest.path)]


def test_a_run_that_exits_reads_input_or_is_killed_fails_alone_with_its_cause(create_planner):
    Path("faulty.py").write_text(FAULTY_MODEL)
    variants = {f"v{index}": {"statement": statement} for index, statement in enumerate([*CAUSES, "pass"])}
    planner = create_planner(models="faulty.py", studies={"supervised": {"variants": {"faulty": variants}}})
    planner.workspace.ensure_output(planner.runs[0].words.tokens)
    command = [sys.executable, "-m", "tgbench.job", *build_arguments(planner), "--log", "job.log"]
    # The pipe stays open, so a run that inherited it would block.
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        assert process.wait(timeout=300) == ERROR_STATUS
    *failed_runs, last_run = planner.runs
    assert last_run.is_intact(planner.workspace)
    message = Path("job.log").read_text().rpartition("\nError: ")[2]
    for run, (statement, cause) in zip(failed_runs, CAUSES.items(), strict=True):
        assert load_failure(run, planner.workspace).cause.startswith(cause)
        assert f"faulty statement={statement} on toy, seed 0: {cause}" in message


def test_a_process_that_ends_outside_a_run_is_not_restarted(create_planner, monkeypatch):
    statuses = iter([3])
    monkeypatch.setattr(subprocess, "call", lambda *_, **__: next(statuses))
    with pytest.raises(TrainingError, match="exited with status 3"):
        supervise_training(parse_arguments(build_arguments(create_planner())))


def test_a_command_refuses_the_output_of_another(create_planner):
    with pytest.raises(InputError, match="not an output of the command 'embed'"):
        run_job(parse_arguments(build_arguments(create_planner(), "embed")))
