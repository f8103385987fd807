"""Selecting the runs that `reuse_recorded` takes from the package's recorded results."""

import csv
from collections import defaultdict
from pathlib import Path

from tgbench.errors import InputError
from tgbench.files import get_resource_path
from tgbench.steps.runs import Run
from tgbench.studies.study import Study

SCORES_FILE, PREDICTIONS_FILE = "scores.csv", "predictions.parquet"


def get_recorded_directory() -> Path:
    """Return the directory of the package's recorded scores.csv and predictions.parquet."""
    return get_resource_path("results/recorded")


class RecordedIndex:
    """The recorded runs, read from `get_recorded_directory()`."""

    def __init__(self) -> None:
        from pyarrow import parquet

        directory = get_recorded_directory()
        self._rows: dict[tuple[str, str], list[dict[str, str]]] = defaultdict(list)
        try:
            predicted_keys = set(parquet.read_table(directory / PREDICTIONS_FILE, columns=["run"])["run"].to_pylist())
            with (directory / SCORES_FILE).open(encoding="utf-8", newline="") as file:
                rows = list(csv.DictReader(file))
            self._reusable_keys = predicted_keys & {row["run"] for row in rows}
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"reuse_recorded: cannot read the recorded results in {directory}: {error}") from None
        for row in rows:
            self._rows[row["dataset"], row["model"]].append(row)

    def find_skip_reason(self, run: Run, study: Study) -> str | None:
        """Return why `study` cannot take `run` from the recorded results, or None if it can."""
        if study.shows == "epoch_time":
            return "a timing is measured on this machine"
        if study.ensemble:
            return "the study's ensemble needs probabilities, which are not recorded"
        if run.key in self._reusable_keys:
            return None
        if not (rows := self._rows[run.label, run.model]):
            return "this model is not recorded on this dataset"
        if not (rows := [row for row in rows if row["run"] in self._reusable_keys]):
            return "recorded only under an older key scheme, without per-text predictions"
        for column, step in {"vectors": run.vectors, "encoder": run.encoder}.items():
            label, recorded_labels = step.label if step else "", {row[column] for row in rows}
            if label not in recorded_labels:
                reason = f"recorded with the {column} {' or '.join(sorted(x or 'none' for x in recorded_labels))}"
                reason += f", not {label or 'none'}"
                if any(name.startswith(("file ", "spaCy ")) for name in recorded_labels):
                    reason += "; the key of local vectors is their checksum, so it cannot be computed without a copy"
                return reason
            rows = [row for row in rows if row[column] == label]
        if str(run.split.seed) not in {row["seed"] for row in rows}:
            return "the seed is not recorded"
        return "recorded with other settings, another split or revision, or other contents of an input"
