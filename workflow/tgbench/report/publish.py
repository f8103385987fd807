"""Generating the tables and figures of the recorded scores, and the marked regions of the docs."""

from dataclasses import replace
from functools import partial
from os.path import relpath
from pathlib import Path
from typing import Any

from tgbench.analysis.predictions import load_text_predictions
from tgbench.analysis.revisions import find_outdated_runs
from tgbench.analysis.score_file import OUTDATED_COLUMN, read_scores
from tgbench.analysis.summary import Summary
from tgbench.errors import InputError, create_unknown_name_error
from tgbench.files import write_text
from tgbench.models.common.registry import ENSEMBLE
from tgbench.report.outputs import has_rank_test
from tgbench.report.overview import Overview, build_overviews
from tgbench.report.plots.cost import plot_cost
from tgbench.report.plots.critical_difference import plot_critical_difference
from tgbench.report.plots.overview import plot_overview
from tgbench.report.plots.published import plot_published
from tgbench.report.plots.scores import plot_scores
from tgbench.report.plots.style import Plot, save_compact_png
from tgbench.report.plots.sweeps import has_multiple_points, plot_sweep
from tgbench.report.regions import update_regions
from tgbench.report.tables.claims import build_brief_claims_table, build_claims_table
from tgbench.report.tables.markdown import escape_markdown, format_blocks, format_markdown
from tgbench.report.tables.overview import build_overview_table
from tgbench.report.tables.scores import build_brief_table, build_score_table
from tgbench.report.tables.table import Table
from tgbench.studies.config import Config
from tgbench.studies.reuse import PREDICTIONS_FILE, SCORES_FILE

CLAIMS_NAME, OVERVIEW_NAME, OVERVIEW_FIGURE = "claims", "overview", "overview.png"
# Each paper's main table.
MAIN_STUDIES = ("supervised", "few_label")
EMPTY_REGION = "Not run."
# Recorded runs come from several processors, and a cost plot shows one. Without most rows, its frontier would mislead.
MIN_COST_ROW_SHARE = 0.5


def publish_results(directory: Path, config: Config, pages: list[Path]) -> None:
    """Regenerate the tables and figures in `directory` from its scores.csv, and the marked regions of `pages`."""
    publisher = _Publisher(directory, config)
    publisher.write_files()
    for page in pages:
        update_regions(page, partial(publisher.generate_region, page))


class _Publisher:
    """The recorded scores in `directory`, summarised by the studies of `config`."""

    def __init__(self, directory: Path, config: Config) -> None:
        self.directory, self.config = directory, config
        self.scores = read_scores(directory / SCORES_FILE)
        self.predictions = load_text_predictions(directory / PREDICTIONS_FILE)
        self.summaries = {name: self._summarise_study(name, []) for name, s in config.studies.items() if s.trains}
        self.plots: dict[str, Plot | None] = {}
        self.overview_arguments: list[str] | None = None

    def write_files(self) -> None:
        """Write each study's table and figures, published.png and claims.md."""
        main_summaries = [self.summaries[name] for name in MAIN_STUDIES if name in self.summaries]
        self._save_plot("published.png", plot_published(main_summaries))
        for name, summary in self.summaries.items():
            plots = _plot_study(summary)
            for file_name, plot in plots.items():
                self._save_plot(file_name, plot)
            if len(summary.scores):
                figures = "\n\n".join(_format_figure(plot, file_name) for file_name, plot in plots.items() if plot)
                write_text(self.directory / f"{name}.md", format_markdown(build_score_table(summary), figures))
        claims = build_claims_table(list(self.summaries.values()))
        write_text(self.directory / f"{CLAIMS_NAME}.md", format_markdown(claims))

    def generate_region(self, page: Path, marker_arguments: list[str]) -> str:
        """Return the Markdown for the marker `<!-- recorded: NAME ARGUMENTS -->` in `page`."""
        name, *arguments = marker_arguments
        if name == CLAIMS_NAME:
            table = build_brief_claims_table(self._select_claims(arguments))
            return f"{_format_inline_table(table)} [Each dataset's interval]({self._get_link(f'{name}.md', page)})."
        if name == OVERVIEW_NAME:
            overviews = self._build_overviews(arguments)
            return _format_inline_table(build_overview_table(overviews)) if overviews else EMPTY_REGION
        if name == OVERVIEW_FIGURE and arguments != self.overview_arguments:
            if self.overview_arguments is not None:
                raise InputError(f"an earlier marker drew {name} with other arguments: {self.overview_arguments}.")
            self.overview_arguments = arguments
            self._save_plot(name, plot_overview(self._build_overviews(arguments)))
        if name in self.plots:
            if not (plot := self.plots[name]):
                return EMPTY_REGION
            table_name = f"{name.partition('.')[0]}.md"
            has_table = (self.directory / table_name).exists()
            table_link = f" [Table]({self._get_link(table_name, page)})." if has_table else ""
            return _format_figure(plot, self._get_link(name, page)) + table_link
        if name not in self.summaries:
            known_names = [CLAIMS_NAME, OVERVIEW_NAME, OVERVIEW_FIGURE, *self.summaries, *self.plots]
            raise create_unknown_name_error("table or figure", name, known_names)
        self._check_names(arguments, [name], "models", "datasets")
        summary = self._summarise_study(name, arguments) if arguments else self.summaries[name]
        if summary.scores.empty:
            return EMPTY_REGION
        link = self._get_link(f"{name}.md", page)
        return f"{_format_inline_table(build_brief_table(summary))} [Full table and notes]({link})."

    def _select_claims(self, arguments: list[str]) -> list[Summary]:
        """Return the studies in `arguments`, or all. If it names models, keep the questions that name no others."""
        study_names = [name for name in arguments if name in self.summaries] or list(self.summaries)
        model_names = [name for name in arguments if name not in self.summaries]
        self._check_names(model_names, study_names, "models")
        summaries = [self.summaries[name] for name in dict.fromkeys(study_names)]
        if not model_names:
            return summaries
        selected_summaries = []
        for summary in summaries:
            claims = summary.study.claims
            excluded_questions = {c.question for c in claims if c.model_names - {*model_names}}
            claims = [claim for claim in claims if claim.question not in excluded_questions]
            selected_summaries.append(replace(summary, study=summary.study.model_copy(update={"claims": claims})))
        return selected_summaries

    def _build_overviews(self, arguments: list[str]) -> list[Overview]:
        """Return the overviews of the ranked studies in `arguments`, or of MAIN_STUDIES, for its other names."""
        ranked_names = [name for name, summary in self.summaries.items() if summary.study.compares]
        study_names = [name for name in arguments if name in ranked_names] or list(MAIN_STUDIES)
        selected_names = [name for name in arguments if name not in ranked_names]
        self._check_names(selected_names, study_names, "models", "datasets")
        return build_overviews([self._summarise_study(name, selected_names) for name in study_names], selected_names)

    def _check_names(self, names: list[str], study_names: list[str], *keys: str) -> None:
        """Raise `InputError` unless each of `names` is listed under one of `keys` in one of the studies."""
        known_names = [item for name in study_names for key in keys for item in getattr(self.config.studies[name], key)]
        if unknown_names := [name for name in names if name not in known_names]:
            kind = " or ".join(key.removesuffix("s") for key in keys)
            raise create_unknown_name_error(kind, unknown_names[0], dict.fromkeys(known_names))

    def _summarise_study(self, name: str, selected_names: list[str]) -> Summary:
        """Return the summary of the study `name`, restricted to its models and datasets in `selected_names`, if any."""
        study, scores = self.config.studies[name], self.scores[self.scores["study"] == name]
        updates: dict[str, Any] = {"ensemble": bool((scores["model"] == ENSEMBLE).any())}
        if selected_names:
            # The reference and the ensemble belong to the whole study.
            updates = {"reference": None, "ensemble": False}
            for key, default in {"models": study.models, "datasets": study.datasets}.items():
                updates[key] = [item for item in dict.fromkeys(selected_names) if item in default] or default
        study = study.model_copy(update=updates)
        # An open study may have run on more than it lists, and captions must name only what is shown.
        is_shown = scores["dataset"].isin(study.datasets) & scores["model"].isin([row[0] for row in study.list_rows()])
        datasets = [self.config.known_datasets[dataset] for dataset in study.datasets]
        scores = scores[is_shown]
        scores[OUTDATED_COLUMN] = find_outdated_runs(scores, self.config, name)
        return Summary(name, study, datasets, scores, self.predictions)

    def _save_plot(self, file_name: str, plot: Plot | None) -> None:
        self.plots[file_name] = plot
        if plot:
            save_compact_png(plot.figure, self.directory / file_name)
        else:
            (self.directory / file_name).unlink(missing_ok=True)

    def _get_link(self, file_name: str, page: Path) -> str:
        return Path(relpath(self.directory / file_name, page.parent)).as_posix()


def _plot_study(summary: Summary) -> dict[str, Plot | None]:
    """Return the plots of `summary` by file name. A plot without data is None."""
    name, study = summary.name, summary.study
    if summary.scores.empty:
        return dict.fromkeys(f"{name}{kind}.png" for kind in ("", ".ranks", ".cost"))
    if study.vary:
        return {f"{name}.png": plot_sweep(summary, study.vary) if has_multiple_points(summary, study.vary) else None}
    if not study.compares:
        return {}
    rank_plot = plot_critical_difference(summary) if has_rank_test(study) else None
    cost_plot = plot_cost(summary, MIN_COST_ROW_SHARE)
    return {f"{name}.png": plot_scores(summary), f"{name}.ranks.png": rank_plot, f"{name}.cost.png": cost_plot}


def _format_figure(plot: Plot, link: str) -> str:
    caption = escape_markdown(plot.caption)
    return f"![{caption.partition('. ')[0]}]({link})\n\n{caption}"


def _format_inline_table(table: Table) -> str:
    return " ".join([format_blocks(table.blocks, with_headings=False), *map(escape_markdown, table.notes)])
