"""The defaults on a user's data: near duplicates, rare classes, and labels as annotation tools store them."""

import json
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

import tgbench
from tests import toy
from tgbench import TextClassifier
from tgbench.corpus.readers import build_corpus_table
from tgbench.corpus.splits import draw_split
from tgbench.errors import InputError
from tgbench.models.common import registry
from tgbench.models.common.declaration import ClassWeightSettings
from tgbench.models.common.fitting import fit_model
from tgbench.models.components.class_weights import compute_class_weights
from tgbench.studies.dataset import Dataset, load_published_datasets, resolve_dataset_entry
from tgbench.training.history import EarlyStopping, Epoch

CASES = Path(__file__).parents[1] / "fixtures/cases"
PLUGIN = Path(__file__).parents[2] / "docs/examples/naive_bayes.py"
BASE = pd.read_csv(CASES / "base.csv")


def read_json_case(name, label_key="label"):
    rows = [json.loads(line) for line in (CASES / name).read_text().splitlines()]
    return [row["text"] for row in rows], [row[label_key] for row in rows]


def predict_out_of_fold(name):
    """Return the rows of a case with the predictions of `tfidf-svm`, on the folds that a user's dataset gets."""
    rows = pd.read_csv(CASES / name).assign(predicted="")
    entry = {"name": "own", "path": name, "splits": {"folds": {"folds": 5, "validation": 0}}}
    protocol = Dataset(**resolve_dataset_entry(entry)).splits["folds"]
    corpus = build_corpus_table((text, label, "") for text, label in zip(rows["text"], rows["label"], strict=True))
    for seed in range(5):
        is_test = draw_split(corpus, protocol, seed) == "test"
        model = TextClassifier("tfidf-svm").fit(rows["text"][~is_test], rows["label"][~is_test])
        rows.loc[is_test, "predicted"] = model.predict(rows["text"][is_test])
    return rows


def test_random_labels_with_near_duplicates_score_at_chance():
    rows = predict_out_of_fold("near-copies.csv")
    assert (rows["predicted"] != "").all()
    assert (rows["predicted"] == rows["label"]).mean() == pytest.approx(0.25, abs=0.1)


def test_the_validation_split_keeps_near_duplicates_together(monkeypatch):
    tasks, rows = [], pd.read_csv(CASES / "near-copies.csv")
    monkeypatch.setattr("tgbench.toolkit.classifier.fit_model", lambda model, task: tasks.append(task))
    TextClassifier("fasttext").fit(rows["text"], rows["label"])
    train, validation = tasks[0].train.texts, tasks[0].validation.texts
    assert (len(train), len(validation)) == (216, 24)
    assert not {text.removeprefix("Re: ") for text in train} & set(validation)


def test_a_template_that_is_one_group_still_fits_when_nothing_is_held_out():
    texts, labels = [f"the server returned code {code}" for code in (4040, 5000)] * 3, ["client", "server"] * 3
    assert TextClassifier("tfidf-svm").fit(texts, labels).score(texts, labels) == 1


@pytest.mark.parametrize("name", load_published_datasets())
def test_published_datasets_get_none_of_these_defaults(name):
    dataset = Dataset(**resolve_dataset_entry(name))
    assert {split.group_near_duplicates for split in dataset.splits.values()} == {None}
    assert not {"balance_rare_classes", "group_near_duplicates", "single_fold_above"} & dataset.settings.keys()


def test_a_class_of_one_percent_is_found_by_default():
    rows = predict_out_of_fold("rare-class.csv")
    # The other three rows of the class share no word with any of its rows.
    assert rows["predicted"][rows["text"].str.contains("stolen")].tolist() == ["fraud", "fraud"]
    assert (rows["predicted"][rows["label"] == "ok"] == "fraud").sum() <= 5


def generate_noisy_reviews(count, positive_share, seed):
    """Return texts whose words depend only weakly on their labels, so that a model is about 75% accurate."""
    rng = np.random.default_rng(seed)
    is_positive = rng.random(count) < positive_share
    word_ids = np.where(
        rng.random((count, 10)) < 0.12,
        20 * is_positive[:, None] + rng.integers(20, size=(count, 10)),
        rng.integers(600, size=(count, 10)),
    )
    return [" ".join(f"w{word_id}" for word_id in row) for row in word_ids], np.where(
        is_positive, "positive", "negative"
    )


@pytest.mark.parametrize(("positive_share", "typo_count"), [(0.5, 1), (0.7, 1), (0.9, 1), (0.5, 2), (0.9, 3)])
def test_mistyped_labels_cost_neither_accuracy_nor_calibration(positive_share, typo_count, caplog):
    texts, labels = generate_noisy_reviews(4000, positive_share, seed=0)
    accuracies, confidences = [], []
    for count in (0, typo_count):
        train_labels = [*labels[: 1000 - count], *["postive"] * count]
        model = TextClassifier("tfidf-svm", settings={"c_values": [0.5]}).fit(texts[:1000], train_labels)
        accuracies.append(model.score(texts[1000:], labels[1000:]))
        confidences.append(model.predict_proba(texts[1000:]).max(axis=1).mean())
    assert accuracies[1] >= accuracies[0] - 0.01
    assert abs(confidences[1] - accuracies[1]) <= abs(confidences[0] - accuracies[0]) + 0.02
    assert ("'postive' in row 999" in caplog.text) == (typo_count == 1)


@pytest.mark.parametrize(
    ("class_sizes", "class_name_count", "expected"),
    [
        ([700, 300, 1], 0, None),
        ([750, 250, 1], 0, [2 / 3, 2, 2 / 3]),
        ([30, 29, 1], 0, None),
        ([28, 28, 1], 0, [19 / 28, 19 / 28, 19]),
        ([50, 50, 2], 0, [0.68, 0.68, 17]),
        ([40, 40, 1], 1, [0.675, 0.675, 27]),
    ],
)
def test_a_single_row_beside_large_classes_is_not_balanced(class_sizes, class_name_count, expected):
    labels = np.repeat([0, 1, 2], class_sizes)
    weights = compute_class_weights(ClassWeightSettings(balance_rare_classes=True), labels, labels, class_name_count)
    assert weights == pytest.approx(expected)


def test_balanced_labels_are_not_weighted():
    default, unweighted = (
        TextClassifier("tfidf-svm", settings=settings).fit(BASE["text"][2:], BASE["label"][2:])
        for settings in ({}, {"balance_rare_classes": False})
    )
    np.testing.assert_array_equal(default.predict_proba(BASE["text"]), unweighted.predict_proba(BASE["text"]))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, None),
        ({"balance_rare_classes": True}, [2 / 3, 2]),
        ({"class_weight": "balanced"}, [2 / 3, 2]),
        ({"class_weight": {10: 4}, "balance_rare_classes": True}, [1, 4]),
        ({"class_weight": {2.0: 3, 7: 5}}, [3, 1]),
    ],
)
def test_settings_resolve_to_a_weight_for_each_training_class(settings, expected):
    weights = compute_class_weights(ClassWeightSettings(**settings), np.array([2, 2, 10, 2]), np.array([2, 7, 10]))
    np.testing.assert_equal(weights, expected)


@pytest.mark.parametrize("name", registry.BUILT_IN_MODELS)
def test_every_built_in_model_applies_class_weights(name, tiny_encoder):
    fields = registry.get_card(name).settings.model_fields
    settings = {"epochs": 2, "alone_epochs": 1, "lstm_epochs": 1, "max_steps": 1, "hidden": 16, "maps": 4}
    settings = {key: value for key, value in settings.items() if key in fields} | {"class_weight": "balanced"}
    probabilities = []
    for weights in ([1, 1, 1], [0.01, 0.01, 1]):
        model = registry.create_model(name, settings, "auto")
        fit_model(model, replace(toy.create_task(model.settings, tiny_encoder), class_weights=np.array(weights, float)))
        probabilities.append(model.predict_proba(toy.create_documents(toy.TEST_TEXTS))[:, 2].mean())
        assert all(epoch.validation_macro_f1 is not None for epoch in model.history)
    assert probabilities[0] < probabilities[1]


def test_early_stopping_prefers_macro_f1_to_accuracy():
    history = [Epoch(0, 0.1, 0.99, 0, validation_macro_f1=0.5), Epoch(0, 0.2, 0.98, 0, validation_macro_f1=0.7)]
    assert EarlyStopping(5).find_best_epoch(history) == 1


def test_class_weight_moves_predictions_and_is_saved(tmp_path):
    labels = pd.factorize(BASE["label"])[0] * 5
    for label in np.unique(labels):
        model = TextClassifier("tfidf-svm", class_weight={label: 100}).fit(BASE["text"], labels)
        model.save(tmp_path / "model", overwrite=True)
        assert tgbench.load(tmp_path / "model").predict(["xyzzy"]).tolist() == [label]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"class_weight": {"delivry": 2}}, "class_weight: 'delivry'. Did you mean 'delivery'"),
        ({"class_weight": "auto"}, "class_weight: expected 'balanced' or a mapping"),
        ({"class_weight": {"delivery": -1}}, "positive weights"),
        ({"model": str(PLUGIN), "class_weight": "balanced"}, "naive-bayes does not support class weights"),
        ({"unlabelled": [-1]}, "one string or number"),
    ],
)
def test_an_invalid_parameter_names_its_cause(parameters, message):
    with pytest.raises(InputError, match=message):
        TextClassifier(**{"model": "tfidf-svm"} | parameters).fit(BASE["text"], BASE["label"])


def test_a_model_that_inherits_the_setting_without_applying_it_refuses_it():
    model = registry.create_model("tfidf-svm", {"class_weight": "balanced"}, "cpu")
    model.supports_class_weights = False
    with pytest.raises(InputError, match="does not support class weights"):
        fit_model(model, toy.create_task(model.settings))


@pytest.mark.parametrize(("name", "label_key"), [("list-labels.jsonl", "label"), ("mapping-labels.jsonl", "cats")])
def test_a_list_or_a_mapping_holds_one_label(name, label_key):
    texts, labels = read_json_case(name, label_key)
    model = TextClassifier("tfidf-svm").fit(texts, labels)
    assert model.classes_.tolist() == ["bike", "garden", "kitchen"]
    assert model.score(texts, labels) == 1


def test_several_labels_are_refused_with_the_row():
    with pytest.raises(InputError, match=r"Row 0 of y has 2 labels.*Multi-label"):
        TextClassifier("tfidf-svm").fit(*read_json_case("multi-label.jsonl"))


def test_minus_one_needs_the_parameter_unless_the_scale_is_signed():
    rows = pd.read_csv(CASES / "minus-one.csv")

    def fit_classifier(labels, **parameters):
        return TextClassifier("tfidf-svm", **parameters).fit(rows["text"], labels)

    with pytest.raises(InputError, match="unlabelled=-1"):
        fit_classifier(rows["label"])
    model = fit_classifier(rows["label"], unlabelled=-1)
    assert (model.classes_.tolist(), model.score(rows["text"], rows["label"])) == ([0, 1, 2], 1)
    with pytest.raises(InputError, match="unlabelled=-1"):
        model.set_params(unlabelled=None).score(rows["text"], rows["label"])
    assert fit_classifier(rows["label"], unlabelled="").classes_.tolist() == [-1, 0, 1, 2]
    assert fit_classifier(rows["label"].clip(upper=1)).classes_.tolist() == [-1, 0, 1]


@pytest.mark.parametrize("missing", [None, np.nan, "", pd.NA])
def test_unlabelled_rows_are_not_scored(missing):
    texts, indices = toy.generate_examples(60, seed=0)
    labels = pd.Series(np.array(["weather", "sport", "food"])[indices], dtype=object)
    labels.iloc[::4] = missing
    model = TextClassifier("tfidf-svm", settings={"c_values": [2]})
    splitter = 2 if isinstance(missing, str) else KFold(2)
    assert cross_val_score(model, texts, labels, cv=splitter, error_score="raise").tolist() == [1, 1]

    model.fit(texts, labels)
    assert model.score(["rain", "goal", "soup"], [missing, "sport", "sport"], sample_weight=[9, 3, 1]) == 0.75
    with pytest.raises(InputError, match="nothing to score"):
        model.score(["rain"], [missing])


def test_stratified_cross_validation_skips_missing_numbers_that_are_filled_with_the_marker():
    texts, indices = toy.generate_examples(60, seed=0)
    labels = pd.Series(indices).mask(np.arange(60) % 4 == 0)
    model = TextClassifier("tfidf-svm", settings={"c_values": [2]}, unlabelled=-1)
    assert cross_val_score(model, texts, labels.fillna(-1), cv=2, error_score="raise").tolist() == [1, 1]


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
@pytest.mark.parametrize(("classes", "marker"), [(["a", "b", "c"], ""), ([0, 1, 2], -1), ([2, 3, 4], 1)])
def test_cross_val_predict_does_not_train_on_unlabelled_rows(classes, marker):
    texts, indices = toy.generate_examples(60, seed=0)
    is_unlabelled = np.arange(60) % 4 == 0
    labels = np.where(is_unlabelled, marker, np.array(classes)[indices])
    model = TextClassifier("tfidf-svm", settings={"c_values": [2]}, unlabelled=marker or None)
    probabilities = cross_val_predict(model, texts, labels, cv=2, method="predict_proba")
    assert not probabilities[:, 0].any()
    assert probabilities[:, 1:].argmax(axis=1).tolist() == list(indices)


@pytest.mark.parametrize(
    ("class_sizes", "is_refused"),
    [((10, 5, 5), False), ((11, 5, 5), True), ((11, 5, 0), True), ((11, 0, 5), False), ((11, 0, 0), True)],
)
def test_minus_one_in_most_rows_is_ambiguous_unless_it_is_beside_one_alone(class_sizes, is_refused):
    labels = np.repeat([-1, 0, 1], class_sizes)
    with pytest.raises(InputError, match="unlabelled=-1") if is_refused else nullcontext():
        assert -1 in TextClassifier("tfidf-svm").fit(toy.generate_examples(len(labels), seed=0)[0], labels).classes_


def test_a_transductive_model_predicts_the_empty_text_that_it_was_fitted_with():
    texts = [*BASE["text"], ""]
    model = TextClassifier("textgcn", settings={"epochs": 1}).fit(texts, [*BASE["label"], None])
    assert model.predict_proba(texts).sum(axis=1) == pytest.approx(np.ones(len(texts)))
    with pytest.raises(InputError, match="1 of these 2 were not"):
        model.predict(["", "new text"])


def test_a_table_of_one_column_is_that_column():
    model = TextClassifier("tfidf-svm").fit(BASE[["text"]], BASE[["label"]])
    assert model.text_column_ == "text"
    assert model.score(BASE[["text"]].to_numpy(), BASE[["label"]].to_numpy()) == 1
    with pytest.raises(InputError, match=r"one column as y, got the shape \(18, 2\)"):
        model.fit(BASE["text"], BASE)
