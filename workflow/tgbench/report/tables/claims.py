"""Verdicts as tables: with a row for each claim and dataset, or briefly with one for each claim."""

import statistics
from dataclasses import replace
from itertools import pairwise

import pandas as pd

from tgbench.analysis.claims import Answer, ClaimResult, evaluate_claims
from tgbench.analysis.rows import OUTDATED_MARK
from tgbench.analysis.summary import Summary
from tgbench.analysis.verdicts import Verdict
from tgbench.report.notes import (
    METHOD_NOTE,
    UPPER_BOUND_NOTE,
    describe_provenance,
    format_interval,
    format_points,
    format_primary_metrics,
)
from tgbench.report.tables.table import Block, Bold, Table, drop_constant_columns
from tgbench.studies.dataset import Dataset

ANSWER_HEADER = ["Verdict", "Detail", "Difference", "95% interval"]
BRIEF_HEADER = ["Question", "Overall", "Datasets", "Difference", "By dataset"]


def build_claims_block(summary: Summary, show_encoder_override: bool = False) -> Block | None:
    """Return each claim's verdict across its datasets and on each. None if the study has no claim."""
    results, rows = evaluate_claims(summary, show_encoder_override), []
    for result in results:
        answers = [answer for answer in result.answers if answer.interval]
        if len(result.answers) > 1 and answers:
            answers.insert(0, result.overall)
        if missing_datasets := [answer.datasets[0] for answer in result.answers if not answer.interval]:
            answers.append(Answer(missing_datasets))
        for answer in answers or [result.overall]:
            labels = [_format_question(result), _format_datasets(result, answer)]
            rows.append([*labels, *_format_answer(answer), str(answer.seed_count or "")])
    header = ["Question", "Dataset", *ANSWER_HEADER, f"{summary.repetition_name.capitalize()}s"]
    block = Block("claims", "Claims", header, rows, 4, _build_caption(results, summary.datasets))
    return drop_constant_columns(block, ["Dataset", header[-1]]) if rows else None


def build_overview_block(summaries: list[Summary]) -> Block | None:
    """Return one row for each claim of `summaries`: its verdict across its datasets. None if there is no claim."""
    results = [result for summary in summaries for result in evaluate_claims(summary)]
    rows = [[_format_question(r), _format_datasets(r, r.overall), *_format_answer(r.overall)] for r in results]
    caption = _build_caption(results, [dataset for summary in summaries for dataset in summary.datasets])
    block = Block("claims", "Claims", ["Question", "Dataset", *ANSWER_HEADER], rows, 4, caption)
    return drop_constant_columns(block, ["Dataset"]) if rows else None


def build_claims_table(summaries: list[Summary]) -> Table:
    """Return a block for each of `summaries` that has claims, with the verdict and the interval on each dataset."""
    blocks = [
        replace(block, name=summary.name, heading=summary.title, rows=_blank_repeated_questions(block.rows))
        for summary in summaries
        if (block := build_claims_block(summary, show_encoder_override=True))
    ]
    notes = [METHOD_NOTE.format("seed")]
    notes += [] if all(summary.has_all_predictions for summary in summaries) else [UPPER_BOUND_NOTE]
    return Table("Claims", blocks, notes + describe_provenance(pd.concat(summary.scores for summary in summaries)))


def build_brief_claims_table(summaries: list[Summary]) -> Table:
    """Return one short row for each claim of `summaries`: its overall verdict, and its datasets grouped by verdict."""
    results = [result for summary in summaries for result in evaluate_claims(summary, show_encoder_override=True)]
    rows = []
    for result in results:
        verdict, interval = result.overall.verdict, result.overall.interval
        overall = verdict.value if verdict in (Verdict.UNDECIDED, Verdict.NOT_RUN) else Bold(verdict.value)
        difference = f"{interval.mean:+.1f}" if interval else ""
        rows.append([_format_question(result), overall, result.coverage, difference, _group_verdicts(result)])
    metric_names = format_primary_metrics([dataset for summary in summaries for dataset in summary.datasets])
    caption = (
        f"Difference: points of test {metric_names} over the strongest baseline, averaged over the datasets counted. "
        "Overall: the verdict on that mean, which needs more than half of the datasets. Better or worse: the 95% "
        f"interval excludes zero. {_describe_margins(results)} Undecided does not show that the two are equal."
    )
    block = Block("claims", "", BRIEF_HEADER, rows, len(BRIEF_HEADER), caption)
    return Table("Claims", [block], describe_provenance(pd.concat(map(_get_claimed_runs, summaries))))


def _blank_repeated_questions(rows: list[list[str]]) -> list[list[str]]:
    return [rows[0], *(["", *row[1:]] if row[0] == previous[0] else row for previous, row in pairwise(rows))]


def _get_claimed_runs(summary: Summary) -> pd.DataFrame:
    model_names = {name for claim in summary.study.claims for name in claim.model_names}
    return summary.scores[summary.scores["model"].isin(model_names)]


def _group_verdicts(result: ClaimResult) -> str:
    """Format as `better on MR, R8; undecided on 5`. Datasets are counted if they are undecided, not run or all."""
    groups = []
    for verdict in Verdict if result.overall.interval else []:
        names = [answer.datasets[0].heading for answer in result.answers if answer.verdict == verdict]
        if len(names) == len(result.answers) > 1:
            groups.append(f"{verdict} on {'both' if len(names) == 2 else f'all {len(names)}'}")
        elif names:
            is_counted = verdict in (Verdict.UNDECIDED, Verdict.NOT_RUN) and len(names) > 1
            groups.append(f"{verdict} on {len(names) if is_counted else ', '.join(names)}")
    if any(answer.lacks_baselines for answer in result.answers):
        groups.append("some baselines not run")
    return "; ".join(groups)


def _format_answer(answer: Answer) -> list[str]:
    detail = "; ".join(filter(None, [answer.baseline, answer.remedy, answer.exceptions]))
    if not answer.interval:
        return [answer.verdict.value, detail, "", ""]
    return [answer.verdict.value, detail, f"{answer.interval.mean:+.2f}", format_interval(answer.interval)]


def _format_question(result: ClaimResult) -> str:
    return f"{result.question} {OUTDATED_MARK}" if result.is_outdated else result.question


def _format_datasets(result: ClaimResult, answer: Answer) -> str:
    if answer is result.overall and answer.interval and len(result.answers) > 1:
        return f"mean ({result.coverage})"
    return ", ".join(dataset.heading for dataset in answer.datasets)


def _build_caption(results: list[ClaimResult], datasets: list[Dataset]) -> str:
    return (
        f"Points of test {format_primary_metrics(datasets)} over the strongest baseline. {_describe_margins(results)}"
    )


def _describe_margins(results: list[ClaimResult]) -> str:
    default_margin = statistics.mode([result.margin for result in results] or [1])
    exceptions = [f"; {format_points(r.margin)} for {r.question}" for r in results if r.margin != default_margin]
    text = f"Equivalent: the 95% interval lies within {format_points(default_margin)} of zero{''.join(exceptions)}."
    is_mixed = any(result.overall.verdict == Verdict.MIXED for result in results)
    return f"{text} Mixed: the datasets disagree beyond that margin." if is_mixed else text
