"""`tgbench merge-labels` on files as people and spreadsheets save them."""

import csv
import io
import json
import re
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

import tgbench

BOOK_PATH = Path(__file__).parents[2] / "fixtures/cases/book.xlsx"
MERGE_ARGUMENTS = ["merge-labels", "a.csv", "batch.csv", "--out=b.csv", "--overwrite"]


def write_files(source, batch):
    Path("a.csv").write_text(source, encoding="utf-8", newline="")
    Path("batch.csv").write_text(batch, encoding="utf-8")


@pytest.mark.parametrize(("class_name", "label"), [("bug", "Bug"), ("007", "7"), ("2.50", "2.5"), ("true", "TRUE")])
def test_a_label_that_resembles_a_class_needs_a_decision(class_name, label, run_command):
    batch = f"row,text,label,original_label\n2,rain,{label},{class_name}\n3,goal,{label},\n"
    write_files(f"text,label\nrain,{class_name}\ngoal,\n", batch)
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
        (pa.array(["a", None]).dictionary_encode(), "b", pa.array(["a", "b"]).dictionary_encode()),
        (pa.array([["a"], []]), "b", pa.array([["a"], ["b"]])),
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


@pytest.fixture
def merge_file(run_command):
    """Merge a batch's `rows` into `name`, after writing any `content` there, and return the output's path."""

    def merge_file(name, content, rows, *options, suffix="", **expectation):
        if content:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        with Path("batch.csv").open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([["row", "text", "label"], *rows])
        output_path = Path("b").with_suffix(suffix or Path(name).suffix)
        output_path.unlink(missing_ok=True)
        run_command("merge-labels", name, "batch.csv", "--out", output_path, *options, **expectation)
        assert output_path.exists() != bool(expectation)
        return output_path

    return merge_file


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("label,suggested,original_label", "a,b,a", "b"),
        ("label,suggested,original_label", "c,a,c", "b"),
        ("label,suggested,original_label", "b,b,a", "b"),
        ("label,suggested,original_label", "c,a,b", "c"),
        ("label,suggested,original_label", "c,c,a", None),
        ("label,suggested", "a,b", None),
        ("label,suggested", "a,a", "a"),
        ("label", "a", None),
        ("label", "b", "b"),
    ],
)
def test_a_newer_label_is_never_reverted(columns, cells, expected, run_command):
    write_files("text,label\nrain,b\n", f"row,text,{columns}\n2,rain,{cells}\n")
    run_command(*MERGE_ARGUMENTS, expected_error="" if expected else "would replace the label 'b' in row 2 of a.csv")
    assert Path("b.csv").read_text() == f"text,label\nrain,{expected}\n" if expected else not Path("b.csv").exists()


def test_labels_typed_into_another_column_are_refused(run_command):
    source = "text,team\nrain,x\ngoal,\n"
    write_files(source, "row,text,team,label\n3,goal,y,\n")
    run_command(*MERGE_ARGUMENTS, expected_error="pass --label team")
    assert "Labels added: 1." in run_command(*MERGE_ARGUMENTS, "--label=team")
    write_files(source, "row,text,team,label\n2,rain,x,\n3,goal,,\n")
    assert "Labels added: 0." in run_command(*MERGE_ARGUMENTS)


@pytest.mark.parametrize(
    ("text", "saved_text", "other_text"),
    [
        ("007", "7", "8"),
        ("1234567890123", "1.23457E+12", "1234567890124"),
        ("2.50", "2,5", "2.51"),
        ("1/2", "02-Jan", "rain"),
        ("true", "TRUE", "FALSE"),
        ("@anna 1", "'@anna 1", "@anna 2"),
    ],
)
def test_a_text_that_a_spreadsheet_converted_still_matches(text, saved_text, other_text, merge_file):
    source = f"text,label\n{text},\n"
    assert merge_file("a.csv", source, [[2, saved_text, "a"]]).read_text() == f"text,label\n{text},a\n"
    merge_file("a.csv", source, [[2, other_text, "a"]], expected_error="does not have the text")


cell_strings = st.text(st.sampled_from("é=+@'\",;\n {}[]:\\1"), max_size=6)
labels = st.sampled_from(["", "x", 'y, "z"', "é"])
seeded_examples = settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])


@seeded_examples
@given(
    st.lists(st.tuples(cell_strings, labels, cell_strings), min_size=1, max_size=5),
    st.sampled_from(",;"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_only_the_label_bytes_of_a_csv_change(merge_file, rows, separator, terminator, quoting, encoding):
    def encode_file(has_labels):
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter=separator, lineterminator=terminator, quoting=quoting)
        writer.writerows([["Export"], [], ["text", "id", "label", "note"]])
        writer.writerows(["t", left, label * has_labels, right] for left, label, right in rows)
        return (buffer.getvalue() + terminator).encode(encoding)

    batch = [[number, "t", label] for number, (_, label, _) in enumerate(rows, 4)]
    options = "--quotes", f"--encoding={encoding.removesuffix('-sig')}"
    assert merge_file("a.csv", encode_file(False), batch, *options).read_bytes() == encode_file(True)


@seeded_examples
@given(st.lists(st.tuples(cell_strings, labels), min_size=2, max_size=5), st.sampled_from([".json", ".jsonl"]))
def test_only_the_label_bytes_of_json_change(merge_file, rows, suffix):
    def encode_file(has_labels):
        records = [
            f'{{"meta":{json.dumps({"label": [note]})} , "label" :{json.dumps(label * has_labels, ensure_ascii=False)}'
            ',"text":"t","id":1.10e30}'
            for note, label in rows
        ]
        return ("\r\n".join(records) if suffix == ".jsonl" else " [\n{} ]".format(",\n".join(records))).encode()

    batch = [[number, "t", label] for number, (_, label) in enumerate(rows, 1)]
    assert merge_file(f"a{suffix}", encode_file(False), batch).read_bytes() == encode_file(True)


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("a.csv", 'Export\ntext\nt\n\nHi, all\n"a ""b"""', 'Export\ntext,label\nt,x\n\n"Hi, all",\n"a ""b""",'),
        ("a.csv", 'Export\ntext;id\nt\n"=1";+44 20\n', 'Export\ntext;id;label\nt;;x\n"=1";+44 20;\n'),
        ("a", "\ntext\tid\nt\t@a\n", "\ntext\tid\tlabel\nt\t@a\tx\n"),
        ("a.jsonl", '{"text":"u"}\n\n{"text":"t" }\n', '{"text":"u"}\n\n{"text":"t", "label": "x" }\n'),
    ],
)
def test_a_label_column_is_added_without_another_change(name, source, expected, merge_file):
    assert merge_file(name, source, [[3, "t", "x"]], suffix=Path(name).suffix or ".tsv").read_text() == expected


@pytest.mark.parametrize(
    ("old_cell", "label", "expected"),
    [
        (1, "1", [1, 1]),
        (1, "2", [1, 2]),
        (1, "other", ["1", "other"]),
        ("1", "2", ["1", "2"]),
        (True, "False", [True, False]),
        (["a"], "b", [["a"], ["b"]]),
        ({"a": 1, "b": 0}, "a", [{"a": 1, "b": 0}] * 2),
    ],
)
@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_json_labels_have_one_type(old_cell, label, expected, suffix, merge_file):
    source = json.dumps({"text": "s", "label": old_cell}) + '\n{"text": "t", "label": null}'
    path = merge_file("a.jsonl", source, [[2, "t", label]], suffix=suffix)
    rows = (
        map(json.loads, path.read_text().splitlines()) if suffix == ".jsonl" else parquet.read_table(path).to_pylist()
    )
    assert json.dumps([row["label"] for row in rows]) == json.dumps(expected)


@pytest.mark.parametrize(
    ("old_column", "expected_column"),
    [
        (pd.Categorical(["y", None], ["z", "y"], True), pd.Categorical(["y", "x"], ["z", "y", "x"], True)),
        (pd.array([1, None], "Int64"), ["1", "x"]),
    ],
)
def test_pandas_reads_the_other_parquet_columns_as_before(old_column, expected_column, merge_file):
    columns = {"text": ["s", "t"], "id": pd.array([2**53 + 1, None], "Int64"), "team": pd.Categorical(["b", "a"])}
    source = pd.DataFrame(columns | {"label": old_column}, pd.Index([7, 5], name="key"))
    path = merge_file("a.parquet", source.to_parquet(), [[2, "t", "x"]])
    pd.testing.assert_frame_equal(pd.read_parquet(path), source.assign(label=expected_column))


def read_sheet(path, index):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(index, load_merged_cells=False).to_python()


def read_parts(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_a_workbook_keeps_every_other_byte(merge_file):
    path = merge_file("a.xlsx", BOOK_PATH.read_bytes(), [[3, "charged twice", "=é<b>&"]])
    parts, sheet_part = read_parts(path), "xl/worksheets/sheet1.xml"
    parts[sheet_part], count = re.subn(r'<c r="\w+3" t="inlineStr">.*?</c>', "", parts[sheet_part])
    assert (count, parts) == (1, read_parts(BOOK_PATH))
    header, _, row, *_ = read_sheet(path, 0)
    assert row[header.index("label")] == "=é<b>&"


@pytest.mark.parametrize("label_name", ["label", "other"])
def test_a_label_is_written_at_its_position_in_a_sheet(label_name, merge_file):
    rows = [["text", label_name, "id"], ["s", 1, 7], ["t", "", 8], ["u", "", ""], ["v", "", 9]]
    with Workbook("a.xlsx") as workbook:
        workbook.add_worksheet("Notes").write("A1", "mine")
        sheet = workbook.add_worksheet("Data & more")
        for index, row in enumerate(rows):
            sheet.write_row(index + 2, 1, row)
        sheet.write_blank("C7", None, workbook.add_format({"bold": True}))
    path = merge_file("a.xlsx", None, [[5, "t", 1], [6, "u", 2], [7, "v", 1]])
    if label_name == "label":
        expected = [[row[0], label, row[2]] for row, label in zip(rows, ["label", 1, 1, 2, 1], strict=True)]
    else:
        expected = [[*row, label] for row, label in zip(rows, ["label", "", "1", "2", "1"], strict=True)]
    assert read_sheet(path, 1) == expected
    assert '<c r="C7" s="1"' in read_parts(path)["xl/worksheets/sheet2.xml"]


def test_a_formula_in_a_label_cell_is_not_replaced(merge_file):
    with Workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("A1", ["text", "label"])
        sheet.write("A2", "t")
        sheet.write_formula("B2", '=""', value="")
    merge_file("a.xlsx", None, [[2, "t", "x"]], expected_error="cell B2: the label would replace a formula")


@pytest.mark.parametrize(
    ("name", "source", "label", "option", "message"),
    [
        ("a.csv", "text,label\nt,\n", "é", "--encoding=ascii", "has the character 'é'"),
        ("a.csv", "text,label\nt,\n", "x,y", "--no-quotes", "contains the separator"),
        ("a.json", '{"text": ["s", "t"], "label": [1, null]}', "1", "--overwrite", "layout cannot be kept"),
        ("a.json", '[{"text": "s", "label": {"a": 1}}, {"text": "t"}]', "b", "--overwrite", "the new class 'b'"),
    ],
)
def test_an_edit_that_would_change_more_is_refused(name, source, label, option, message, merge_file):
    merge_file(name, source, [[2, "t", label]], option, expected_error=message)


def test_a_conversion_that_would_change_more_is_refused(merge_file):
    rows = [[3, "charged twice", "x"]]
    merge_file("a.xlsm", BOOK_PATH.read_bytes(), rows, suffix=".xlsx", expected_error="other sheets and formulas")
    arguments = "a.tsv", "text\tlabel\n=1+1\t\ncharged twice\t\n", rows
    merge_file(*arguments, suffix=".csv", expected_error="row 2: a spreadsheet would evaluate '=1+1'")
    path = merge_file(*arguments, "--no-escape-formulas", suffix=".csv")
    assert path.read_text() == "text,label\n=1+1,\ncharged twice,x\n"
