"""Encodings, JSON layouts, compression, label encodings and limits of users' files."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from xlsxwriter import Workbook

from tgbench.corpus import delimited, json_tables, text_files, user_dataset, workbooks
from tgbench.corpus.cells import FORMULA_PATTERN, MAX_CELL_LENGTH, MAX_COLUMN_COUNT
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.row_values import parse_label_cell
from tgbench.corpus.tables import open_table
from tgbench.errors import InputError
from tgbench.studies.dataset import Dataset

CASES = Path(__file__).parents[1] / "fixtures/cases"
BASE = pd.read_csv(CASES / "base.csv")
BASE_ROWS = [(text, label, "") for text, label in BASE.to_numpy()]


def read_rows(path, columns=("text", "label"), **options):
    return user_dataset.read_user_dataset([path], columns, ReadOptions(**options))[0]


def read_labels(path, columns=("text", "label"), **options):
    return [label for _, label, _ in read_rows(path, columns, **options)]


def read_texts(path, column="text", **options):
    table = open_table(path, [column], ReadOptions(**options))
    return [row[table.column_indices[0]] for _, row in table]


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write_file


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("ru-cp1251.csv", "Windows-1251"),
        ("pl-cp1250.csv", "Windows-1250"),
        ("de-cp1252.csv", "Windows-1252"),
        ("fr-cp1252.csv", "Windows-1252"),
        ("gbk.csv", "GB18030"),
        ("mixed-encoding.csv", "Windows-1252"),
    ],
)
def test_a_legacy_encoding_is_detected_and_reported(name, encoding):
    assert read_texts(CASES / name) == pd.read_csv(CASES / name, encoding=encoding)["text"].tolist()
    (note,) = open_table(CASES / name, ["text"], ReadOptions()).file.notes
    assert f"read as {encoding}" in note


@given(st.lists(st.sampled_from(["Größe", "é", "размер", "尺寸", "🙂"]), min_size=1), st.data())
def test_a_stray_byte_in_utf8_is_refused_with_its_line(tmp_path_factory, texts, data):
    lines, path = [text.encode() for text in texts], tmp_path_factory.mktemp("bytes") / "a.csv"
    path.write_bytes(b"\n".join([b"text", *lines]))
    assert read_texts(path) == texts
    index, byte = data.draw(st.integers(0, len(lines))), data.draw(st.integers(0x80, 0xFF))
    path.write_bytes(b"\n".join([b"text", *lines[:index], b"caf%c" % byte, *lines[index:]]))
    with pytest.raises(InputError, match=f"line {index + 2}: the byte {byte:#x} cannot be decoded as utf-8"):
        read_texts(path)


def test_a_file_with_more_invalid_bytes_than_utf8_characters_has_another_encoding(write_file):
    texts = ["Größe", "»Gruß«"]  # `ß«` is also a UTF-8 character.
    assert read_texts(write_file("a.csv", "\n".join(["text", *texts]).encode("cp1252"))) == texts


def test_utf8_after_an_ascii_sample_is_decoded(write_file, monkeypatch):
    monkeypatch.setattr(text_files, "ENCODING_SAMPLE_BYTES", 16)
    assert read_texts(write_file("a.csv", "text\nthe first row is ASCII\ncafé\n"))[-1] == "café"


@pytest.mark.parametrize("name", ["array.json", "columns.json", "base.csv.gz"])
def test_a_sample_file_has_the_rows_of_the_csv(name):
    assert read_rows(CASES / name) == BASE_ROWS


JSON_DOCUMENTS = {
    **{orient: BASE.to_json(orient=orient, indent=1) for orient in ("records", "columns", "index", "split", "table")},
    "lists": json.dumps(BASE.to_dict("list")),
    "wrapper": json.dumps({"count": len(BASE), "data": BASE.to_dict("records")}),
    "lines": BASE.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("orientation", JSON_DOCUMENTS)
@pytest.mark.parametrize("name", ["a.json", "no suffix"])
def test_each_json_orientation_is_read(orientation, name, write_file):
    assert read_rows(write_file(name, JSON_DOCUMENTS[orientation])) == BASE_ROWS


def test_a_single_json_record_is_one_row(write_file):
    assert read_texts(write_file("a.jsonl", '{"text": "a", "spans": [{"text": "b"}]}\n')) == ["a"]


json_strings = st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('\n"[{,}]\\'))


@given(st.lists(json_strings, min_size=1), st.booleans())
def test_json_strings_round_trip(tmp_path_factory, texts, as_array):
    records = [json.dumps({"id": index, "text": text}) for index, text in enumerate(texts)]
    path = tmp_path_factory.mktemp("json") / "a.json"
    path.write_text(f"[{','.join(records)}]" if as_array else "\n".join(records))
    assert read_texts(path) == texts


def compress_zip(content):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.writestr("export/a.jsonl", content)
        archive.writestr("__MACOSX/export/._a.jsonl", "")
    return buffer.getvalue()


COMPRESSORS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zip": compress_zip}
if sys.version_info >= (3, 14):
    COMPRESSORS[".zst"] = import_module("compression.zstd").compress


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_compressed_file_is_read_and_a_truncated_one_is_refused(suffix, write_file):
    content = COMPRESSORS[suffix](JSON_DOCUMENTS["lines"].encode())
    assert read_rows(write_file(f"a.jsonl{suffix}", content)) == BASE_ROWS
    with pytest.raises(InputError, match="cannot be decompressed"):
        read_rows(write_file(f"a.jsonl{suffix}", content[:-30]))


@pytest.mark.parametrize("suffix", ["", *COMPRESSORS])
@pytest.mark.parametrize(
    "padding", ["\n" * 5000, json.dumps({"note": "z" * 5000})], ids=["blank lines", "other column"]
)
def test_the_size_limit_is_on_decompressed_bytes(suffix, padding, write_file, monkeypatch):
    content = (JSON_DOCUMENTS["lines"] + padding).encode()
    path = write_file(f"a.jsonl{suffix}", COMPRESSORS.get(suffix, bytes)(content))
    monkeypatch.setattr(user_dataset, "MAX_FILE_BYTES", len(content))
    assert read_rows(path)[: len(BASE)] == BASE_ROWS
    monkeypatch.setattr(user_dataset, "MAX_FILE_BYTES", len(content) - 1)
    with pytest.raises(InputError, match="Take a sample"):
        read_rows(path)


def test_parquet_is_read_in_small_batches_and_limited_by_all_its_cells(tmp_path, monkeypatch):
    notes = pa.DictionaryArray.from_arrays([0] * 4000, ["z" * 10_000])
    table = pa.table({"text": ["a"] * 4000, "label": ["x", "y"] * 2000, "note": notes})
    parquet.write_table(table, tmp_path / "a.parquet", store_schema=False)
    allocated_bytes = pa.total_allocated_bytes()
    rows = iter(open_table(tmp_path / "a.parquet", ["text"], ReadOptions()))
    next(rows)
    assert pa.total_allocated_bytes() - allocated_bytes < 10_000_000
    monkeypatch.setattr(user_dataset, "MAX_FILE_BYTES", 1_000_000)
    with pytest.raises(InputError, match="Take a sample"):
        read_rows(tmp_path / "a.parquet")


def test_the_column_limit_counts_the_separator_of_the_file_alone(write_file):
    commas = "," * MAX_COLUMN_COUNT
    assert read_texts(write_file("a.csv", f"text,label\na{commas[1:]}\n")) == ["a"]
    assert read_texts(write_file("a.tsv", f"text\tlabel\n{commas}\tx\n")) == [commas]
    with pytest.raises(InputError, match="line 2: the row has 16,385 columns"):
        read_texts(write_file("a.csv", f"text,label\na{commas}\n"))


@pytest.mark.parametrize(
    ("prefix", "character", "is_formula"),
    [("-", "1", True), ("+1e", "1", True), ("-", "-", True), ("-1", " ", True), ("", " ", False), ('{"', ":", False)],
)
def test_the_longest_cell_is_matched_without_quadratic_backtracking(prefix, character, is_formula):
    cell = f"{prefix}{character * MAX_CELL_LENGTH}x"
    assert bool(FORMULA_PATTERN.match(cell)) == is_formula
    assert parse_label_cell(cell, None, "row 1").endswith("x")


def test_fasttext_lines(write_file):
    assert read_rows(CASES / "fasttext.txt")[0] == ("any advice on an old oven, please", "kitchen", "")
    path = write_file("a.train", 'no label\n__label__a "one\n\ntwo, three" __label__b\n')
    assert read_rows(path) == [("no label", "", ""), ('"one', "a", ""), ('two, three"', "b", "")]
    with pytest.raises(InputError, match=r"row 2 has 2 labels .* Multi-label"):
        read_rows(write_file("a.txt", "__label__a one\n__label__a __label__b two\n"))
    assert read_labels(write_file("a.tsv", "label\ttext\n__label__a\tx\nb\ty\n")) == ["__label__a", "b"]


def test_lists_mappings_and_bytes_are_reduced_to_one_label(tmp_path):
    classes = {"kitchen", "bike", "garden"}
    labels = read_labels(CASES / "list-labels.jsonl")
    assert (set(labels), labels.count(""), len(labels)) == (classes | {""}, 48, 72)
    mapped = read_labels(CASES / "mapping-labels.jsonl", ["text", "cats"])
    assert (set(mapped), mapped[:3]) == (classes, ["kitchen", "kitchen", "bike"])
    assert "account" in read_labels(CASES / "binary.parquet")
    flags = pa.array([[("a", 1), ("b", 0)], [("b", 1)]], pa.map_(pa.string(), pa.int8()))
    parquet.write_table(pa.table({"text": ["é".encode(), b"y"], "label": flags}), tmp_path / "a.parquet")
    assert read_rows(tmp_path / "a.parquet") == [("é", "a", ""), ("y", "b", "")]
    with pytest.raises(InputError, match=r"row 1 has 2 labels .* Multi-label"):
        read_rows(CASES / "multi-label.jsonl")


def test_collections_serialised_in_csv_cells(write_file):
    cells = ["['a']", '["b"]', "[]", "{'a': True, 'b': False}", "[1, 5]", "[misc]"]
    path = write_file("a.csv", pd.DataFrame({"text": "x", "label": cells}).to_csv())
    assert read_labels(path) == ["a", "b", "", "a", "[1, 5]", "[misc]"]
    with pytest.raises(InputError, match="row 2 has 2 labels"):
        read_rows(write_file("a.csv", "text,label\nx,['a' 'b']\n"))


def test_minus_one_needs_the_unlabelled_option_only_if_ambiguous(write_file):
    with pytest.raises(InputError, match=r"-1 is ambiguous.*--unlabelled"):
        read_rows(CASES / "minus-one.csv")
    assert set(read_labels(CASES / "minus-one.csv", unlabelled=-1)) == {"", "0", "1", "2"}
    assert set(read_labels(CASES / "minus-one.csv", unlabelled="")) == {"-1", "0", "1", "2"}
    assert read_labels(write_file("a.csv", "text,label\na,-1\nb,0\nc,1\n")) == ["-1", "0", "1"]


def test_test_labels_that_are_no_training_class_are_refused():
    with pytest.raises(InputError, match=r"No test label in .*hidden-test.csv is a training class"):
        user_dataset.read_user_dataset(
            [CASES / "hidden-train.csv", CASES / "hidden-test.csv"], ["text", "label"], ReadOptions()
        )


def test_a_list_of_text_columns_is_joined(write_file):
    path = write_file("a.csv", "body,subject,label\nb,a,x\nc,,y\n")
    dataset = Dataset.parse({"name": "a", "path": str(path), "text": ["subject", "body"]}, "dataset")
    assert read_rows(path, [dataset.text, dataset.label]) == [("a b", "x", ""), ("c", "y", "")]


def test_stray_quotes_never_merge_rows():
    with pytest.raises(InputError, match=r"from line 3: quotation marks join lines.*--no-quotes"):
        read_rows(CASES / "stray-quotes.csv")
    assert len(read_rows(CASES / "stray-quotes.csv", quotes=False)) == 9
    lines = (CASES / "stray-quotes.txt").read_text().splitlines()
    assert read_texts(CASES / "stray-quotes.txt", 1, separator="none") == lines
    with pytest.raises(InputError, match="--no-quotes"):
        read_texts(CASES / "stray-quotes.txt", 1)


@pytest.mark.parametrize("texts", [["Hi,\nthanks"], ["Hello, team\nthanks"], ["1,000\nthanks", "one, two"]])
def test_quoted_line_breaks_are_not_mistaken_for_stray_quotes(texts, write_file):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([["text", "label"], *([text, "a"] for text in texts)])
    assert read_texts(write_file("a.csv", buffer.getvalue())) == texts


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_lines_that_each_have_a_comma_need_a_separator(name, write_file):
    path = write_file(name, (CASES / "greetings.txt").read_bytes())
    with pytest.raises(InputError, match="--separator"):
        read_texts(path, 1)
    assert read_texts(path, 1, separator="none") == path.read_text().splitlines()


def test_a_stray_cell_adds_no_empty_rows():
    assert read_texts(CASES / "stray-cell.xlsx") == [*BASE["text"], ""]


def test_a_table_keeps_its_position_in_a_sheet(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet("empty")
        workbook.add_worksheet("data").write_column("C4", ["text", "a", None, "b"])
    table = open_table(tmp_path / "a.xlsx", ["text"], ReadOptions())
    assert [(number, row[2]) for number, row in table] == [(5, "a"), (6, None), (7, "b")]


@pytest.mark.skipif(sys.platform != "linux", reason="The memory limit is enforced only on Linux.")
def test_a_workbook_that_expands_in_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "BASE_MEMORY_BYTES", 100_000_000)
    with Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet().write_column(0, 0, ["a" * 32_000] * 5000)
    with pytest.raises(InputError, match="limit of 100 MB of memory"):
        read_rows(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("module", "limit", "name", "message"),
    [
        (workbooks, "MAX_CELL_COUNT", "reviewed.xlsx", r"spans \d+ cells, over 1"),
        (workbooks, "MAX_WORKBOOK_BYTES", "reviewed.xlsx", "Save it as CSV"),
        (json_tables, "MAX_DOCUMENT_LENGTH", "array.json", "Save it as JSON Lines"),
        (json_tables, "MAX_VALUE_COUNT", "array.json", "limit of 1 values"),
        (json_tables, "MAX_COLUMN_COUNT", "array.json", "distinct keys"),
        (delimited, "MAX_LINE_LENGTH", "base.csv", "the row is over the limit"),
        (text_files, "MAX_LINE_LENGTH", "base.csv.gz", "a line over the limit"),
    ],
)
def test_a_file_over_a_limit_is_refused(module, limit, name, message, monkeypatch):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=message):
        read_rows(CASES / name)


@pytest.mark.parametrize("depth", [100, 200_000])
def test_deeply_nested_json_is_refused(depth, write_file):
    path = write_file("a.jsonl", '{"text": "a"}\n{"text": ' + "[" * depth + "]" * depth + "}\n")
    with pytest.raises(InputError, match="line 2: the JSON is nested over the limit of 100 levels"):
        read_texts(path)
