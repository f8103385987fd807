"""The rows of a study's table: a model and variant, under one set of conditions."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from tgbench.analysis.score_file import RECORDED_SOURCE, has_outdated_runs
from tgbench.models.common import registry
from tgbench.studies.dataset import Dataset
from tgbench.studies.study import Study, format_row_name

# Runs that differ in any of these columns are never averaged together.
CONDITIONS = ["test_text", "vectors", "encoder", "settings"]
OUTDATED_MARK = "‡"


@dataclass(frozen=True, eq=False)
class Row:
    """`index` is its position in the table, and `runs` its rows of scores.csv, which may be none."""

    index: int
    model: str
    variant: str
    label: str
    conditions: dict[str, str]
    runs: pd.DataFrame
    revision_label: str
    """Empty unless another row differs from this one only in its revision."""
    names_encoder: bool = False
    """Whether its variant names its own encoder."""

    def count_reused_runs(self, dataset: Dataset) -> int:
        """Return how many of the runs on `dataset` were taken from the recorded results."""
        return int((self.get_runs(dataset)["source"] == RECORDED_SOURCE).sum())

    def get_runs(self, dataset: Dataset) -> pd.DataFrame:
        """Return the runs on `dataset`, indexed by seed."""
        return self._runs_by_dataset.get(dataset.name, self._no_runs)

    @cached_property
    def _runs_by_dataset(self) -> dict[str, pd.DataFrame]:
        return dict(list(self.runs.set_index("seed").groupby("dataset"))) if len(self.runs) else {}

    @cached_property
    def _no_runs(self) -> pd.DataFrame:
        return self.runs.iloc[:0].set_index("seed")

    @property
    def name(self) -> str:
        return format_row_name(self.model, self.variant)

    @property
    def is_outdated(self) -> bool:
        return has_outdated_runs(self.runs)

    @property
    def encoder(self) -> str:
        return self.conditions["encoder"]

    @property
    def has_default_encoder(self) -> bool:
        """Whether its encoder is its variant's or its model's own, and not a replacement by the config's `encoder`."""
        return self.names_encoder or not self.encoder or self.encoder == registry.get_card(self.model).encoder


def build_rows(study: Study, scores: pd.DataFrame) -> list[Row]:
    """Group one study's `scores` into table rows. A model and variant without runs gets one empty row."""
    columns = [*CONDITIONS, "hardware"] if study.shows == "epoch_time" else CONDITIONS
    # A change to one dataset is no reason to give a model another row, unless it has also run there without it.
    settings = list(map(_remove_dataset_overrides, scores["settings"], scores["dataset"]))
    scores = scores.assign(overrides=scores["settings"], settings=settings)
    override_counts = scores.groupby(["model", "variant", "dataset", *columns])["overrides"].transform("nunique")
    scores["settings"] = scores["settings"].where(override_counts == 1, scores["overrides"])
    runs_by_row = dict(list(scores.groupby(["model", "variant"])))
    no_runs, empty_conditions = scores.iloc[:0], dict.fromkeys(columns, "")
    rows: list[Row] = []
    for model, variant in study.list_rows():
        runs = runs_by_row.get((model, variant), no_runs)
        if runs.empty:
            rows.append(
                Row(
                    len(rows), model, variant, format_study_row_label(study, model, variant), empty_conditions, runs, ""
                )
            )
            continue
        names_encoder = study.names_encoder(model, variant)
        for values, group in runs.groupby(columns):
            conditions = dict(zip(columns, values, strict=True))
            details = list(_list_distinguishing_conditions(conditions, runs, scores))
            for revision_label, revision_runs in _split_by_revision(group):
                label = format_study_row_label(study, model, variant, *details, revision_label)
                label = mark_outdated(label, revision_runs)
                rows.append(
                    Row(len(rows), model, variant, label, conditions, revision_runs, revision_label, names_encoder)
                )
    return rows


def format_row_label(model: str, *details: str) -> str:
    """Join the title of `model` and the non-empty `details` with commas."""
    title = "Ensemble" if model == registry.ENSEMBLE else registry.get_card(model).title
    return ", ".join(filter(None, [title, *details]))


def format_study_row_label(study: Study, model: str, variant: str, *details: str) -> str:
    """Like `format_row_label`, but the row's `title` in `study`, if any, replaces the model and the series."""
    if not (title := study.get_row_title(model, variant)):
        return format_row_label(model, variant, *details)
    series = next((item.series for item in study.list_variants(model) if item.name == variant), variant)
    return ", ".join(filter(None, [title, variant.removeprefix(series).strip(), *details]))


def format_short_row_label(study: Study, row: Row) -> str:
    """Return the label of `row` without its settings, its vectors, a default encoder and `OUTDATED_MARK`."""
    encoder_name = "" if row.has_default_encoder else shorten_encoder_name(row.encoder)
    return format_study_row_label(study, row.model, row.variant, encoder_name, row.revision_label)


def mark_outdated(text: str, runs: pd.DataFrame) -> str:
    """Return `text`, followed by `OUTDATED_MARK` if any of `runs` is of an older revision."""
    return f"{text} {OUTDATED_MARK}" if has_outdated_runs(runs) else text


def shorten_encoder_name(encoder: str) -> str:
    """Drop the owner or directory, for labels. Notes give the whole name."""
    return encoder.rpartition("/")[2]


def _split_by_revision(runs: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Group `runs` so that no mean spans two revisions. Different datasets may differ in revision within a group."""
    if len(set(zip(runs["dataset"], runs["revision"], strict=True))) == len(set(runs["dataset"])):
        return [("", runs)]
    return [(f"revision {revision}", group) for revision, group in runs.groupby("revision")]


def _list_distinguishing_conditions(
    conditions: dict[str, str], variant_runs: pd.DataFrame, study_runs: pd.DataFrame
) -> Iterator[str]:
    """Yield the conditions that vary within the variant, and the encoder and hardware if they vary in the study."""
    for key, value in conditions.items():
        values = set(study_runs[key]) - {""} if key in ("encoder", "hardware") else set(variant_runs[key])
        if len(values) > 1 and key != "test_text":
            yield shorten_encoder_name(value) if key == "encoder" else value


def _remove_dataset_overrides(settings: str, dataset: str) -> str:
    remaining = {key: value for key, value in json.loads(settings or "{}").items() if key != dataset}
    return json.dumps(remaining) if remaining else ""
