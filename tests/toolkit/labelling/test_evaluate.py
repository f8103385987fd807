import json
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score

import tgbench
from tests import toy
from tgbench.analysis.metrics import ACCURACY, MACRO_F1
from tgbench.analysis.predictions import TextPredictions
from tgbench.errors import InputError
from tgbench.toolkit.evaluation.scores import estimate_score, score_predictions

CLASSES = np.array(["weather", "sport", "food"])
TRAIN_TEXTS, TRAIN_INDICES = toy.generate_examples(60, seed=0)
NEW_ROWS = [("snow", "weather"), ("goal", "sport"), ("rice", "food"), ("soup", "sport")]
NEW_TEXTS, NEW_LABELS = map(list, zip(*NEW_ROWS, strict=True))


@pytest.fixture(scope="module")
def model():
    return tgbench.TextClassifier("tfidf-svm").fit([*TRAIN_TEXTS, "rice"], [*CLASSES[TRAIN_INDICES], None])


def test_each_table_equals_a_direct_computation():
    labels, predicted = np.array([0, 0, 0, 0, 1, 1, 2, 2]), np.array([0, 0, 1, 1, 1, 1, 2, 0])
    confidences = np.array([1, 0.9, 0.55, 0.55, 0.95, 0.8, 0.85, 0.45])
    scores = score_predictions(TextPredictions(np.arange(8), labels, predicted), confidences, CLASSES)
    assert (scores["accuracy"].value, scores["majority_accuracy"]) == (62.5, 50)
    assert np.divide(scores["accuracy"][1:], 100) == pytest.approx(binomtest(5, 8).proportion_ci(method="wilson"))
    assert scores["macro_f1"].value == pytest.approx(100 * f1_score(labels, predicted, average="macro"))
    assert scores["classes"].round().to_numpy().tolist()[0] == ["weather", 67, 50, 57, 4]
    assert scores["confusions"].to_numpy().tolist() == [["weather", "sport", 2], ["food", "weather", 1]]
    assert scores["calibration"][["low", "rows", "accuracy"]].to_numpy().tolist() == [
        [0.4, 1, 0],
        [0.5, 2, 0],
        [0.8, 2, 100],
        [0.9, 3, 100],
    ]
    assert scores["calibration_error"] == pytest.approx((45 + 110 + 35 + 15) / 8)
    coverage = scores["coverage"].set_index("min_confidence")
    assert coverage.loc[[0, 0.6, 0.9], ["rows", "coverage", "precision"]].to_numpy().tolist() == [
        [8, 100, 62.5],
        [5, 62.5, 100],
        [3, 37.5, 100],
    ]
    assert coverage.loc[0.9, "low"] < 50


@pytest.mark.parametrize(("metric", "average"), [(ACCURACY, "micro"), (MACRO_F1, "macro")], ids=["accuracy", "f1"])
@pytest.mark.parametrize(("row_count", "error_rate", "max_coverage"), [(60, 0.03, 1), (300, 0.3, 0.98)])
def test_the_interval_covers_the_population_score(metric, average, row_count, error_rate, max_coverage):
    rng = np.random.default_rng(0)
    labels = rng.choice(4, 400 * row_count, p=[0.5, 0.3, 0.1, 0.1])
    predicted = np.where(rng.random(len(labels)) < error_rate, (labels + 1) % 4, labels)
    expected = 100 * f1_score(labels, predicted, average=average)
    samples = zip(labels.reshape(400, -1), predicted.reshape(400, -1), strict=True)
    scores = [estimate_score(metric, TextPredictions(np.arange(row_count), *sample)) for sample in samples]
    assert 0.93 < np.mean([score.low <= expected <= score.high for score in scores]) <= max_coverage


def test_duplicates_do_not_narrow_the_interval(model):
    once, repeated = (tgbench.evaluate(model, NEW_TEXTS * count, NEW_LABELS * count) for count in (1, 50))
    assert repeated.row_count == 200
    assert repeated.accuracy == pytest.approx(once.accuracy)


def test_training_rows_are_left_out_also_if_reformatted(model):
    texts = [*NEW_TEXTS, *TRAIN_TEXTS[:5], f"RE: {TRAIN_TEXTS[5].upper()}"]
    labels = [*NEW_LABELS, *CLASSES[TRAIN_INDICES[:6]]]
    evaluation = tgbench.evaluate(model, texts, labels)
    assert (evaluation.row_count, evaluation.accuracy.value) == (4, 75)
    assert (evaluation.seen_count, evaluation.seen_unlabelled_count) == (6, 1)
    assert tgbench.evaluate(model, texts, labels, keep_seen=True).accuracy.value == 90
    with pytest.raises(InputError, match="trained on all 60 labelled rows"):
        tgbench.evaluate(model, TRAIN_TEXTS, CLASSES[TRAIN_INDICES])


@pytest.mark.parametrize(
    ("suffixes", "new_suffixes"),
    [(["401", "500"], ["403", "503"]), (["#4010", "#5000"], ["#4030", "#5030"]), ([":)", ":("], [":))", ":(("])],
)
def test_a_row_that_differs_in_a_number_or_punctuation_is_scored(suffixes, new_suffixes):
    def build_texts(endings):
        return [f"The upload to the {name} failed with status {end}" for name in ("server", "disk") for end in endings]

    model = tgbench.TextClassifier("tfidf-svm").fit(build_texts(suffixes), ["a", "b"] * 2)
    evaluation = tgbench.evaluate(model, build_texts(suffixes + new_suffixes), ["a", "b"] * 4)
    assert (evaluation.row_count, evaluation.seen_count, evaluation.similar_count) == (4, 4, 4)


def test_a_model_without_exact_digests_refuses_only_the_rows_that_it_cannot_tell_apart(model):
    old_model = copy(model)
    old_model.training_digests_ = replace(model.training_digests_, exact_labelled=None, exact_unlabelled=None)
    assert tgbench.evaluate(old_model, ["snow 12", TRAIN_TEXTS[0]], NEW_LABELS[:2]).seen_count == 1
    with pytest.raises(InputError, match="1 of these rows may be among them"):
        tgbench.evaluate(old_model, ["snow", f"{TRAIN_TEXTS[0]} 2027"], NEW_LABELS[:2])


def test_an_unknown_label_is_an_error_and_a_blank_one_is_left_out(model):
    evaluation = tgbench.evaluate(model, ["snow", "wind", "goal", "team", ""], ["weather", "art", None, " ", "food"])
    assert (evaluation.accuracy.value, evaluation.unknown_labels, evaluation.blank_count) == (50, {"art": 1}, 3)
    assert evaluation.classes.set_index("label").loc["art", "recall"] == 0


def test_a_label_that_resembles_a_class_needs_a_decision(model):
    arguments = model, ["snow", "goal"], ["weather", "Sport"]
    with pytest.raises(InputError, match="'Sport' may be the class 'sport'"):
        tgbench.evaluate(*arguments)
    assert tgbench.evaluate(*arguments, similar_labels="merge").accuracy.value == 100
    assert tgbench.evaluate(*arguments, similar_labels="keep").accuracy.value == 50


def test_numeric_classes_match_floats_and_strings_and_minus_one_needs_a_decision():
    model = tgbench.TextClassifier("tfidf-svm").fit(TRAIN_TEXTS, TRAIN_INDICES)
    for labels in (pd.Series([0, 1, None]), ["0", "1.0", ""]):
        assert tgbench.evaluate(model, NEW_TEXTS[:3], labels).accuracy.value == 100
    with pytest.raises(InputError, match="-1 is ambiguous"):
        tgbench.evaluate(model, NEW_TEXTS[:2], [0, -1])
    assert tgbench.evaluate(model, NEW_TEXTS[:2], [0, -1], unlabelled=-1).row_count == 1


def test_a_model_without_a_record_of_its_texts_needs_keep_seen(model):
    old_model = copy(model)
    old_model.training_digests_ = None
    with pytest.raises(InputError, match="Train it again"):
        tgbench.evaluate(old_model, NEW_TEXTS, NEW_LABELS)
    assert tgbench.evaluate(old_model, NEW_TEXTS, NEW_LABELS, keep_seen=True).seen_count is None


def test_the_command_prints_the_scores_and_what_it_left_out(model, run_command):
    model.save("m")
    rows = [*NEW_ROWS, (TRAIN_TEXTS[0], "weather"), ("cloud", ""), ("wind", "[bold]art")]
    pd.DataFrame(rows, columns=["text", "team"]).to_csv("a.csv", index=False)
    output = run_command("evaluate", "m", "a.csv", "--label=team")
    assert "Accuracy on 5 rows: 60.0%" in output
    assert "trained on: 1. They are left out" in output
    assert "count as errors: 1, of '[bold]art' (1)" in output
    assert "are inflated" in run_command("evaluate", "m", "a.csv", "--label=team", "--keep-seen")
    scores = json.loads(run_command("evaluate", "m", "a.csv", "--label=team", "--json"))
    assert scores == tgbench.evaluate(model, *zip(*rows, strict=True)).to_dict()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,team\nsnow,weather\n", "no column 'label'"),
        ("text,label\nsnow,\n", "None of the 1 rows has both a text and a label"),
        ("text,label\nsnow,0\ngoal,1\n", "No label is a class of the model"),
    ],
)
def test_a_file_that_cannot_be_scored_is_refused(content, message, model, run_command, tmp_path):
    model.save("m")
    (tmp_path / "a.csv").write_text(content)
    run_command("evaluate", "m", "a.csv", expected_error=message)
