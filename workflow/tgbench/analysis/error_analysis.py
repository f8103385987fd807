"""Error analysis of one model: its confusion matrix, per-class scores and most confident errors."""

from dataclasses import dataclass

import pandas as pd

from tgbench.analysis.metrics import score_classes
from tgbench.analysis.results import Results
from tgbench.analysis.rows import Row
from tgbench.analysis.summary import Summary
from tgbench.models.common.registry import ENSEMBLE
from tgbench.steps.runs import Run
from tgbench.studies.dataset import Dataset

MAX_CONFUSION_CLASS_COUNT = 40
MAX_ERROR_COUNT = 10


@dataclass(frozen=True)
class ErrorAnalysis:
    """The errors of one row at its first seed, or in all its folds pooled.

    Attributes:
        classes: Indexed by class, largest first: `precision`, `recall` and `f1` in percent, and `rows`, the number of
            distinct test rows.
        confusion_matrix: Prediction counts of the largest classes: true in rows, predicted in columns.
        errors: The most confident errors: `text`, `label`, `predicted` and `confidence`.
    """

    row: Row
    dataset: Dataset
    seeds: list[int]
    classes: pd.DataFrame
    confusion_matrix: pd.DataFrame
    errors: pd.DataFrame


def find_best_single_row(summary: Summary, dataset: Dataset) -> Row | None:
    """Return the row with the highest primary metric on `dataset`, among those with stored probabilities.

    The ensemble and reused runs have none. The result is None if no other row has run.
    """
    scores = summary.get_primary_scores(summary.data)[dataset.name].dropna()
    rows = [row for row in summary.rows if row.index in scores and row.model != ENSEMBLE]
    rows = [row for row in rows if not row.count_reused_runs(dataset)]
    return max(rows, key=lambda row: scores[row.index], default=None)


def analyse_errors(results: Results, summary: Summary, row: Row, dataset: Dataset) -> ErrorAnalysis:
    """Analyse the test predictions of `row`, which must have a finished run on `dataset`."""
    runs = [
        cell.run
        for cell in results.finished
        if (cell.study, cell.run.dataset, cell.row_name) == (summary.name, dataset.name, row.name)
    ]
    runs = runs if summary.get_protocol(dataset).folds else runs[:1]
    test_rows = pd.concat([_load_test_rows(results, run) for run in runs])
    classes = score_classes(test_rows["label"].to_numpy(), test_rows["predicted"].to_numpy())
    classes["rows"] = test_rows.drop_duplicates("id")["label"].value_counts().reindex(classes.index, fill_value=0)
    classes = classes.sort_values("rows", ascending=False, kind="stable")
    largest_classes = classes.index[:MAX_CONFUSION_CLASS_COUNT]
    counts = test_rows.groupby(["label", "predicted"]).size().unstack(fill_value=0)
    errors = test_rows[test_rows["label"] != test_rows["predicted"]].sort_values(
        "confidence", ascending=False, kind="stable"
    )
    errors = errors.drop_duplicates("id").head(MAX_ERROR_COUNT)
    errors = errors.assign(text=results.load_corpus(runs[0].split.corpus)["text"].iloc[errors["id"]].to_numpy())
    confusion_matrix = counts.reindex(index=largest_classes, columns=largest_classes, fill_value=0)
    return ErrorAnalysis(row, dataset, [run.split.seed for run in runs], classes, confusion_matrix, errors)


def _load_test_rows(results: Results, run: Run) -> pd.DataFrame:
    run_predictions = results.load_predictions(run)
    columns = {"id": run_predictions.ids, "label": run_predictions.labels, "predicted": run_predictions.predicted}
    return pd.DataFrame(columns | {"confidence": run_predictions.probabilities.max(axis=1)})[run_predictions.is_test]
