"""Each supported way of saving a table gives the same rows, or a message that names the cause."""

import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xlsxwriter import Workbook

from tgbench.corpus import user_dataset
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.tables import open_table
from tgbench.errors import InputError

ROWS = [
    ["Größe, “too” small; a\nsecond line", "NA"],
    ['He said "no"', "None"],
    ["=1+1", "NA"],
    ["café", "None"],
    ["x", ""],
]
EXPECTED_ROWS = [(text, label, "") for text, label in ROWS]
TABLE = [["text", "label"], *ROWS]


def encode_delimited(rows, separator=",", line_terminator="\n", encoding="utf-8"):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=line_terminator).writerows(rows)
    return buffer.getvalue().encode(encoding)


def encode_workbook(**sheets):
    buffer = io.BytesIO()
    with Workbook(buffer, {"strings_to_formulas": False}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


@pytest.fixture
def read_dataset(tmp_path):
    def read_dataset(content, name="a.csv", columns=("text", "label"), **options):
        (tmp_path / name).write_bytes(content)
        return user_dataset.read_user_dataset([tmp_path / name], columns, ReadOptions(**options))

    return read_dataset


FILE_CONTENTS = {
    "plain.csv": encode_delimited(TABLE),
    "semicolons.csv": encode_delimited(TABLE, ";"),
    "tabs.txt": encode_delimited(TABLE, "\t"),
    "bom and crlf.CSV": encode_delimited(TABLE, line_terminator="\r\n", encoding="utf-8-sig"),
    "windows.csv": encode_delimited(TABLE, ";", "\r\n", "cp1252"),
    "utf16.tsv": encode_delimited(TABLE, "\t", "\r\n", "utf-16"),
    "title.csv": encode_delimited([["Export, May; all"], [], *TABLE[:2], [], ["", " "], *TABLE[2:]], ";"),
    "case and spaces.csv": encode_delimited(
        [["id", " LABEL", "Text "], *([n, f" {b} ", a] for n, (a, b) in enumerate(ROWS))]
    ),
    "lines.jsonl": "\n\n".join(json.dumps({"text": a} | ({"label": b} if b else {})) for a, b in ROWS).encode(),
    "table.parquet": pd.DataFrame(ROWS, columns=TABLE[0]).replace("", None).to_parquet(),
    "book.xlsx": encode_workbook(notes=[["Read me"]], data=[["Tickets"], [], *TABLE]),
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_each_format_gives_the_same_rows(name, read_dataset):
    assert read_dataset(FILE_CONTENTS[name], name)[0] == EXPECTED_ROWS


@pytest.mark.parametrize("separator", ",;\t")
def test_columns_by_number(separator, read_dataset):
    assert read_dataset(encode_delimited(ROWS, separator), columns=["1", "2"])[0] == EXPECTED_ROWS
    assert read_dataset(encode_delimited(TABLE, separator), columns=[1, 2], header=True)[0] == EXPECTED_ROWS


def test_numbers_are_the_same_labels_in_every_format(read_dataset):
    frame = pd.DataFrame({"text": list("abcde"), "label": [1, 20, 1, 20, None]})
    file_contents = {
        "a.parquet": frame.to_parquet(),
        "a.xlsx": encode_workbook(a=[list(frame), *frame.astype(object).fillna("").to_numpy()]),
    }
    file_contents["a.jsonl"] = frame.to_json(orient="records", lines=True).encode()
    for name, content in file_contents.items():
        assert [label for _, label, _ in read_dataset(content, name)[0]] == ["1", "20", "1", "20", ""]


AMBIGUOUS_FILES = [
    (b'text\tlabel\n"big\ta\nb\tb\n15"\ta\n', {}, "join lines", {"quotes": False}, ["a", "b", "a"]),
    (
        b"text,label\na,Bug\nb,bug\nc,Bug\nd,x\n",
        {},
        "--similar-labels",
        {"similar_labels": "merge"},
        ["Bug"] * 3 + ["x"],
    ),
    (b"text,label\na,1\nb,1.0\n", {}, "'1', '1.0'", {"similar_labels": "keep"}, ["1", "1.0"]),
    (b'text\tlabel\n"Hi" all\ta\nb\tb\n', {}, "from line 2.*--no-quotes", {"quotes": False}, ["a", "b"]),
    (b"t,l\na,x\nb,y\n", {"columns": [1, 2]}, "may be a header", {"header": False}, ["l", "x", "y"]),
    (b"a;x,p\nb;y,q\nc;x,p\n", {"columns": [1, 2]}, "--separator", {"separator": ","}, ["p", "q", "p"]),
    (encode_workbook(a=TABLE, b=TABLE[:3]), {"name": "a.xlsx"}, "'a', 'b'.*--sheet", {"sheet": "B"}, ["NA", "None"]),
]


@pytest.mark.parametrize(
    ("content", "arguments", "message", "option", "labels"), AMBIGUOUS_FILES, ids=range(len(AMBIGUOUS_FILES))
)
def test_an_ambiguous_file_names_the_option_that_resolves_it(content, arguments, message, option, labels, read_dataset):
    with pytest.raises(InputError, match=message):
        read_dataset(content, **arguments)
    assert [label for _, label, _ in read_dataset(content, **arguments, **option)[0]] == labels


INVALID_FILES = [
    ("a.csv", b"text,label\n\x00\x00\x01\xff\xfe\x00,b\n", "cannot be decoded as utf-8"),
    ("a.jsonl", b'{"text": "\\ud83d", "label": "b"}', "unpaired UTF-16 surrogate"),
    ("a.csv", b"Title\nid;body;label\n1;a;b\n", "no column 'text'. Found: 'id', 'body', 'label'"),
    ("a.csv", b"text,label\nan unquoted, comma,b\n", "row 2: it has more cells"),
    ("a.csv", b'text,label\n"never closed,a\nnext,b\n', "from line 2: unexpected end"),
    ("a.csv", b"text,label,Label\na,b,c\n", "two columns named 'label'"),
    ("a.csv", b"", "a.csv is empty"),
    ("a.csv", b"text,label\n,\n", "a header, and no rows"),
    ("a.csv", b"text,label\na,x\nb,x\nc,\n", "only 'x'"),
    ("a.csv", encode_delimited([TABLE[0], *(["a", n] for n in range(30))]), "looks like an id"),
    ("a.csv", encode_delimited([TABLE[0], *(["a", n // 2] for n in range(4002))]), "2,001 classes"),
    ("a.csv", encode_delimited([TABLE[0], ["a" * 1_000_001, "x"]]), "1,000,000 characters"),
    ("a.jsonl", b'{"text": "a", "label": "b"}\n[1]', "line 2"),
    ("a.parquet", b"text,label", "cannot be read as Parquet"),
    ("a.xlsx", b"text,label", "cannot be read as a workbook"),
]


@pytest.mark.parametrize(("name", "content", "message"), INVALID_FILES, ids=[message for *_, message in INVALID_FILES])
def test_an_invalid_file_names_its_cause_in_one_line(name, content, message, read_dataset):
    with pytest.raises(InputError, match=message) as error:
        read_dataset(content, name)
    assert "\n" not in str(error.value)


def test_an_explicit_encoding_replaces_detection(read_dataset):
    rows, notes, _ = read_dataset("text,label\nřeč,ť\na,ť\nb,x\nc,x\n".encode("cp852"), encoding="cp852")
    assert (rows[0], notes) == (("řeč", "ť", ""), [])


def test_an_oversized_file_is_refused(read_dataset, monkeypatch):
    monkeypatch.setattr(user_dataset, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="Take a sample"):
        read_dataset(encode_delimited(TABLE))


def test_empty_texts_and_singleton_classes_are_kept_and_reported(read_dataset):
    rows, notes, _ = read_dataset("text,label\n ,x\n你好,x\nb,x\nc,y\n".encode())
    assert rows == [("", "", ""), ("你好", "x", ""), ("b", "x", ""), ("c", "y", "")]
    assert [note.rpartition(": ")[2] for note in notes] == ["1.", "'y'."]


def test_a_split_column(read_dataset):
    columns = ["text", "label", "part"]
    rows, _, _ = read_dataset(b"text,label,part\na,x,Dev\nb,y,\nc,y,TEST\n", columns=columns)
    assert [part for _, _, part in rows] == ["train", "", "test"]
    with pytest.raises(InputError, match="row 2: the split is 'holdout'"):
        read_dataset(b"text,label,part\na,x,holdout\n", columns=columns)


def test_a_file_of_one_column_keeps_its_commas_and_empty_texts(tmp_path):
    (tmp_path / "a.csv").write_bytes(b'Text\na, b; c\n""\n"d, e"\n\n')
    assert [row for _, row in open_table(tmp_path / "a.csv", ["text"], ReadOptions())] == [["a, b; c"], [""], ["d, e"]]


cell_strings = st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('\n\t",;'))


@given(
    st.lists(st.lists(cell_strings, min_size=2, max_size=2)),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_cells_round_trip(tmp_path_factory, rows, separator, encoding):
    rows = [[str(number), *row] for number, row in enumerate(rows)]
    file = tmp_path_factory.mktemp("cells") / "a.csv"
    file.write_bytes(encode_delimited([["id", "text", "label"], *rows], separator, "\r\n", encoding))
    assert [row for _, row in open_table(file, ["text", "label"], ReadOptions())] == rows


def test_header_detection_loses_no_row_when_one_column_is_requested(tmp_path):
    def read_rows(content, column, **options):
        (tmp_path / "a.csv").write_bytes(content)
        return [row for _, row in open_table(tmp_path / "a.csv", [column], ReadOptions(**options))]

    with pytest.raises(InputError, match=r"no column 'text'. Found: 'channel', 'message'"):
        read_rows(b"channel,message\nmail,a\ntext,b\nmail,c\n", "text")
    assert read_rows(b"Export\ntext\na\n", "text") == [["a"]]
    assert read_rows(b",text\n0,a\n", 2, header=True) == [["0", "a"]]
    with pytest.raises(InputError, match="one text a line"):
        read_rows(b"Hello, you\nHi, all\nBye\n", 1)
    assert read_rows(b"Hello, you\nBye\n", 1, separator="none") == [["Hello, you"], ["Bye"]]


SPACED_TABLE = [[], ["Export"], [], ["text", "label"], ["a\nb", "x"], [], ["", " "], ["c", "y"], ["", "x"], ["d", ""]]


@pytest.mark.parametrize(
    ("name", "content", "expected_numbers"),
    [
        ("a.csv", encode_delimited(SPACED_TABLE), [5, 8, 9, 10]),
        ("a.xlsx", encode_workbook(data=SPACED_TABLE), [5, 8, 9, 10]),
        ("a.jsonl", b'\n{"text": "a", "label": "x"}\n\n{}\n{"text": "b", "label": "y"}\n', [2, 5]),
        ("a.json", b'[\n{"text": "a",\n"label": "x"},\n{"text": "b", "label": "y"}]', [1, 2]),
        ("a.txt", b"__label__x a\n\n__label__y b\n", [1, 3]),
        ("a.parquet", pd.DataFrame({"text": ["a", None, "b"], "label": ["x", None, "y"]}).to_parquet(), [1, 3]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_row_numbers_are_those_that_a_spreadsheet_or_an_editor_shows(read_dataset, name, content, expected_numbers):
    assert read_dataset(content, name).row_numbers == expected_numbers


def test_a_few_distinct_labels_among_unlabelled_rows_are_not_an_id(read_dataset):
    rows = [[f"text {index}", f"class {index}" if index < 12 else ""] for index in range(30)]
    assert len(read_dataset(encode_delimited([TABLE[0], *rows])).rows) == 30
