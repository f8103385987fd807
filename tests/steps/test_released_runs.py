"""Runs that b2efae7 stored open whole, and are not retrained while their revisions are unchanged."""

import json
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

from tests.released import extract_fixture
from tgbench.analysis.results import Results
from tgbench.analysis.scores import collect_scores
from tgbench.models.common import registry
from tgbench.pipeline.planner import Planner
from tgbench.steps.base import STEP_TYPES
from tgbench.steps.store import load_run, verify_checksums
from tgbench.studies.config import load_config
from tgbench.studies.job_resources import JobSizer


@pytest.fixture
def run_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(extract_fixture("project", 2, tmp_path))
    directories = list(Path("results/runs/toy").glob("*/*"))
    assert len(directories) == 7
    return directories


@pytest.fixture
def released_revisions(run_directories, monkeypatch):
    """Restore the revisions of b2efae7, so that a later increment does not exempt a run from the test."""
    monkeypatch.setattr(STEP_TYPES["split"], "grouping_revision", None)
    for metadata, _ in map(load_run, run_directories):
        for kind, revision in metadata.revisions.items():
            if kind != "model":
                monkeypatch.setattr(STEP_TYPES[kind], "revision", revision)
            elif metadata.model in registry.BUILT_IN_MODELS:
                module = import_module(f"tgbench.models.{metadata.model.replace('-', '_')}")
                monkeypatch.setattr(module, "CARD", replace(module.CARD, revision=revision))


def create_planner():
    return Planner(JobSizer(load_config([Path("toy.yaml")]), 1))


def test_every_released_run_opens_whole(run_directories):
    for directory in run_directories:
        metadata, predictions = load_run(directory)
        assert verify_checksums(directory)
        stored_fields = json.loads((directory / "run.json").read_bytes())
        assert json.loads(metadata.model_dump_json(exclude_unset=True)) == stored_fields
        assert predictions.columns.tolist() == ["id", "role", "p0", "p1", "p2"]
        assert predictions[["p0", "p1", "p2"]].sum(axis=1).tolist() == pytest.approx([1] * 33, abs=1e-5)


def test_a_run_of_an_unchanged_revision_is_not_retrained_and_keeps_its_scores(run_directories, released_revisions):
    planner = create_planner()
    assert {run.path for run in planner.runs} == set(run_directories)
    assert not planner.pending_runs
    columns = ["model", "seed", "accuracy", "macro_f1", "seconds", "commit"]
    scores = collect_scores(Results(planner.plan, planner.workspace))[0]
    assert scores[columns].to_numpy().tolist() == pd.read_csv("scores.csv")[columns].to_numpy().tolist()


def test_a_run_of_an_older_revision_is_retrained(run_directories, released_revisions, monkeypatch):
    monkeypatch.setattr(STEP_TYPES["split"], "revision", 99)
    assert len(create_planner().pending_runs) == len(run_directories)
