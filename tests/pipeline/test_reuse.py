import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests import toy
from tests.golden.planning import plan_config
from tgbench.analysis.predictions import load_text_predictions, save_text_predictions
from tgbench.analysis.results import Results
from tgbench.analysis.scores import collect_scores, summarise_studies
from tgbench.commands.plan import print_plan
from tgbench.errors import InputError
from tgbench.pipeline.manifest import Manifest
from tgbench.studies.plan import find_reuse_skip_reasons

VARIANTS = {"variants": {"tfidf-svm": {"plain": {}, "skewed": {"class_weight": {"0": 1e30}}}}, "reference": "tfidf-svm"}


@pytest.fixture
def recorded_directory(create_planner, tmp_path, monkeypatch):
    """The recorded results of two seeds of the default SVM. No run is left in the working directory."""
    directory = tmp_path / "package/results/recorded"
    monkeypatch.setattr("tgbench.studies.reuse.get_resource_path", lambda path: tmp_path / "package" / path)
    planner = create_planner(seeds=2)
    for run in planner.runs:
        planner.workspace.ensure_output(run)
    scores, predictions = collect_scores(Results(planner.plan, planner.workspace))
    save_text_predictions(directory / "predictions.parquet", predictions)
    scores.to_csv(directory / "scores.csv", index=False)
    shutil.rmtree("results")
    return directory


def summarise_plan(planner):
    for run in planner.runs:
        planner.workspace.ensure_output(run)
    planner.manifest.save()
    results = Results(Manifest.load(planner.manifest.path).load_plan(), planner.workspace)
    return summarise_studies(results, *collect_scores(results))[0]


def test_reused_runs_are_marked_and_give_the_same_paired_test_as_trained_ones(
    create_planner, recorded_directory, capsys
):
    overrides = {"seeds": 3, "studies": {"supervised": VARIANTS}}
    planner = create_planner(reuse_recorded=True, **overrides)
    print_plan(planner)
    output = capsys.readouterr().out
    assert "Reused: tfidf-svm on toy (2)." in output
    assert "0 of 4 done" in output

    reused = summarise_plan(planner)
    assert reused.data["reused"].tolist() == [2, 0]
    planner.generate_report()
    assert r"$\dagger$" in Path("results/paper/tables/supervised.accuracy.tex").read_text()
    assert "Reused from the recorded results: 2 runs" in Path("results/paper/tables/supervised.md").read_text()
    assert create_planner(reuse_recorded=True, **overrides).is_up_to_date

    trained = summarise_plan(create_planner(**overrides))
    assert trained.data["p_value"][1] < 0.05
    pd.testing.assert_frame_equal(reused.data.drop(columns="reused"), trained.data)
    assert set(summarise_plan(planner).scores["source"]) == {""}


def test_each_run_that_is_not_reused_has_a_reason(create_planner, recorded_directory):
    def get_reuse_skip_reason(study=None, **overrides):
        plan = create_planner(reuse_recorded=True, studies={"supervised": study or {}}, **overrides).plan
        assert not plan.reused_keys
        return find_reuse_skip_reasons(plan)[0][1]

    assert "seed is not recorded" in get_reuse_skip_reason(seeds=[5])
    assert "other settings" in get_reuse_skip_reason(settings={"tfidf-svm": {"c_values": [1]}})
    assert "not recorded on this dataset" in get_reuse_skip_reason(datasets="mr")
    assert "ensemble" in get_reuse_skip_reason({"ensemble": True})
    assert "trial" in get_reuse_skip_reason({"tune": {"tfidf-svm": {"class_weight": [None]}}})

    scores = pd.read_csv(recorded_directory / "scores.csv", dtype=str)
    scores.assign(model="swem", vectors="file mine.txt").to_csv(recorded_directory / "scores.csv")
    reason = get_reuse_skip_reason(models="swem", vectors=str(toy.write_vectors(Path("other.txt"))))
    assert "vectors file mine.txt, not file other.txt" in reason
    assert "cannot be computed without a copy" in reason


def test_a_run_without_recorded_predictions_is_reused(create_planner, recorded_directory):
    (recorded_directory / "predictions.parquet").unlink()
    planner = create_planner(reuse_recorded=True, seeds=2)
    assert not planner.runs
    assert summarise_plan(planner).data["reused"].tolist() == [2]
    assert planner.generate_report().exists()


@pytest.mark.parametrize(("seed_count", "expected"), [(1, 1), (2, 0)])
def test_timings_are_reused_only_if_the_study_has_no_others(create_planner, recorded_directory, seed_count, expected):
    studies = {"supervised": {"shows": "epoch_time"}}
    (run,) = create_planner(seeds=1, studies=studies).runs
    scores = pd.read_csv(recorded_directory / "scores.csv", dtype=str)
    scores.assign(run=run.key).to_csv(recorded_directory / "scores.csv")
    assert len(create_planner(reuse_recorded=True, seeds=seed_count, studies=studies).reused_runs) == expected


def test_runs_recorded_with_an_unpacked_wordnet_serve_the_pinned_download_alone(tmp_path):
    def count_reused_runs(wordnet):
        selection = {"run": ["few_label"], "datasets": ["agnews"], "models": ["dyngraph-bert"], "seeds": 1}
        studies = {"few_label": {"variants": {"dyngraph-bert": {"transductive": None}}}}
        return len(plan_config(reuse_recorded=True, wordnet=wordnet, studies=studies, **selection).reused_keys)

    assert count_reused_runs("nltk") == 1
    assert count_reused_runs(str(tmp_path)) == count_reused_runs(None) == 0


def test_damaged_recorded_results_are_refused(create_planner, recorded_directory):
    path = recorded_directory / "predictions.parquet"
    predictions = load_text_predictions(path)
    save_text_predictions(path, dict(zip(predictions, reversed(predictions.values()), strict=True)))
    with pytest.raises(InputError, match="has other test labels"):
        summarise_plan(create_planner(reuse_recorded=True))
    (recorded_directory / "scores.csv").write_text("damaged\nfile")
    with pytest.raises(InputError, match="cannot read the recorded results"):
        create_planner(reuse_recorded=True)
