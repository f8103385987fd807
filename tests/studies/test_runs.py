import json
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import torch

from tests import toy
from tests.encoders import save_encoder
from tests.golden.input_files import create_spacy_model
from tests.wordnet import write_wordnet
from tgbench.analysis.results import Results
from tgbench.analysis.scores import collect_scores
from tgbench.errors import InputError, TrainingError
from tgbench.models.common import registry
from tgbench.models.common.network import NetworkModel
from tgbench.pipeline.manifest import Manifest
from tgbench.report.plots.graphs import lay_out_context_graphs
from tgbench.steps.base import Workspace, iterate_with_inputs
from tgbench.steps.store import FORMAT_VERSION, load_run, load_run_metadata, save_run_metadata, write_checksums
from tgbench.steps.training import TrainingJob
from tgbench.studies.config import load_config
from tgbench.studies.job_resources import JobSizer
from tgbench.studies.jobs import group_runs
from tgbench.studies.plan import create_plan


@pytest.fixture
def create_toy_plan(tmp_path, tiny_encoder):
    texts, labels = toy.generate_examples(120, seed=0)
    pd.DataFrame({"text": texts, "label": labels}).to_csv(tmp_path / "toy.csv", index=False)
    wordnet = write_wordnet(tmp_path / "wordnet")

    def build_plan(model, settings=None, seeds=1):
        overrides = {
            "run": "supervised",
            "datasets": {"name": "toy", "path": tmp_path / "toy.csv", "settings": {"epochs": 2, "max_steps": 3}},
            "models": model,
            "seeds": seeds,
            "settings": {"tensorgcn": {"syntax": False}} | ({model: settings} if settings else {}),
            "vectors": str(toy.write_vectors(tmp_path / "vectors.txt")),
            "encoder": str(tiny_encoder),
            "wordnet": str(wordnet),
            "parser": str(create_spacy_model(tmp_path)) if "simstc" in model else None,
        }
        return create_plan(load_config(overrides=overrides))

    return build_plan


@pytest.mark.parametrize("model", registry.list_models())
def test_shuffling_the_test_labels_changes_the_score_but_no_prediction(model, create_toy_plan, tmp_path):
    plan = create_toy_plan(model)
    (run,) = plan.runs
    original, shuffled = Workspace(tmp_path / "original"), Workspace(tmp_path / "shuffled")

    corpus = pd.read_parquet(shuffled.ensure_output(run.split.corpus))
    is_test = pd.read_parquet(shuffled.ensure_output(run.split))["role"] == "test"
    labels = np.random.default_rng(0).permutation(corpus["label"][is_test].to_numpy())
    # A class that exists only among the test rows must not reach the model either.
    corpus.loc[is_test, "label"] = ["new", *labels[1:]]
    corpus.to_parquet(shuffled.get_path(run.split.corpus))
    shuffled.get_metadata_path("checksums", run.split.corpus).unlink()

    first, second = (load_run(workspace.ensure_output(run))[1] for workspace in (original, shuffled))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    original_scores, shuffled_scores = (
        collect_scores(Results(plan, workspace))[0] for workspace in (original, shuffled)
    )
    assert original_scores["macro_f1"][0] != shuffled_scores["macro_f1"][0]


@pytest.mark.parametrize(("validation_per_class", "ensemble_count"), [(5, 1), (None, 0)])
def test_an_ensemble_needs_validation_rows_of_either_kind(validation_per_class, ensemble_count, tmp_path):
    texts, labels = toy.generate_examples(120, seed=0)
    pd.DataFrame({"text": texts, "label": labels}).to_csv(tmp_path / "toy.csv", index=False)
    split = {"labels_per_class": 5, "validation": 0, "validation_per_class": validation_per_class}
    variants = {"tfidf-svm": {"weak": {"c_values": [0.1]}, "strong": {"c_values": [10]}}}
    overrides = {
        "run": "pair",
        "studies": {"pair": {"open": True, "ensemble": True, "variants": variants}},
        "datasets": [{"name": "toy", "path": tmp_path / "toy.csv", "splits": {"supervised": split}}],
        "models": "tfidf-svm",
        "seeds": 1,
    }
    plan, workspace = create_plan(load_config(overrides=overrides)), Workspace(tmp_path)
    for run in plan.runs:
        workspace.ensure_output(run)
    models = collect_scores(Results(plan, workspace))[0]["model"].tolist()
    assert models == ["tfidf-svm"] * 2 + ["ensemble"] * ensemble_count


def test_a_run_depends_on_the_content_of_its_second_encoder(create_toy_plan, tmp_path):
    settings, runs, predictions = {"student_encoder": str(tmp_path / "student"), "student_steps": 2}, [], []
    for architecture in "bert", "distilbert":
        save_encoder(tmp_path / "student", architecture)
        runs += create_toy_plan("knn-distill", settings).runs
        predictions.append(load_run(Workspace(tmp_path).ensure_output(runs[-1]))[1])
    assert runs[0].key != runs[1].key
    assert not predictions[0].equals(predictions[1])


def test_a_missing_second_encoder_is_not_reported_as_the_first(create_toy_plan, tmp_path):
    with pytest.raises(InputError, match=r"second encoder of knn-distill: there is no file or directory .*missing"):
        create_toy_plan("knn-distill", {"student_encoder": str(tmp_path / "missing")})


def test_a_nan_loss_fails_the_job_and_leaves_no_score(create_toy_plan, tmp_path):
    plan, workspace = create_toy_plan("swem", {"learning_rate": 1e30}, seeds=2), Workspace(tmp_path)
    job = TrainingJob("toy", tuple(plan.runs))
    with pytest.raises(TrainingError, match=r"seed 0: The loss became NaN.*\n.*seed 1"):
        workspace.ensure_output(job)
    assert collect_scores(Results(plan, workspace))[0].empty
    assert not list(tmp_path.glob("results/runs/toy/swem/*"))


def test_a_damaged_or_newer_run_is_refused(create_toy_plan, tmp_path):
    directory = Workspace(tmp_path).ensure_output(create_toy_plan("tfidf-svm").runs[0])
    (directory / "predictions.parquet").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        load_run(directory)
    (directory / "run.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="newer"):
        load_run(directory)


@pytest.mark.parametrize(("precision", "is_retrained"), [("float32", False), ("float32_int8", True)])
def test_a_run_with_an_unkeyed_int8_pass_is_moved_and_retrained(precision, is_retrained, create_toy_plan, tmp_path):
    run, hardware = create_toy_plan("tfidf-svm").runs[0], f"Toy, threads: 1, cpu, {precision}"
    directory = Workspace(tmp_path).ensure_output(run)
    save_run_metadata(directory, load_run_metadata(directory).model_copy(update={"hardware": hardware}))
    write_checksums(directory)
    assert (load_run_metadata(Workspace(tmp_path).ensure_output(run)).hardware != hardware) == is_retrained
    moved_runs = tmp_path.glob("results/runs/_damaged/*/*/*")
    assert [load_run_metadata(path).hardware for path in moved_runs] == [hardware] * is_retrained


def test_every_model_trains_on_a_node_without_snakemake_faiss_nltk_or_spacy(create_toy_plan, tmp_path):
    plan = create_toy_plan(registry.list_models())
    sizer = JobSizer(plan.config, 1)
    manifest = Manifest.from_plan(plan, group_runs(plan, sizer), sizer)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest.content))
    for step in iterate_with_inputs(step for run in plan.runs for step in run.inputs):
        Workspace(tmp_path).ensure_output(step)
    script = """
import sys
sys.modules.update(dict.fromkeys(["snakemake", "faiss", "nltk", "spacy"]))
from tgbench.job import parse_arguments, run_job
for output in sys.argv[1:]:
    run_job(parse_arguments(["train", output, "--manifest", "manifest.json"]))"""
    outputs = [path for path in manifest.content["jobs"] if path.endswith(".done")]
    subprocess.run([sys.executable, "-c", script, *outputs], cwd=tmp_path, check=True)
    assert {path.name for path in tmp_path.glob("results/runs/toy/*")} == set(registry.BUILT_IN_MODELS)


def test_the_drawn_context_graph_has_every_class_of_a_sorted_corpus(create_toy_plan, tmp_path, monkeypatch):
    pd.read_csv(tmp_path / "toy.csv").sort_values("label").to_csv(tmp_path / "toy.csv", index=False)
    monkeypatch.setattr("tgbench.models.dyngraph_bert.MAX_PLOTTED_TEXTS", 3)
    plan, workspace = create_toy_plan("dyngraph-bert"), Workspace(tmp_path)
    workspace.ensure_output(plan.runs[0])
    _, epochs = lay_out_context_graphs(Results(plan, workspace))
    assert [len({colour for *_, colour in epoch.points}) for epoch in epochs] == [3, 3]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_concurrent_run_that_is_out_of_memory_is_retried_alone(create_toy_plan, tmp_path, monkeypatch):
    job, workspace = (
        TrainingJob("toy", tuple(create_toy_plan("esgnn", seeds=4).runs)),
        Workspace(tmp_path, device="cuda"),
    )
    fit, ran_alone = NetworkModel.fit, {}

    def fit_with_memory_error(model, task):
        ran_alone[task.seed] = threading.current_thread() is threading.main_thread()
        if task.seed == 2 and not ran_alone[2]:
            torch.empty(2**50, device="cuda")
        fit(model, task)

    monkeypatch.setattr(NetworkModel, "fit", fit_with_memory_error)
    workspace.ensure_output(job)
    assert ran_alone == {0: False, 1: False, 2: True, 3: False}
    assert all(workspace.get_path(run).exists() for run in job.runs)
