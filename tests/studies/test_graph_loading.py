"""What `load_graphs` leaves on disk."""

import tempfile

import pandas as pd
import pytest

import tgbench
from tests import toy
from tgbench.errors import InputError


@pytest.mark.parametrize("graph", ["window", "word_document", "knn"])
def test_nothing_derived_from_a_users_file_stays_in_the_shared_cache(graph, tiny_encoder, tmp_path, monkeypatch):
    texts, labels = toy.generate_examples(60, seed=0)
    pd.DataFrame({"text": texts, "label": labels}).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    vectors_path = toy.write_vectors(tmp_path / "vectors.txt")

    dataset = tgbench.load_graphs(tmp_path / "a.csv", graph, vectors=vectors_path, encoder=tiny_encoder)
    assert dataset[0].x.any()
    with pytest.raises(InputError, match="no column 'body'"):
        tgbench.load_graphs({"path": tmp_path / "a.csv", "text": "body"}, vectors=vectors_path)
    cached_kinds = {path.name for path in tmp_path.glob("cache/results/cache/*")}
    assert cached_kinds == (set() if graph == "knn" else {"vectors", "locks", "checksums"})
    assert not list(tmp_path.glob("temporary/tgbench-*"))
