from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from tests.analysis.factories import (
    USER_DATASET,
    create_predictions,
    create_scores,
    create_seeds,
    create_summary,
    score_predictions,
    summarise_predictions,
)
from tgbench.analysis.estimates import fill_test_row_counts
from tgbench.analysis.metrics import ACCURACY
from tgbench.analysis.predictions import TextPredictions
from tgbench.analysis.ranking import rank_rows, run_rank_test


def create_folds(labels, predicted):
    ids = np.arange(len(labels))
    return [TextPredictions(ids[fold::5], labels[fold::5], predicted[fold::5]) for fold in range(5)]


def estimate_difference(summary):
    return summary.estimate_metric(summary.rows[0], summary.datasets[0], ACCURACY, summary.rows[1])


def test_runs_are_paired_by_seed():
    accuracies = [("esgnn", 0, 51.0), ("esgnn", 1, 73.0), ("esgnn", 2, 0.0), ("sgnn", 1, 70.0), ("sgnn", 0, 50.0)]
    runs = [{"model": model, "seed": seed, "accuracy": accuracy} for model, seed, accuracy in accuracies]
    estimate = estimate_difference(create_summary({"models": ["esgnn", "sgnn"]}, runs, "mr"))
    assert (estimate.mean, estimate.seed_count, estimate.seed_variance) == (2, 2, 2)


def test_per_text_predictions_narrow_the_worst_case_interval():
    summary = summarise_predictions(
        {"esgnn": [create_predictions(range(400))] * 3, "sgnn": [create_predictions(range(440))] * 3}
    )
    # They disagree on 40 of 2,000 texts; at worst they could on 840. The pseudocount adds 3.84.
    expected = [1.96 * np.sqrt(count - 40**2 / 2000 + 3.84) / 20 for count in (40, 840)]
    estimates = [estimate_difference(summary), estimate_difference(replace(summary, predictions={}))]
    assert [estimate.get_half_width() for estimate in estimates] == pytest.approx(expected, rel=1e-3)


def test_near_duplicates_count_as_one_observation():
    def get_half_width(copy_count):
        items = [create_predictions(range(error_count)) for error_count in (400, 440)]
        items = [TextPredictions(*(np.repeat(a, copy_count) for a in vars(item).values())) for item in items]
        return estimate_difference(
            summarise_predictions({"esgnn": items[:1] * 3, "sgnn": items[1:] * 3})
        ).get_half_width()

    assert get_half_width(4) == pytest.approx(get_half_width(1))


def test_a_test_text_that_other_seeds_train_on_widens_the_interval():
    predictions = {"esgnn": [create_predictions(range(400))] * 3, "sgnn": [create_predictions(range(440))] * 3}
    fixed, redrawn = (estimate_difference(summarise_predictions(predictions, name)) for name in ("mr", "sms"))
    assert redrawn.text_variance - fixed.text_variance == pytest.approx(1040 / 3040 * (40 - 40**2 / 2000) / 20**2)


def test_a_missing_test_size_is_recovered_from_the_accuracies():
    runs = [{"accuracy": round(100 * count / 3554, 3), "test_rows": np.nan} for count in (2885, 2741, 2837, 2994, 2708)]
    assert fill_test_row_counts(create_scores(*runs, {"dataset": "r8", "test_rows": 7})).tolist() == [3554] * 5 + [7]
    assert fill_test_row_counts(create_scores(runs[0]))[0] <= 3554
    assert fill_test_row_counts(create_scores({"test_rows": np.nan}, {"test_rows": 3554})).tolist() == [3554] * 2


@pytest.mark.parametrize("predicted_seed_count", [1, 2])
def test_seeds_without_predictions_count_in_the_mean_and_borrow_the_test_samples_variance(predicted_seed_count):
    runs, predictions = score_predictions(
        {
            "esgnn": [create_predictions(range(400))] * 4,
            "texting": [create_predictions(range(count)) for count in (440, 440, 444, 448)],
        }
    )

    def estimate(seed_count):
        available = {run: item for run, item in predictions.items() if "esgnn" in run or int(run[-1]) < seed_count}
        return estimate_difference(create_summary({"models": ["esgnn", "texting"]}, runs, "mr", predictions=available))

    partial, complete, worst_case = estimate(predicted_seed_count), estimate(4), estimate(0)
    assert (partial.mean, partial.seed_count) == (pytest.approx(2.15), 4)
    assert partial.get_half_width() == pytest.approx(complete.get_half_width(), rel=0.05)
    assert partial.get_half_width() < partial.mean < worst_case.get_half_width()
    assert partial.is_upper_bound == (predicted_seed_count == 1)


def test_runs_with_and_without_a_change_to_their_dataset_are_never_averaged():
    changed = {"settings": '{"mr": {"rows_per_class": 50}}', "accuracy": 60.0}
    data = create_summary({"models": ["esgnn"]}, [{"accuracy": 80.0}, changed], "mr").data
    assert data[["accuracy", "seeds"]].to_numpy().tolist() == [[80, 1], [60, 1]]


def test_folds_are_pooled():
    labels = np.repeat([0, 1, 2], [60, 38, 2])
    predicted = labels.copy()
    # A fold without the rare class does not count the false predictions of it against that class.
    predicted[:2] = 2
    summary = summarise_predictions({"esgnn": create_folds(labels, predicted)}, USER_DATASET)
    assert summary.data["macro_f1"][0] == pytest.approx(100 * f1_score(labels, predicted, average="macro"), abs=1e-3)
    assert summary.data["macro_f1"][0] < summary.scores["macro_f1"].mean() - 1


@pytest.mark.parametrize(("dataset", "expected"), [(USER_DATASET, "sgnn"), ("mr", "esgnn")])
def test_only_a_users_dataset_is_ranked_by_macro_f1(dataset, expected):
    labels = np.repeat([0, 1], [495, 5])
    predicted = {"esgnn": np.zeros(500, int), "sgnn": np.repeat([0, 1], [485, 15])}
    summary = summarise_predictions({model: create_folds(labels, p) for model, p in predicted.items()}, dataset)
    assert summary.rows[rank_rows(summary).index[0]].model == expected
    assert summary.data.loc[0, ["majority_accuracy", "majority_macro_f1"]].tolist() == [99, 49.749]


def test_a_tie_needs_an_interval_within_the_margin():
    errors = {"esgnn": range(400), "sgnn": range(402), "swem": range(1000, 1402), "textcnn": range(500)}
    predictions = {model: [create_predictions(indices)] * 3 for model, indices in errors.items()}
    predictions["bilstm"] = [create_predictions(range(402))]
    assert summarise_predictions(predictions).data["accuracy_among_best"].tolist() == [True, True, False, False, False]
    assert summarise_predictions(predictions, margin=4).data["accuracy_among_best"][2]


@pytest.mark.parametrize(("error_count", "expected"), [(20, False), (21, True)])
def test_a_tie_needs_a_margin_below_the_best_rows_error(error_count, expected):
    errors = {"esgnn": range(error_count), "sgnn": range(error_count + 1)}
    summary = summarise_predictions({model: [create_predictions(indices)] * 3 for model, indices in errors.items()})
    assert summary.data["accuracy_among_best"].tolist() == [True, expected]


def test_no_mean_is_over_two_revisions():
    runs = [{"accuracy": 70.0}, {"accuracy": 80.0, "seed": 1, "revision": "model=2"}]
    summary = create_summary({"models": ["esgnn"]}, runs, "mr")
    assert [row.label for row in summary.rows] == ["ESGNN, revision 1", "ESGNN, revision model=2"]
    assert summary.data["accuracy"].tolist() == [70, 80]


def test_a_change_to_one_dataset_leaves_a_model_one_row():
    changed = {"accuracy": 90.0, "dataset": "r8", "settings": '{"r8": {"cleaning": {}}}', "revision": "corpus=2"}
    summary = create_summary({"models": ["esgnn"]}, [{"accuracy": 80.0}, changed], "mr", "r8")
    assert rank_rows(summary)["accuracy"].tolist() == [85]
    assert summary.data["settings"].tolist() == ["", changed["settings"]]


def test_a_model_that_lacks_a_dataset_is_not_ranked():
    runs = [*create_seeds(70), *create_seeds(90, dataset="r8"), *create_seeds(99, model="swem")]
    ranking = rank_rows(create_summary({"models": ["esgnn", "swem"]}, runs, "mr", "r8"))
    assert ranking[["mean_rank", "accuracy"]].to_dict("index") == {0: {"mean_rank": 1, "accuracy": 80}}


def test_critical_difference_matches_demsars_table():
    models, datasets = ["esgnn", "sgnn", "swem", "textcnn"], ["mr", "r8", "r52", "sms", "agnews"]
    runs = [{"model": m, "dataset": d, "accuracy": 90.0 - index} for index, m in enumerate(models) for d in datasets]
    test = run_rank_test(create_summary({"models": models}, runs, *datasets))
    assert test.critical_difference == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 5)), rel=1e-3)
    assert test.find_cliques() == [(1, 3), (2, 4)]
    assert replace(test, p_value=0.2).find_cliques() == [(1, 4)]
