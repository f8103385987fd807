import pandas as pd

from tests.analysis.factories import MINILM, create_predictions, create_seeds, create_summary, summarise_predictions
from tgbench.analysis.audit import LeakCounts
from tgbench.report.findings import describe_ranking, list_report_caveats


def test_the_ranking_names_the_best_row_the_majority_baseline_and_the_verdict_on_its_advantage():
    error_counts = {"swem": 600, "esgnn": 400, "sgnn": 460}
    summary = summarise_predictions({m: [create_predictions(range(count))] * 3 for m, count in error_counts.items()})
    assert describe_ranking(summary).startswith(
        "ESGNN ranks first of 3, with 80.0% accuracy on MR. Always predicting the largest class scores 50.0%. "
        "Against its closest competitor (SGNN) it is better: +3.00 points of accuracy"
    )


def test_the_ranking_says_how_many_datasets_its_verdict_covers():
    runs = [*create_seeds(80), *create_seeds(70, model="sgnn")]
    text = describe_ranking(create_summary({"models": ["esgnn", "sgnn"]}, runs, "mr", "r8", "r52"))
    assert "it is undecided: +10.00 points of accuracy on 1 of 3 datasets" in text
    assert "needs 2 datasets; better on MR" in text


def test_caveats_name_the_split_one_seed_overrides_and_duplicates_across_the_split():
    summary = create_summary({"models": ["bert"]}, [{"model": "bert", "encoder": MINILM}], "sms")
    record = {"dataset": "sms", "test_rows": 100, "repeated_test_rows": 9, "near_duplicate_test_rows": 5}
    caveats = list_report_caveats([summary], pd.DataFrame([record | LeakCounts(3, 0, 50)._asdict()]))
    expected = ["SMS: a random split", "one seed", "en_core_web_lg", MINILM, "SMS 14%", "3 of 50 training rows"]
    assert all(text in caveat for text, caveat in zip(expected, caveats, strict=True))


def test_a_caveat_that_several_studies_share_is_listed_once():
    runs = [{"dataset": "r8"}, {"dataset": "dblp"}]
    study = {"models": ["esgnn"], "split": "few_label"}
    summaries = [create_summary(study, runs[:1], "r8"), create_summary(study, runs, "r8", "dblp")]
    (caveat,) = (caveat for caveat in list_report_caveats(summaries, pd.DataFrame()) if "a random draw" in caveat)
    assert caveat.startswith("R8, DBLP: ")
