"""An error analysis as tables."""

import pandas as pd

from tgbench.analysis.error_analysis import ErrorAnalysis
from tgbench.report.tables.table import Block

MAX_TEXT_LENGTH = 300


def build_class_block(classes: pd.DataFrame) -> Block:
    """Return the precision, recall and F1 of each class. `classes` is as `score_classes` returns it."""
    rows = [
        [name, *(f"{record[column]:.1f}" for column in ("precision", "recall", "f1")), f"{record['rows']:,}"]
        for name, record in classes.to_dict("index").items()
    ]
    return Block("classes", "Scores by class", ["Class", "Precision (%)", "Recall (%)", "F1 (%)", "Test rows"], rows)


def build_error_block(analysis: ErrorAnalysis) -> Block | None:
    """Return the most confident errors with their texts. None if there is no error."""
    rows = [
        [_truncate_text(error["text"]), error["label"], error["predicted"], f"{100 * error['confidence']:.1f}"]
        for error in analysis.errors.to_dict("records")
    ]
    header = ["Text", "Label", "Predicted", "Confidence (%)"]
    return Block("errors", "The most confident errors", header, rows, 3) if rows else None


def _truncate_text(text: str) -> str:
    return text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]}…"
