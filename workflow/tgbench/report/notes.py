"""The sentences under a table or figure: how its numbers were measured, and what limits comparing them."""

import json
import re

import pandas as pd

from tgbench.analysis.audit import LeakCounts
from tgbench.analysis.metrics import get_primary_metric
from tgbench.analysis.rows import OUTDATED_MARK
from tgbench.analysis.score_file import RECORDED_SOURCE, has_outdated_runs
from tgbench.analysis.summary import Summary
from tgbench.analysis.verdicts import Interval
from tgbench.models.common import registry
from tgbench.studies.dataset import Dataset

SETTING_NOTES = {
    "in_training": "Transductive: the test texts, without labels, were part of training.",
    "at_prediction": "Batch-inductive: trained without the test texts, which then informed each other's labels.",
}
METHOD_NOTE = "Intervals and verdicts are paired by {0}, and account for both the {0}s and the finite test sample."
UPPER_BOUND_NOTE = (
    "Some runs have no per-text predictions. Where no seed has them for both models, the test is conservative, as if "
    "the two disagreed on as many texts as their accuracies allow."
)
OUTDATED_NOTE = f"{OUTDATED_MARK}: has runs of an older revision than the current code's."


def list_table_notes(summary: Summary) -> list[str]:
    """Return the notes under a study's whole table."""
    study, scores = summary.study, summary.scores
    notes = [note for setting, note in SETTING_NOTES.items() if (scores["test_text"] == setting).any()]
    if (scores["epochs"].astype(bool) & scores["validation_labels"].astype(bool)).any():
        notes.append("Validation chose each network's epoch.")
    if study.shows == "scores":
        notes += _describe_method(summary)
    notes += _describe_tuning(summary) + _describe_reuse(scores) + _describe_ensembles(scores)
    if scores.loc[scores["model"] == study.reference, "encoder"].nunique() > 1 and not summary.compares_encoders:
        notes.append("The reference model's other variants are tested against its first on their own encoder.")
    if counts := _format_label_counts(summary):
        notes.append(f"Labels for training + validation: {counts}.")
    if sources := sorted(set(summary.data.filter(like="_source").to_numpy().ravel()) - {""}):
        notes.append(
            f"Published figures are from {'; '.join(sources)}. The papers used GloVe 6B and bert-base-uncased."
        )
    notes += [study.note] if study.note else []
    for model in study.models:
        variants = study.variants.get(model, {}).items()
        notes += [f"{model}, {variant}: {json.dumps(settings)}." for variant, settings in variants if settings]
    notes += describe_overrides(scores) + describe_mixed_revisions(scores)
    if study.shows == "epoch_time":
        notes.append("An epoch includes validation. A run gives the median of its epochs after the first.")
        notes.append("No other job of the workflow ran at the same time.")
    elif (
        study.compares
        and len(processors := set(scores["hardware"][scores["cpu_seconds"].notna()].map(get_processor))) > 1
    ):
        notes.append(f"CPU seconds are from different processors: {'; '.join(sorted(processors))}.")
    return notes + list_caveats((summary.datasets, study.split)) + _describe_word_counting(summary)


def describe_overrides(scores: pd.DataFrame) -> list[str]:
    """Return a sentence for each distinct change to a model's settings or to a dataset in `scores`."""
    names_by_overrides: dict[str, dict[str, None]] = {}
    for model, dataset, settings in scores[["model", "dataset", "settings"]].drop_duplicates().to_numpy():
        model_overrides = json.loads(settings or "{}")
        dataset_overrides = model_overrides.pop(dataset, None)
        for name, overrides in ((model, model_overrides), (dataset, dataset_overrides)):
            if overrides:
                names_by_overrides.setdefault(json.dumps(overrides), {})[name] = None
    return [f"Changed settings of {', '.join(names)}: {text}." for text, names in sorted(names_by_overrides.items())]


def describe_mixed_revisions(scores: pd.DataFrame) -> list[str]:
    """Return a sentence for each model that has several revisions in `scores`, with the datasets of each."""
    notes = []
    for model, runs in scores[scores["model"] != registry.ENSEMBLE].groupby("model"):
        if runs["revision"].nunique() > 1:
            groups = [f"{key} on {', '.join(group.unique())}" for key, group in runs.groupby("revision")["dataset"]]
            notes.append(f"The runs of {model} have different revisions: {'; '.join(groups)}.")
    return notes


def describe_leaks(title: str, counts: LeakCounts) -> list[str]:
    """Return a sentence on the rows of the dataset `title` that were left out of training, if there are any."""
    parts = []
    if counts.leaked_training_rows:
        parts.append(f"{counts.leaked_training_rows:,} of {counts.shipped_training_rows:,} training rows")
    if counts.leaked_unlabelled_rows:
        parts.append(format_count(counts.leaked_unlabelled_rows, "unlabelled row"))
    return [f"{title}: left out of training as copies of test texts: {' and '.join(parts)}."] if parts else []


def describe_audited_leaks(audit: pd.DataFrame, titles: dict[str, str]) -> list[str]:
    """Return `describe_leaks` for each record of `audit`. `titles` has the datasets' headings by name."""
    return [
        sentence
        for record in audit.to_dict("records")
        for sentence in describe_leaks(titles[record["dataset"]], LeakCounts(*(record[f] for f in LeakCounts._fields)))
    ]


def list_caveats(*selections: tuple[list[Dataset], str]) -> list[str]:
    """Return a sentence for each distinct caveat in `selections`: pairs of datasets and the name of their split."""
    titles: dict[str, dict[str, None]] = {}
    for datasets, split in selections:
        for dataset in datasets:
            titles.setdefault(dataset.get_caveat(split), {})[dataset.heading] = None
    return [f"{', '.join(names)}: {caveat}." for caveat, names in titles.items() if caveat]


def describe_provenance(scores: pd.DataFrame) -> list[str]:
    """Return sentences that name the word vectors and the encoders of `scores`, and explain `OUTDATED_MARK`."""
    names = {"Word vectors": set(scores["vectors"]) - {""}, "Encoder": set(scores["encoder"]) - {""}}
    sentences = [f"{kind}: {'; '.join(sorted(values))}." for kind, values in names.items() if values]
    return [*sentences, OUTDATED_NOTE] if has_outdated_runs(scores) else sentences


def describe_seed_counts(scores: pd.DataFrame, unit: str = "seed") -> str:
    """Return a sentence on how many runs each mean of `scores` has. `unit` is `seed` or `fold`."""
    counts = scores.groupby(["study", "dataset", "model", "variant", "vectors", "encoder", "settings"]).size()
    return f"Means of {format_range(counts)} {unit}s." if counts.max() > 1 else f"One {unit}."


def format_primary_metrics(datasets: list[Dataset]) -> str:
    """Name the metric that ranks models on `datasets`, or both if they differ."""
    names = sorted({get_primary_metric(dataset).name for dataset in datasets})
    return names[0] if len(names) == 1 else "accuracy (macro-F1 on your own datasets)"


def get_processor(hardware: str) -> str:
    """Return the GPU in a run's `hardware` if it had one, and otherwise the CPU."""
    if not (match := re.fullmatch(r"(?P<cpu>.*), threads: \w+, (?P<device>.*), \w+", hardware)):
        return hardware
    return match["cpu"] if match["device"] == "cpu" else match["device"]


def format_range(counts: pd.Series) -> str:
    """Format as `3` or `1 to 10`."""
    return " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))


def format_count(count: float, noun: str) -> str:
    """Format as `1 seed` or `3 seeds`."""
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def format_points(points: float) -> str:
    """Format as `1 point` or `0.5 points`."""
    return format_count(points, "point")


def format_interval(interval: Interval) -> str:
    """Format as `-0.3 to +1.2`, within the possible ±100 points; empty if a limit is unknown."""
    return f"{max(interval.low, -100):+.2f} to {min(interval.high, 100):+.2f}" if interval.is_finite else ""


def _describe_method(summary: Summary) -> list[str]:
    notes = [METHOD_NOTE.format(summary.repetition_name)]
    if not summary.has_all_predictions:
        notes.append(UPPER_BOUND_NOTE)
    elif names := [dataset.heading for dataset in summary.datasets if summary.get_protocol(dataset).folds]:
        notes.append(f"{', '.join(names)}: cross-validation. A score is that of all the folds' predictions together.")
    return notes


def _describe_tuning(summary: Summary) -> list[str]:
    notes = []
    for dataset in summary.datasets:
        choices = []
        for row in summary.rows:
            runs = row.get_runs(dataset)
            if len(runs := runs[runs["tuned"] != ""]):
                counts = runs["tuned"].value_counts()
                settings = " or ".join(
                    f"{tuned} ({format_count(count, summary.repetition_name)})" if len(counts) > 1 else str(tuned)
                    for tuned, count in counts.items()
                )
                choices.append(f"{row.label} {settings}, from {format_count(runs['trials'].max(), 'trial')}")
        if choices:
            metric = get_primary_metric(dataset).name
            if summary.get_protocol(dataset).has_fixed_test_part:
                method = f"mean validation {metric} on at most {format_count(summary.study.tuning_seeds, 'seed')}"
            else:
                method = f"each {summary.repetition_name}'s own validation {metric}"
            notes.append(f"Chosen on {dataset.heading} by {method}: {'; '.join(choices)}.")
    return notes


def _describe_reuse(scores: pd.DataFrame) -> list[str]:
    reused = scores[scores["source"] == RECORDED_SOURCE]
    if reused.empty:
        return []
    models, commits = (", ".join(sorted(set(reused[column]))) for column in ("model", "commit"))
    return [f"Reused from the recorded results: {format_count(len(reused), 'run')} of {models}, trained at {commits}."]


def _describe_ensembles(scores: pd.DataFrame) -> list[str]:
    notes = []
    for dataset, members in scores[scores["model"] == registry.ENSEMBLE].groupby("dataset")["members"]:
        shares = pd.DataFrame(map(json.loads, members)).fillna(0).mean().sort_values(ascending=False, kind="stable")
        weights = ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
        notes.append(f"The ensemble's mean weights on {dataset}, chosen on validation: {weights}.")
    return notes


def _format_label_counts(summary: Summary) -> str:
    counts = []
    for dataset in summary.finished_datasets:
        runs = summary.scores[summary.scores["dataset"] == dataset.name]
        train, validation = (format_range(runs[column]) for column in ("train_labels", "validation_labels"))
        counts.append(f"{dataset.heading} {train} + {validation}")
    return "; ".join(counts)


def _describe_word_counting(summary: Summary) -> list[str]:
    names = [
        dataset.heading
        for dataset in summary.datasets
        if dataset.cleaning.min_count > 1
        and dataset.cleaning.count_on == "corpus"
        and not summary.get_protocol(dataset).labels_per_class
    ]
    return [f"{', '.join(names)}: rare words are counted over the whole corpus, without labels."] if names else []
