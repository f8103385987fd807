from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import tgbench
from tests import toy
from tgbench.analysis.results import RunPredictions
from tgbench.errors import InputError
from tgbench.toolkit.labelling.label_issues import find_issues_in_folds


def simulate_labels(frequencies, offsets, row_count=1000):
    """Return true labels, given labels of which a tenth is shifted by one of `offsets`, and probabilities."""
    rng, class_count = np.random.default_rng(0), len(frequencies)
    true_labels = rng.choice(class_count, row_count, p=frequencies)
    labels = (
        np.where(np.arange(row_count) % 10, true_labels, true_labels + rng.choice(offsets, row_count)) % class_count
    )
    scores = 3.5 * np.eye(class_count)[true_labels] + rng.normal(size=(row_count, class_count))
    return true_labels, labels, softmax(scores + np.log(frequencies) / 3.5, axis=1)


@pytest.mark.parametrize("offsets", [[1, 2, 3, 4], [1]], ids=["uniform", "systematic"])
def test_most_flipped_labels_are_found_with_their_true_class(offsets):
    true_labels, labels, probabilities = simulate_labels([0.2] * 5, offsets)
    issues = tgbench.find_label_issues(labels, probabilities)
    is_correct = issues["suggested"] == true_labels[issues.index]
    assert is_correct.mean() > 0.85 and is_correct.sum() > 80
    assert issues["score"].is_monotonic_decreasing and issues["score"].between(0.5, 1.0001).all()


def test_correct_labels_of_a_rare_class_are_not_doubted_for_being_rare():
    true_labels, _, probabilities = simulate_labels([0.95, 0.05], [1])
    assert len(tgbench.find_label_issues(true_labels, probabilities)) <= 5


def test_the_result_has_the_index_of_a_series():
    labels = pd.Series(["b"] + ["a"] * 9 + ["b"] * 10, index=range(100, 120))
    issues = tgbench.find_label_issues(labels, np.repeat([[0.99, 0.01], [0.01, 0.99]], 10, axis=0))
    assert issues[["label", "suggested"]].to_dict("index") == {100: {"label": "b", "suggested": "a"}}


@pytest.mark.parametrize(
    ("labels", "probabilities", "message"),
    [
        (["a", None], np.eye(2), "Row 1 of y has no label"),
        (["a", "b"], np.eye(3)[:2], r"shape \(2, 3\)"),
        (["a", "b"], [[2, -1], [0, 1]], "non-negative and sum to 1"),
    ],
)
def test_invalid_arguments_are_refused(labels, probabilities, message):
    with pytest.raises(InputError, match=message):
        tgbench.find_label_issues(labels, probabilities)


def test_a_fold_that_never_saw_a_class_is_no_evidence_against_it():
    def create_fold(ids, labels, classes, predicted):
        probabilities = np.where(np.array(predicted)[:, None] == classes, 1.0, 0.0)
        return RunPredictions(SimpleNamespace(classes=classes), ids, ids >= 0, probabilities, np.array(labels), ids < 0)

    first = create_fold(np.arange(22), [*"bc" * 10, "a", "c"], ["b", "c"], [*"bc" * 10, "b", "b"])
    second = create_fold(np.arange(30, 50), [*"bc" * 10], ["a", "b", "c"], [*"bc" * 10])
    assert find_issues_in_folds([first, second])["suggested"].to_dict() == {21: "b"}


def test_compare_lists_a_wrong_label_by_its_row_number_and_merging_corrects_it(run_command, two_folds, tmp_path):
    texts, class_indices = toy.generate_examples(60, seed=0)
    labels = [["weather", "sport", "@food"][index] for index in class_indices]
    lines = [f"{text};{label};x" for text, label in zip(texts, labels, strict=True)]
    lines[10:10] = ['"rain\nsnow";;x', "", "=bread soup rice cheese;sport;y"]
    (tmp_path / "a.csv").write_text("\n".join(["Export", "", "text;label;row", *lines]))
    output = run_command("compare", "a.csv", "--out=c", "--model=tfidf-svm", "--encoder=unused", "--cores=1")
    assert "1 label may be wrong: see c/label_issues.csv" in output
    issues = pd.read_csv("c/label_issues.csv", sep=";")
    assert list(issues) == ["row_2", "text", "label", "row", "suggested", "score", "original_label"]
    assert issues["original_label"].tolist() == ["sport"]
    assert issues.to_numpy()[:, :5].tolist() == [[16, "'=bread soup rice cheese", "sport", "y", "'@food"]]

    issues.assign(label=issues["suggested"]).to_csv("reviewed.csv", index=False)
    assert "added: 0. Labels changed: 1" in run_command("merge-labels", "a.csv", "reviewed.csv", "--out=b.jsonl")
    assert pd.read_json("b.jsonl", lines=True)["label"].dropna().tolist() == [*labels[:10], "", "@food", *labels[10:]]
