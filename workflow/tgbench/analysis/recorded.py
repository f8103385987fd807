"""Scoring the runs that `reuse_recorded` takes from the recorded results."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tgbench.analysis.predictions import TextPredictions, load_text_predictions
from tgbench.analysis.results import Results
from tgbench.analysis.score_file import RECORDED_SOURCE, read_scores
from tgbench.errors import InputError
from tgbench.steps.runs import Run
from tgbench.studies.cell import Cell
from tgbench.studies.reuse import PREDICTIONS_FILE, SCORES_FILE, get_recorded_directory, list_equivalent_keys


def load_reused_cells(results: Results) -> Iterator[tuple[Cell, dict[str, Any], TextPredictions | None]]:
    """Yield each cell of `results.reused`, with its run's row of the recorded scores.csv and any predictions."""
    if not results.reused:
        return
    directory = get_recorded_directory()
    rows = read_scores(directory / SCORES_FILE).drop_duplicates("run").set_index("run", drop=False)
    recorded_predictions = load_text_predictions(directory / PREDICTIONS_FILE)
    for cell in results.reused:
        run = cell.run
        if not (key := next((key for key in list_equivalent_keys(run) if key in rows.index), None)):
            raise InputError(f"The run {run.key} was removed from {directory} after planning. Rerun the command.")
        # Labels are in no key, so the recorded ones may differ from this config's.
        row = rows.loc[key].to_dict() | run.input_labels | {"dataset": run.dataset, "source": RECORDED_SOURCE}
        predictions = recorded_predictions.get(key)
        yield cell, row, align_predictions(predictions, run, results) if predictions else None


def align_predictions(predictions: TextPredictions, run: Run, results: Results) -> TextPredictions:
    """Check the recorded `predictions` against the test labels of `run`, and return them with its group ids."""
    corpus, is_test = results.load_corpus(run.split.corpus), results.load_roles(run.split) == "test"
    labels = pd.Index(corpus["label"].unique()).sort_values().get_indexer(corpus["label"][is_test])
    if not np.array_equal(labels, predictions.labels):
        raise InputError(
            f"The recorded run {run.key} has other test labels than {run.dataset} at seed {run.split.seed}. "
            "Set reuse_recorded to false."
        )
    # The grouping of near duplicates is in no key, and a paired test needs the same ids in both of its runs.
    return replace(predictions, group_ids=corpus["group_id"].to_numpy()[is_test].astype(np.int32))
