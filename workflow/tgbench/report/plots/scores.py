"""A ranked study as a dot plot: one panel per dataset, one line per model, with its confidence interval."""

from math import ceil

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from tgbench.analysis.metrics import get_primary_metric
from tgbench.analysis.ranking import rank_rows
from tgbench.analysis.summary import Summary
from tgbench.report.notes import describe_provenance, describe_seed_counts
from tgbench.report.plots.style import (
    CHARACTER_WIDTH_INCHES,
    RC_PARAMS,
    ROW_HEIGHT_INCHES,
    Plot,
    add_legend,
    create_dot_panels,
    get_model_style,
)

MAX_PANELS_PER_ROW = 5


@mpl.rc_context(RC_PARAMS)
def plot_scores(summary: Summary) -> Plot | None:
    """Plot each dataset's primary metric, with the rows in rank order. None if no run has finished."""
    datasets = summary.finished_datasets
    if not datasets:
        return None
    indices = dict.fromkeys([*rank_rows(summary).index, *(row.index for row in summary.rows if len(row.runs))])
    rows = [summary.rows[index] for index in indices]
    panel_row_count = ceil(len(datasets) / MAX_PANELS_PER_ROW)
    column_count = ceil(len(datasets) / panel_row_count)
    width = CHARACTER_WIDTH_INCHES * max(len(row.label) for row in rows) + max(4.5, 2.0 * column_count)
    figure = Figure(figsize=(width, panel_row_count * (ROW_HEIGHT_INCHES * len(rows) + 1)), layout="constrained")
    panels = create_dot_panels(figure, datasets, [row.label for row in rows], column_count)
    has_intervals = has_majority_line = False
    for dataset, panel in zip(datasets, panels, strict=True):
        metric, records = get_primary_metric(dataset), summary.get_records(dataset)
        means, half_widths = (
            np.array([records[row.index][column] for row in rows])
            for column in (metric.column, f"{metric.column}_ci95")
        )
        styles = [get_model_style(row.model) for row in rows]
        for y, (mean, style) in enumerate(zip(means, styles, strict=True)):
            panel.plot(mean, y, markersize=5, clip_on=False, zorder=3, **style)
        low, high = (np.clip(means + sign * half_widths, 0, 100) for sign in (-1, 1))
        panel.hlines(range(len(rows)), low, high, colors=[style["color"] for style in styles], alpha=0.45, linewidth=2)
        has_intervals |= bool(np.isfinite(half_widths).any())
        majority_score = records[0][f"majority_{metric.column}"]
        # Far from every model, the line would compress the differences between them.
        if majority_score >= np.nanmin(means) - max(np.nanmax(means) - np.nanmin(means), 5):
            panel.axvline(majority_score, color="0.4", linestyle="--", linewidth=1, label="Majority class")
            has_majority_line = True
        panel.set_xlabel(metric.heading)
    if has_intervals:
        panels[0].plot([], [], color="0.4", alpha=0.45, linewidth=2, label="95% confidence interval")
    if has_intervals or has_majority_line:
        add_legend(figure)
    sentences = [f"{summary.title}.", describe_seed_counts(summary.scores, summary.repetition_name)]
    sentences += ["Bars are 95% confidence intervals."] if has_intervals else []
    sentences += ["The dashed line is the majority class."] if has_majority_line else []
    return Plot(figure, " ".join(sentences + describe_provenance(summary.scores)))
