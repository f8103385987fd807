"""`tgbench merge-labels` on files as people and spreadsheets save them."""

from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import tgbench

MERGE_ARGUMENTS = ["merge-labels", "a.csv", "batch.csv", "--out=b.csv", "--overwrite"]


def write_files(source, batch):
    Path("a.csv").write_text(source, encoding="utf-8")
    Path("batch.csv").write_text(batch, encoding="utf-8")


@pytest.mark.parametrize(("class_name", "label"), [("bug", "Bug"), ("007", "7"), ("2.50", "2.5"), ("true", "TRUE")])
def test_a_label_that_resembles_a_class_needs_a_decision(class_name, label, run_command):
    write_files(f"text,label\nrain,{class_name}\ngoal,\n", f"row,text,label\n2,rain,{label}\n3,goal,{label}\n")
    run_command(*MERGE_ARGUMENTS, expected_error=f"{label!r} may be the class {class_name!r}")
    assert not Path("b.csv").exists()
    for policy, expected, changed_count in [("merge", class_name, 0), ("keep", label, 1)]:
        assert f"changed: {changed_count}." in run_command(*MERGE_ARGUMENTS, "--similar-labels", policy)
        assert Path("b.csv").read_text() == f"text,label\nrain,{expected}\ngoal,{expected}\n"


def test_similar_new_labels_are_merged_into_the_most_frequent(run_command):
    write_files("text\nrain\ngoal\nsoup\n", "row,text,label\n2,rain,Bug\n3,goal,bug\n4,soup,bug\n")
    run_command(*MERGE_ARGUMENTS, expected_error="'Bug' may be the class 'bug'")
    run_command(*MERGE_ARGUMENTS, "--similar-labels=merge")
    assert Path("b.csv").read_text() == "text,label\nrain,bug\ngoal,bug\nsoup,bug\n"


def test_a_label_matches_a_class_that_was_written_escaped(run_command):
    write_files("text,label\nrice,'@food\nsoup,\n", "row,text,label\n3,soup,@food\n")
    assert "New classes" not in run_command(*MERGE_ARGUMENTS)
    assert Path("b.csv").read_text() == "text,label\nrice,'@food\nsoup,'@food\n"


def test_a_model_trained_on_a_merged_csv_has_the_original_class_names(run_command):
    write_files("text,label\nrice,@food\ngoal,'70s\nteam,'70s\nsoup,\n", "row,text,label\n5,soup,@food\n")
    run_command(*MERGE_ARGUMENTS)
    assert "soup,'@food" in Path("b.csv").read_text()
    run_command("train", "b.csv", "--model=tfidf-svm", "--out=model")
    assert tgbench.load("model").classes_.tolist() == ["'70s", "@food"]


@pytest.mark.parametrize(
    ("column", "label", "expected"),
    [
        (pa.array([1, None], pa.int8()), "2", pa.array([1, 2], pa.int8())),
        (pa.array([1.0, None]), "2", pa.array([1.0, 2.0])),
        (pa.array([True, None]), "False", pa.array([True, False])),
        (pa.array(["a", None]).dictionary_encode(), "b", pa.array(["a", "b"])),
        (pa.array([1, None]), "007", pa.array(["1", "007"])),
        (pa.array([1, None], pa.int8()), "300", pa.array(["1", "300"])),
        (pa.array([1, None]), "other", pa.array(["1", "other"])),
        (pa.array([None, None]), "a", pa.array([None, "a"])),
    ],
)
def test_a_parquet_label_column_keeps_its_type_if_that_holds_the_new_labels(column, label, expected, run_command):
    parquet.write_table(pa.table({"text": ["rain", "goal"], "label": column}), "a.parquet")
    Path("batch.csv").write_text(f"row,text,label\n2,goal,{label}\n")
    run_command("merge-labels", "a.parquet", "batch.csv", "--out=b.parquet")
    assert parquet.read_table("b.parquet")["label"].combine_chunks() == expected


def test_a_file_without_a_header_gets_none(run_command):
    write_files("1,rain\n1,snow\n,goal\n", "row,1,2\n3,2,goal\n")
    run_command(*MERGE_ARGUMENTS, "--text=2", "--label=1")
    assert Path("b.csv").read_text() == "1,rain\n1,snow\n2,goal\n"


def test_a_repeated_column_name_is_matched_by_its_occurrence(run_command):
    write_files("text,tag,tag\nrain,old,\n", "row,text,tag,tag\n2,rain,old,new\n")
    run_command(*MERGE_ARGUMENTS, "--header", "--text=1", "--label=3")
    assert Path("b.csv").read_text() == "text,tag,tag\nrain,old,new\n"


def test_an_export_has_a_byte_order_mark_and_its_line_breaks_are_unambiguous(run_command):
    Path("a.csv").write_text('text,label\n"café,a\nb,c",\n', encoding="utf-8")
    run_command("suggest", "a.csv", "--quotes", "--count=1", "--out=batch.csv")
    batch = Path("batch.csv").read_text(encoding="utf-8")
    assert batch == '\ufeffrow,text,label\n2,"café,a\nb,c",\n'
    Path("batch.csv").write_text(batch.replace('",', '",x'), encoding="utf-8")
    assert "Labels added: 1." in run_command(*MERGE_ARGUMENTS, "--quotes")
