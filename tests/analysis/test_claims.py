import numpy as np
import pytest

from tests.analysis.factories import (
    BERT,
    CONFIG,
    MINILM,
    create_predictions,
    create_seeds,
    create_summary,
    summarise_predictions,
)
from tgbench.analysis.claims import evaluate_claims

CLAIM = {"question": "Better?", "row": "esgnn", "beats": "sgnn"}
DATASETS = ["mr", "r8", "r52", "trec", "sms", "agnews", "dblp", "ohsumed"]


def evaluate_differences(differences, baseline=80, datasets=None, seed_counts=None, margin=1, test_rows=10**9):
    """Evaluate CLAIM with one of `differences` on each of the first datasets. By default the intervals are points."""
    datasets, runs = datasets or DATASETS[: len(differences)], []
    for dataset, difference, seed_count in zip(datasets, differences, seed_counts or [3] * 8, strict=False):
        for model, accuracy in {"esgnn": baseline + difference, "sgnn": baseline}.items():
            run = {"model": model, "dataset": dataset, "accuracy": accuracy, "test_rows": test_rows}
            runs += [run | {"seed": seed} for seed in range(seed_count)]
    study = {"models": ["esgnn", "sgnn"], "claims": [CLAIM], "margin": margin}
    return evaluate_claims(create_summary(study, runs, *datasets))[0]


def test_every_claim_in_the_config_names_rows_that_exist():
    for name, study in CONFIG.studies.items():
        results = evaluate_claims(create_summary(name, [], *study.datasets)) if study.claims else []
        assert {result.question: result.overall.remedy for result in results} == {c.question: "" for c in study.claims}


def test_a_misspelt_variant_is_reported():
    study = {"models": ["esgnn", "sgnn"], "claims": [CLAIM | {"beats": "sgnn depe*"}]}
    assert evaluate_claims(create_summary(study, [], "mr"))[0].overall.remedy == "no row 'sgnn depe*'"


@pytest.mark.parametrize(
    ("baseline_errors", "claim", "verdict", "remedy"),
    [
        ([range(460)] * 3, {}, "better", ""),
        ([range(340)] * 3, {}, "worse", ""),
        ([range(402)] * 3, {}, "equivalent", ""),
        ([range(460)] * 3, {"margin": 5}, "equivalent", ""),
        ([range(460)], {}, "undecided", "needs at least 3 seeds"),
        ([range(420), range(500)], {}, "undecided", "needs at least 3 seeds"),
        ([range(420), range(460), range(500)], {}, "undecided", "plan 50 seeds in all"),
        ([range(1000, 1410)] * 3, {}, "undecided", "has enough seeds"),
    ],
)
def test_verdict_and_remedy(baseline_errors, claim, verdict, remedy):
    predictions = {"esgnn": [create_predictions(range(400))] * 3, "sgnn": map(create_predictions, baseline_errors)}
    (result,) = evaluate_claims(summarise_predictions(predictions, claims=[CLAIM | claim]))
    assert (result.overall.verdict, result.overall.remedy) == (verdict, remedy)


def test_a_worst_case_interval_does_not_claim_that_no_seeds_would_help():
    runs = [*create_seeds(81, test_rows=500), *create_seeds(80, model="sgnn", test_rows=500)]
    (result,) = evaluate_claims(create_summary({"models": ["esgnn", "sgnn"], "claims": [CLAIM]}, runs, "mr"))
    assert result.overall.remedy == "needs per-text predictions"


@pytest.mark.parametrize("seed_counts", [(1, 1, 1, 1), (3, 3, 3, 3), (3, 3, 3, 1)])
def test_datasets_that_are_each_undecided_give_a_verdict_together(seed_counts):
    result = evaluate_differences([2] * 4, seed_counts=seed_counts, test_rows=2000)
    assert {answer.verdict for answer in result.answers} == {"undecided"}
    assert (result.overall.verdict, result.coverage) == ("better", "4 of 4")


def test_the_overall_difference_is_the_mean_of_every_dataset_that_has_run():
    generator = np.random.default_rng(0)
    for dataset_count in range(2, 9):
        differences = generator.uniform(-0.3, 0.3, dataset_count)
        differences[0] = generator.choice([-12, 12])
        seed_counts = [1, *generator.integers(1, 6, dataset_count - 1)]
        overall = evaluate_differences(differences, seed_counts=seed_counts).overall
        assert (overall.verdict, overall.interval.mean) == ("undecided", pytest.approx(differences.mean()))


def test_opposite_differences_on_two_splits_of_a_corpus_are_not_equivalent():
    datasets = ["biomedical", "biomedical_ordered", "mr", "r8"]
    assert evaluate_differences([10, -10, 0, 0], datasets=datasets, seed_counts=[1] * 4).overall.verdict == "undecided"


@pytest.mark.parametrize("dataset_count", [2, 3, 5, 8])
@pytest.mark.parametrize(("difference", "verdict"), [(5, "better"), (0, "equivalent")])
def test_an_overall_verdict_needs_more_than_half_of_the_datasets(dataset_count, difference, verdict):
    half_count, datasets = dataset_count // 2, DATASETS[:dataset_count]
    too_few, enough = (evaluate_differences([difference] * n, datasets=datasets) for n in (half_count, half_count + 1))
    assert (too_few.overall.verdict, too_few.overall.remedy) == ("undecided", f"needs {half_count + 1} datasets")
    assert (enough.overall.verdict, enough.coverage) == (verdict, f"{half_count + 1} of {dataset_count}")


def test_the_verdict_is_mixed_exactly_if_the_margin_separates_two_datasets():
    generator, verdicts = np.random.default_rng(0), set()
    for _ in range(40):
        margin = generator.uniform(0.5, 3)
        multiples = generator.choice([-4, -1.05, -0.95, 0.95, 1.05, 4], generator.integers(2, 4))
        expected = {"better" if m > 1 else "worse" if m < -1 else "equivalent" for m in multiples}
        verdict = evaluate_differences(margin * multiples, margin=margin).overall.verdict
        assert verdict == ("mixed" if len(expected) > 1 else expected.pop())
        verdicts.add(verdict)
    assert verdicts == {"better", "worse", "equivalent", "mixed"}


def test_a_margin_as_large_as_the_error_of_either_model_gives_no_equivalence():
    generator = np.random.default_rng(0)
    for margin, sign in zip(generator.uniform(0.5, 5, 6), [-1, 1] * 3, strict=True):
        # The more accurate model leads by a tenth of the margin.
        for error_ratio, expected in {1.02: "equivalent", 0.98: "better" if sign > 0 else "worse"}.items():
            baseline = 100 - margin * (error_ratio + 0.1 * (sign > 0))
            assert evaluate_differences([sign * margin / 10], baseline, margin=margin).overall.verdict == expected
    overall = evaluate_differences([0], baseline=99).overall
    assert (overall.verdict, overall.remedy) == ("undecided", "an error of 1.00 points is within the margin")


@pytest.mark.parametrize(("sms_accuracy", "expected"), [(98.9, "mixed"), (99.1, "better")])
def test_a_dataset_without_room_for_a_gain_does_not_contradict_one(sms_accuracy, expected):
    runs = [*create_seeds(85), *create_seeds(80, model="sgnn")]
    sms_run = {"dataset": "sms", "accuracy": sms_accuracy}
    runs += [sms_run | {"model": model, "seed": seed} for model in ("esgnn", "sgnn") for seed in range(3)]
    (result,) = evaluate_claims(create_summary({"models": ["esgnn", "sgnn"], "claims": [CLAIM]}, runs, "mr", "sms"))
    assert result.overall.verdict == expected


@pytest.mark.parametrize(
    ("accuracies", "verdict", "baseline", "difference"),
    [
        ({0.3: 80, 0.5: 75}, "better", "against alpha=0.5", 5),
        ({0.2: 80, 0.5: 85}, "worse", "against alpha=0.5", -5),
        ({0.2: 80, 0.5: 80}, "equivalent", "against alpha=0.5", 0),
        ({0.2: 80, 0.5: 75, 0.9: None}, "better", "against alpha=0.5; 6 of 7 baselines run", 5),
        # The other value that the claim allows might still be better.
        ({0.3: None, 0.5: 85}, "undecided", "against alpha=0.5", -15),
    ],
)
def test_one_of_the_claimed_values_must_beat_all_the_others(accuracies, verdict, baseline, difference):
    accuracies = dict.fromkeys(CONFIG.studies["alpha"].vary.values, 70) | accuracies
    runs = [run for alpha, mean in accuracies.items() if mean for run in create_seeds(mean, variant=f"alpha={alpha}")]
    (answer,) = evaluate_claims(create_summary("alpha", runs, "r52"))[0].answers
    assert (answer.verdict, answer.baseline, answer.interval.mean) == (verdict, baseline, pytest.approx(difference))


def test_an_ablation_on_another_encoder_gives_no_verdict():
    runs = [
        *create_seeds(80, model="dyngraph-bert", variant="full", encoder=BERT),
        *create_seeds(60, model="dyngraph-bert", variant="v1", encoder=MINILM),
    ]
    assert [r.overall.verdict for r in evaluate_claims(create_summary("ablation", runs, "agnews"))] == ["not run"]


def test_a_claim_compares_rows_on_the_same_encoder_and_names_it():
    study = {"models": ["bert", "c-bert"], "claims": [CLAIM | {"row": "c-bert", "beats": "bert"}]}
    values = [("bert", "large", 90.0), ("bert", "small", 80.0), ("c-bert", "small", 81.0)]
    runs = [{"model": model, "encoder": encoder, "accuracy": accuracy} for model, encoder, accuracy in values]
    (result,) = evaluate_claims(create_summary(study, runs, "mr"))
    assert (result.question, result.overall.interval.mean) == ("Better? (small)", 1)


def test_a_mixed_verdict_names_the_datasets_that_disagree():
    overall = evaluate_differences([10, -10, 0]).overall
    assert (overall.verdict, overall.exceptions) == ("mixed", "better on MR; worse on R8; equivalent on R52")
