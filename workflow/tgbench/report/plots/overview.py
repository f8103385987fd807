"""Selected models by their mean accuracy, measured and published: one panel for each split."""

from dataclasses import replace
from textwrap import fill
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tgbench.report.overview import Overview, Role, describe_runs
from tgbench.report.plots.style import RC_PARAMS, Plot

ROLE_COLOURS = {Role.PROPOSED: "#D55E00", Role.BASELINE: "#666666", Role.ADDED: "#0072B2"}
MEASURED_MARKER: dict[str, Any] = {"marker": "o", "markersize": 6, "linestyle": ""}
PUBLISHED_MARKER: dict[str, Any] = {"marker": "o", "markerfacecolor": "white", "markersize": 8.5, "linestyle": ""}
PANEL_WIDTH_INCHES, ROW_HEIGHT_INCHES, AXIS_LABEL_WIDTH = 4.6, 0.23, 44
CAPTION = (
    "Mean test accuracy of each model, measured here (filled) and in its paper (hollow). "
    "Only corpora that are comparable with the papers' are averaged."
)


@mpl.rc_context(RC_PARAMS)
def plot_overview(overviews: list[Overview]) -> Plot | None:
    """Plot the rows of `overviews` that have run on all their comparable datasets, best first, or return None."""
    overviews = [overview.select_comparable_datasets() for overview in overviews]
    omitted_labels = [row.name for overview in overviews for row in overview.rows if row.measured.hasnans]
    overviews = [replace(item, rows=[row for row in item.rows if not row.measured.hasnans]) for item in overviews]
    overviews = [overview for overview in overviews if overview.rows]
    if not overviews:
        return None
    height = 1.4 + ROW_HEIGHT_INCHES * max(len(overview.rows) for overview in overviews)
    figure = Figure(figsize=(max(7.5, PANEL_WIDTH_INCHES * len(overviews)), height), layout="constrained")
    for overview, panel in zip(overviews, figure.subplots(1, len(overviews), squeeze=False)[0], strict=True):
        _plot_panel(overview, panel)
    rows = [row for overview in overviews for row in overview.rows]
    handles = [
        Line2D([], [], color=colour, label=f"Measured: {role}", **MEASURED_MARKER)
        for role, colour in ROLE_COLOURS.items()
        if any(row.role == role for row in rows)
    ]
    handles.append(Line2D([], [], color="0.3", label="Published", **PUBLISHED_MARKER))
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False, handletextpad=0)
    omitted = [f"Omitted, since they have not run on every dataset: {'; '.join(dict.fromkeys(omitted_labels))}."]
    return Plot(figure, " ".join([CAPTION, *describe_runs(rows), *(omitted if omitted_labels else [])]))


def _plot_panel(overview: Overview, panel: Axes) -> None:
    rows = sorted(overview.rows, key=lambda row: row.measured.mean())
    for y, row in enumerate(rows):
        # A published mean over fewer datasets is not comparable. NaN is not drawn.
        measured, published, colour = row.measured.mean(), row.published.mean(skipna=False), ROLE_COLOURS[row.role]
        panel.plot([published, measured], [y, y], color=colour, linewidth=1)
        panel.plot(published, y, color=colour, **PUBLISHED_MARKER)
        panel.plot(measured, y, color=colour, **MEASURED_MARKER)
        offset, alignment = (-7, "right") if published > measured else (7, "left")
        options: dict[str, Any] = {"textcoords": "offset points", "ha": alignment, "va": "center", "color": colour}
        panel.annotate(f"{measured:.1f}", (measured, y), (offset, 0), **options)
    panel.set_yticks(range(len(rows)), [row.label for row in rows])
    panel.tick_params(axis="y", length=0)
    panel.grid(axis="y", visible=False)
    panel.set(xmargin=0.18, ylim=(-0.7, len(rows) - 0.3))
    panel.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    panel.set_title(overview.title, fontweight="bold")
    dataset_names = ", ".join(dataset.heading for dataset in overview.datasets)
    panel.set_xlabel(f"Test accuracy (%), mean of\n{fill(dataset_names, AXIS_LABEL_WIDTH)}")
