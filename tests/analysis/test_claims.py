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
        ([range(460)], {}, "undecided", "needs more than one seed"),
        ([range(420), range(460), range(500)], {}, "undecided", "about 2 more seeds"),
        ([range(1000, 1410)] * 3, {}, "undecided", "no number of seeds would settle it"),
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


@pytest.mark.parametrize(("seed_counts", "dataset_count"), [((1, 1, 1, 1), 4), ((3, 3, 3, 3), 4), ((3, 3, 3, 1), 3)])
def test_datasets_that_are_each_undecided_give_a_verdict_together(seed_counts, dataset_count):
    datasets, runs = ["mr", "r8", "r52", "trec"], []
    for dataset, seed_count in zip(datasets, seed_counts, strict=True):
        for model, accuracy in {"esgnn": 82, "sgnn": 80}.items():
            runs += create_seeds(accuracy, model=model, dataset=dataset, test_rows=2000)[:seed_count]
    (result,) = evaluate_claims(create_summary({"models": ["esgnn", "sgnn"], "claims": [CLAIM]}, runs, *datasets))
    assert {answer.verdict for answer in result.answers} == {"undecided"}
    assert (result.overall.verdict, len(result.overall.datasets)) == ("better", dataset_count)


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


def test_an_overall_verdict_names_the_datasets_that_contradict_it():
    runs = [*create_seeds(85), *create_seeds(75, dataset="r8")]
    runs += [*create_seeds(80, model="sgnn"), *create_seeds(80, model="sgnn", dataset="r8")]
    (result,) = evaluate_claims(create_summary({"models": ["esgnn", "sgnn"], "claims": [CLAIM]}, runs, "mr", "r8"))
    assert (result.overall.verdict, result.overall.exceptions) == ("equivalent", "better on MR; worse on R8")
