"""The workflow as a user runs it: a built wheel, `tgbench init`, then Snakemake on a tiny config."""

import json
import re
import shutil
import subprocess
import tomllib

import pandas as pd
import pytest
import yaml

import tgbench
from tests import toy
from tests.project import CONFIG, Project
from tgbench.files import get_resource_path


def test_the_workflow_writes_every_table_and_figure(finished_project):
    results = finished_project.directory / "results/tiny"
    tables = {f"{study}.{suffix}" for study in [*CONFIG["run"], "audit"] for suffix in ("csv", "md", "tex")}
    tables |= {
        f"{study}.{metric}.tex"
        for study in ("supervised", "train_share")
        for metric in ("accuracy", "macro_f1", "details")
    }
    assert {path.name for path in (results / "tables").iterdir()} == tables
    assert {path.name for path in (results / "figures").iterdir()} == {
        f"{figure}.{suffix}"
        for figure in ("train_share", "supervised", "supervised.cost")
        for suffix in ("png", "pdf", "txt")
    }
    assert "Naive Bayes" in (results / "tables/supervised.tex").read_text()
    assert "&lt;i&gt;Toy&lt;/i&gt; $5" in (results / "report.html").read_text()
    scores = finished_project.read_scores()
    assert scores["study"].tolist() == ["supervised", "supervised", "train_share", "train_share", "supervised"]
    assert scores["accuracy"][0] > 90
    assert len(finished_project.list_runs()) == 3


def test_a_second_call_does_nothing_even_after_a_move_and_a_touch(project):
    for file in ("my data.csv", "vectors.txt", "Snakefile", "workflow/rules/train.smk"):
        (project.directory / file).touch()
    (project.directory / "README.md").write_text("Edited.")
    assert "Nothing to be done" in project.run_snakemake()


def test_copied_runs_need_no_training_job_and_keep_a_users_notes(finished_project, tmp_path):
    project = Project(
        shutil.copytree(
            finished_project.directory, tmp_path / "new", ignore=shutil.ignore_patterns("results", ".snakemake")
        ),
        finished_project.site,
    )
    shutil.copytree(finished_project.directory / "results/runs", project.directory / "results/runs")
    notes = next(project.directory.glob("results/runs/toy/naive-bayes/*")) / "notes.txt"
    notes.write_text("mine")
    project.run_snakemake()
    pd.testing.assert_frame_equal(project.read_scores(), finished_project.read_scores())
    assert notes.exists()
    assert not (project.directory / "results/logs/train").exists()


def test_a_prepared_directory_trains_a_network_without_the_full_word_vectors(project):
    config = {
        "run": ["supervised", "epoch_time"],
        "models": ["esgnn"],
        "settings": {"esgnn": {"hidden": 4}},
        "studies": {},
    }
    project.run_snakemake("prepare", **config)
    shutil.rmtree(project.directory / "results/cache/vectors")
    (project.directory / "vectors.txt").unlink()
    project.run_snakemake(**config)
    results = project.directory / "results/tiny"
    assert project.read_scores()["study"].tolist() == ["supervised", "epoch_time"]
    assert "Word vectors: file vectors.txt" in (results / "tables/supervised.md").read_text()
    assert "threads: 1" in (results / "tables/epoch_time.md").read_text()
    assert (results / "figures/supervised.curves.png").exists()


def test_one_call_runs_both_stages_of_tuning_and_a_second_does_nothing(project):
    texts, labels = toy.generate_examples(60, seed=0)
    parts = ["train"] * 45 + ["test"] * 15
    pd.DataFrame({"text": texts, "label": labels, "part": parts}).to_csv(project.directory / "parts.csv")
    tune = {"tfidf-svm": {"class_weight": [{"0": 1e30}, "balanced"]}}
    overrides = {
        "run": ["supervised"],
        "datasets": [{"name": "parts", "path": "parts.csv", "split_column": "part"}],
        "models": ["tfidf-svm"],
        "seeds": 2,
        "studies": {"supervised": {"tune": tune, "tuning_seeds": 1}},
        # Planning then reads the recorded results that the wheel carries.
        "reuse_recorded": True,
    }
    assert "Runs: 3 of 3 done, 0 running, 0 failed." in project.run_snakemake(**overrides)
    assert project.read_scores()["tuned"].tolist() == ['{"class_weight": "balanced"}'] * 2
    assert len(pd.read_csv(project.directory / "results/tiny/tables/supervised.trials.csv")) == 2
    assert "Nothing to be done" in project.run_snakemake(**overrides)
    shutil.rmtree(next(project.directory.glob("results/runs/parts/tfidf-svm/seed0-*")))
    job_counts = dict(re.findall(r"^(\w+) +(\d+)$", project.run_snakemake("--dry-run", **overrides), re.MULTILINE))
    assert [job_counts[rule] for rule in ("train", "choose_setting", "report")] == ["2", "1", "1"]


def test_more_seeds_train_only_the_new_ones(project):
    before = project.list_runs()
    output = project.run_snakemake("results/tiny/tables/supervised.md", seeds=2)
    assert "Runs: 4 of 4 done, 0 running, 0 failed." in output
    assert "results/cache" not in output
    after = project.list_runs()
    assert before.items() <= after.items()
    assert [path.parent.name[:5] for path in after.keys() - before.keys()] == ["seed1", "seed1"]


def test_tables_follow_a_config_change_and_its_reversal(project):
    original = project.read_scores()
    shutil.rmtree(project.directory / ".snakemake")
    project.run_snakemake("supervised", settings={"tfidf-svm": {"c_values": [0.01]}})
    assert (project.read_scores()["run"] != original["run"]).tolist() == [True, False, False, False, True]
    project.run_snakemake("supervised")
    pd.testing.assert_frame_equal(project.read_scores(), original)


def test_regenerating_the_report_keeps_other_targets_and_a_users_own_files(project):
    tables = project.directory / "results/tiny/tables"
    (tables / "train_share.submitted.tex").write_text("mine")
    project.run_snakemake("results/tiny/tables/train_share.tex", run=["corpora"])
    assert not (tables / "supervised.md").exists()
    project.run_snakemake("supervised", run=["corpora"])
    assert set(project.read_scores()["study"]) == {"train_share", "supervised"}
    assert (tables / "train_share.submitted.tex").read_text() == "mine"


def test_a_deleted_run_or_table_is_rebuilt_identically(project):
    (run,) = project.directory.glob("results/runs/toy/tfidf-svm/*")
    predictions = pd.read_parquet(run / "predictions.parquet")
    shutil.rmtree(run)
    (project.directory / "results/tiny/tables/corpora.md").unlink()
    files = project.list_files()
    output = project.run_snakemake("--dry-run", "--printshellcmds")
    assert project.list_files() == files
    (command,) = re.findall(r"\S+ -P -m tgbench.job train .*", output)
    assert "results/logs/train/toy/tfidf-svm/seeds0-" in command
    shutil.rmtree(project.directory / "results/logs")
    subprocess.run(command, shell=True, cwd=project.directory, env=project.environment, check=True)
    assert run.exists()
    shutil.rmtree(run)
    project.run_snakemake("toy")
    pd.testing.assert_frame_equal(pd.read_parquet(run / "predictions.parquet"), predictions)
    assert (project.directory / "results/tiny/tables/corpora.md").exists()


@pytest.mark.parametrize(
    ("targets", "overrides", "suggestion"), [(["tyo"], {}, "toy"), ([], {"models": ["esgn"]}, "esgnn")]
)
def test_an_input_error_is_one_line_before_any_job(project, targets, overrides, suggestion):
    output = project.run_snakemake(*targets, succeeds=False, **overrides)
    assert f"Did you mean '{suggestion}'" in output
    assert "Traceback" not in output
    assert "Job stats" not in output


def test_null_means_none_at_any_depth_of_the_command_line_and_stays_text_when_quoted_in_a_file(project):
    manifest_directory = project.directory / "results/cache/manifests"
    shutil.rmtree(manifest_directory)
    overrides = [
        "wordnet=null",
        "studies={few_label: {variants: {textcnn: {rand: null}}}}",
        "datasets=[{name: toy, path: my data.csv, test_path: null}]",
    ]
    project.run_snakemake("--summary", "--config", *overrides, studies={"layers": {"title": "null"}})
    (config,) = (json.loads(file.read_bytes())["config"] for file in manifest_directory.iterdir())
    assert config["wordnet"] is None
    assert config["studies"]["few_label"]["variants"]["textcnn"] == {"rand": None, "pretrain": {}}
    assert config["datasets"][0]["test_path"] is None
    assert config["studies"]["layers"]["title"] == "null"


def test_the_command_line(finished_project):
    assert "3 of 5 done" in finished_project.run_tgbench(
        "plan",
        "--configfile",
        "tiny.yaml",
        "--config",
        "seeds=2",
        "name=x",
        "studies={train_share: {max_seeds: 1}}",
        "studies={supervised: {title: Other}}",
    )
    finished_project.run_snakemake("--report=snakemake.html")
    assert "tokenise" in (finished_project.directory / "snakemake.html").read_text()
    assert "naive-bayes" in finished_project.run_tgbench("list", "--configfile", "tiny.yaml")
    assert "Nothing was changed" in finished_project.run_tgbench("init", ".", succeeds=False)


def test_two_configs_keep_their_own_tables(project):
    before = project.read_scores()
    project.run_snakemake(
        name="other", run=["supervised"], models=["tfidf-svm"], settings={"tfidf-svm": {"c_values": [1]}}
    )
    pd.testing.assert_frame_equal(project.read_scores(), before)
    assert "Nothing to be done" in project.run_snakemake()


def test_the_manuals_own_model_and_dataset_join_the_tables_and_only_what_is_edited_reruns(project):
    example_directory = get_resource_path("docs/examples")
    texts, labels = toy.generate_examples(60, seed=5)
    labels = [f"<script>{label}</script>" for label in labels]
    tickets = pd.DataFrame({"body": texts, "team": labels, "part": ["train"] * 45 + ["test"] * 15})
    tickets.to_csv(project.directory / "tickets.csv", index=False)
    example_config = yaml.safe_load((example_directory / "own.yaml").read_text())
    overrides = {"run": ["supervised"], "datasets": [*CONFIG["datasets"], example_config["datasets"][-1]]}
    overrides["models"] = ["tfidf-svm", example_config["models"][-1]]

    def train_new_runs():
        before = project.list_runs()
        project.run_snakemake(**overrides)
        assert before.items() <= project.list_runs().items()
        return {"/".join(path.parts[2:4]) for path in project.list_runs().keys() - before.keys()}

    assert train_new_runs() == {"tickets/naive-bayes", "tickets/tfidf-svm"}
    assert "&lt;script&gt;0" in project.read_page()
    assert project.read_page().count("<script") == 1
    with (project.directory / "naive_bayes.py").open("a") as source:
        source.write("EDITED = True\n")
    tickets[1:].to_csv(project.directory / "tickets.csv", index=False)
    assert train_new_runs() == {"toy/naive-bayes", "tickets/naive-bayes", "tickets/tfidf-svm"}


def test_compare_ranks_saves_and_labels_and_reads_no_name_as_code(site, tiny_encoder, tmp_path):
    project = Project(tmp_path, site)
    texts, class_indices = toy.generate_examples(120, seed=0)
    text_column, file, output_name = "$(touch ran) {text}", "a'; touch ran; {x}.csv", "out $(touch ran) {x}"
    labels = [str(class_index) if row < 30 else "" for row, class_index in enumerate(class_indices)]
    pd.DataFrame({text_column: texts, "label": labels}).to_csv(tmp_path / file, index=False, sep=";")
    command = [
        "compare",
        file,
        "--text",
        text_column,
        "--out",
        output_name,
        "--encoder",
        tiny_encoder,
        "--model=knn-smooth",
    ]

    output = project.run_tgbench(*command, "--model=tfidf-svm")
    assert "Did the unlabelled rows help? Undecided" in output
    assert "Predictions for 90 blank rows" in (tmp_path / output_name / "report.html").read_text()
    labelled = pd.read_csv(tmp_path / output_name / "labelled.csv", sep=";")
    assert labelled["predicted"][:30].isna().all()
    assert (labelled["predicted"] == class_indices)[30:].mean() > 0.95
    reloaded_confidences = tgbench.load(tmp_path / output_name / "model").predict_proba(texts[30:]).max(axis=1)
    assert reloaded_confidences == pytest.approx(labelled["confidence"][30:], abs=2e-4)
    assert not list(tmp_path.rglob("ran"))
    assert "--overwrite" in project.run_tgbench(*command, succeeds=False)


def test_the_conda_environment_follows_pyproject(finished_project):
    package = tomllib.loads(get_resource_path("pyproject.toml").read_text())["project"]
    for directory in (get_resource_path(), finished_project.directory):
        python, _, pip = yaml.safe_load((directory / "envs/tgbench.yaml").read_text())["dependencies"]
        assert python.removeprefix("python=") == package["requires-python"].split(",")[0].removeprefix(">=")
    assert pip == {"pip": [f"tgbench=={package['version']}"]}


@pytest.mark.parametrize(("executor", "is_local"), [("local", True), ("slurm", False)])
def test_the_executor_and_not_the_jobs_option_decides_whether_memory_is_limited(project, executor, is_local):
    with (project.directory / "Snakefile").open("a") as snakefile:
        snakefile.write("print('limits memory:', 'mem_mb' in workflow.global_resources)\n")
    assert f"limits memory: {is_local}" in project.run_snakemake("--list-rules", "--jobs=2", f"--executor={executor}")
