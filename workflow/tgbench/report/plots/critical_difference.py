"""The critical-difference diagram of a study's mean ranks (Demšar 2006)."""

from math import ceil

import matplotlib as mpl
from matplotlib.figure import Figure

from tgbench.analysis.ranking import run_rank_test
from tgbench.analysis.statistics import ALPHA
from tgbench.analysis.summary import Summary
from tgbench.report.notes import describe_provenance, format_primary_metrics
from tgbench.report.plots.style import CHARACTER_WIDTH_INCHES, RC_PARAMS, ROW_HEIGHT_INCHES, Plot, get_model_style

AXIS_WIDTH_INCHES, TOP_MARGIN_INCHES = 4.2, 0.5
# In lines of text.
CLIQUE_SPACING = 0.5


@mpl.rc_context(RC_PARAMS)
def plot_critical_difference(summary: Summary) -> Plot | None:
    """Plot the mean ranks, with a bar over each group that Nemenyi's test does not separate. None without a test."""
    test = run_rank_test(summary)
    if not test:
        return None
    ranks, cliques = test.mean_ranks.sort_values(kind="stable"), test.find_cliques()
    row_count, left_count = len(ranks), ceil(len(ranks) / 2)
    labels = [f"{summary.rows[index].label} ({rank:.1f})" for index, rank in ranks.items()]
    first_label_y = CLIQUE_SPACING * len(cliques) + 1
    line_count = first_label_y + left_count
    left, right = (CHARACTER_WIDTH_INCHES * max(map(len, p)) + 0.3 for p in (labels[:left_count], labels[left_count:]))
    width, height = left + AXIS_WIDTH_INCHES + right, ROW_HEIGHT_INCHES * line_count + TOP_MARGIN_INCHES
    figure = Figure(figsize=(width, height))
    panel = figure.add_axes((left / width, 0, AXIS_WIDTH_INCHES / width, 1 - TOP_MARGIN_INCHES / height))
    panel.set(
        xlim=(1, row_count), ylim=(line_count, 0), yticks=[], xticks=range(1, row_count + 1, ceil(row_count / 16))
    )
    panel.xaxis.set(ticks_position="top", label_position="top")
    panel.set_xlabel(f"Mean rank (critical difference {test.critical_difference:.1f})")
    panel.spines[["left", "bottom"]].set_visible(False)
    panel.spines["top"].set_visible(True)
    panel.grid(visible=False)
    for position, ((index, rank), label) in enumerate(zip(ranks.items(), labels, strict=True)):
        is_left = position < left_count
        x, y = (1, first_label_y + position) if is_left else (row_count, first_label_y + row_count - 1 - position)
        style = get_model_style(summary.rows[index].model)
        panel.plot([rank, rank, x], [0, y, y], linewidth=1, markersize=4, markevery=[0], clip_on=False, **style)
        offset, alignment = (-4, "right") if is_left else (4, "left")
        panel.annotate(label, (x, y), (offset, 0), textcoords="offset points", ha=alignment, va="center")
    for number, ends in enumerate(cliques, 1):
        panel.plot(ends, [CLIQUE_SPACING * number] * 2, color="black", linewidth=3, clip_on=False)
    caption = (
        f"Mean rank by {format_primary_metrics(summary.finished_datasets)} over {test.dataset_count} datasets. "
        f"Friedman's test: p = {test.p_value:.2g}. A bar joins rows that Nemenyi's test does not separate at "
        f"p < {ALPHA}, which does not show that they are equivalent."
    )
    return Plot(figure, " ".join([caption, *describe_provenance(summary.scores)]))
