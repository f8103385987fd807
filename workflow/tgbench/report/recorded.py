"""The scores that the project publishes. A user's own tables read them only with `reuse_recorded`."""

import json
from pathlib import Path

import pandas as pd

from tgbench.analysis.predictions import load_text_predictions, save_text_predictions
from tgbench.analysis.score_file import COLUMNS, read_scores
from tgbench.errors import InputError
from tgbench.files import write_text
from tgbench.models.common.registry import ENSEMBLE
from tgbench.studies.config import Config
from tgbench.studies.reuse import PREDICTIONS_FILE, SCORES_FILE
from tgbench.studies.study import format_row_name

# `timed_on` is the hardware of a timing: a time on one machine does not replace that on another, as an accuracy does.
CELL_COLUMNS = ["study", "dataset", "model", "variant", "vectors", "encoder", "settings", "timed_on"]
# A later run with the same values here replaces the earlier one.
KEY_COLUMNS = [*CELL_COLUMNS, "seed"]


def record_scores(source_path: Path, output_directory: Path, config: Config) -> int:
    """Merge the scores.csv `source_path`, and the per-text predictions beside it, into those of `output_directory`.

    Returns:
        The number of rows merged.
    """
    new_scores = read_scores(source_path).assign(source="")
    if len(dirty_runs := new_scores[~new_scores["commit"].str.fullmatch("[0-9a-f]+")]):
        raise InputError(
            f"{len(dirty_runs)} runs, such as {dirty_runs['run'].iloc[0]}, were not trained from a clean checkout. "
            "Commit the code, delete those directories under results/runs, and train them again."
        )
    scores_path, predictions_path = output_directory / SCORES_FILE, output_directory / PREDICTIONS_FILE
    recorded_scores = read_scores(scores_path) if scores_path.exists() else new_scores.iloc[:0]
    predictions = load_text_predictions(predictions_path) | load_text_predictions(
        source_path.with_name(PREDICTIONS_FILE)
    )
    timed_studies = [name for name, study in config.studies.items() if study.shows == "epoch_time"]
    recorded_scores, new_scores = (
        s.assign(timed_on=s["hardware"].where(s["study"].isin(timed_studies), ""))
        for s in (recorded_scores, new_scores)
    )
    # Only runs with predictions have a key of the current scheme.
    _check_run_keys(*(scores[scores["run"].isin(predictions)] for scores in (recorded_scores, new_scores)))
    new_scores = _drop_narrower_ensembles(recorded_scores, new_scores)
    merged_scores = pd.concat([_drop_superseded_rows(recorded_scores, new_scores), new_scores])
    merged_scores = merged_scores.drop_duplicates(KEY_COLUMNS, keep="last").sort_values(KEY_COLUMNS)
    write_text(scores_path, merged_scores[COLUMNS].to_csv(index=False))
    if predictions:
        save_text_predictions(
            predictions_path, {run: predictions[run] for run in merged_scores["run"] if run in predictions}
        )
    return len(new_scores)


def _check_run_keys(recorded_scores: pd.DataFrame, new_scores: pd.DataFrame) -> None:
    """Raise `InputError` if a new run would replace one that has the same revision and labels, but another key."""
    pairs = recorded_scores[recorded_scores["model"] != ENSEMBLE].merge(
        new_scores, on=[*KEY_COLUMNS, "revision", "tuned"], suffixes=("_old", "_new")
    )
    if pair := next(pairs[pairs["run_old"] != pairs["run_new"]].itertuples(), None):
        raise InputError(
            f"{format_row_name(pair.model, pair.variant)} on {pair.dataset} in {pair.study}, seed {pair.seed}, is "
            f"recorded as the run {pair.run_old}, and the new run {pair.run_new} has other settings or inputs under "
            f"the same name. Rename the variant, or delete that cell's rows from the recorded {SCORES_FILE}."
        )


def _drop_superseded_rows(recorded_scores: pd.DataFrame, new_scores: pd.DataFrame) -> pd.DataFrame:
    """Return `recorded_scores` without the cells that `new_scores` has only at other revisions or candidates."""

    def get_keys(scores: pd.DataFrame, columns: list[str]) -> pd.MultiIndex:
        candidates = [" ".join(sorted(_parse_candidates(members))) for members in scores["members"]]
        return pd.MultiIndex.from_frame(scores.assign(candidates=candidates)[columns])

    version_columns = [*CELL_COLUMNS, "revision", "candidates"]
    is_updated = get_keys(recorded_scores, CELL_COLUMNS).isin(get_keys(new_scores, CELL_COLUMNS))
    return recorded_scores[
        ~is_updated | get_keys(recorded_scores, version_columns).isin(get_keys(new_scores, version_columns))
    ]


def _drop_narrower_ensembles(recorded_scores: pd.DataFrame, new_scores: pd.DataFrame) -> pd.DataFrame:
    """Return `new_scores` without the ensembles that lack a candidate of the one in `recorded_scores`."""
    pairs = recorded_scores[recorded_scores["members"] != ""].merge(
        new_scores.reset_index(), on=CELL_COLUMNS, suffixes=("_old", "_new")
    )
    is_narrower = [
        bool(_parse_candidates(p.members_old) - _parse_candidates(p.members_new)) for p in pairs.itertuples()
    ]
    return new_scores.drop(pairs.loc[is_narrower, "index"])


def _parse_candidates(members: str) -> set[str]:
    return set(json.loads(members or "{}"))
