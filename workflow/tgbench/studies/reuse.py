"""Selecting the runs that `reuse_recorded` takes from the package's recorded results."""

import csv
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from tgbench.errors import InputError
from tgbench.files import get_resource_path, load_resource_yaml
from tgbench.steps.base import LocalInput
from tgbench.steps.resources import Download, SpacyWheel
from tgbench.steps.runs import Run
from tgbench.studies.study import Study

SCORES_FILE, PREDICTIONS_FILE = "scores.csv", "predictions.parquet"


def get_recorded_directory() -> Path:
    """Return the directory of the package's recorded scores.csv and predictions.parquet."""
    return get_resource_path("results/recorded")


def list_equivalent_keys(run: Run) -> list[str]:
    """Return the key of `run`, and its key with unpacked copies of the pinned WordNet and parser."""

    def get_unpacked_copy(source: str) -> LocalInput:
        return LocalInput(source, Path(), load_resource_yaml("resources/sources.yaml")[source][0]["unpacked_key"], "")

    unpacked_run = run
    if run.copies and isinstance(run.copies.wordnet, Download):
        unpacked_run = replace(unpacked_run, copies=replace(run.copies, wordnet=get_unpacked_copy("wordnet")))
    if run.dependencies and isinstance(run.dependencies.parser, SpacyWheel):
        dependencies = replace(run.dependencies, parser=get_unpacked_copy("en_core_web_sm"))
        unpacked_run = replace(unpacked_run, dependencies=dependencies)
    return [run.key, unpacked_run.key]


class RecordedIndex:
    """The recorded runs, read from `get_recorded_directory()`."""

    def __init__(self) -> None:
        path = get_recorded_directory() / SCORES_FILE
        self._rows: dict[tuple[str, str], list[dict[str, str]]] = defaultdict(list)
        self._keys: set[str] = set()
        try:
            with path.open(encoding="utf-8", newline="") as file:
                for row in csv.DictReader(file):
                    self._rows[row["dataset"], row["model"]].append(row)
                    self._keys.add(row["run"])
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"reuse_recorded: cannot read the recorded results in {path}: {error}") from None

    def find_skip_reason(self, run: Run, study: Study) -> str | None:
        """Return why `study` cannot take `run` from the recorded results, or None if it can."""
        if study.ensemble:
            return "the study's ensemble needs probabilities, which are not recorded"
        if not self._keys.isdisjoint(list_equivalent_keys(run)):
            return None
        if not (rows := self._rows[run.dataset, run.model]):
            return "this model is not recorded on this dataset"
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
