"""The columns of scores.csv, and reading that file."""

from pathlib import Path

import pandas as pd

from tgbench.errors import InputError

COLUMNS = [
    *("study", "dataset", "model", "variant", "seed", "accuracy", "macro_f1", "validation_accuracy"),
    *("unrepeated_accuracy", "train_labels", "validation_labels", "test_text", "seconds", "epochs", "epoch_seconds"),
    *("vectors", "encoder", "settings", "members", "run", "revision", "commit", "hardware", "test_rows", "cpu_seconds"),
    *("tuned", "trials", "source", "parameter_count"),
]
FIRST_REVISION = "1"
RECORDED_SOURCE = "recorded"
"""The `source` of a row that `reuse_recorded` supplied. That of any other row is empty."""
OUTDATED_COLUMN = "is_outdated"
"""Added to the recorded scores when they are published: whether a run is of an older revision than the code's."""
REQUIRED_COLUMNS = ["study", "dataset", "model", "variant", "vectors", "encoder", "seed", "accuracy", "run", "commit"]
TEXT_COLUMNS = [
    *("study", "dataset", "model", "variant", "vectors", "encoder", "settings", "members", "test_text", "run"),
    *("commit", "hardware", "revision", "tuned", "source"),
]
INTEGER_TYPES = {"test_rows": "Int64", "trials": "Int64", "parameter_count": "Int64"}


def has_outdated_runs(scores: pd.DataFrame) -> bool:
    """Return whether any row of `scores` is of an older revision. Without `OUTDATED_COLUMN` none is."""
    return OUTDATED_COLUMN in scores and bool(scores[OUTDATED_COLUMN].any())


def read_scores(path: Path) -> pd.DataFrame:
    """Read a scores.csv, with every column of `COLUMNS`. A row without a revision has the first."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    scores = pd.read_csv(path, dtype=dict.fromkeys(TEXT_COLUMNS, str))
    if missing := [column for column in REQUIRED_COLUMNS if column not in scores]:
        raise InputError(f"{path} is not a scores.csv written by the workflow: it lacks the columns {missing}.")
    scores = scores.reindex(columns=COLUMNS).astype(dict.fromkeys(TEXT_COLUMNS, "str") | INTEGER_TYPES)
    return scores.fillna(dict.fromkeys(TEXT_COLUMNS, "") | {"revision": FIRST_REVISION})
