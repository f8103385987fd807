from collections import Counter

import pytest

from tests.analysis.factories import BERT, MINILM
from tests.golden.planning import plan_config
from tgbench.errors import InputError
from tgbench.files import load_resource_yaml


def plan_rows(rows, **study):
    models = ["tfidf-svm", "bertgcn", "dyngraph-bert"]
    studies = {"few_label": {"rows": rows, **study}}
    return plan_config(run=["few_label"], datasets=["r8", "dblp"], models=models, seeds=4, studies=studies)


def test_the_last_matching_pattern_gives_the_seed_count():
    rows = {"dyngraph-bert": {"max_seeds": 1}, "* inductive": {"max_seeds": {"dblp": 3}}, "tfidf-svm": {"max_seeds": 9}}
    counts = Counter((cell.row_name, cell.run.dataset) for cell in plan_rows(rows, max_seeds=2).cells)
    assert {name: (counts[name, "r8"], counts[name, "dblp"]) for name, _ in counts} == {
        "tfidf-svm": (4, 4),
        "bertgcn": (2, 2),
        "dyngraph-bert inductive": (1, 3),
        "dyngraph-bert transductive": (1, 1),
    }


def test_a_row_has_its_own_encoder_and_shares_runs_with_a_config_that_names_it():
    plan = plan_rows({"*": {"encoder": MINILM}, "* inductive": {"encoder": BERT}, "bertgcn": None})
    assert {cell.row_name: cell.run.input_labels["encoder"] for cell in plan.cells} == {
        "tfidf-svm": "",
        "bertgcn": MINILM,
        "dyngraph-bert inductive": BERT,
        "dyngraph-bert transductive": MINILM,
    }
    (run,) = plan_config(run=["few_label"], datasets=["r8"], models=["bertgcn"], seeds=1, encoder=MINILM).runs
    assert run.key in {run.key for run in plan.runs}


def test_settings_apply_to_the_matching_rows_and_yield_to_a_variant():
    plan = plan_rows(
        {"dyngraph-bert": {"settings": {"epochs": 7, "transductive": False}}, "* ind*": {"settings": {"epochs": 5}}}
    )
    settings = {cell.row_name: cell.run.settings for cell in plan.cells}
    assert [settings[f"dyngraph-bert {name}"].epochs for name in ("inductive", "transductive")] == [5, 7]
    assert settings["dyngraph-bert transductive"].transductive
    assert settings["bertgcn"].epochs not in (5, 7)


def test_the_cpu_config_has_every_cell_of_the_default_on_the_same_data():
    overrides = load_resource_yaml("config/cpu.yaml") | {"vectors": "glove", "seeds": 1}
    cpu_cells, default_cells = (
        {(cell.study, cell.row_name, cell.run.split.key) for cell in plan.cells}
        for plan in (plan_config(**overrides), plan_config(seeds=1))
    )
    assert cpu_cells == default_cells


@pytest.mark.parametrize(
    ("rows", "message"),
    [({"dyngraph-bert inductiv": {}}, "dyngraph-bert inductive"), ({"*": {"max_seeds": {"dbpl": 1}}}, "dblp")],
)
def test_a_misspelt_row_or_dataset_is_refused_with_the_nearest_name(rows, message):
    with pytest.raises(InputError, match=message):
        plan_rows(rows)
