import pandas as pd
import pytest

from tgbench.corpus.protocol import SplitProtocol
from tgbench.corpus.readers import READERS
from tgbench.corpus.splits import draw_split
from tgbench.studies.config import load_config
from tgbench.studies.plan import create_plan
from tgbench.studies.sizes import PUBLISHED_SIZES, estimate_task_size, measure_corpus

PROTOCOLS = [
    {},
    {"test": "shipped", "train_share": 0.1},
    {"test": 100, "sample_per_class": 80},
    {"folds": 5, "validation": 0},
    {"test": "shipped", "labels_per_class": 5, "validation": 50, "total": 300},
    {"labels_per_class": 5, "label_share": 0.2, "validation": 0.2},
    {"labels_per_class": 5, "label_share": 0.1, "validation": 50, "total": 400},
]


def create_run(model, dataset="mr", **overrides):
    config = load_config(overrides={"run": "supervised", "datasets": dataset, "models": model, "seeds": 1} | overrides)
    (run,) = create_plan(config).runs
    return run


@pytest.mark.parametrize("fields", PROTOCOLS)
def test_the_estimated_sizes_are_those_of_the_split(fields):
    labels = ["a", "b", "c", "d"] * 200 + [""] * 50
    shipped = ["test"] * 200 + ["train"] * 650
    corpus = pd.DataFrame({"text": [f"text {index}" for index in range(850)], "label": labels, "shipped": shipped})
    protocol = SplitProtocol(**fields)
    roles, size = draw_split(corpus, protocol, seed=0), estimate_task_size(measure_corpus(corpus), protocol)
    for part in ("train", "validation", "unlabelled", "test"):
        assert getattr(size, part) == pytest.approx(sum(roles == part), abs=1)


def test_every_published_source_has_a_size():
    assert PUBLISHED_SIZES.keys() == READERS.keys()


def test_a_sample_a_shorter_text_limit_and_a_smaller_encoder_each_cost_less():
    cost = create_run("bert", "ohsumed").cost
    assert create_run("bert", {"name": "ohsumed", "rows_per_class": 5}).cost < cost / 10
    assert create_run("bert", "ohsumed", settings={"bert": {"max_tokens": 32}}).cost < cost / 4
    assert create_run("bert", "ohsumed", encoder="sentence-transformers/all-MiniLM-L6-v2").cost < cost / 4
    assert create_run("bert", settings={"bert": {"max_tokens": 64}}).cost == create_run("bert").cost


def test_a_users_file_costs_by_its_texts_and_not_by_its_other_columns(tmp_path):
    def estimate_cost(name, **columns):
        table = pd.DataFrame({"text": [f"text {index}" for index in range(500)], "label": ["a", "b"] * 250})
        table.assign(**columns).to_csv(tmp_path / name, index=False)
        return create_run("esgnn", {"name": "own", "path": str(tmp_path / name)}).cost

    cost = estimate_cost("plain.csv")
    assert estimate_cost("wide.csv", notes="word " * 100) == estimate_cost("plain.csv.gz") == cost
    assert estimate_cost("long.csv", text="word " * 100) > 5 * cost
