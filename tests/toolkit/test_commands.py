"""The commands, run in this process. test_workflow.py runs `compare` from a wheel."""

import errno
import io
import json
import shutil
import sys
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from safetensors import SafetensorError

from tests import toy
from tgbench.files import get_resource_path
from tgbench.toolkit.classifier import TextClassifier, load
from tgbench.toolkit.comparison import workflow
from tgbench.toolkit.comparison.directory import CONFIG_HEADER

CASES = Path(__file__).parents[1] / "fixtures/cases"
PLUGIN = get_resource_path("docs/examples/naive_bayes.py")
TEXTS, CLASS_INDICES = toy.generate_examples(90, seed=0)
CLASS_NAMES = ["NA", "007", "=SUM(A1)"]
TICKETS = pd.DataFrame(
    {"Body": TEXTS, "Team": [CLASS_NAMES[index] if row < 30 else "" for row, index in enumerate(CLASS_INDICES)]}
)
NEW_ROWS = pd.DataFrame({"id": ["001", "002", "003", "004"], "body": ["=rain snow", "", 'goal,\n"team"', "soup 汤"]})
EXPECTED_LABELS = ["NA", "", "007", "=SUM(A1)"]


@pytest.fixture
def run_command(run_command):
    TICKETS.to_csv("tickets.csv", index=False)
    NEW_ROWS.to_csv("new.csv", index=False)
    return run_command


def run_train(run_command, *options, **expected):
    return run_command("train", "tickets.csv", "--text=body", "--label=team", "--out=my model", *options, **expected)


def parse_csv(text):
    return pd.read_csv(io.StringIO(text), dtype=str, na_filter=False)


def test_predict_keeps_every_row_and_no_row_depends_on_another(run_command, tiny_encoder, monkeypatch):
    assert "Saved knn-smooth" in run_train(run_command, "--encoder", tiny_encoder)
    batched_rows = parse_csv(run_command("predict", "my model", "new.csv"))
    pd.testing.assert_frame_equal(batched_rows[["id", "body"]], NEW_ROWS)
    assert batched_rows["predicted"].tolist() == EXPECTED_LABELS
    assert pd.to_numeric(batched_rows["confidence"]).between(0.5, 1).tolist() == [True, False, True, True]
    monkeypatch.setattr("tgbench.toolkit.tables.predicted_rows.BATCH_SIZE", 1)
    pd.testing.assert_frame_equal(parse_csv(run_command("predict", "my model", "new.csv")), batched_rows)


def test_each_output_format_and_nothing_is_overwritten_without_the_option(run_command, tmp_path):
    run_train(run_command, "--model=tfidf-svm")
    run_train(run_command, "--model=tfidf-svm", expected_error="--overwrite")
    for suffix in ("tsv", "jsonl", "json", "parquet", "xlsx"):
        run_command("predict", "my model", "new.csv", "--out", f"out.{suffix}", "--no-escape-formulas")
        output_rows = parse_csv(run_command("predict", "my model", f"out.{suffix}"))
        pd.testing.assert_frame_equal(output_rows[["id", "body"]], NEW_ROWS)
        assert output_rows["predicted"].tolist() == output_rows["predicted_2"].tolist() == EXPECTED_LABELS
    assert b"=rain snow" in ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")
    run_command("predict", "my model", "new.csv", "--out=out.tsv", expected_error="--overwrite")
    run_command(
        "predict", "my model", "new.csv", "--out=new.csv", "--overwrite", expected_error="would modify the input"
    )
    (tmp_path / "bad.csv").write_text("body,id\na,1\nb,2,3\n")
    run_command("predict", "my model", "bad.csv", "--out=out.tsv", "--overwrite", expected_error="row 3")
    assert "001" in (tmp_path / "out.tsv").read_text()


def test_parquet_keeps_its_types(run_command):
    run_train(run_command, "--model=tfidf-svm")
    typed_rows = NEW_ROWS.assign(id=[2**60 + 1, 2, 3, 4], day=pd.Timestamp("2020-01-02"), tags=[[1], [], [2, 3], None])
    typed_rows.to_parquet("new.parquet")
    run_command("predict", "my model", "new.parquet", "--out=out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[list(typed_rows)], pd.read_parquet("new.parquet"))


def test_a_transductive_model_labels_its_own_file_and_names_alternatives_for_new_text(run_command):
    assert "labels only the texts of tickets.csv" in run_train(run_command, "--model=textgcn", "--set", "epochs=40")
    labelled = parse_csv(run_command("predict", "my model", "tickets.csv"))
    assert (labelled["predicted"] == [CLASS_NAMES[number] for number in CLASS_INDICES]).mean() > 0.9
    run_command("predict", "my model", "new.csv", expected_error="such as knn-smooth")


def test_a_users_model_runs_only_when_its_file_is_named(run_command, monkeypatch):
    run_train(run_command, "--model", PLUGIN)
    monkeypatch.setattr("tgbench.models.common.registry.user_models", {})
    run_command("predict", "my model", "new.csv", expected_error="Pass its source file")
    assert (
        parse_csv(run_command("predict", "my model", "new.csv", "--model", PLUGIN))["predicted"].tolist()
        == EXPECTED_LABELS
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "tickets.csv", "--out=m"], "Found: 'Body', 'Team'"),
        (["train", "absent.csv", "--out=m"], "no file absent.csv"),
        (["train", "tickets.csv", "--out=."], "something other than a saved model"),
        (["train", "tickets.csv", "--text=body", "--label=team", "--out=m", "--set=k"], "KEY=VALUE"),
        (["compare", "tickets.csv", "--text=body", "--label=team", "--out=new.csv"], "did not write"),
        (["compare", "tickets.csv", "--text=body", "--label=team", "--out=m", "--model=textgcn"], "label new text"),
        (["train", "tickets.csv", "--out=m", "--device=gpu"], "--device must be auto, cpu, cuda or cuda:N"),
        (["predict", ".", "new.csv"], "not a saved model"),
        (["predict", ".", "new.csv", "--out=a.pdf"], "must end in"),
    ],
)
def test_an_input_error_is_one_line_and_writes_nothing(run_command, arguments, message, tmp_path):
    run_command(*arguments, expected_error=message)
    assert {path.name for path in tmp_path.iterdir()} == {"tickets.csv", "new.csv"}


@pytest.fixture(scope="module")
def base_model(tmp_path_factory):
    rows, model_directory = pd.read_csv(CASES / "base.csv"), tmp_path_factory.mktemp("base") / "model"
    TextClassifier("tfidf-svm").fit(rows["text"], rows["label"]).save(model_directory)
    return model_directory


def set_stdin(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))


def test_compare_never_writes_to_its_input(run_command, tmp_path):
    (tmp_path / "c").mkdir()
    (tmp_path / "c/config.yaml").write_text(CONFIG_HEADER)
    shutil.copyfile(CASES / "reviewed.xlsx", "c/labelled.xlsx")
    (tmp_path / "link.xlsx").symlink_to("c/labelled.xlsx")
    for name in ("c/labelled.xlsx", "link.xlsx"):
        run_command(
            "compare", name, "--out=c", "--overwrite", "--model=tfidf-svm", expected_error="would modify the input"
        )
    assert (tmp_path / "c/labelled.xlsx").read_bytes() == (CASES / "reviewed.xlsx").read_bytes()


def test_compare_reads_standard_input_and_continues_after_a_failed_model(
    run_command, tmp_path, monkeypatch, caplog, tiny_encoder
):
    monkeypatch.setattr(workflow, "FOLD_COUNT", 2)
    monkeypatch.setattr(workflow, "MIN_TEXT_COUNT_WITHOUT_REPEAT", 0)
    (tmp_path / "broken.py").write_text(PLUGIN.read_text() + "\nClassifier.fit = lambda self, task: 1 / 0\n")
    set_stdin(monkeypatch, TICKETS.replace("", "?").assign(Subject="note").to_csv(index=False).encode())
    columns = ["--text=subject", "--text=body", "--label=team", "--unlabelled=?"]
    output = run_command(
        "compare",
        "-",
        *columns,
        "--out=c",
        "--model=tfidf-svm",
        "--model=broken.py",
        "--cores=1",
        "--encoder",
        tiny_encoder,
    )
    assert "majority" in output.lower()
    (failure,) = [message for message in caplog.messages if "failed" in message]
    assert failure.startswith("broken failed: ZeroDivisionError: division by zero. See c/")
    labelled = parse_csv((tmp_path / "c/labelled.csv").read_text())
    assert (labelled["predicted"] != "").tolist() == [False] * 30 + [True] * 60
    assert load("c/model").text_column_ == ["subject", "body"]


def test_the_saved_model_stores_repeated_text_columns(run_command, tmp_path):
    TICKETS.assign(Note="misc").to_csv("tickets.csv", index=False)
    run_train(run_command, "--text=note", "--model=tfidf-svm")
    (tmp_path / "a.csv").write_text("note,body\nrain snow,\n,goal team\n")
    assert parse_csv(run_command("predict", "my model", "a.csv"))["predicted"].tolist() == ["NA", "007"]
    run_command("train", CASES / "base.csv", "--text=label", "--text=text", "--model=tfidf-svm", "--out=m")
    assert load("m").text_column_ == ["label", "text"]


@pytest.mark.parametrize(("marker", "classes"), [("-1", ["0", "1", "2"]), ("", ["-1", "0", "1", "2"])])
def test_unlabelled_decides_whether_minus_one_is_a_class(marker, classes, run_command):
    run_command("train", CASES / "minus-one.csv", "--model=tfidf-svm", "--out=m", "--unlabelled", marker)
    assert load("m").classes_.tolist() == classes


@pytest.mark.parametrize("name", ["base.csv", "array.json", "binary.parquet", "reviewed.xlsx"])
def test_standard_input_gives_the_same_output_as_the_file(name, run_command, base_model, monkeypatch):
    set_stdin(monkeypatch, (CASES / name).read_bytes())
    assert run_command("predict", base_model, "-") == run_command("predict", base_model, CASES / name)


def test_an_empty_row_keeps_its_position(run_command, base_model):
    assert parse_csv(run_command("predict", base_model, CASES / "gap.csv"))["predicted"].tolist() == [
        "delivery",
        "",
        "billing",
    ]


@pytest.mark.parametrize(
    ("name", "separator", "options"),
    [("semicolons.csv", b";", []), ("bare-quotes.tsv", b"\t", ["--no-quotes"]), ("ru-cp1251.csv", b",", [])],
)
def test_the_output_has_the_dialect_of_the_input(name, separator, options, run_command, base_model, tmp_path):
    run_command("predict", base_model, CASES / name, "--out", name, *options)
    lines = (tmp_path / name).read_bytes().splitlines(keepends=True)
    original_lines = [line.rsplit(separator, 2)[0] + line[len(line.rstrip()) :] for line in lines]
    assert b"".join(original_lines) == (CASES / name).read_bytes()


def test_a_fully_quoted_file_stays_quoted(run_command, base_model, tmp_path):
    (tmp_path / "a.csv").write_bytes(b'"text"\n"My parcel"\n')
    run_command("predict", base_model, "a.csv", "--out=o.csv")
    assert (tmp_path / "o.csv").read_bytes().startswith(b'"text","predicted","confidence"\n"My parcel","delivery",')


def test_a_dialect_that_cannot_represent_the_classes_is_changed(run_command, tmp_path, caplog):
    TextClassifier("tfidf-svm").fit(["rain", "goal"] * 5, ["雨,雪", "球,队"] * 5).save("m")
    run_command("predict", "m", CASES / "de-cp1252.csv", "--no-quotes", "--out=o.csv")
    assert set(pd.read_csv("o.csv", encoding="utf-8-sig")["predicted"]) <= {"雨,雪", "球,队"}
    assert "de-cp1252.csv was read as Windows-1252" in caplog.text


def test_formulas_are_escaped_in_files_only(run_command, base_model, tmp_path, caplog):
    formulas = [*pd.read_csv(CASES / "formula.csv")["text"], "@SUM(A1)", "\t=1", "-1+2"]
    literals = ["-1", "+3.5", "-12,50", "-", "a=b"]
    pd.DataFrame({"text": formulas + literals}).to_csv("a.csv", index=False)
    run_command("predict", base_model, "a.csv", "--out=escaped.csv")
    assert (
        parse_csv((tmp_path / "escaped.csv").read_text())["text"].tolist()
        == [f"'{cell}" for cell in formulas] + literals
    )
    assert "leading apostrophe: 6." in caplog.text
    run_command("predict", base_model, "a.csv", "--out=exact.csv", "--no-escape-formulas")
    for output in ((tmp_path / "exact.csv").read_text(), run_command("predict", base_model, "a.csv")):
        assert parse_csv(output)["text"].tolist() == formulas + literals


def test_unnamed_columns_get_distinct_names(run_command, base_model):
    run_command("predict", base_model, CASES / "unnamed-columns.csv", "--out=o.parquet")
    assert list(pd.read_parquet("o.parquet"))[:5] == ["label", "text", "column_3", "column_4", "column_5"]


@pytest.mark.parametrize("name", ["o.jsonl", "o.json"])
def test_nan_is_written_as_null(name, run_command, base_model, tmp_path):
    run_command("predict", base_model, CASES / "nan.parquet", "--out", name)
    content = (tmp_path / name).read_text()
    documents = [content] if name == "o.json" else content.splitlines()
    assert all(json.loads(document, parse_constant=pytest.fail) for document in documents)
    assert ": null" in content


def test_a_full_disk_is_one_line_and_leaves_nothing(run_command, base_model, tmp_path, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    def raise_library_error(*arguments):
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    monkeypatch.setattr("xlsxwriter.Workbook._store_workbook", raise_disk_full)
    run_command("predict", base_model, CASES / "base.csv", "--out=o.xlsx", expected_error="The disk is full")
    monkeypatch.setattr("tgbench.training.linear_heads.save_file", raise_library_error)
    run_train(run_command, "--model=tfidf-svm", expected_error="The disk is full")
    assert {path.name for path in tmp_path.iterdir()} <= {"tickets.csv", "new.csv", "cache"}
