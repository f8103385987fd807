"""Rerunning the command recovers from each injected fault, and gives the scores of a run without faults."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest
import yaml

from tests.project import Project
from tgbench.files import get_resource_path

BASE_OVERRIDES = {"run": ["supervised"]}
COMPARED_COLUMNS = ["model", "accuracy", "macro_f1", "validation_accuracy"]


def assert_same_scores(project, finished_project):
    expected = finished_project.read_scores().query("study == 'supervised'")[COMPARED_COLUMNS].reset_index(drop=True)
    pd.testing.assert_frame_equal(project.read_scores()[COMPARED_COLUMNS], expected)


@pytest.fixture
def download_project(finished_project, tmp_path):
    """A new project, whose `stop_words: nltk` is a pinned file on loopback."""
    site = shutil.copytree(finished_project.site, tmp_path / "site")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=finished_project.directory)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        checksum = hashlib.sha256((finished_project.directory / "stop words.txt").read_bytes()).hexdigest()
        url = f"http://127.0.0.1:{server.server_port}/stop%20words.txt"
        sources = site / "tgbench/bundled/resources/sources.yaml"
        pinned = {"stop_words": [{"name": "stop.txt", "url": url, "checksum": f"sha256:{checksum}"}]}
        sources.write_text(yaml.safe_dump(yaml.safe_load(sources.read_text()) | pinned))
        yield Project(tmp_path / "project", site).create()
        server.shutdown()


def test_killed_in_a_download_a_graph_a_run_and_a_table(download_project, finished_project):
    project, runs, config = download_project, {}, BASE_OVERRIDES | {"stop_words": "nltk"}
    for path_part in ("resources/downloads/", "cache/window_graphs/", "runs/toy/naive-bayes/", "tables/supervised.md"):
        project.run_snakemake(succeeds=False, fault=f"kill:{path_part}", **config)
        assert [path for path in project.directory.parent.rglob(".partial-*") if path_part.split("/")[-2] in str(path)]
        assert runs.items() <= project.list_runs().items()
        runs = project.list_runs()
        shutil.rmtree(project.directory / ".snakemake/locks")
    project.run_snakemake(**config)
    assert project.list_runs() == runs
    assert_same_scores(project, finished_project)
    assert not list(project.directory.parent.rglob(".partial-*"))


@pytest.mark.parametrize("option", ["--forcerun=clean", "--forceall"])
def test_forcing_hides_no_missing_run_and_retrains_finished_ones_only_if_it_covers_them(project, option):
    shutil.rmtree(project.directory / "results/runs/toy/tfidf-svm")
    before = project.list_runs()
    project.run_snakemake(option, **BASE_OVERRIDES)
    assert {"tfidf-svm", "naive-bayes"} <= set(project.read_scores()["model"])
    retrained_count = sum(project.list_runs()[path] != time for path, time in before.items())
    assert retrained_count == len(list(project.directory.glob("results/runs/_replaced/*/*/*"))) == ("all" in option)


def test_a_failing_model_stops_no_other_and_the_report_names_it(project):
    source = get_resource_path("docs/examples/naive_bayes.py").read_text()
    (project.directory / "broken.py").write_text(source.replace("counter = Count", "counter = 1 / 0 or Count"))
    output = project.run_snakemake(succeeds=False, models=["broken.py", "tfidf-svm"], seeds=2, **BASE_OVERRIDES)
    assert project.read_scores()["model"].tolist() == ["tfidf-svm"] * 2
    assert "broken on toy, seed 1: ZeroDivisionError: division by zero" in "".join(output.splitlines()[-10:])
    assert "2 of 4 done, 0 running, 2 failed" in output
    (log,) = project.directory.glob("results/logs/train/toy/broken/seeds0-*")
    assert "Traceback" in log.read_text()
    assert "ZeroDivisionError: division by zero" in project.read_page()
    assert log.name in project.read_page()
    assert "failed" in (project.directory / "results/tiny/tables/supervised.md").read_text()


def test_a_full_disk_a_damaged_cache_and_a_damaged_run(project, finished_project):
    shutil.rmtree(project.directory / "results/runs/toy/tfidf-svm")
    output = project.run_snakemake(succeeds=False, fault="full:runs/toy/tfidf-svm", **BASE_OVERRIDES)
    assert "The disk is full" in output

    # Each is still a valid Parquet file.
    for pattern in ("cache/split/*", "runs/toy/naive-bayes/seed*/predictions.parquet"):
        for file in project.directory.glob(f"results/{pattern}"):
            pd.read_parquet(file)[::-1].reset_index(drop=True).to_parquet(file)
    project.run_snakemake(**BASE_OVERRIDES)
    assert_same_scores(project, finished_project)
    assert len(list(project.directory.glob("results/runs/_damaged/toy/naive-bayes/*/predictions.parquet"))) == 1


def test_a_transformer_run_that_is_killed_resumes_from_its_last_epoch(project, tiny_encoder):
    config = BASE_OVERRIDES | {"models": ["bert"], "encoder": str(tiny_encoder)}
    project.run_snakemake(succeeds=False, fault="kill:runs/toy/bert/", **config)
    project.run_snakemake("--unlock", **config)
    project.run_snakemake(**config)
    (log,) = project.directory.glob("results/logs/train/toy/bert/*")
    assert "resuming after epoch 2" in log.read_text()
    assert not list(project.directory.glob("results/cache/checkpoints/*"))
