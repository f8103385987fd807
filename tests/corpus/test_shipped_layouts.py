"""Corpora in the layouts that research repositories ship."""

import json
from collections import Counter

import pandas as pd
import pytest

from tests.golden.planning import plan_run
from tgbench.corpus.protocol import SplitProtocol
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.readers import build_corpus_table
from tgbench.corpus.splits import draw_split
from tgbench.corpus.user_dataset import read_user_dataset
from tgbench.errors import InputError
from tgbench.steps.base import Workspace
from tgbench.toolkit.tables.labelled_file import open_labelled_file

PARTS = ["train"] * 12 + ["validation"] * 4 + ["test"] * 4
ROWS = [(chr(97 + index) * 5, "ab"[index % 2], part) for index, part in enumerate(PARTS)]
POOLED_ROWS = [(text, label, part.replace("validation", "train")) for text, label, part in ROWS]
SHIPPED = {"supervised": {"validation": "shipped"}}


def select_pairs(part):
    return [[text, label] for text, label, row_part in ROWS if row_part == part]


def load_roles(tmp_path, **dataset):
    """Return the text, label and role of each row of a dataset with the keys `dataset`, in order of text."""
    split, workspace = plan_run("tfidf-svm", {"name": "toy"} | dataset).split, Workspace(tmp_path)
    roles = pd.read_parquet(workspace.ensure_output(split))["role"]
    corpus = split.corpus.read(workspace)
    return sorted(zip(corpus["text"], corpus["label"], roles, strict=True))


@pytest.mark.parametrize(
    ("convert_pairs", "columns"),
    [
        (list, [1, 2]),
        (lambda pairs: [{"text": text, "label": label} for text, label in pairs], ["text", "label"]),
        (lambda pairs: {i: {"text": text, "label": label} for i, (text, label) in enumerate(pairs)}, ["text", "label"]),
    ],
)
def test_json_keyed_by_split(convert_pairs, columns, tmp_path):
    path = tmp_path / "data.json"
    names = {"train": "train", "val": "validation", "test": "test"}
    path.write_text(json.dumps({name: convert_pairs(select_pairs(part)) for name, part in names.items()}))
    assert read_user_dataset([path], columns, ReadOptions()).rows == [(text, label, "") for text, label, _ in ROWS]
    split_column = 3 if columns[0] == 1 else "split"
    assert read_user_dataset([path], [*columns, split_column], ReadOptions()).rows == POOLED_ROWS
    keys = {"text": columns[0], "label": columns[1], "split_column": split_column}
    assert load_roles(tmp_path, path=path, splits=SHIPPED, **keys) == ROWS


def test_json_columns_that_are_named_like_splits_stay_columns(tmp_path):
    (tmp_path / "data.json").write_text(json.dumps({"train": ["late", "on time"], "test": ["a", "b"]}))
    rows = read_user_dataset([tmp_path / "data.json"], ["train", "test"], ReadOptions()).rows
    assert rows == [("late", "a", ""), ("on time", "b", "")]


def test_a_directory_for_each_class(tmp_path):
    for text, label, part in POOLED_ROWS:
        (tmp_path / "data" / part / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / part / label / text).write_text(text + "\n")
    train = tmp_path / "data/train"
    (train / "README").write_text("no class")
    (train / "a/.hidden").write_text("no text")
    rows = load_roles(tmp_path, path=train, test_path=tmp_path / "data/test")
    assert [(text, label, role.replace("validation", "train")) for text, label, role in rows] == POOLED_ROWS
    for directory, message in (train.parent, "`test_path`"), (train / "a", "a subdirectory for each class"):
        with pytest.raises(InputError, match=message):
            read_user_dataset([directory], ["text", "label"], ReadOptions())
    (train / "a/0").write_bytes(b"caf\xe9\nau lait")
    with pytest.raises(InputError, match=r"a/0.*--encoding"):
        read_user_dataset([train], ["text", "label"], ReadOptions())
    with open_labelled_file(train, ["text"], None, ReadOptions(encoding="latin-1")) as file:
        assert file.texts[0] == "café\nau lait"


def test_texts_and_labels_in_two_files(tmp_path):
    text_path, label_path = tmp_path / "texts.txt", tmp_path / "labels.txt"
    rows = [(f'"{text}\t, x', label, part) for text, label, part in ROWS]
    text_path.write_text("".join(f"{text}\n" for text, _, _ in rows))
    label_path.write_text("\n".join(f"{index}\t{part}\t{label}" for index, (_, label, part) in enumerate(rows)))
    keys = {"path": text_path, "label_path": label_path}
    assert load_roles(tmp_path, label=3, split_column=2, splits=SHIPPED, **keys) == rows
    label_path.write_text("\n".join(["a", "", *"ab" * 9]))
    assert [row[:2] for row in load_roles(tmp_path, **keys)[:3]] == [(rows[0][0], "a"), (rows[1][0], ""), rows[2][:2]]
    for label_count in 19, 21:
        label_path.write_text("\n".join(("ab" * 11)[:label_count]))
        with pytest.raises(InputError, match=f"has 20 lines, but .* has {label_count} rows"):
            load_roles(tmp_path, **keys)
    with pytest.raises(InputError, match="paste"), open_labelled_file(text_path, ["1"], str(label_path), ReadOptions()):
        pass


def test_a_validation_file_is_the_validation_part(tmp_path):
    paths = {part: tmp_path / f"{part}.csv" for part in PARTS}
    for part, path in paths.items():
        pd.DataFrame(select_pairs(part), columns=["text", "label"]).to_csv(path, index=False)
    keys = {"path": paths["train"], "validation_path": paths["validation"]}
    assert load_roles(tmp_path, test_path=paths["test"], **keys) == ROWS
    rows = load_roles(tmp_path, **keys)
    assert rows[12:] == ROWS[12:16] and Counter(role for *_, role in rows[:12]) == {"train": 8, "test": 4}
    with pytest.raises(InputError, match="no validation part"):
        load_roles(tmp_path, path=paths["train"], splits=SHIPPED)


@pytest.mark.parametrize("seed", range(4))
def test_a_copy_of_a_shipped_validation_or_test_text_is_not_trained_on(seed):
    corpus = build_corpus_table([*ROWS, (*ROWS[12][:2], "train"), (*ROWS[16][:2], "validation")])
    roles = draw_split(corpus, SplitProtocol(test="shipped", validation="shipped"), seed)
    assert roles.tolist() == [*PARTS, "unused", "unused"]
