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
from tgbench.studies.cell import Cell
from tgbench.studies.reuse import PREDICTIONS_FILE, SCORES_FILE, get_recorded_directory


def load_reused_cells(results: Results) -> Iterator[tuple[Cell, dict[str, Any], TextPredictions]]:
    """Yield each cell of `results.reused`, with its run's row of the recorded scores.csv and its predictions."""
    if not results.reused:
        return
    directory = get_recorded_directory()
    rows = read_scores(directory / SCORES_FILE).drop_duplicates("run").set_index("run", drop=False)
    recorded_predictions = load_text_predictions(directory / PREDICTIONS_FILE)
    for cell in results.reused:
        run = cell.run
        if run.key not in rows.index or run.key not in recorded_predictions:
            raise InputError(f"The run {run.key} was removed from {directory} after planning. Rerun the command.")
        corpus, is_test = results.load_corpus(run.split.corpus), results.load_roles(run.split) == "test"
        labels = pd.Index(corpus["label"].unique()).sort_values().get_indexer(corpus["label"][is_test])
        if not np.array_equal(labels, recorded_predictions[run.key].labels):
            raise InputError(
                f"The recorded run {run.key} has other test labels than {run.label} at seed {run.split.seed}. "
                "Set reuse_recorded to false."
            )
        # The grouping of near duplicates is in no key, and a paired test needs the same ids in both of its runs.
        group_ids = corpus["group_id"].to_numpy()[is_test].astype(np.int32)
        # Labels are in no key either, so the recorded ones may differ from this config's.
        row = rows.loc[run.key].to_dict() | {
            "dataset": run.label,
            "vectors": run.vectors.label if run.vectors else "",
            "encoder": run.encoder.label if run.encoder else "",
            "source": RECORDED_SOURCE,
        }
        yield cell, row, replace(recorded_predictions[run.key], group_ids=group_ids)
