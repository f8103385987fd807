"""The output of `compare`: the saved model, the labelled rows, the label issues and the page."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tgbench.analysis.ranking import rank_rows
from tgbench.analysis.results import Results
from tgbench.analysis.summary import Summary
from tgbench.corpus.row_values import join_text, parse_label_cell
from tgbench.errors import TrainingError
from tgbench.files import write_atomically, write_text
from tgbench.models.common import registry
from tgbench.report.notes import format_count
from tgbench.report.outputs import PAGE_FILE
from tgbench.studies.cell import Cell
from tgbench.toolkit.classifier import TextClassifier
from tgbench.toolkit.comparison.directory import LABEL_ISSUES_FILE, MODEL_DIRECTORY, get_labelled_file_name
from tgbench.toolkit.comparison.page import build_conclusion, render_compare_page, render_unranked_page
from tgbench.toolkit.comparison.sample import score_random_rows
from tgbench.toolkit.labelling.label_issues import find_issues_in_folds
from tgbench.toolkit.labelling.row_export import export_rows
from tgbench.toolkit.outputs import lock_output
from tgbench.toolkit.tables.labelled_file import LabelledFile
from tgbench.toolkit.tables.predicted_rows import NO_PREDICTION, Batch, Prediction, predict_texts, write_predictions

SCORE_DECIMALS = 4
log = logging.getLogger(__name__)


def select_best_cell(summary: Summary, results: Results) -> Cell:
    """Return a run in `results` of the best-ranked model that finished every fold and can label new text."""
    for index in rank_rows(summary).index:
        row = summary.rows[index]
        if len(row.runs) == len(results.plan.config.seeds) and registry.get_card(row.model).labels_new_text:
            return next(cell for cell in results.finished if cell.row_name == row.name)
    raise TrainingError("No model that can label new text finished every fold.")


def write_outputs(file: LabelledFile, summary: Summary, results: Results, escape_formulas: bool) -> list[str]:
    """Fit the best model on all labels, and write it, the report, the label issues and the labelled rows.

    Args:
        file: The labelled rows.
        summary: The first result of `cross_validate_models`.
        results: Its second result, whose workspace is the output directory.
        escape_formulas: Passed to `write_table`.

    Returns:
        The findings and the paths of the outputs, as lines for the terminal.
    """
    output_directory = results.workspace.root
    best_cell = select_best_cell(summary, results)
    run, config = best_cell.run, results.plan.config
    log.info(f"Fitting {best_cell.row_name} on all {(file.labels != '').sum():,} labels.")
    embeddings = run.embeddings.read(results.workspace)[0] if run.embeddings else None
    model = TextClassifier(run.model, settings=run.settings.model_dump(), encoder=config.encoder, device=config.device)
    predictions = _fit_and_predict(file, model, embeddings)

    runs = [cell.run for cell in results.finished if cell.row_name == best_cell.row_name]
    issues = find_issues_in_folds(list(map(results.load_predictions, runs)))
    is_correct = score_random_rows(file, model, embeddings)
    findings = write_page(
        summary, results, best_cell, _list_predicted_labels(file, predictions), len(issues), is_correct
    )
    _write_label_issues(file, issues, output_directory, escape_formulas)
    return findings + _save_model(file, model, best_cell.row_name, predictions, output_directory, escape_formulas)


def write_unranked_outputs(
    file: LabelledFile, model: TextClassifier, reason: str, output_directory: Path, escape_formulas: bool
) -> list[str]:
    """Fit `model` on class names and too few labels to score it, and write it, the report and the labelled rows.

    Args:
        file: The rows and the class names.
        model: The unfitted classifier.
        reason: The sentence that says why no model was ranked.
        output_directory: The value of `--out`.
        escape_formulas: Passed to `write_table`.

    Returns:
        The findings and the paths of the outputs, as lines for the terminal.
    """
    log.info(f"Fitting {model.model} on {len(file.class_names or ()):,} class names.")
    predictions = _fit_and_predict(file, model, None)
    warnings = [
        reason,
        "The accuracy of the saved model is unknown, and its confidences are not calibrated.",
        "Label the rows that `tgbench suggest` selects, and then run `compare` again with the same --class-names.",
    ]
    page = render_unranked_page(
        file.path.name,
        f"{model.name_} was fitted on the class names, without a comparison.",
        warnings,
        model.classes_.tolist(),
        _list_predicted_labels(file, predictions),
        _format_predict_command(output_directory, model.model),
    )
    write_text(output_directory / PAGE_FILE, page)
    (output_directory / LABEL_ISSUES_FILE).unlink(missing_ok=True)  # From a comparison that is being overwritten.
    return warnings + _save_model(file, model, model.name_, predictions, output_directory, escape_formulas)


def write_page(
    summary: Summary,
    results: Results,
    best_cell: Cell,
    predicted_labels: Sequence[str],
    issue_count: int,
    is_correct: np.ndarray | None = None,
) -> list[str]:
    """Write report.html in the comparison's directory.

    Args:
        summary: The comparison.
        results: Its runs.
        best_cell: The result of `select_best_cell`.
        predicted_labels: The saved model's label for each blank row.
        issue_count: The number of rows in LABEL_ISSUES_FILE.
        is_correct: The result of `score_random_rows`.

    Returns:
        The page's findings and warnings, for the terminal.
    """
    output_directory, config = results.workspace.root, results.plan.config
    best_row = next(row for row in summary.rows if row.name == best_cell.row_name)
    conclusion = build_conclusion(results, summary, best_row, is_correct)
    if issue_count:
        conclusion.findings.append(
            f"{format_count(issue_count, 'label')} may be wrong: see {output_directory / LABEL_ISSUES_FILE}."
        )
    source = dict(zip(config.model_names, config.models, strict=True)).get(best_cell.run.model, "")
    command = _format_predict_command(output_directory, source)
    write_text(
        output_directory / PAGE_FILE, render_compare_page(results, summary, conclusion, predicted_labels, command)
    )
    return [*conclusion.findings, *conclusion.warnings]


def _format_predict_command(output_directory: Path, model_source: str) -> str:
    command = ["tgbench", "predict", str(output_directory / MODEL_DIRECTORY), "new.csv", "--out", "predicted.csv"]
    return shlex.join(command + (["--model", model_source] if model_source.endswith(".py") else []))


def _fit_and_predict(file: LabelledFile, model: TextClassifier, embeddings: np.ndarray | None) -> dict[str, Prediction]:
    """Fit `model` on `file`, and return its prediction for each unlabelled text."""
    file.fit_classifier(model, embeddings)
    texts = file.unlabelled_texts
    return predict_texts(model, texts.tolist(), None if embeddings is None else embeddings[texts.index])


def _list_predicted_labels(file: LabelledFile, predictions: dict[str, Prediction]) -> list[str]:
    return [str(predictions[text][0]) for text in file.unlabelled_texts]


def _write_label_issues(
    file: LabelledFile, issues: pd.DataFrame, output_directory: Path, escape_formulas: bool
) -> None:
    columns = {"suggested": issues["suggested"].tolist(), "score": issues["score"].round(SCORE_DECIMALS).tolist()}
    export_rows(file, issues.index.tolist(), columns, output_directory / LABEL_ISSUES_FILE, escape_formulas)


def _save_model(
    file: LabelledFile,
    model: TextClassifier,
    model_name: str,
    predictions: dict[str, Prediction],
    output_directory: Path,
    escape_formulas: bool,
) -> list[str]:
    """Write `model`, and `file` with `predictions` on its blank rows. Return the lines that give their paths."""
    table, text_count = file.open_table(), len(file.text_columns)
    text_indices, label_indices = table.column_indices[:text_count], table.column_indices[text_count:]

    def predict_batch(batch: Batch) -> list[Prediction]:
        return [
            NO_PREDICTION
            if any(parse_label_cell(row[index], file.read_options.unlabelled, location) for index in label_indices)
            else predictions.get(join_text((row[index] for index in text_indices), location), NO_PREDICTION)
            for location, row in batch
        ]

    output_path = output_directory / get_labelled_file_name(file)
    # The labelled file is committed last, so that a failure while saving leaves a comparison that can be resumed.
    with lock_output(output_path), write_atomically(output_path) as temporary_path:
        write_predictions(table, predict_batch, model, temporary_path, escape_formulas)
        model.save(output_directory / MODEL_DIRECTORY, overwrite=True)
    return [
        f"Saved {model_name} in {output_directory / MODEL_DIRECTORY}.",
        f"Labelled {len(file.unlabelled_texts):,} blank rows in {output_path}.",
        f"Report: {output_directory / PAGE_FILE}",
    ]
