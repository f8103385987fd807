"""The audit of the datasets as a table."""

import pandas as pd

from tgbench.analysis.summary import Summary
from tgbench.report.notes import describe_audited_leaks
from tgbench.report.tables.table import Block, Table, create_empty_table, drop_constant_columns

TITLE = "Audit"
CLASS_HEADINGS = {
    "classes": "Classes",
    "smallest_train_class": "Smallest class in training",
    "largest_train_class": "Largest",
    "majority_test_percent": "Largest class in test (%)",
    "vector_coverage_percent": "Words with a vector (%)",
}
DUPLICATE_HEADINGS = {
    "test_rows": "Test rows",
    "leaked_training_rows": "Training rows left out",
    "repeated_test_rows": "Repeated test rows",
    "near_duplicate_test_rows": "Near copies of training texts",
    "near_duplicate_texts": "Near copies in all",
    "conflicting_texts": "Texts with two labels",
}
NOTES = [
    "A training row is left out if it is a copy of a test text. The other columns count only the rows that remain.",
    "A test row is repeated if its text, apart from case and spacing, is among the training or validation texts.",
    'A near copy differs from another text only in punctuation, a marker such as "Re:", an identifier or a few words.',
    "Words are counted with their repeats, after cleaning. Vectors derived from an encoder cover every word.",
]


def build_audit_table(audit: pd.DataFrame, summaries: list[Summary]) -> Table:
    """Return the table of `audit`, the result of `audit_datasets`, for the ranked studies `summaries`."""
    if audit.empty:
        return create_empty_table(TITLE, ["dataset", "split", "seed", *CLASS_HEADINGS, *DUPLICATE_HEADINGS])
    titles = {dataset.name: dataset.heading for summary in summaries for dataset in summary.datasets}
    records = audit.to_dict("records")
    unit = "fold" if all(summary.repetition_name == "fold" for summary in summaries) else "seed"

    def build_block(name: str, headings: dict[str, str]) -> Block:
        rows = [
            [titles[r["dataset"]], r["split"], *("" if pd.isna(r[key]) else f"{r[key]:,}" for key in headings)]
            for r in records
        ]
        header = ["Dataset", "Split", *headings.values()]
        return drop_constant_columns(
            Block(name, f"{name.capitalize()}, in the first {unit}", header, rows, 2), ["Split"]
        )

    blocks = [build_block("classes", CLASS_HEADINGS), build_block("duplicates", DUPLICATE_HEADINGS)]
    blocks += filter(None, map(_build_unrepeated_block, summaries))
    warnings = [f"{titles[record['dataset']]}: {note}" for record in records for note in record["notes"]]
    notes = dict.fromkeys([*NOTES, *describe_audited_leaks(audit, titles), *warnings])
    return Table(TITLE, blocks, list(notes), audit.drop(columns="notes"))


def _build_unrepeated_block(summary: Summary) -> Block | None:
    def format_cell(runs: pd.DataFrame) -> str:
        unrepeated, overall = runs["unrepeated_accuracy"].mean(), runs["accuracy"].mean()
        return "" if pd.isna(unrepeated) else f"{unrepeated:.2f} ({unrepeated - overall:+.2f})"

    scores = summary.scores
    affected_names = set(scores["dataset"][scores["unrepeated_accuracy"] != scores["accuracy"]])
    datasets = [dataset for dataset in summary.datasets if dataset.name in affected_names]
    rows = [[row.label, *(format_cell(row.get_runs(d)) for d in datasets)] for row in summary.rows if len(row.runs)]
    heading = f"{summary.title}: accuracy on the unrepeated test rows (change from all rows)"
    header = ["Model", *(dataset.heading for dataset in datasets)]
    return Block(f"unrepeated-{summary.name}", heading, header, rows) if datasets else None
