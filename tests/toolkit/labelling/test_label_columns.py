"""Label columns whose class names or type are not text, and columns that are given by number."""

import io
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import tgbench
from tests import toy

TEXTS, INDICES = toy.generate_examples(30, seed=0)
CLASSES = ["weather", "sport", "food"]


def write_class_labels(path, names, texts, labels):
    features = {"label": {"names": names, "_type": "ClassLabel"}}
    table = pa.table({"text": texts, "label": [names.index(label) if label else -1 for label in labels]})
    parquet.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}), path
    )


def read_features(path):
    return json.loads(parquet.read_schema(path).metadata[b"huggingface"])["info"]["features"]


@pytest.mark.parametrize("names", [CLASSES, sorted(CLASSES)])
def test_class_names_in_a_parquet_schema_are_the_classes(names, run_command):
    write_class_labels("train.parquet", CLASSES, [*TEXTS, "cloud"], [*(CLASSES[index] for index in INDICES), ""])
    write_class_labels("test.parquet", names, ["snow", "goal", "soup", "rain"], [*CLASSES, ""])
    run_command("train", "train.parquet", "--model=tfidf-svm", "--out=m")
    assert tgbench.load("m").classes_.tolist() == sorted(CLASSES)
    assert "Accuracy on 3 rows: 100.0%" in run_command("evaluate", "m", "test.parquet")

    run_command("predict", "m", "test.parquet", "--out=p.parquet")
    codes = list(map(names.index, CLASSES))
    rows = pd.read_parquet("p.parquet")
    assert (rows["label"].tolist(), rows["predicted"].tolist()) == ([*codes, -1], [*codes, codes[0]])
    assert read_features("p.parquet")["predicted"]["names"] == names
    assert "goal,sport,sport," in run_command("predict", "m", "test.parquet")


def test_merging_into_a_class_label_column_writes_codes_and_refuses_a_new_class(run_command):
    write_class_labels("a.parquet", CLASSES, ["snow", "soup", "rain"], ["weather", "", ""])
    Path("batch.csv").write_text("row,text,label\n2,soup,food\n")
    run_command("merge-labels", "a.parquet", "batch.csv", "--out=b.parquet")
    assert pd.read_parquet("b.parquet")["label"].tolist() == [0, 2, -1]
    assert read_features("b.parquet") == read_features("a.parquet")
    Path("batch.csv").write_text("row,text,label\n2,soup,fod\n")
    run_command("merge-labels", "a.parquet", "batch.csv", "--out=c.parquet", expected_error="Did you mean 'food'")


@pytest.mark.parametrize("classes", [[5, 7, 9], [0.5, 1.0, 1.5], [True, False, False], ["007", "1", "2"]])
@pytest.mark.parametrize(
    ("suffix", "write_file", "read_file"),
    [
        ("parquet", pd.DataFrame.to_parquet, pd.read_parquet),
        ("json", pd.DataFrame.to_json, lambda path: pd.read_json(path, dtype=False)),
    ],
)
def test_predicted_has_the_type_of_the_label_column(classes, suffix, write_file, read_file, run_command):
    write_file(pd.DataFrame({"text": TEXTS, "team": [classes[index] for index in INDICES]}), f"a.{suffix}")
    run_command("train", f"a.{suffix}", "--label=team", "--model=tfidf-svm", "--set=c_values=[2]", "--out=m")
    run_command("predict", "m", f"a.{suffix}", "--top-k=1", f"--out=p.{suffix}")
    rows = read_file(f"p.{suffix}")
    assert rows["predicted"].equals(rows["team"]) and rows["top_1_label"].equals(rows["team"])


def test_predicted_is_text_if_the_label_column_cannot_hold_a_class(run_command):
    tgbench.TextClassifier("tfidf-svm").fit(TEXTS, [CLASSES[index] for index in INDICES]).save("m")
    pd.DataFrame({"text": ["goal"], "label": [1]}).to_parquet("a.parquet")
    run_command("predict", "m", "a.parquet", "--out=p.parquet")
    assert pd.read_parquet("p.parquet")["predicted"].tolist() == ["sport"]


@pytest.mark.parametrize("header", ["", "body\tteam\n"])
def test_a_model_remembers_a_text_column_that_was_given_by_number(header, run_command):
    rows = "".join(f"{text}\t{CLASSES[index]}\n" for text, index in zip(TEXTS, INDICES, strict=True))
    Path("train.tsv").write_text(header + rows)
    Path("test.tsv").write_text(header + "well , yes , snow\tweather\ngoal\tsport\nsoup\tfood\nrain\tweather\n")
    options = ["--header"] if header else []
    run_command("train", "train.tsv", "--text=1", "--label=2", *options, "--model=tfidf-svm", "--out=m")
    assert pd.read_csv(io.StringIO(run_command("predict", "m", "test.tsv")))["predicted"].tolist()[:3] == CLASSES
    assert "4 rows: 100.0%" in run_command("evaluate", "m", "test.tsv", "--label", "team" if header else "2")
    if not header:
        Path("named.csv").write_text("id,text\n1,goal\n")
        assert run_command("predict", "m", "named.csv").splitlines()[1].startswith("1,goal,sport,")
        expected_error = "no column 'text'. Found: 'well , yes , snow', 'weather'."
        run_command("evaluate", "m", "test.tsv", "--text=text", "--label=2", expected_error=expected_error)
