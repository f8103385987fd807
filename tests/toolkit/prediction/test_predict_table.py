"""`TextClassifier.predict_table`, and the same columns from `tgbench predict`."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tgbench
from tests import toy
from tests.released import extract_fixture
from tgbench import cli
from tgbench.errors import InputError
from tgbench.features.encoder import Encoder

TEXTS, CLASS_INDICES = toy.generate_examples(120, seed=0)
LABELS = [index if row < 60 else None for row, index in enumerate(CLASS_INDICES.tolist())]
NEW_TEXTS = ["rain snow wind today", "", "?", "xyzzy qwxz jjj zqzq", TEXTS[4], TEXTS[100]]
FINE_TUNING_SETTINGS = {"bert": {"epochs": 1}, "setfit": {"max_steps": 2}, "knn-distill": {"student_steps": 2}}


@pytest.fixture(scope="module")
def model(tiny_encoder):
    return tgbench.TextClassifier("linear-probe", encoder=tiny_encoder).fit(TEXTS, LABELS)


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["tgbench", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code

    return run_command


@pytest.mark.parametrize("name", ["knn-smooth", "linear-probe", *FINE_TUNING_SETTINGS])
def test_out_of_scope_is_a_default_column_that_survives_saving(name, tiny_encoder, tmp_path):
    fitted = tgbench.TextClassifier(name, settings=FINE_TUNING_SETTINGS.get(name), encoder=tiny_encoder)
    table = fitted.fit(TEXTS, LABELS).predict_table(NEW_TEXTS)
    assert table.columns.tolist() == ["predicted", "confidence", "out_of_scope"]
    assert table["out_of_scope"].tolist()[:5] == [False, pd.NA, True, True, False]
    np.testing.assert_allclose(
        table["confidence"].drop(1), np.delete(fitted.predict_proba(NEW_TEXTS), 1, 0).max(1), atol=1e-4
    )
    fitted.save(tmp_path / "saved")
    explained = tgbench.load(tmp_path / "saved").predict_table(NEW_TEXTS, explain=True)
    pd.testing.assert_frame_equal(explained[table.columns], table)
    assert explained["nearest_1_row"][4] == 4


@pytest.mark.parametrize(("name", "is_pool_stored"), [("knn-smooth", True), ("linear-probe", False)])
def test_no_text_is_encoded_twice(name, is_pool_stored, tiny_encoder, monkeypatch):
    encoded_texts, embed_chunk = [], Encoder._embed_chunk

    def record_texts(self, texts):
        encoded_texts.extend(texts)
        return embed_chunk(self, texts)

    monkeypatch.setattr(Encoder, "_embed_chunk", record_texts)
    fitted = tgbench.TextClassifier(name, encoder=tiny_encoder).fit(TEXTS, LABELS)
    assert encoded_texts == list(dict.fromkeys(TEXTS if is_pool_stored else TEXTS[:60]))
    encoded_texts.clear()
    fitted.predict_table(["a new text", TEXTS[100], "a new text"])
    assert encoded_texts == (["a new text"] if is_pool_stored else ["a new text", TEXTS[100]])


def test_top_k_and_min_confidence_follow_the_probabilities(model):
    texts = pd.Series(toy.TEST_TEXTS, index=range(100, 130))
    probabilities, confidences = model.predict_proba(texts), model.predict_table(texts)["confidence"]
    threshold = confidences.sort_values().iloc[10]
    table = model.predict_table(texts, top_k=5, min_confidence=threshold)
    assert table.index.equals(texts.index)
    np.testing.assert_array_equal(table.filter(like="_label"), np.argsort(-probabilities, axis=1))
    np.testing.assert_allclose(table.filter(like="_confidence"), -np.sort(-probabilities, axis=1), atol=1e-4)
    assert table["predicted"].isna().sum() == 10
    pd.testing.assert_series_equal(
        table["predicted"], table["top_1_label"].where(confidences >= threshold), check_names=False
    )
    assert model.predict_table([], top_k=5).columns.equals(table.columns)


def test_explain_gives_the_nearest_distinct_labelled_rows(tiny_encoder):
    texts, labels = ["soup", "rain", "rain", "rain snow", "goal"], ["food", "weather", "weather", None, "sport"]
    fitted = tgbench.TextClassifier(encoder=tiny_encoder).fit(texts, labels, row_numbers=[10, 20, 30, 40, 50])
    nearest_rows = fitted.predict_table(["rain"], explain=True).filter(like="nearest").iloc[0].tolist()
    assert (nearest_rows[0], sorted(nearest_rows)) == (20, [10, 20, 50])
    fitted.fit(texts[:2], labels[:2])
    assert fitted.predict_table(["rain"], explain=True).filter(like="nearest").iloc[0].tolist() == [1, 0, pd.NA]
    with pytest.raises(InputError, match="each of the 5 texts, got 2"):
        fitted.fit(texts, labels, row_numbers=[1, 2])


def test_symbols_are_in_scope_if_labelled_texts_consist_of_them(tiny_encoder):
    fitted = tgbench.TextClassifier("linear-probe", encoder=tiny_encoder).fit([*TEXTS, "👍"], [*LABELS, 0])
    assert not fitted.predict_table(["👍"])["out_of_scope"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 0}, "at least 1, got 0"),
        ({"top_k": 1.5}, "integer"),
        ({"min_confidence": 90}, "from 0 to 1, got 90"),
        ({"min_confidence": float("nan")}, "got nan"),
        ({"explain": True, "fast": True}, "only one"),
    ],
)
def test_invalid_options_are_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        model.predict_table(NEW_TEXTS, **options)


def test_a_model_without_an_encoder_has_only_the_columns_from_probabilities(caplog):
    fitted = tgbench.TextClassifier("tfidf-svm").fit(TEXTS, LABELS)
    table = fitted.predict_table(NEW_TEXTS, top_k=1, fast=True)
    assert table.columns.tolist() == ["predicted", "confidence", "top_1_label", "top_1_confidence"]
    assert "--fast has no effect" in caplog.text
    with pytest.raises(InputError, match="such as knn-smooth"):
        fitted.predict_table(NEW_TEXTS, explain=True)


def test_a_released_model_predicts_and_says_to_train_again(tmp_path, caplog):
    released = tgbench.load(extract_fixture("models", 1, tmp_path) / "knn-smooth")
    table = released.predict_table(toy.TEST_TEXTS, min_confidence=0)
    assert table.columns.tolist() == ["predicted", "confidence"]
    assert table["predicted"].tolist() == released.predict(toy.TEST_TEXTS).tolist()
    assert "train the model again" in caplog.text
    with pytest.raises(InputError, match="Train it again"):
        released.predict_table(NEW_TEXTS, explain=True)


def test_the_command_gives_spreadsheet_row_numbers_and_keeps_the_input_columns(run_command, tiny_encoder):
    lines = ["Export of May", "", "text,label", '"rain\nsnow",weather', ",", "goal team,sport", "", "soup rice,food"]
    Path("train.csv").write_text("\n".join(lines))
    Path("new.csv").write_text("text,Out_of_scope\nsoup rice,a\n,b\ngoal team,c\nrain snow,d\n?,e\n")
    assert not run_command("train", "train.csv", "--out=saved", "--encoder", tiny_encoder)
    for name in ("out.csv", "out.json", "out.parquet"):
        assert not run_command(
            "predict", "saved", "new.csv", "--explain", "--top-k=2", "--min-confidence=1", "--out", name
        )
    table = pd.read_csv("out.csv", dtype=str, na_filter=False)
    assert table["Out_of_scope"].tolist() == list("abcde")
    assert table["out_of_scope_2"].tolist() == ["false", "", "false", "false", "true"]
    assert table["nearest_1_row_2"].tolist()[:4] == ["8", "", "6", "4"]
    assert table["predicted_2"].tolist() == [""] * 5
    assert table["top_1_label_2"].tolist()[:4] == ["food", "", "sport", "weather"]
    record = json.loads(Path("out.json").read_text())[0]
    assert (record["predicted_2"], record["out_of_scope_2"], record["nearest_1_row_2"]) == (None, False, 8)
    assert pd.read_parquet("out.parquet")["out_of_scope_2"][4] is True
    assert "from 0 to 1, got 80" in run_command("predict", "saved", "new.csv", "--min-confidence=80")


def test_class_names_are_learnt_from_but_are_not_nearest_rows(tiny_encoder):
    names = {0: "rain snow wind cloud", 1: "goal match team coach", 2: "bread soup rice cheese"}
    fitted = tgbench.TextClassifier(encoder=tiny_encoder, class_names=names).fit(TEXTS, [0, *[None] * 119])
    table = fitted.predict_table(["bread soup rice cheese", "xyzzy qwxz jjj zqzq"], explain=True)
    assert table.drop(columns="confidence").iloc[0].tolist() == [2, False, 0, pd.NA, pd.NA]
    assert table["out_of_scope"][1]
