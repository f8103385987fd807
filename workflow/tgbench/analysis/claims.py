"""Verdicts on a study's claims, on each dataset and across them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from statistics import mean

from tgbench.analysis.metrics import get_primary_metric
from tgbench.analysis.rows import Row, format_study_row_label, shorten_encoder_name
from tgbench.analysis.statistics import Estimate
from tgbench.analysis.summary import Summary
from tgbench.analysis.verdicts import (
    MIN_PILOT_SEED_COUNT,
    Difference,
    Differences,
    Interval,
    Verdict,
    compute_interval,
    get_equivalence_margin,
    has_disagreement,
)
from tgbench.studies.dataset import Dataset

MISSING_ROWS_REMEDY = "needs the other claimed rows"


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
        equivalence_margin: The claim's margin, or 0 if that is as large as the error of either compared row.
    """

    datasets: list[Dataset]
    verdict: Verdict = Verdict.NOT_RUN
    interval: Interval | None = None
    seed_count: int = 0
    baseline: str = ""
    remedy: str = ""
    exceptions: str = ""
    lacks_baselines: bool = False
    equivalence_margin: float = 0


@dataclass(frozen=True)
class ClaimResult:
    """One question under one set of conditions.

    Attributes:
        answers: One for each of the study's datasets.
        is_outdated: A compared row has runs of an older revision.
    """

    question: str
    margin: float
    overall: Answer
    answers: list[Answer] = field(default_factory=list)
    is_outdated: bool = False

    @property
    def coverage(self) -> str:
        """How many of the study's datasets `overall` averages, as `3 of 5`; empty if none."""
        return f"{len(self.overall.datasets)} of {len(self.answers)}" if self.overall.interval else ""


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
        claims = [c for c in claims if all(map(summary.find_rows, c.model_names))]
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


def compare_rows(summary: Summary, candidate: Row, baselines: list[Row]) -> ClaimResult:
    """Return whether `candidate` beats all of `baselines`. An answer's `baseline` is the strongest's label."""
    return _evaluate_comparison("", _Comparison(summary, [candidate], baselines, 1, None, summary.study.margin))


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
    overall = _qualify_overall_answer(comparison, evaluate_datasets(covered_datasets or summary.datasets), answers)
    is_outdated = any(summary.rows[index].is_outdated for pair in estimates for index in pair)
    return ClaimResult(question, comparison.margin, overall, answers, is_outdated)


def _qualify_overall_answer(comparison: _Comparison, overall: Answer, answers: list[Answer]) -> Answer:
    """Return `overall`, the answer on the mean, unless it covers too few of `answers` or they disagree."""
    required_count = len(answers) // 2 + 1
    intervals = [(answer.interval, answer.equivalence_margin) for answer in [overall, *answers] if answer.interval]
    if len(overall.datasets) < required_count:
        overall = replace(overall, verdict=Verdict.UNDECIDED, remedy=f"needs {required_count} datasets")
    elif overall.remedy != MISSING_ROWS_REMEDY and has_disagreement(intervals, comparison.margin):
        overall = replace(overall, verdict=Verdict.MIXED, remedy="")
    named_verdicts = [Verdict.BETTER, Verdict.WORSE, *([Verdict.EQUIVALENT] * (overall.verdict == Verdict.MIXED))]
    exceptions = [
        f"{verdict} on {', '.join(names)}"
        for verdict in named_verdicts
        if verdict != overall.verdict and (names := [a.datasets[0].heading for a in answers if a.verdict == verdict])
    ]
    return replace(overall, exceptions="; ".join(exceptions))


def _build_answer(comparison: _Comparison, datasets: list[Dataset], differences: Differences) -> Answer:
    summary, interval = comparison.summary, compute_interval(differences)
    rows = summary.rows
    best_index = max(differences, key=lambda index: min(item.mean for item in differences[index].values()))
    by_baseline = differences[best_index]
    strongest_index = min(by_baseline, key=lambda index: by_baseline[index].mean)
    finished_count = len({rows[index].name for index in by_baseline})
    scores = [_compute_mean_score(summary, rows[index], datasets) for index in (best_index, strongest_index)]
    margin = get_equivalence_margin(comparison.margin, scores)
    answer = Answer(
        datasets,
        interval.get_verdict(margin),
        interval,
        by_baseline[strongest_index].seed_count,
        _describe_baseline(comparison, rows[strongest_index], finished_count),
        lacks_baselines=finished_count < (comparison.baseline_count or 0),
        equivalence_margin=margin,
    )
    if answer.verdict != Verdict.BETTER and len({rows[i].name for i in differences}) < comparison.candidate_count:
        return replace(answer, verdict=Verdict.UNDECIDED, remedy=MISSING_ROWS_REMEDY)
    if answer.verdict != Verdict.UNDECIDED:
        return answer
    if interval.get_verdict(comparison.margin) == Verdict.EQUIVALENT:
        return replace(answer, remedy=f"an error of {100 - max(scores):.2f} points is within the margin")
    return replace(answer, remedy=_describe_required_evidence(comparison, list(by_baseline.values())))


def _compute_mean_score(summary: Summary, row: Row, datasets: list[Dataset]) -> float:
    estimates = (summary.estimate_metric(row, dataset, get_primary_metric(dataset)) for dataset in datasets)
    return mean(estimate.mean for estimate in estimates if estimate)


def _describe_baseline(comparison: _Comparison, baseline: Row, finished_count: int) -> str:
    study = comparison.summary.study
    if comparison.baseline_count is None:
        return baseline.label
    if len(comparison.baselines) > comparison.baseline_count:
        description = f"against {baseline.label}"
    elif comparison.baseline_count == 1:
        return ""
    elif baseline.model == comparison.candidates[0].model and not study.get_row_title(baseline.model, baseline.variant):
        description = f"against {baseline.variant}"
    else:
        description = f"against {format_study_row_label(study, baseline.model, baseline.variant)}"
    if finished_count < comparison.baseline_count:
        description += f"; {finished_count} of {comparison.baseline_count} baselines run"
    return description


def _describe_required_evidence(comparison: _Comparison, differences: list[Difference]) -> str:
    unit = comparison.summary.repetition_name
    if min(item.seed_count for item in differences) < MIN_PILOT_SEED_COUNT:
        return f"needs at least {MIN_PILOT_SEED_COUNT} {unit}s"
    if planned_counts := list(filter(None, (item.plan_seed_count(comparison.margin) for item in differences))):
        return f"plan {max(planned_counts):,} {unit}s in all"
    if any(estimate.is_upper_bound for item in differences for estimate in item.estimates):
        return "needs per-text predictions"
    return f"has enough {unit}s"
