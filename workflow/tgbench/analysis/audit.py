"""Auditing datasets for class imbalance, duplicates, conflicting labels and words without vectors."""

from collections import Counter
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tgbench.analysis.results import Results
from tgbench.features.vectors import WordVectors
from tgbench.steps.corpus import Split, read_column
from tgbench.steps.runs import Run


class LeakCounts(NamedTuple):
    """The rows that a split leaves out of training because they duplicate a test text."""

    leaked_training_rows: int
    leaked_unlabelled_rows: int
    shipped_training_rows: int
    """The labelled rows outside the corpus's own test part, which include `leaked_training_rows`."""


def audit_datasets(results: Results) -> pd.DataFrame:
    """Audit the first finished seed's split of each dataset that a study ranks models on.

    Returns:
        The records of tables/audit.csv, one for each dataset and split, with the additional column `notes`: the
        reader's warnings about the file.
    """
    runs: dict[tuple[str, str], list[Run]] = {}
    for cell in [*results.finished, *results.reused]:
        if (study := results.plan.studies[cell.study]).compares:
            runs.setdefault((cell.run.dataset, study.split), []).append(cell.run)
    records = []
    for (dataset, split), split_runs in runs.items():
        run = min(split_runs, key=lambda run: (run.split.seed, run.vectors is None))
        records.append({"dataset": dataset, "split": split, "seed": run.split.seed, **_audit_split(results, run)})
    return pd.DataFrame(records)


def count_study_leaks(results: Results, study_name: str) -> dict[str, LeakCounts]:
    """Count the leaks in the split of the first finished run of the study `study_name`, by dataset name."""
    cells = [cell for cell in [*results.finished, *results.reused] if cell.study == study_name]
    splits = {cell.run.dataset: cell.run.split for cell in sorted(cells, key=lambda cell: cell.run.split.seed)[::-1]}
    return {dataset: _count_leaks(results, split) for dataset, split in splits.items()}


def _count_leaks(results: Results, split: Split) -> LeakCounts:
    corpus, protocol = results.load_corpus(split.corpus), split.protocol
    corpus = corpus.assign(role=results.load_roles(split))[: len(corpus) - split.corpus.class_name_count]
    is_labelled, is_shipped_test = corpus["label"] != "", corpus["shipped"] == "test"
    is_test = (corpus["role"] == "test") | (is_shipped_test & is_labelled & (protocol.test == "shipped"))
    group_ids = corpus["group_id" if protocol.group_near_duplicates else "text_id"]
    is_leaked = (corpus["role"] == "unused") & ~is_shipped_test & group_ids.isin(group_ids[is_test])
    is_leaked &= protocol.keep_repeats_together
    masks = (is_leaked & is_labelled, is_leaked & ~is_labelled, is_labelled & ~is_shipped_test)
    return LeakCounts(*(int(mask.sum()) for mask in masks))


def _audit_split(results: Results, run: Run) -> dict[str, Any]:
    corpus, roles = results.load_corpus(run.split.corpus), results.load_roles(run.split)
    is_test, is_training = roles == "test", np.isin(roles, ["train", "validation"])
    labelled = corpus[is_test | is_training]
    train_sizes, test_sizes = (corpus["label"][roles == role].value_counts() for role in ("train", "test"))
    is_repeated = results.find_repeated_rows(run.split)
    has_near_duplicate = corpus["group_id"].isin(corpus["group_id"][is_training]).to_numpy()
    return {
        "classes": labelled["label"].nunique(),
        "smallest_train_class": train_sizes.min(),
        "largest_train_class": train_sizes.max(),
        "majority_test_percent": round(100 * test_sizes.max() / test_sizes.sum(), 1),
        "repeated_test_rows": is_repeated[is_test].sum(),
        "conflicting_texts": (labelled.groupby("text_id")["label"].nunique() > 1).sum(),
        "vector_coverage_percent": _compute_vector_coverage(results, run),
        "test_rows": is_test.sum(),
        "near_duplicate_texts": labelled["text_id"].nunique() - labelled["group_id"].nunique(),
        "near_duplicate_test_rows": (has_near_duplicate & ~is_repeated)[is_test].sum(),
        **_count_leaks(results, run.split)._asdict(),
        "notes": corpus.attrs.get("notes", []),
    }


def _compute_vector_coverage(results: Results, run: Run) -> float:
    if not run.vectors or not results.workspace.get_path(run.vectors).exists():
        return np.nan
    counts = Counter(chain.from_iterable(read_column(results.workspace.ensure_output(run.words), "words")))
    has_vector = WordVectors.load(results.workspace.get_path(run.vectors)).lookup(list(counts)).any(axis=1)
    return round(100 * float(np.average(has_vector, weights=list(counts.values()))), 1) if counts else np.nan
