"""tables/STUDY.trials.csv: the validation score of each candidate setting. It has no test score."""

import json

import pandas as pd

from tgbench.analysis.results import Results

COLUMNS = ["dataset", "model", "variant", "seeds", "tuned", "metric", "validation_score", "chosen"]


def collect_trials(results: Results, study_name: str) -> pd.DataFrame:
    """Return a record for each candidate of each choice that the study `study_name` has made in `results`."""
    records = []
    for tuning, chosen_index in results.choices:
        cell, choice = tuning.first_cell, tuning.choice
        if cell.study == study_name and not tuning.is_inherited:
            seeds = " ".join(str(run.split.seed) for run in choice.trials[0])
            row = [cell.run.dataset, cell.run.model, cell.variant, seeds]
            records += [
                [*row, json.dumps(tuning.settings[index]), choice.metric, round(score, 3), index == chosen_index]
                for index, score in enumerate(choice.load_scores(results.workspace))
            ]
    return pd.DataFrame(records, columns=COLUMNS)
