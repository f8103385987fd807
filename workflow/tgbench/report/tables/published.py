"""Measured and published accuracies, with the deviations from the published setup."""

from typing import Any

import pandas as pd

from tgbench.analysis.published import PUBLISHED_SEED_COUNT, PUBLISHED_VECTORS
from tgbench.analysis.summary import Summary
from tgbench.models.common.declaration import PAPER_ENCODER
from tgbench.report.notes import describe_provenance, describe_seed_counts, list_caveats
from tgbench.report.tables.table import Block, Table, create_empty_table, drop_constant_columns

TITLE = "Measured and published accuracy"
HEADER = ["Model", "Dataset", "Differs from the paper in", "Measured", "Published", "Difference"]
COLUMNS = ["study", "dataset", "model", "variant", "accuracy", "published_accuracy", "difference", "differs_in"]


def build_published_table(summaries: list[Summary]) -> Table:
    """Return a block for each of the ranked studies `summaries` that has both measured and published accuracies."""
    blocks, records = [], []
    notes = ["Test accuracy in percent. Published figures are quoted from the papers, and were not measured here."]
    for summary in summaries:
        data = summary.data_with_published
        datasets = {dataset.name: dataset for dataset in summary.datasets if dataset.name in set(data["dataset"])}
        rows = []
        for record in data.to_dict("records"):
            dataset = datasets[record["dataset"]]
            difference = round(record["accuracy"] - float(record["published_accuracy"]), 3)
            deviations = _find_deviations(record, dataset.get_caveat(summary.study.split))
            values = [f"{record['accuracy']:.2f}", record["published_accuracy"], f"{difference:+.2f}"]
            rows.append([summary.rows[record["row"]].label, dataset.heading, ", ".join(deviations), *values])
            details = "; ".join(f"{key}: {value}" for key, value in deviations.items())
            records.append(record | {"study": summary.name, "difference": difference, "differs_in": details})
        if rows:
            seed_counts = describe_seed_counts(summary.scores, summary.repetition_name)
            caption = " ".join([seed_counts, *describe_provenance(data)])
            block = Block(summary.name, summary.title, HEADER, rows, 3, caption)
            blocks.append(drop_constant_columns(block, HEADER[1:3]))
            notes += [f"{summary.title}. {c}" for c in list_caveats(([*datasets.values()], summary.study.split))]
    notes.append(f"The papers used {PUBLISHED_VECTORS}, {PAPER_ENCODER} and {PUBLISHED_SEED_COUNT} seeds.")
    if not blocks:
        return create_empty_table(TITLE, COLUMNS)
    return Table(TITLE, blocks, notes, pd.DataFrame(records, columns=COLUMNS))


def _find_deviations(record: dict[str, Any], caveat: str) -> dict[str, str]:
    """Return each condition of `record` that differs from the paper's, with its value."""
    deviations = {
        "vectors": record["vectors"] != PUBLISHED_VECTORS and record["vectors"],
        "encoder": record["encoder"] != PAPER_ENCODER and record["encoder"],
        "split": caveat,
        "seeds": record["seeds"] != PUBLISHED_SEED_COUNT and f"{record['seeds']}, not {PUBLISHED_SEED_COUNT}",
        "settings": record["settings"],
        "design": record["model"] == "sthgn-style" and "our own, since STHGN's is not public",
    }
    return {key: value for key, value in deviations.items() if value}
