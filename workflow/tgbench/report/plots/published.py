"""Measured against published accuracy: one panel per dataset, one line per model."""

from textwrap import fill
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from tgbench.analysis.rows import format_short_row_label, mark_outdated
from tgbench.analysis.summary import Summary
from tgbench.report.notes import describe_provenance, describe_seed_counts
from tgbench.report.plots.style import RC_PARAMS, ROW_HEIGHT_INCHES, Plot, create_dot_panels, get_model_style

PUBLISHED_MARKER: dict[str, Any] = {"marker": "o", "markerfacecolor": "white", "markersize": 6.5, "linestyle": ""}
MEASURED_MARKER: dict[str, Any] = {"marker": "o", "markersize": 4.5, "linestyle": ""}
TITLE_WIDTH = 15
CAPTION = "Test accuracy, measured here (filled) and quoted from the papers (hollow). Splits may differ."


@mpl.rc_context(RC_PARAMS)
def plot_published(summaries: list[Summary]) -> Plot | None:
    """Plot a row of panels for each of the ranked studies `summaries`. None if no run has a published figure."""
    summaries = [summary for summary in summaries if len(summary.data_with_published)]
    if not summaries:
        return None
    heights = [ROW_HEIGHT_INCHES * summary.data_with_published["row"].nunique() + 1.1 for summary in summaries]
    panel_count = max(summary.data_with_published["dataset"].nunique() for summary in summaries)
    figure = Figure(figsize=(max(6, 2.5 + 1.25 * panel_count), sum(heights) + 0.3), layout="constrained")
    subfigures = figure.subfigures(len(summaries), height_ratios=heights, squeeze=False).ravel()
    runs = pd.concat(map(_plot_study, subfigures, summaries))
    markers = {"measured": MEASURED_MARKER, "published": PUBLISHED_MARKER}
    handles = [Line2D([], [], color="0.3", label=label, **style) for label, style in markers.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False)
    return Plot(figure, " ".join([CAPTION, describe_seed_counts(runs), *describe_provenance(runs)]))


def _plot_study(figure: SubFigure, summary: Summary) -> pd.DataFrame:
    """Plot the measured and published accuracies of `summary` in `figure`, and return the plotted runs."""
    data = summary.data_with_published
    rows = [summary.rows[index] for index in data["row"].unique()]
    datasets = [dataset for dataset in summary.datasets if dataset.name in set(data["dataset"])]
    labels = [mark_outdated(format_short_row_label(summary.study, row), data[data["row"] == row.index]) for row in rows]
    # Rows that differ only in their settings or vectors need their full labels.
    labels = [row.label if labels.count(label) > 1 else label for row, label in zip(rows, labels, strict=True)]
    figure.suptitle(f"{summary.title}: test accuracy (%)", fontsize=10, fontweight="bold")
    runs = []
    for dataset, panel in zip(datasets, create_dot_panels(figure, datasets, labels, len(datasets)), strict=True):
        panel.set_title(fill(dataset.heading, TITLE_WIDTH))
        panel.locator_params(axis="x", nbins=3)
        panel.set_xmargin(0.1)
        for record in data[data["dataset"] == dataset.name].to_dict("records"):
            row = summary.rows[record["row"]]
            y, colour = rows.index(row), get_model_style(row.model)["color"]
            measured, published = record["accuracy"], float(record["published_accuracy"])
            panel.plot([published, measured], [y, y], color=colour, linewidth=1)
            panel.plot(published, y, color=colour, **PUBLISHED_MARKER)
            panel.plot(measured, y, color=colour, **MEASURED_MARKER)
            runs.append(row.get_runs(dataset))
    return pd.concat(runs)
