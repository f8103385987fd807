"""Score against CPU time. Wall-clock seconds depend on what else was running, so they are never plotted."""

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from tgbench.analysis.ranking import rank_rows
from tgbench.analysis.summary import Summary
from tgbench.report.notes import describe_provenance, describe_seed_counts, format_primary_metrics, get_processor
from tgbench.report.plots.point_labels import label_points
from tgbench.report.plots.style import RC_PARAMS, Plot, get_model_style, set_log_x_axis

MIN_SECONDS = 0.01
CAPTION = (
    "CPU time of fitting and predicting, with the run's share of its cached embeddings, averaged over the datasets. "
    "The line joins the models that no cheaper one beats."
)


@mpl.rc_context(RC_PARAMS)
def plot_cost(summary: Summary, min_row_share: float = 0) -> Plot | None:
    """Plot the ranked rows whose runs all have a CPU time from the most frequent processor.

    Returns:
        None if there is no such row, or if they are less than `min_row_share` of the ranked rows.
    """
    ranking = rank_rows(summary)
    rows = [summary.rows[index] for index in ranking.index if pd.notna(ranking["cpu_seconds"][index])]
    if rows:
        processor = pd.concat(row.runs for row in rows)["hardware"].map(get_processor).mode()[0]
        rows = [row for row in rows if set(row.runs["hardware"].map(get_processor)) == {processor}]
    if not rows or len(rows) < min_row_share * len(ranking):
        return None
    points = ranking.loc[[row.index for row in rows], ["cpu_seconds", "score"]]
    points["cpu_seconds"] = points["cpu_seconds"].clip(lower=MIN_SECONDS)

    figure = Figure(figsize=(7, 4.2))
    figure.subplots_adjust(left=0.1, right=0.98, bottom=0.12, top=0.97)
    metric_name = format_primary_metrics(summary.finished_datasets)
    panel = figure.add_subplot(xlabel="CPU seconds per run", ylabel=f"Test {metric_name} (%)", ymargin=0.1)
    sorted_points = points.sort_values("cpu_seconds")
    frontier = sorted_points[sorted_points["score"] >= sorted_points["score"].cummax()]
    panel.step(frontier["cpu_seconds"], frontier["score"], where="post", color="0.8", linewidth=1)
    styles = [get_model_style(row.model) for row in rows]
    for point, style in zip(points.to_numpy(), styles, strict=True):
        panel.plot(*point, **style)
    panel.set_xlim(points["cpu_seconds"].min() / 3, points["cpu_seconds"].max() * 3)
    set_log_x_axis(panel)
    panel.set_ylim(panel.get_ylim())
    label_points(panel, points.to_numpy(), [row.label for row in rows], [style["color"] for style in styles])

    runs = pd.concat(row.runs for row in rows)
    sentences = [CAPTION, describe_seed_counts(runs, summary.repetition_name), f"Processor: {processor}."]
    if omitted_labels := [summary.rows[index].label for index in ranking.index if index not in points.index]:
        sentences.append(f"Omitted, for lack of a CPU time on that processor: {'; '.join(omitted_labels)}.")
    return Plot(figure, " ".join(sentences + describe_provenance(runs)))
