"""The ranking of a study's rows as a table."""

import numpy as np
import pandas as pd

from tgbench.analysis.metrics import ACCURACY, MACRO_F1
from tgbench.analysis.ranking import rank_rows
from tgbench.analysis.summary import Summary
from tgbench.report.notes import format_points, format_primary_metrics
from tgbench.report.tables.table import SETTING_NAMES, TIE_MARK, Block, Bold, drop_constant_columns

MAJORITY_LABEL = "Majority class"
HEADER = ["Model", "Setting", "Mean rank", "Accuracy (%)", "Macro-F1 (%)", "Best or tied", "CPU seconds", "Parameters"]


def build_ranking_block(summary: Summary) -> Block | None:
    """Return the ranked rows, best first, and then the majority baseline. None if no row is ranked."""
    ranking = rank_rows(summary)
    if ranking.empty:
        return None
    dataset_count = ranking["dataset_count"].iloc[0]
    rows: list[list[str]] = []
    for index, record in ranking.to_dict("index").items():
        row = summary.rows[index]
        is_tied = dataset_count == 1 and record["among_best"]
        rows.append(
            [
                Bold(row.label) if not rows else f"{row.label} {TIE_MARK}" if is_tied else row.label,
                SETTING_NAMES[row.conditions["test_text"]],
                f"{record['mean_rank']:.2f}" if dataset_count > 1 else "",
                f"{record['accuracy']:.2f}",
                f"{record['macro_f1']:.2f}",
                f"{record['among_best']} of {dataset_count}" if dataset_count > 1 else "",
                "" if pd.isna(record["cpu_seconds"]) else f"{record['cpu_seconds']:,.1f}",
                "" if pd.isna(record["parameter_count"]) else f"{record['parameter_count']:,.0f}",
            ]
        )
    datasets = summary.finished_datasets
    majority = [np.mean([summary.get_majority_score(d, metric) for d in datasets]) for metric in (ACCURACY, MACRO_F1)]
    if np.isfinite(majority).all():
        setting = rows[0][1] if len({row[1] for row in rows}) == 1 else ""
        rows.append([MAJORITY_LABEL, setting, "", *(f"{score:.2f}" for score in majority), "", "", ""])
    sentences = [f"Ranked by {format_primary_metrics(datasets)}."]
    if dataset_count > 1:
        sentences.append(f"Means over {dataset_count} datasets.")
    if dataset_count > 1 or ranking["among_best"].sum() > 1:
        term = "Tied" if dataset_count > 1 else TIE_MARK
        sentences.append(f"{term}: within {format_points(summary.study.margin)} of the best, with 95% confidence.")
    if ranking["parameter_count"].notna().any():
        sentences.append("Parameters: the mean number that a run trains, without frozen ones.")
    return drop_constant_columns(Block("ranking", "Ranking", HEADER, rows, 2, " ".join(sentences)), ["Setting"])
