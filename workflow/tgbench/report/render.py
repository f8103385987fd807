"""Everything under results/NAME, from the runs that have finished."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from tgbench.analysis.audit import audit_datasets, count_study_leaks
from tgbench.analysis.error_analysis import analyse_errors, find_best_single_row
from tgbench.analysis.predictions import save_text_predictions
from tgbench.analysis.ranking import rank_rows
from tgbench.analysis.results import Results
from tgbench.analysis.scores import collect_scores, summarise_studies
from tgbench.analysis.summary import Summary
from tgbench.analysis.trials import collect_trials
from tgbench.report.findings import describe_claims, describe_ranking, list_report_caveats
from tgbench.report.notes import describe_leaks, describe_tuning_elsewhere
from tgbench.report.outputs import PAGE_FILE, list_figure_names, list_table_names, list_trial_tables
from tgbench.report.page import TEMPLATE_DIRECTORY, render_page
from tgbench.report.plots.cost import plot_cost
from tgbench.report.plots.critical_difference import plot_critical_difference
from tgbench.report.plots.graphs import lay_out_context_graphs, lay_out_window_graph
from tgbench.report.plots.learning_curves import plot_learning_curves
from tgbench.report.plots.published import plot_published
from tgbench.report.plots.scores import plot_scores
from tgbench.report.plots.style import Plot
from tgbench.report.plots.sweeps import plot_sweep
from tgbench.report.tables.audit import build_audit_table
from tgbench.report.tables.claims import build_overview_block
from tgbench.report.tables.descriptions import build_capabilities_table, build_corpora_table
from tgbench.report.tables.provenance import build_failures_block, build_provenance_blocks
from tgbench.report.tables.published import build_published_table
from tgbench.report.tables.scores import build_paper_table, build_score_table
from tgbench.report.tables.table import NOT_RUN, Table
from tgbench.report.writer import EmbeddedImage, ReportWriter
from tgbench.steps.base import Workspace
from tgbench.studies.plan import Plan
from tgbench.studies.reuse import PREDICTIONS_FILE, SCORES_FILE

NO_CPU_TIME = "These runs have no CPU time."


def render_report(plan: Plan, workspace: Workspace) -> list[Path]:
    """Write the files of `list_report_outputs(plan)` under results/NAME in `workspace`, and return their paths."""
    results, writer = Results(plan, workspace), ReportWriter(workspace.root / "results" / plan.config.name)
    scores, predictions = collect_scores(results)
    writer.write_text(SCORES_FILE, scores.to_csv(index=False))
    save_text_predictions(writer.register_path(PREDICTIONS_FILE), predictions)

    summaries = {summary.name: summary for summary in summarise_studies(results, scores, predictions)}
    audit = audit_datasets(results)
    tables = {name: _build_table(name, summaries, results, audit) for name in list_table_names(plan)}
    for name, table in tables.items():
        paper_table = _build_paper_table(name, summaries) if name in summaries else None
        writer.write_table(name, table, plan.studies[name].metric_columns if name in plan.studies else [], paper_table)
    for name, file_name in list_trial_tables(plan).items():
        writer.write_text(f"tables/{file_name}", collect_trials(results, name).to_csv(index=False))
    images = {}
    for name in list_figure_names(plan):
        study_name, _, kind = name.partition(".")
        lacks_cpu_time = kind == "cost" and len(rank_rows(summaries[study_name]))
        plot = _create_plot(study_name, kind, summaries, results)
        images[name] = writer.write_plot(name, plot, NO_CPU_TIME if lacks_cpu_time else NOT_RUN)

    writer.write_text(PAGE_FILE, _render_report_page(results, list(summaries.values()), audit, tables, images))
    writer.remove_stale_files()
    return writer.written_paths


def _build_paper_table(name: str, summaries: dict[str, Summary]) -> Table:
    table = build_paper_table(summaries[name])
    return replace(table, notes=[*table.notes, *describe_tuning_elsewhere(summaries[name], summaries.values())])


def _build_table(name: str, summaries: dict[str, Summary], results: Results, audit: pd.DataFrame) -> Table:
    ranked_summaries = [summary for summary in summaries.values() if summary.study.compares]
    if name in summaries:
        table, leaks = build_score_table(summaries[name]), count_study_leaks(results, name)
        notes = [note for d in summaries[name].finished_datasets for note in describe_leaks(d.heading, leaks[d.name])]
        notes += describe_tuning_elsewhere(summaries[name], summaries.values())
        return replace(table, notes=[*table.notes, *notes])
    if name == "published":
        return build_published_table(ranked_summaries)
    if name == "audit":
        return build_audit_table(audit, ranked_summaries)
    if results.plan.studies[name].shows == "corpora":
        return build_corpora_table(name, results.plan, results.workspace)
    return build_capabilities_table(name, results.plan)


def _create_plot(name: str, kind: str, summaries: dict[str, Summary], results: Results) -> Plot | None:
    if name == "published":
        return plot_published([summary for summary in summaries.values() if summary.study.compares])
    summary = summaries[name]
    if summary.study.vary:
        return plot_sweep(summary, summary.study.vary)
    if kind == "curves":
        return plot_learning_curves(summary, results)
    return {"": plot_scores, "cost": plot_cost, "ranks": plot_critical_difference}[kind](summary)


def _render_report_page(
    results: Results,
    summaries: list[Summary],
    audit: pd.DataFrame,
    tables: dict[str, Table],
    images: dict[str, EmbeddedImage | None],
) -> str:
    ranked_summaries = [summary for summary in summaries if summary.study.compares]
    error_analyses = [
        (summary, analyse_errors(results, summary, row, dataset))
        for summary in ranked_summaries
        for dataset in summary.datasets
        if (row := find_best_single_row(summary, dataset))
    ]
    finished_count, planned_count = results.count_runs()
    return render_page(
        TEMPLATE_DIRECTORY / "report.html",
        name=results.plan.config.name,
        finished_count=finished_count,
        planned_count=planned_count,
        failures=build_failures_block(results),
        findings={s.name: describe_ranking(s) for s in ranked_summaries if len(s.scores)},
        claims_finding=describe_claims(summaries),
        claims=build_overview_block(summaries),
        caveats=list_report_caveats(summaries, audit),
        lead_figure=next((s.name for s in [*ranked_summaries, *summaries] if images.get(s.name)), None),
        study_names=list(results.plan.studies),
        tables=tables,
        images=images,
        error_analyses=error_analyses,
        window_graph=lay_out_window_graph(results),
        context_graphs=lay_out_context_graphs(results),
        provenance=build_provenance_blocks(results),
    )
