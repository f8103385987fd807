"""The short page that `tgbench compare` writes about a user's file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from tgbench.analysis.audit import audit_datasets
from tgbench.analysis.claims import evaluate_claims
from tgbench.analysis.error_analysis import ErrorAnalysis, analyse_errors
from tgbench.analysis.ranking import rank_rows
from tgbench.analysis.results import Results
from tgbench.analysis.rows import Row
from tgbench.analysis.summary import Summary
from tgbench.report.findings import describe_comparison, describe_verdict
from tgbench.report.notes import describe_provenance, format_count
from tgbench.report.outputs import PAGE_FILE
from tgbench.report.page import render_page
from tgbench.report.tables.provenance import build_failures_block
from tgbench.report.tables.ranking import build_ranking_block
from tgbench.report.tables.table import Block, drop_constant_columns

TEMPLATE_PATH = Path(__file__).with_name("page.html")
MAX_NAMED_CLASS_COUNT = 5


@dataclass(frozen=True)
class Conclusion:
    """The findings and warnings, as sentences, on `best_row`, whose model is saved."""

    best_row: Row
    errors: ErrorAnalysis
    findings: list[str]
    warnings: list[str]


def build_conclusion(results: Results, summary: Summary, best_row: Row, is_correct: np.ndarray | None) -> Conclusion:
    """Describe the expected scores of `best_row` on the one dataset of `summary`, and what limits them.

    The expected accuracy is the mean of `is_correct` [random rows], or without it that of the cross-validation.
    """
    (dataset,) = summary.datasets
    record, ranking = summary.get_records(dataset)[best_row.index], rank_rows(summary)
    errors = analyse_errors(results, summary, best_row, dataset)
    largest_class, half_width = errors.classes.index[0], record["accuracy_ci95"]
    low, high = max(0, record["accuracy"] - half_width), min(100, record["accuracy"] + half_width)
    findings = [
        f"Chosen model: {best_row.label}. Expect about {record['accuracy']:.1f}% accuracy on new texts like these "
        f"(95% interval {low:.1f} to {high:.1f}), and {record['macro_f1']:.1f}% macro-F1.",
        f"Always predicting the largest class, {largest_class!r}, gives {record['majority_accuracy']:.1f}% accuracy "
        f"and {record['majority_macro_f1']:.1f}% macro-F1.",
    ]
    warnings = []
    if is_correct is not None:
        # Wilson's interval is too narrow for a few rows at a high accuracy.
        interval = binomtest(int(is_correct.sum()), len(is_correct)).proportion_ci(method="exact")
        findings = [
            f"Chosen model: {best_row.label}. Expect about {100 * is_correct.mean():.1f}% accuracy on new texts "
            f"like these (95% interval {100 * interval.low:.1f} to {100 * interval.high:.1f}), as measured "
            f"on {format_count(len(is_correct), 'random row')} among the labelled ones."
        ]
        warnings.append(
            "The other labelled rows are not a random sample, because `suggest` selected them. The cross-validated "
            "scores rank the models, but do not estimate their scores on new texts."
        )
    other_rows = [summary.rows[index] for index in ranking.index if index != best_row.index]
    # The claim compares the variants of the best model.
    if comparison := describe_comparison(summary, best_row, [row for row in other_rows if row.model != best_row.model]):
        findings.append(comparison)
    if ranking.index[0] != best_row.index:
        findings.append(f"{other_rows[0].label} ranks first, but cannot label new text or did not finish every fold.")
    for result in evaluate_claims(summary):
        answer = describe_verdict(result)
        findings.append(f"{result.question} {answer[0].upper()}{answer[1:]}.")

    # Random predictions with the class frequencies have a macro-F1 of 1 / classes, above the majority baseline's.
    chance_macro_f1 = 100 / (errors.classes["rows"] > 0).sum()
    if low <= record["majority_accuracy"] and record["macro_f1"] - record["macro_f1_ci95"] <= chance_macro_f1:
        warnings.append("The chosen model is not shown to be better than guessing without reading the text.")
    if zero_recall_classes := errors.classes.index[
        (errors.classes["recall"] == 0) & (errors.classes["rows"] > 0)
    ].tolist():
        names = ", ".join(map(repr, zero_recall_classes[:MAX_NAMED_CLASS_COUNT]))
        names += (
            f" and {len(zero_recall_classes) - MAX_NAMED_CLASS_COUNT} more"
            if zero_recall_classes[MAX_NAMED_CLASS_COUNT:]
            else ""
        )
        warnings.append(f"It found no text of {names} in any fold. Label more examples before relying on it for those.")
    return Conclusion(best_row, errors, findings, warnings)


def render_compare_page(
    results: Results, summary: Summary, conclusion: Conclusion, predicted_labels: Sequence[str], next_command: str
) -> str:
    """Return the page as HTML, to be saved in the root of the workspace.

    Args:
        results: The comparison's runs.
        summary: Its one study, on one dataset.
        conclusion: The result of `build_conclusion`.
        predicted_labels: The saved model's label for each row that had none.
        next_command: The shell command that labels a new file.
    """
    (dataset,) = summary.datasets
    fold_count = summary.get_protocol(dataset).folds or 1
    repeat_count = len(conclusion.errors.seeds) // fold_count
    repeat_clause = f", run {repeat_count} times with different folds" if repeat_count > 1 else ""
    row_count = conclusion.errors.classes["rows"].sum()
    notes = [
        f"Scores are from {fold_count}-fold cross-validation on {row_count:,} labelled rows{repeat_clause}. "
        "The predictions of all folds are pooled.",
        "Macro-F1 gives every class the same weight, so a model cannot rank first by ignoring a rare class.",
        "The chosen model's score is slightly optimistic, because it was chosen for it.",
        *(
            ["The class names were in the training rows of every fold, and never scored."]
            if dataset.class_names
            else []
        ),
        *_describe_audit(audit_datasets(results).iloc[0]),
        *describe_provenance(summary.scores),
    ]
    return render_page(
        TEMPLATE_PATH,
        name=dataset.heading,
        findings=conclusion.findings,
        warnings=conclusion.warnings,
        errors=conclusion.errors,
        failures=build_failures_block(results),
        ranking=build_ranking_block(summary),
        shares=_build_share_block(conclusion.errors.classes["rows"], predicted_labels),
        next_command=next_command,
        notes=notes,
        full_report=f"results/{results.plan.config.name}/{PAGE_FILE}",
    )


def render_unranked_page(
    name: str, finding: str, warnings: list[str], classes: list[str], predicted_labels: Sequence[str], next_command: str
) -> str:
    """Return the page for a model that was fitted on class names, without a comparison.

    Args:
        name: The name of the user's file.
        finding: The sentence that names the model.
        warnings: Why nothing was scored, and what to do next.
        classes: The model's classes.
        predicted_labels: Its label for each row that had none.
        next_command: The shell command that labels a new file.
    """
    shares = _build_share_block(pd.Series(0, classes), predicted_labels)
    return render_page(
        TEMPLATE_PATH,
        name=name,
        findings=[finding],
        warnings=warnings,
        errors=None,
        shares=shares and drop_constant_columns(shares),
        next_command=next_command,
    )


def _build_share_block(label_counts: pd.Series, predicted_labels: Sequence[str]) -> Block | None:
    if not predicted_labels:
        return None
    counts = Counter(predicted_labels)
    # A class that has only a name may be predicted too.
    label_counts = label_counts.reindex(list(dict.fromkeys([*label_counts.index, *counts])), fill_value=0)
    rows = [
        [
            name,
            "" if pd.isna(share) else f"{share:.1f}",
            f"{100 * counts[name] / counts.total():.1f}",
            f"{counts[name]:,}",
        ]
        for name, share in (100 * label_counts / label_counts.sum()).items()
    ]
    header = ["Class", "Share of the labels (%)", "Share of the predictions (%)", "Predicted rows"]
    return Block("shares", f"Predictions for {format_count(counts.total(), 'blank row')}", header, rows)


def _describe_audit(audit: pd.Series) -> list[str]:
    notes = list(audit["notes"])
    if count := audit["near_duplicate_texts"]:
        leaked_row_count = audit["near_duplicate_test_rows"]
        effect = (
            f"{leaked_row_count:,} cross the first fold"
            if leaked_row_count
            else "each stays in the same fold as its original"
        )
        notes.append(f"Near copies of other texts: {count:,}; {effect}.")
    if count := audit["conflicting_texts"]:
        notes.append(f"Texts that occur with two different labels: {count:,}.")
    return notes
