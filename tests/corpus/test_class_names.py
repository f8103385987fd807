import pytest

from tgbench.corpus.class_names import parse_class_names, read_class_names
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.user_dataset import read_user_dataset
from tgbench.errors import InputError

DESCRIPTIONS = {"ENTY:animal": "", "007": "Spies: gadgets, cars"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "ENTY:animal\n\n 007: Spies: gadgets, cars \n"),
        ("a", "ENTY:animal:\r\n007\tSpies: gadgets, cars"),
        ("a.csv", 'Description,Label\n,ENTY:animal\n,\n"Spies: gadgets, cars",007\n'),
        ("a.jsonl", '{"label": "ENTY:animal"}\n{"label": "007", "description": "Spies: gadgets, cars"}\n'),
    ],
)
def test_lines_and_tables_give_the_same_descriptions(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    assert read_class_names(tmp_path / name) == DESCRIPTIONS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "\n", "lists no classes"),
        ("a.txt", "a\nb\na: again\n", "'a' more than once"),
        ("a.txt", "a\n: orphan\n", "row 2: the description 'orphan"),
        ("a.csv", "team\nbilling\n", "no column 'label'.*columns label and, optionally, description"),
    ],
)
def test_a_malformed_file_is_refused(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_class_names(tmp_path / name)


def test_a_name_becomes_words_and_a_number_is_left_out():
    assert parse_class_names(["top_up", "lostCard", "iOS"], [None]) == (
        ["iOS", "lost Card", "top up"],
        ["iOS", "lostCard", "top_up"],
    )
    assert parse_class_names({2: "Sport", 1: "Weather"}, [1.0, None]) == (["Weather", "Sport"], [1, 2])
    assert parse_class_names({"top_up": "Adding money"}, [])[0] == ["top up: Adding money"]


@pytest.mark.parametrize(
    ("class_names", "labels", "message"),
    [
        ("names.txt", [], "must be a list"),
        (["a", ""], [], "blank name"),
        (["1", "2"], [], "'1' has no letters"),
        ({"a": None}, [], "must be a string"),
        (["Top up", "other"], ["top_up", "other"], "'Top up' differs from the label 'top_up'"),
        (["sport", "weather"], ["0", "1"], "No class name .* is one of the labels"),
    ],
)
def test_names_that_would_train_the_wrong_classes_are_refused(class_names, labels, message):
    with pytest.raises(InputError, match=message):
        parse_class_names(class_names, labels)


def test_names_follow_the_rows_and_count_as_classes(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\nrain,weather\ngoal,\n")
    dataset = read_user_dataset([tmp_path / "a.csv"], ["text", "label"], ReadOptions(), {"weather": "", "sport": ""})
    assert dataset.rows[2:] == [("sport", "sport", "class_name"), ("weather", "weather", "class_name")]
    assert dataset.row_numbers == [2, 3, 0, 0]
    assert "no labelled row, which cannot be scored (1): 'sport'" in dataset.notes[-1]


def test_names_with_the_same_words_are_distinct_classes_if_both_are_listed():
    names = {-1: "negative", 0: "neutral", 1: "positive"}
    assert parse_class_names(names, [1, None]) == (["negative", "neutral", "positive"], [-1, 0, 1])


def test_names_that_differ_only_in_case_are_refused_unless_both_are_labels():
    with pytest.raises(InputError, match="'Bug' and 'bug' may be one class"):
        parse_class_names(["bug", "Bug"], [])
    assert parse_class_names(["bug", "Bug"], ["bug", "Bug"])[1] == ["Bug", "bug"]
