import shutil
from dataclasses import replace
from pathlib import Path

from tests.released import extract_fixture
from tgbench.commands.plan import print_plan
from tgbench.commands.prune import list_outdated_runs, prune_runs
from tgbench.files import get_resource_path
from tgbench.models import tfidf_svm
from tgbench.steps.base import STEP_TYPES, Workspace
from tgbench.steps.store import load_run


def test_only_older_and_damaged_runs_are_listed_and_they_are_deleted_only_on_request(
    create_planner, monkeypatch, capsys
):
    outdated_run = Workspace().ensure_output(create_planner().runs[0])
    monkeypatch.setattr(tfidf_svm, "CARD", replace(tfidf_svm.CARD, revision=tfidf_svm.CARD.revision + 1))
    other_config_run = Workspace().ensure_output(create_planner(seeds=[5]).runs[0])
    (run,) = create_planner().runs
    (Workspace().ensure_output(run) / "predictions.parquet").write_bytes(b"cut")
    Workspace().ensure_output(run)
    (damaged_run,) = Path("results/runs/_damaged").glob("*/*/*")

    print_plan(create_planner())
    assert "1 stored runs are of an older revision" in capsys.readouterr().out
    prune_runs(create_planner(), delete=False)
    assert [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()[:-1]] == [
        str(outdated_run),
        str(damaged_run),
    ]
    assert len(load_run(outdated_run)[1])
    prune_runs(create_planner(), delete=True)
    assert [path.exists() for path in (outdated_run, damaged_run, other_config_run, run.path)] == [
        False,
        False,
        True,
        True,
    ]


def test_a_run_of_an_edited_model_is_outdated_and_one_of_another_file_with_its_name_is_not(create_planner):
    source = get_resource_path("docs/examples/naive_bayes.py").read_text()
    for directory in ("first", "second"):
        Path(directory).mkdir()
        Path(directory, "mine.py").write_text(f"{source}ORIGIN = {directory!r}")
        run_directory = Workspace().ensure_output(create_planner(models=f"{directory}/mine.py").runs[0])
    Path("second/mine.py").write_text(source)
    assert [run.directory for run in list_outdated_runs(create_planner(models="second/mine.py"))] == [run_directory]


def test_notes_copies_and_links_are_never_deleted(create_planner, monkeypatch, capsys):
    annotated, linked, damaged = map(Workspace().ensure_output, create_planner(seeds=3).runs)
    (foreign,) = create_planner(seeds=[5]).runs
    copied = shutil.copytree(Workspace(Path("elsewhere")).ensure_output(foreign), foreign.path)
    backup = shutil.copytree(annotated, f"{annotated}-2")
    linked.symlink_to(linked.rename("archive").resolve())
    for directory in annotated, damaged:
        (directory / "notes.txt").write_text("mine")
    (damaged / "predictions.parquet").write_bytes(b"cut")
    assert Workspace().discard_if_damaged(create_planner(seeds=[2]).runs[0])
    monkeypatch.setattr(STEP_TYPES["split"], "revision", 99)

    for expected_count in 2, 0:
        prune_runs(create_planner(), delete=True)
        output = capsys.readouterr().out
        assert f"Deleted {expected_count} runs." in output and output.count("It is kept") == 3
    assert all(len(load_run(Path(directory))[1]) for directory in (copied, backup, linked))
    for directory in annotated, *Path("results/runs/_damaged").glob("*/*/*"):
        assert [path.read_text() for path in directory.iterdir()] == ["mine"]


def test_runs_that_the_first_release_trained_here_are_deleted(create_planner, tmp_path, monkeypatch):
    monkeypatch.chdir(extract_fixture("project", 1, tmp_path))
    prune_runs(create_planner(), delete=True)
    assert not list(Path("results/runs/toy").glob("*/*"))
