"""An evaluation of a saved model as sentences and tables."""

from tgbench.report.notes import format_count
from tgbench.report.tables.errors import build_class_block
from tgbench.report.tables.table import Block
from tgbench.toolkit.evaluation.scores import Evaluation, Score

MAX_CONFUSION_COUNT, MAX_NAMED_LABEL_COUNT = 10, 5


def describe_evaluation(evaluation: Evaluation, keep_seen: bool) -> list[str]:
    """Return the scores, and what was left out of them. `keep_seen` is the argument that `evaluate` was given."""
    lines = [
        f"Accuracy on {format_count(evaluation.row_count, 'row')}: {_format_score(evaluation.accuracy)}. "
        f"Always predicting the largest class gives {evaluation.majority_accuracy:.1f}%.",
        f"Macro-F1: {_format_score(evaluation.macro_f1)}.",
    ]
    if evaluation.seen_count is None:
        lines.append(
            "The model does not record its training texts. If any are among these rows, the scores are inflated."
        )
    elif evaluation.seen_count:
        effect = "They are included, so the scores are inflated" if keep_seen else "They are left out"
        lines.append(f"Rows that the model was trained on: {evaluation.seen_count:,}. {effect}.")
    if evaluation.similar_count:
        lines.append(
            f"Scored rows that differ from a training row only in punctuation or numbers: "
            f"{evaluation.similar_count:,}. If they are copies of it, the scores are inflated."
        )
    if evaluation.seen_unlabelled_count:
        lines.append(
            f"Scored rows that were unlabelled in the training file: {evaluation.seen_unlabelled_count:,}. "
            "New texts may score slightly lower."
        )
    if unknown_labels := list(evaluation.unknown_labels.items()):
        names = ", ".join(f"{label!r} ({count:,})" for label, count in unknown_labels[:MAX_NAMED_LABEL_COUNT])
        names += " and others" if unknown_labels[MAX_NAMED_LABEL_COUNT:] else ""
        lines.append(
            "Rows with a label that the model never saw, which count as errors: "
            f"{sum(evaluation.unknown_labels.values()):,}, of {names}."
        )
    if evaluation.blank_count:
        lines.append(f"Rows without a label or a text, which are left out: {evaluation.blank_count:,}.")
    return lines


def build_evaluation_blocks(evaluation: Evaluation) -> list[Block]:
    """Return the tables of classes, confusions, calibration and coverage. One without rows is left out."""
    confusion_rows = [
        [row.label, row.predicted, f"{row.rows:,}"] for row in evaluation.confusions[:MAX_CONFUSION_COUNT].itertuples()
    ]
    calibration_rows = [
        [f"{row.low:.1f} to {row.high:.1f}", f"{row.rows:,}", f"{100 * row.confidence:.1f}", f"{row.accuracy:.1f}"]
        for row in evaluation.calibration.itertuples()
    ]
    coverage_rows = [
        [f"{row.min_confidence:g}", f"{row.coverage:.1f}", f"{row.precision:.1f}", f"{row.low:.1f} to {row.high:.1f}"]
        for row in evaluation.coverage.itertuples()
    ]
    blocks = [
        build_class_block(evaluation.classes.set_index("label")),
        Block("confusions", "The most frequent confusions", ["Label", "Predicted", "Rows"], confusion_rows, 2),
        Block(
            "calibration",
            f"Calibration: the confidence is off by {evaluation.calibration_error:.1f} points on average",
            ["Confidence", "Rows", "Mean confidence (%)", "Accuracy (%)"],
            calibration_rows,
        ),
        Block(
            "coverage",
            "Coverage against precision",
            ["--min-confidence", "Rows labelled (%)", "Correct among them (%)", "95% interval"],
            coverage_rows,
        ),
    ]
    return [block for block in blocks if block.rows]


def _format_score(score: Score) -> str:
    return f"{score.value:.1f}% (95% interval {score.low:.1f} to {score.high:.1f})"
