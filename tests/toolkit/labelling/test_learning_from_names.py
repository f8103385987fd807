import pandas as pd
import pytest

from tests import toy
from tgbench.steps.store import load_run
from tgbench.toolkit.classifier import load

CLASSES = ["weather", "sport", "food"]
TEXTS, CLASS_INDICES = toy.generate_examples(60, seed=0)
LABELS = [CLASSES[index] for index in CLASS_INDICES]


@pytest.fixture(autouse=True)
def names_file(tmp_path):
    lines = [f"{name}: {' '.join(words)}\n" for name, words in zip(CLASSES, toy.TOPICS, strict=True)]
    (tmp_path / "names.txt").write_text("".join(lines))


@pytest.mark.parametrize("label_count", [0, 1, 5])
def test_with_too_few_labels_compare_says_so_and_still_labels_the_rows(
    label_count, run_command, tiny_encoder, tmp_path
):
    columns = {"label": LABELS[:label_count] + [""] * (60 - label_count)} if label_count else {}
    pd.DataFrame({"text": TEXTS, **columns}).to_csv("a.csv", index=False)
    arguments = ["compare", "a.csv", "--class-names=names.txt", "--out=c", "--encoder", tiny_encoder]
    output, page = run_command(*arguments), (tmp_path / "c/report.html").read_text()
    for text in (output, page):
        assert "Models cannot be ranked" in text and "Expect about" not in text
    assert (pd.read_csv("c/labelled.csv")["predicted"][label_count:] == LABELS[label_count:]).mean() > 0.8
    assert load("c/model").classes_.tolist() == sorted(CLASSES)
    assert not (tmp_path / "c/label_issues.csv").exists()
    run_command(*arguments, "--overwrite", "--model=a", "--model=b", expected_error="at most one --model")


def test_names_join_every_fold_and_are_never_scored(run_command, two_folds, tiny_encoder, tmp_path):
    pd.DataFrame({"text": TEXTS, "label": LABELS}).replace("food", "").to_csv("a.csv", index=False)
    options = ["--model=linear-probe", "--model=fasttext", "--cores=1", "--encoder", tiny_encoder]
    run_command("compare", "a.csv", "--class-names=names.txt", "--out=c", *options)
    runs = [load_run(path.parent) for path in tmp_path.glob("c/results/runs/*/*/*/run.json")]
    assert len(runs) == 4
    for metadata, predictions in runs:
        assert metadata.classes == sorted(CLASSES)
        assert metadata.train_labels + metadata.validation_labels == 20 + 3
        assert predictions["id"].max() < 60
    assert "on 40 labelled rows" in (tmp_path / "c/report.html").read_text()
    assert load("c/model").classes_.tolist() == sorted(CLASSES)


def test_train_learns_from_names_alone_and_refuses_those_that_match_no_label(run_command):
    pd.DataFrame({"text": TEXTS, "team": CLASS_INDICES}).to_csv("a.csv", index=False)
    arguments = ["train", "a.csv", "--class-names=names.txt", "--model=tfidf-svm", "--out=m"]
    run_command(*arguments, "--label=team", expected_error="No class name ('food', 'sport', 'weather') is one of the")
    run_command(*arguments)
    assert load("m").predict(["snow", "goal", "soup"]).tolist() == CLASSES
