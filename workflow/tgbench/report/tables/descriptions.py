"""The two tables that need no training: the corpora, and what each model can do."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from tgbench.analysis.published import CITATIONS, get_published_value
from tgbench.models.common import registry
from tgbench.report.notes import list_caveats
from tgbench.report.tables.table import NOT_RUN, SETTING_NAMES, Block, Table, drop_constant_columns
from tgbench.steps.base import Workspace
from tgbench.steps.corpus import read_column
from tgbench.studies.plan import CorpusSummary, Plan

STATISTICS = {
    "documents": "Documents",
    "train": "Train",
    "test": "Test",
    "classes": "Classes",
    "mean_length": "Mean length",
    "max_length": "Max length",
}
ROLES = ("train", "validation", "test", "unlabelled")
CAPABILITIES = {"word_order": "Word order", "graph": "Graph", "inductive": "Inductive"}
PUBLISHED_MARKS = {"1": "yes", "0": "no", "": ""}


def build_corpora_table(name: str, plan: Plan, workspace: Workspace) -> Table:
    """Return the measured and published statistics, and the split sizes, of the datasets of the study `name`."""
    study = plan.studies[name]
    summaries = [plan.get_corpus_summary(dataset) for dataset in study.datasets]
    records, text_rows, split_rows = [], [], []
    for summary in summaries:
        dataset, title = summary.dataset, summary.dataset.heading
        measured, role_counts = _measure_corpus(summary, workspace)
        published = {key: get_published_value("corpora", key, dataset.name).value for key in STATISTICS}
        records.append({"dataset": dataset.name, **measured, **{f"published_{k}": v for k, v in published.items()}})
        text_rows.append([title, "measured", *(_format_number(measured.get(key)) for key in STATISTICS)])
        if any(published.values()):
            text_rows.append([title, "published", *(_format_number(pd.to_numeric(v)) for v in published.values())])
        split_rows += [
            [title, split, *(f"{counts[role]:,}" for role in ROLES)] for split, counts in role_counts.items()
        ]

    blocks = [
        Block("texts", "Texts", ["Dataset", "Figures", *STATISTICS.values()], text_rows, 2),
        Block("splits", "Splits", ["Dataset", "Split", *map(str.capitalize, ROLES)], split_rows, 2),
    ]
    notes = ["Under Texts, Train includes validation, and lengths are words after cleaning, over the whole corpus."]
    if len(text_rows) > len(summaries):
        notes.append(f"Published figures are quoted from {CITATIONS['A']}, Table 2, and were not measured here.")
    notes += list_caveats(([summary.dataset for summary in summaries], "supervised"))
    blocks = [drop_constant_columns(block, ["Figures", "Split", "Unlabelled"]) for block in blocks if block.rows]
    return Table(study.title or name, blocks, notes, pd.DataFrame(records).convert_dtypes())


def build_capabilities_table(name: str, plan: Plan) -> Table:
    """Return what each model of the study `name` uses, beside the published marks."""
    study = plan.studies[name]
    records, rows = [], []
    for model in study.models:
        card = registry.get_card(model)
        test_text = card.settings(**plan.config.settings.get(model, {})).test_text
        declared = {"word_order": card.word_order, "graph": card.graph, "inductive": test_text != "in_training"}
        cells = {}
        for key in CAPABILITIES:
            cells[key] = "yes" if declared[key] else "no"
            cells[f"published_{key}"] = PUBLISHED_MARKS[get_published_value("capabilities", key, model=model).value]
        records.append({"model": model, "test_text": test_text, **cells})
        rows.append([card.title, SETTING_NAMES[test_text], *cells.values()])
    header = ["Model", "Setting", *(label for title in CAPABILITIES.values() for label in (title, "published"))]
    notes = [
        "Word order: the words are read as a sequence. Inductive: trained without the test texts.",
        f"Published marks are quoted from {CITATIONS['A']}, Table 1.",
    ]
    block = drop_constant_columns(Block("models", "", header, rows, len(header)), ["Setting"])
    return Table(study.title or name, [block], notes, pd.DataFrame(records))


def _measure_corpus(summary: CorpusSummary, workspace: Workspace) -> tuple[dict[str, Any], dict[str, Counter[str]]]:
    """Return the corpus statistics and each split's role counts. Both are empty if a step's output is missing."""
    corpus = summary.words.tokens.corpus
    if not all(workspace.get_path(step).exists() for step in (corpus, summary.words, *summary.splits.values())):
        return {}, {}
    lengths = [len(words) for words in read_column(workspace.get_path(summary.words), "positions")]
    role_counts = {
        name: Counter(read_column(workspace.get_path(split), "role")) for name, split in summary.splits.items()
    }
    supervised_counts = role_counts.get("supervised", Counter())
    return {
        "documents": len(lengths),
        "train": supervised_counts["train"] + supervised_counts["validation"],
        "test": supervised_counts["test"],
        "classes": len(set(read_column(workspace.get_path(corpus), "label")) - {""}),
        "mean_length": round(float(np.mean(lengths)), 2),
        "max_length": max(lengths),
    }, role_counts


def _format_number(value: float | None) -> str:
    if value is None:
        return NOT_RUN
    return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"
