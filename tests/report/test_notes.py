import json

import pandas as pd

from tgbench.report.notes import describe_overrides


def test_each_change_to_a_model_or_a_dataset_is_stated_once():
    rows = [
        (model, dataset, json.dumps(overrides | {dataset: {"rows_per_class": 5}}))
        for model, overrides in {"esgnn": {}, "bert": {"epochs": 2}}.items()
        for dataset in ("mr", "r8")
    ]
    assert describe_overrides(pd.DataFrame(rows, columns=["model", "dataset", "settings"])) == [
        "Changed settings of bert: epochs = 2.",
        "Changed settings of mr, r8: rows_per_class = 5.",
    ]
