"""Selected models of several studies, measured beside published: the data of the README's table and figure."""

from dataclasses import dataclass, replace
from enum import StrEnum

import pandas as pd

from tgbench.analysis.published import CITATIONS, COMPARABLE_DATASETS, get_published_value
from tgbench.analysis.rows import Row, format_short_row_label, mark_outdated
from tgbench.analysis.summary import Summary
from tgbench.report.notes import describe_provenance, format_range
from tgbench.studies.dataset import Dataset, load_published_datasets

PROPOSED_MODELS = {"sgnn", "esgnn", "c-bert", "dyngraph-bert"}
SPLIT_TITLES = {"supervised": f"All labels ({CITATIONS['A']})", "few_label": f"Few labels ({CITATIONS['B']})"}


class Role(StrEnum):
    PROPOSED = "the paper's model"
    BASELINE = "the paper's baseline"
    ADDED = "not in the paper"


@dataclass(frozen=True)
class OverviewRow:
    """One model. `measured` and `published` are accuracies by dataset name, and NaN where there is none."""

    name: str
    role: Role
    measured: pd.Series
    published: pd.Series
    runs: pd.DataFrame

    @property
    def label(self) -> str:
        return mark_outdated(self.name, self.runs)

    def select_datasets(self, names: list[str]) -> "OverviewRow":
        """Return this row on the datasets `names` alone."""
        runs = self.runs[self.runs["dataset"].isin(names)]
        return replace(self, measured=self.measured[names], published=self.published[names], runs=runs)


@dataclass(frozen=True)
class Overview:
    """The models that share one split."""

    split: str
    title: str
    datasets: list[Dataset]
    rows: list[OverviewRow]

    def select_comparable_datasets(self) -> "Overview":
        """Return this overview on the datasets whose accuracy is comparable with the paper's."""
        datasets = [dataset for dataset in self.datasets if dataset.name in COMPARABLE_DATASETS.get(self.split, ())]
        rows = [row.select_datasets([dataset.name for dataset in datasets]) for row in self.rows]
        return replace(self, datasets=datasets, rows=[row for row in rows if len(row.runs)])


def build_overviews(summaries: list[Summary], model_names: list[str]) -> list[Overview]:
    """Return an overview for each split of `summaries` that has a finished run.

    Args:
        summaries: Ranked studies. A model that several of them have is taken from the one with most runs of it.
        model_names: The order of the rows. Other models follow in the order of their studies.
    """
    overviews = []
    for split in dict.fromkeys(summary.study.split for summary in summaries):
        group = [summary for summary in summaries if summary.study.split == split]
        datasets = {dataset.name: dataset for summary in group for dataset in summary.finished_datasets}
        rows = []
        for model in dict.fromkeys([*model_names, *(model for summary in group for model in summary.study.models)]):
            rows += [_build_row(summary, row, list(datasets)) for summary, row in _select_rows(group, model)]
        if rows:
            title = SPLIT_TITLES.get(split, group[0].title)
            overviews.append(Overview(split, title, list(datasets.values()), rows))
    return overviews


def describe_runs(rows: list[OverviewRow]) -> list[str]:
    """Return sentences on the seed counts, the word vectors, the encoders and the revisions of `rows`."""
    seed_counts = pd.concat(row.runs.groupby("dataset").size() for row in rows)
    seeds = f"Means of {format_range(seed_counts)} seeds." if seed_counts.max() > 1 else "One seed."
    return [seeds, *describe_provenance(pd.concat(row.runs for row in rows))]


def _select_rows(summaries: list[Summary], model: str) -> list[tuple[Summary, Row]]:
    """Return one row for each variant of `model` that has run: on its default encoder if possible, and with most runs.

    Transductive variants are omitted if the model has others. No score affects the selection.
    """
    items = [(summary, row) for summary in summaries for row in summary.rows if row.model == model and len(row.runs)]
    items = [item for item in items if item[1].conditions["test_text"] != "in_training"] or items
    return [
        max(
            (item for item in items if item[1].variant == variant),
            key=lambda item: (item[1].has_default_encoder, len(item[1].runs)),
        )
        for variant in dict.fromkeys(row.variant for _, row in items)
    ]


def _get_role(summary: Summary, row: Row) -> Role:
    if row.model in PROPOSED_MODELS:
        return Role.PROPOSED
    is_published = any(
        get_published_value(summary.name, metric.published_key, dataset, row.model, row.variant).value
        for metric in summary.metrics
        for dataset in load_published_datasets()
    )
    return Role.BASELINE if is_published else Role.ADDED


def _build_row(summary: Summary, row: Row, dataset_names: list[str]) -> OverviewRow:
    data = summary.data[summary.data["row"] == row.index].set_index("dataset").reindex(dataset_names)
    published = pd.to_numeric(data["published_accuracy"], errors="coerce")
    name = format_short_row_label(summary.study, row)
    return OverviewRow(name, _get_role(summary, row), data["accuracy"], published, row.runs)
