"""A report's findings and caveats, as sentences."""

from collections import Counter

import pandas as pd

from tgbench.analysis.claims import ClaimResult, compare_rows, evaluate_claims
from tgbench.analysis.metrics import get_primary_metric
from tgbench.analysis.published import PUBLISHED_VECTORS
from tgbench.analysis.ranking import rank_rows
from tgbench.analysis.rows import Row
from tgbench.analysis.summary import Summary
from tgbench.analysis.verdicts import Verdict
from tgbench.report.notes import (
    describe_audited_leaks,
    format_count,
    format_interval,
    format_primary_metrics,
    format_range,
    list_caveats,
)

# A smaller share of test rows cannot move a score by more than the default margin.
MIN_REPORTED_DUPLICATE_SHARE = 0.01


def describe_ranking(summary: Summary) -> str:
    """Return sentences on which row ranks first, whether its advantage is significant, and the majority baseline."""
    ranking = rank_rows(summary)
    if ranking.empty:
        return "No model has finished on all the datasets yet."
    best_row, *other_rows = (summary.rows[index] for index in ranking.index)
    datasets = summary.finished_datasets
    score = f"{ranking['score'].iloc[0]:.1f}% {format_primary_metrics(datasets)}"
    scope = f"on average over {len(datasets)} datasets" if len(datasets) > 1 else f"on {datasets[0].heading}"
    position = f"ranks first of {len(ranking)}, with" if other_rows else "has"
    sentences = [f"{best_row.label} {position} {score} {scope}."]
    majority_scores = pd.Series(
        [summary.get_majority_score(dataset, get_primary_metric(dataset)) for dataset in datasets]
    )
    if majority_scores.notna().all():
        sentences.append(f"Always predicting the largest class scores {majority_scores.mean():.1f}%.")
    if comparison := describe_comparison(summary, best_row, other_rows):
        sentences.append(comparison)
    if unranked_count := len(summary.rows) - len(ranking):
        sentences.append(f"Not ranked, for lack of runs: {format_count(unranked_count, 'row')}.")
    return " ".join(sentences)


def describe_comparison(summary: Summary, row: Row, other_rows: list[Row]) -> str:
    """Return a sentence with the verdict on `row` against all of `other_rows`; empty if none shares a seed with it."""
    result = compare_rows(summary, row, other_rows)
    answer = result.overall
    if not answer.interval:
        return ""
    # The lower limit against all of them may come from a noisy row far below, and would misdescribe this pair.
    pairwise = compare_rows(summary, row, [other for other in other_rows if other.label == answer.baseline])
    if pairwise.overall.verdict != answer.verdict:
        return f"Against all the others together it is {describe_verdict(result)}."
    return f"Against its closest competitor ({answer.baseline}) it is {describe_verdict(pairwise)}."


def describe_claims(summaries: list[Summary]) -> str:
    """Count the overall verdicts of the claims in `summaries`, as `2 better, 1 undecided.`; empty if there is none."""
    counts = Counter(result.overall.verdict for summary in summaries for result in evaluate_claims(summary))
    counts_text = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    return f"{counts_text}." if counts else ""


def describe_verdict(result: ClaimResult) -> str:
    """Format as `better: +1.20 points of accuracy on 3 of 5 datasets (95% interval +0.30 to +2.10)`."""
    answer = result.overall
    if not answer.interval:
        return answer.verdict
    limits = format_interval(answer.interval)
    details = "; ".join(filter(None, [limits and f"95% interval {limits}", answer.remedy, answer.exceptions]))
    difference = f"{answer.interval.mean:+.2f} points of {format_primary_metrics(answer.datasets)}"
    coverage = f" on {result.coverage} datasets" if len(result.answers) > 1 else ""
    return f"{answer.verdict}: {difference}{coverage}" + (f" ({details})" if details else "")


def list_report_caveats(summaries: list[Summary], audit: pd.DataFrame) -> list[str]:
    """Return the caveats on the results in `summaries`. `audit` is the result of `audit_datasets`."""
    summaries = [summary for summary in summaries if summary.study.shows == "scores" and len(summary.scores)]
    caveats = list_caveats(*((summary.finished_datasets, summary.study.split) for summary in summaries))
    for summary in summaries:
        seed_counts = summary.data["seeds"][summary.data["seeds"] > 0]
        if seed_counts.nunique() > 1:
            unit = summary.repetition_name
            caveats.append(
                f"{summary.title}: means are of {format_range(seed_counts)} {unit}s, so not all share splits."
            )
    if titles := [summary.title for summary in summaries if summary.data["seeds"].max() == 1]:
        scope = "Every study has" if len(titles) == len(summaries) else "These studies have"
        names = "" if len(titles) == len(summaries) else f": {'; '.join(titles)}"
        caveats.append(f"{scope} one seed, which gives no verdict on any single dataset{names}.")
    return list(dict.fromkeys([*caveats, *_describe_overrides(summaries), *_describe_leakage(summaries, audit)]))


def _describe_overrides(summaries: list[Summary]) -> list[str]:
    rows = [row for summary in summaries for row in summary.rows if len(row.runs)]
    caveats = []
    if vectors := sorted({row.conditions["vectors"] for row in rows} - {"", PUBLISHED_VECTORS}):
        caveats.append(f"The word vectors are not the papers' GloVe: {'; '.join(vectors)}.")
    if encoders := sorted({row.encoder for row in rows if not row.has_default_encoder}):
        caveats.append(f"Some models ran on another encoder than their default: {'; '.join(encoders)}.")
    if models := sorted({row.model for row in rows if row.conditions["settings"]}):
        caveats.append(f"Settings differ from the defaults for {', '.join(models)}.")
    return caveats


def _describe_leakage(summaries: list[Summary], audit: pd.DataFrame) -> list[str]:
    titles = {dataset.name: dataset.heading for summary in summaries for dataset in summary.datasets}
    shares: dict[str, float] = {}
    for record in audit.to_dict("records"):
        share = (record["repeated_test_rows"] + record["near_duplicate_test_rows"]) / record["test_rows"]
        shares[record["dataset"]] = max(share, shares.get(record["dataset"], 0))
    affected_datasets = [
        f"{titles[name]} {share:.0%}" for name, share in shares.items() if share >= MIN_REPORTED_DUPLICATE_SHARE
    ]
    sentence = (
        f"Test rows that are copies or near copies of training texts inflate scores: {', '.join(affected_datasets)}."
    )
    return ([sentence] if affected_datasets else []) + describe_audited_leaks(audit, titles)
