"""A study's rows from best to worst, and the test of their mean ranks over many datasets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from tgbench.analysis.metrics import get_primary_metric
from tgbench.analysis.statistics import ALPHA
from tgbench.analysis.summary import Summary

MIN_FRIEDMAN_ROW_COUNT = 3


@dataclass(frozen=True)
class RankTest:
    """Friedman's test of mean ranks over datasets, and Nemenyi's critical difference (Demšar 2006)."""

    mean_ranks: pd.Series
    dataset_count: int
    p_value: float
    critical_difference: float

    def find_cliques(self) -> list[tuple[float, float]]:
        """Return the lowest and highest mean rank of each maximal group of rows that the test does not separate."""
        ranks = np.sort(self.mean_ranks.to_numpy())
        if not self.p_value < ALPHA:
            return [(ranks[0], ranks[-1])]
        last_indices = np.searchsorted(ranks, ranks + self.critical_difference, side="right") - 1
        ends, starts = np.unique(last_indices, return_index=True)
        return [(ranks[start], ranks[end]) for start, end in zip(starts, ends, strict=True) if end > start]


def rank_rows(summary: Summary) -> pd.DataFrame:
    """Rank the rows that have run on every dataset that any row has, by each dataset's primary metric.

    Returns:
        Best first, indexed like `summary.rows`; empty for a sweep or a timing. `mean_rank`, `score` (the primary
        metric), `accuracy`, `macro_f1`, `cpu_seconds` and `parameter_count` are means over the `dataset_count`
        datasets; the last two are NaN if any run lacks them.
        `among_best` counts the datasets on which the row is best or tied.
    """
    if not summary.study.compares:
        return pd.DataFrame()
    data = summary.data.dropna(subset=["mean_rank", "accuracy"])
    columns = {dataset.name: get_primary_metric(dataset).column for dataset in summary.datasets}
    records = data.to_dict("records")
    groups = data.assign(
        score=[record[columns[record["dataset"]]] for record in records],
        among_best=[record[f"{columns[record['dataset']]}_among_best"] for record in records],
    ).groupby("row")
    ranking = groups[["mean_rank", "score", "accuracy", "macro_f1"]].mean()
    ranking["among_best"], ranking["dataset_count"] = groups["among_best"].sum(), groups.size()
    for column in ("cpu_seconds", "parameter_count"):
        ranking[column] = [_average_cost(summary.rows[index].runs, column) for index in ranking.index]
    return ranking.sort_values(["mean_rank", "score", "accuracy", "cpu_seconds"], ascending=[True, False, False, True])


def run_rank_test(summary: Summary) -> RankTest | None:
    """Test the mean ranks of `rank_rows`. None with fewer than three ranked rows or two finished datasets."""
    scores = summary.get_primary_scores(summary.data).dropna(axis=1, how="all").dropna()
    row_count, dataset_count = scores.shape
    if row_count < MIN_FRIEDMAN_ROW_COUNT or dataset_count < 2:
        return None
    is_constant = (scores.nunique() == 1).all()
    p_value = 1.0 if is_constant else stats.friedmanchisquare(*scores.to_numpy()).pvalue
    quantile = stats.studentized_range.isf(ALPHA, row_count, np.inf) / np.sqrt(2)
    critical_difference = quantile * np.sqrt(row_count * (row_count + 1) / (6 * dataset_count))
    return RankTest(scores.rank(ascending=False).mean(axis=1), dataset_count, p_value, critical_difference)


def _average_cost(runs: pd.DataFrame, column: str) -> float:
    costs = runs[column].astype(float)
    return np.nan if costs.isna().any() else costs.groupby(runs["dataset"]).mean().mean()
