import io

import numpy as np
import pandas as pd
import pytest

import tgbench
from tests import toy
from tgbench.errors import InputError
from tgbench.toolkit.text_digests import hash_texts

CLUSTERS = np.repeat(np.arange(5), [150, 60, 40, 30, 20])
EMBEDDINGS = np.eye(16)[CLUSTERS] + np.random.default_rng(0).normal(scale=0.1, size=(len(CLUSTERS), 16))
TEXTS = [f"t{index}" for index in range(len(CLUSTERS))]


def parse_csv(text):
    return pd.read_csv(io.StringIO(text), dtype=str, na_filter=False)


def test_without_labels_each_cluster_gets_a_row_and_the_largest_is_first():
    indices = tgbench.suggest(TEXTS, count=6, embeddings=EMBEDDINGS)
    assert CLUSTERS[np.delete(indices, 4)].tolist() == [0, 1, 2, 3, 4]
    assert indices[4] == hash_texts(TEXTS).argmin()


@pytest.mark.parametrize("labelled_cluster_count", [1, 3])
def test_clusters_without_a_label_are_preferred(labelled_cluster_count):
    is_labelled = (np.arange(len(CLUSTERS)) % 2 == 0) & (labelled_cluster_count > CLUSTERS)
    labels, count = np.where(is_labelled, CLUSTERS, -1), 5 - labelled_cluster_count
    indices = tgbench.suggest(TEXTS, labels, count=count, embeddings=EMBEDDINGS, unlabelled=-1)
    assert sorted(CLUSTERS[indices]) == list(range(labelled_cluster_count, 5))


@pytest.mark.parametrize("count", [2, 10])
def test_no_suggestion_is_empty_or_a_duplicate_of_another_or_of_a_labelled_row(count):
    texts = ["Re: where is my parcel", "Where is my parcel?", "", "the app crashes", "THE APP CRASHES #12", "b", "c"]
    indices = tgbench.suggest(texts, [None, "x", *[None] * 5], count=count, embeddings=np.ones((7, 4)))
    assert len(set(indices)) == len(indices) == min(count, 3)
    assert set(indices) <= {3, 5, 6}


def test_a_text_that_differs_from_a_labelled_one_in_a_number_is_suggested(caplog):
    texts = [f"The upload to the server failed with status {code}" for code in (401, 404, 500, 401)]
    assert tgbench.suggest(texts, ["auth", None, None, None], count=3).tolist() == [1, 2]
    assert "only 2 texts can be suggested" in caplog.text


def test_a_large_input_is_sampled_with_every_labelled_class(monkeypatch):
    samples = []
    monkeypatch.setattr("tgbench.toolkit.labelling.suggestion.MAX_SAMPLE_SIZE", 10)
    monkeypatch.setattr(
        "tgbench.toolkit.labelling.suggestion._embed_texts",
        lambda texts, *_: samples.append(list(map(TEXTS.index, texts))) or EMBEDDINGS[samples[-1]],
    )
    labels = ["common"] * 149 + ["rare"] + [None] * 150
    indices = tgbench.suggest(TEXTS, labels, count=3)
    assert len(samples[0]) == 20 and 149 in samples[0]
    assert set(indices) < set(samples[0]) - set(range(150))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": 0}, "from 1 to 5,000, got 0"),
        ({"count": 1, "embeddings": EMBEDDINGS[1:]}, r"shape \(299, 16\)"),
        ({"count": 1, "y": [-1] * 300}, "-1 is ambiguous beside no other label"),
        ({"count": 1, "y": [0, 1] + [-1] * 298}, "-1 is ambiguous beside 0, 1"),
        ({"count": 1, "y": np.where(CLUSTERS, CLUSTERS, -1)}, "-1 is ambiguous"),
    ],
)
def test_invalid_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        tgbench.suggest(TEXTS, **arguments)


def test_two_rounds_on_a_file_without_a_label_column(run_command, tiny_encoder, tmp_path):
    texts = toy.generate_examples(30, seed=0)[0]
    rows = pd.DataFrame({"id": range(30), "text": [f"={text}\nthanks" for text in texts]})
    (tmp_path / "a.csv").write_text("Export\n\n" + rows.to_csv(index=False))
    batch = parse_csv(run_command("suggest", "a.csv", "--count=4", "--encoder", tiny_encoder))
    assert list(batch) == ["row", "id", "text", "label"]
    assert (batch["row"].astype(int) == batch["id"].astype(int) + 4).all()
    assert batch["text"].tolist() == [f"'{text}" for text in rows["text"][batch["id"].astype(int)]]

    batch.assign(label=["x", "y", "x", ""]).to_csv("batch.csv", index=False)
    assert "Labels added: 3" in run_command("merge-labels", "a.csv", "batch.csv", "--out=b.parquet")
    merged = pd.read_parquet("b.parquet")
    assert merged["text"].tolist() == rows["text"].tolist()
    assert merged.set_index("id")["label"].dropna().to_dict() == dict(zip(batch["id"], "xyx", strict=False))
    run_command("suggest", "b.parquet", "--count=26", "--encoder", tiny_encoder, "--out=next.tsv")
    next_ids = set(pd.read_csv("next.tsv", sep="\t", dtype=str)["id"])
    assert len(next_ids) == 26 and next_ids.isdisjoint(batch["id"][:3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["suggest", "a.csv", "--count=1", "--label=team"], "no column 'team'"),
        (["suggest", "a.csv", "--count=9999"], "from 1 to 5,000"),
        (["suggest", "a.csv", "--count=1", "--out=a.csv", "--overwrite"], "would modify the input"),
        (["suggest", "stale.csv", "--count=1"], "has no row to suggest"),
        (["merge-labels", "a.csv", "stale.csv", "--out=b.csv"], "row '3' of a.csv does not have the text 'rain'"),
        (["merge-labels", "a.csv", "twice.csv", "--out=b.csv"], "row 2 has both 'x' and 'y'"),
        (["merge-labels", "a.csv", "a.csv", "--out=b.csv"], "no column 'row'"),
        (["merge-labels", "a.csv", "twice.csv", "--out=a.csv", "--overwrite"], "would modify the input"),
    ],
)
def test_an_input_error_is_one_line_and_writes_nothing(arguments, message, run_command, tmp_path):
    contents = {
        "a.csv": "text,label\nrain,\ngoal,\n",
        "stale.csv": "row,text,label\n3,rain,x\n",
        "twice.csv": "row,text,label\n2,rain,x\n2,rain,y\n",
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    run_command(*arguments, expected_error=message)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == contents
