"""Verdicts on a study's claims, on each dataset and across them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product

from tgbench.analysis.metrics import get_primary_metric
from tgbench.analysis.rows import Row, format_row_label, shorten_encoder_name
from tgbench.analysis.statistics import Estimate
from tgbench.analysis.summary import Summary
from tgbench.analysis.verdicts import (
    Difference,
    Differences,
    Interval,
    Verdict,
    compute_interval,
    find_required_seed_count,
)
from tgbench.studies.dataset import Dataset


@dataclass(frozen=True)
class Answer:
    """The verdict on one claim, on one dataset or on the mean of several.

    Attributes:
        datasets: The datasets that the verdict covers.
        interval: The difference from the strongest baseline.
        seed_count: The number of paired seeds; the minimum, if there are several datasets.
        baseline: Names the strongest baseline if the claim has several, and says if some have not run.
        remedy: If undecided, what would give a verdict.
        exceptions: Names the datasets on which the claim is better or worse, where `verdict` on their mean is not.
        lacks_baselines: Some of the baselines that the claim names have not run.
    """

    datasets: list[Dataset]
    verdict: Verdict = Verdict.NOT_RUN
    interval: Interval | None = None
    seed_count: int = 0
    baseline: str = ""
    remedy: str = ""
    exceptions: str = ""
    lacks_baselines: bool = False


@dataclass(frozen=True)
class ClaimResult:
    """One question under one set of conditions. `answers` has one item for each of the study's datasets."""

    question: str
    margin: float
    overall: Answer
    answers: list[Answer] = field(default_factory=list)


@dataclass(frozen=True)
class _Comparison:
    """The counts are of the rows that a claim names, run or not. Outside a claim, `baseline_count` is None."""

    summary: Summary
    candidates: list[Row]
    baselines: list[Row]
    candidate_count: int
    baseline_count: int | None
    margin: float


def evaluate_claims(summary: Summary, show_encoder_override: bool = False) -> list[ClaimResult]:
    """Answer each of the study's questions, once for each set of conditions in which its claimed rows have run.

    Args:
        summary: The study's results.
        show_encoder_override: Add the encoder to the question if it is not the model's default. Otherwise add it
            only if the study has several.
    """
    results = []
    for question in dict.fromkeys(claim.question for claim in summary.study.claims):
        claims = [claim for claim in summary.study.claims if claim.question == question]
        # Skip the claims on a model that the config omits. A misspelt variant must be reported.
        claims = [c for c in claims if all(summary.find_rows(name.split()[0]) for name in (c.row, c.beats))]
        if not claims:
            continue
        margin = min(claim.margin or summary.study.margin for claim in claims)
        if unknown_names := [name for c in claims for name in (c.row, c.beats) if not summary.find_rows(name)]:
            results.append(ClaimResult(question, margin, Answer([], remedy=f"no row {unknown_names[0]!r}")))
            continue
        candidate_names = {row.name for claim in claims for row in summary.find_rows(claim.row)}
        baseline_names = {row.name for claim in claims for row in summary.find_rows(claim.beats)} - candidate_names
        rows = [row for row in summary.rows if row.name in candidate_names]
        for details, candidates in _group_by_conditions(rows, show_encoder_override or summary.has_multiple_encoders):
            baselines = [r for r in summary.rows if r.name in baseline_names and _is_comparable(candidates[0], r)]
            comparison = _Comparison(summary, candidates, baselines, len(candidate_names), len(baseline_names), margin)
            results.append(_evaluate_comparison(f"{question} ({details})" if details else question, comparison))
    return results


def compare_rows(summary: Summary, candidate: Row, baselines: list[Row]) -> Answer:
    """Return whether `candidate` beats all of `baselines` across the datasets. `baseline` is the strongest's label."""
    comparison = _Comparison(summary, [candidate], baselines, 1, None, summary.study.margin)
    return _evaluate_comparison("", comparison).overall


def _group_by_conditions(rows: list[Row], show_encoder_override: bool) -> Iterator[tuple[str, list[Row]]]:
    """Yield each group of `rows` with the same encoder, vectors, settings and revision, after its label."""
    groups = defaultdict(list)
    for row in [row for row in rows if len(row.runs)] or rows:
        conditions = (row.conditions["vectors"], row.conditions["settings"], row.revision_label)
        groups[shorten_encoder_name(row.encoder), *conditions].append(row)
    for (encoder, *others), group in groups.items():
        has_encoder_override = show_encoder_override and not group[0].has_default_encoder
        details = [encoder] if len(groups) > 1 or has_encoder_override else []
        details += [value for index, value in enumerate(others, 1) if len({key[index] for key in groups}) > 1]
        yield ", ".join(filter(None, details)), group


def _is_comparable(first: Row, second: Row) -> bool:
    """Return whether both rows use the same vectors, and either the same encoder or their default ones."""

    def has_same_condition(key: str) -> bool:
        return len({first.conditions[key], second.conditions[key]} - {""}) < 2

    return has_same_condition("vectors") and (
        has_same_condition("encoder") or (first.has_default_encoder and second.has_default_encoder)
    )


def _evaluate_comparison(question: str, comparison: _Comparison) -> ClaimResult:
    summary = comparison.summary
    estimates: dict[tuple[int, int], dict[str, Estimate]] = defaultdict(dict)
    for candidate, baseline, dataset in product(comparison.candidates, comparison.baselines, summary.datasets):
        if estimate := summary.estimate_metric(candidate, dataset, get_primary_metric(dataset), baseline):
            estimates[candidate.index, baseline.index][dataset.name] = estimate

    def evaluate_datasets(datasets: list[Dataset]) -> Answer:
        differences: dict[int, dict[int, Difference]] = defaultdict(dict)
        for (candidate, baseline), by_dataset in estimates.items():
            if all(dataset.name in by_dataset for dataset in datasets):
                by_corpus = defaultdict(list)
                for dataset in datasets:
                    by_corpus[dataset.source or dataset.path].append(by_dataset[dataset.name])
                differences[candidate][baseline] = Difference(list(by_corpus.values()))
        return _build_answer(comparison, datasets, differences) if differences else Answer(datasets)

    answers = [evaluate_datasets([dataset]) for dataset in summary.datasets]
    # Every pair must be averaged over the same datasets: those of the pair that has run on most.
    covered_names = max(estimates.values(), key=len, default={})
    covered_datasets = [dataset for dataset in summary.datasets if dataset.name in covered_names]
    multi_seed_datasets = [
        d for d in covered_datasets if all(pair[d.name].seed_count > 1 for pair in estimates.values() if d.name in pair)
    ]
    # A minority of datasets with one seed is excluded, since it would prevent estimating the seed variance.
    overall = evaluate_datasets(
        multi_seed_datasets
        if 2 * len(multi_seed_datasets) > len(covered_datasets)
        else covered_datasets or summary.datasets
    )
    exceptions = [
        f"{verdict} on {', '.join(names)}"
        for verdict in (Verdict.BETTER, Verdict.WORSE)
        if verdict != overall.verdict and (names := [a.datasets[0].heading for a in answers if a.verdict == verdict])
    ]
    return ClaimResult(question, comparison.margin, replace(overall, exceptions="; ".join(exceptions)), answers)


def _build_answer(comparison: _Comparison, datasets: list[Dataset], differences: Differences) -> Answer:
    rows, interval = comparison.summary.rows, compute_interval(differences)
    by_baseline = max(differences.values(), key=lambda items: min(item.mean for item in items.values()))
    strongest_index = min(by_baseline, key=lambda index: by_baseline[index].mean)
    finished_count = len({rows[index].name for index in by_baseline})
    verdict = interval.get_verdict(comparison.margin)
    answer = Answer(
        datasets,
        verdict,
        interval,
        by_baseline[strongest_index].seed_count,
        _describe_baseline(comparison, rows[strongest_index], finished_count),
        lacks_baselines=finished_count < (comparison.baseline_count or 0),
    )
    if verdict != Verdict.BETTER and len({rows[index].name for index in differences}) < comparison.candidate_count:
        return replace(answer, verdict=Verdict.UNDECIDED, remedy="needs the other claimed rows")
    return (
        replace(answer, remedy=_describe_required_evidence(comparison, differences))
        if verdict == Verdict.UNDECIDED
        else answer
    )


def _describe_baseline(comparison: _Comparison, baseline: Row, finished_count: int) -> str:
    if comparison.baseline_count is None:
        return baseline.label
    if len(comparison.baselines) > comparison.baseline_count:
        description = f"against {baseline.label}"
    elif comparison.baseline_count == 1:
        return ""
    elif baseline.model == comparison.candidates[0].model:
        description = f"against {baseline.variant}"
    else:
        description = f"against {format_row_label(baseline.model, baseline.variant)}"
    if finished_count < comparison.baseline_count:
        description += f"; {finished_count} of {comparison.baseline_count} baselines run"
    return description


def _describe_required_evidence(comparison: _Comparison, differences: Differences) -> str:
    items = [item for by_baseline in differences.values() for item in by_baseline.values()]
    seed_count, unit = min(item.seed_count for item in items), comparison.summary.repetition_name
    if seed_count == 1:
        return f"needs more than one {unit}"
    if required_count := find_required_seed_count(differences, comparison.margin):
        additional_count = required_count - seed_count
        return f"about {additional_count:,} more {unit}{'s' if additional_count > 1 else ''}"
    if any(estimate.is_upper_bound for item in items for estimate in item.estimates):
        return "needs per-text predictions"
    return f"no number of {unit}s would settle it"
