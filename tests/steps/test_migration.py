"""Runs that 7c51da9 stored are migrated wherever the current code would compute the same."""

import gzip
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.released import extract_fixture, get_fixture_path
from tgbench.commands.prune import list_outdated_runs
from tgbench.pipeline.planner import Planner
from tgbench.steps import migration
from tgbench.steps.base import STEP_TYPES
from tgbench.steps.store import load_run
from tgbench.studies.config import load_config
from tgbench.studies.job_resources import JobSizer
from tgbench.studies.plan import create_plan


def create_planner(**overrides):
    return Planner(JobSizer(load_config([Path("toy.yaml")], overrides), 1))


@pytest.fixture
def released_project(tmp_path, monkeypatch):
    monkeypatch.chdir(extract_fixture("project", 1, tmp_path))


@pytest.fixture
def first_revisions(released_project, monkeypatch):
    """Plan the fixture's file as 7c51da9 did, since the defaults for users' files have changed since."""
    monkeypatch.setattr(STEP_TYPES["user_corpus"], "revision", 1)
    monkeypatch.setattr("tgbench.studies.dataset.get_user_data_settings", dict)
    config = yaml.safe_load(Path("toy.yaml").read_bytes())
    config["datasets"][0]["splits"] = {"supervised": {"group_near_duplicates": None}}
    Path("toy.yaml").write_text(yaml.safe_dump(config))


def test_the_keys_of_the_default_config_are_recomputed():
    released = json.loads(gzip.decompress(get_fixture_path("default_runs.json.gz", 1).read_bytes()))
    settings_by_cell = {}
    for path, settings in released.items():
        settings_by_cell.setdefault((Path(path).parent, str(migration._omit_none(settings))), settings)
    # That release has no ablation on DBLP, and no ordered Biomedical split.
    config = load_config(overrides={"seeds": 1, "studies": {"ablation": {"datasets": ["ohsumed", "agnews"]}}})
    runs = [run for run in create_plan(config).runs if set(run.revisions.values()) == {1}]
    runs = [run for run in runs if run.dataset != "biomedical_ordered"]
    assert len(runs) > len(released) / 2
    for run in runs:
        settings = settings_by_cell[run.path.parent, str(run.settings.model_dump(mode="json", exclude_none=True))]
        assert (run.path.parent / f"seed0-{migration._compute_run_key(run, settings)}").as_posix() in released


def test_every_released_run_opens(released_project):
    directories = list(Path("results/runs").glob("*/*/*"))
    assert len(directories) == 14
    for metadata, predictions in map(load_run, directories):
        assert predictions.columns.tolist() == ["id", "role", "p0", "p1", "p2"]
        assert metadata.classes == ["food", "sport", "weather"]


@pytest.mark.parametrize("keeps_cache", [True, False])
def test_runs_are_migrated_with_their_scores_and_a_users_notes(released_project, first_revisions, keeps_cache):
    if not keeps_cache:
        shutil.rmtree("results/cache")
    (next(Path("results/runs/toy/esgnn").iterdir()) / "notes.txt").write_text("mine")
    planner = create_planner()
    assert {run.model for run in planner.pending_runs} <= {"linear-probe"}
    planner.migrate_runs()

    from tgbench.analysis.results import Results
    from tgbench.analysis.scores import collect_scores

    columns = ["model", "seed", "accuracy", "macro_f1", "seconds", "commit"]
    query = "model not in ('ensemble', 'linear-probe')"
    actual = collect_scores(Results(planner.plan, planner.workspace))[0].query(query)[columns]
    assert actual.to_numpy().tolist() == pd.read_csv("scores.csv").query(query)[columns].to_numpy().tolist()
    assert len(list(Path("results/runs/toy").glob("*/*"))) == 14
    assert len(list(Path("results/runs/toy/esgnn").glob("*/notes.txt"))) == 1


@pytest.mark.parametrize(
    ("path", "addition", "expected"),
    [
        ("naive_bayes.py", "EDITED = True\n", {"naive-bayes"}),
        ("vectors.txt", "\n", {"esgnn"}),
        ("toy.csv", "rain,weather\n", {"tfidf-svm", "esgnn", "naive-bayes"}),
        ("results/runs/toy/tfidf-svm/seed0-*/run.json", " ", {"tfidf-svm"}),
    ],
)
def test_a_run_is_not_migrated_if_its_inputs_or_files_changed(
    released_project, first_revisions, path, addition, expected
):
    with next(Path().glob(path)).open("a") as file:
        file.write(addition)
    assert {
        run.model for run in create_planner(models=["tfidf-svm", "esgnn", "naive_bayes.py"]).pending_runs
    } == expected


def test_a_run_of_an_older_revision_is_kept_and_counted(released_project, monkeypatch):
    monkeypatch.setattr(STEP_TYPES["split"], "revision", 99)
    planner = create_planner()
    assert planner.migrate_runs() == 0
    assert len(list_outdated_runs(planner)) == 14
