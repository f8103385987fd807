"""Validation accuracy by epoch: one panel per dataset, one line per model."""

import matplotlib as mpl

from tgbench.analysis.results import Results
from tgbench.analysis.rows import format_study_row_label
from tgbench.analysis.summary import Summary
from tgbench.report.notes import describe_provenance
from tgbench.report.plots.style import (
    LINE_STYLES,
    RC_PARAMS,
    Plot,
    add_legend,
    create_panels,
    get_model_style,
    set_log_x_axis,
)
from tgbench.studies.cell import Cell


@mpl.rc_context(RC_PARAMS)
def plot_learning_curves(summary: Summary, results: Results) -> Plot | None:
    """Plot the first finished run of each row that trains in epochs. None if there is none."""
    first_cells: dict[tuple[str, str], Cell] = {}
    for cell in results.finished:
        if cell.study == summary.name:
            first_cells.setdefault((cell.run.dataset, cell.row_name), cell)
    curves = [(cell, history) for cell in first_cells.values() if (history := results.load_metadata(cell.run).history)]
    datasets = [dataset for dataset in summary.datasets if any(cell.run.dataset == dataset.name for cell, _ in curves)]
    if not datasets:
        return None
    figure, panels = create_panels(datasets)
    for cell, history in curves:
        variant_index = [variant.name for variant in summary.study.list_variants(cell.run.model)].index(cell.variant)
        style = get_model_style(cell.run.model)
        style["linestyle"] = LINE_STYLES[variant_index % len(LINE_STYLES)]
        accuracies = [100 * epoch.validation_accuracy for epoch in history]
        label = format_study_row_label(summary.study, cell.run.model, cell.variant)
        panels[cell.run.dataset].plot(range(1, len(history) + 1), accuracies, label=label, markevery=[-1], **style)
    for panel in panels.values():
        panel.set(xlabel="Epoch", ylabel="Validation accuracy (%)")
        set_log_x_axis(panel)
    add_legend(figure)
    caption = f"Learning curves: the first finished {summary.repetition_name} of each model that trains in epochs."
    return Plot(figure, " ".join([caption, *describe_provenance(summary.scores)]))
