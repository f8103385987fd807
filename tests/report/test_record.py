import json
import re
from pathlib import Path

import pytest
from matplotlib.text import Text

from tests.analysis.factories import (
    BERT,
    CONFIG,
    CPU,
    GPU,
    MINILM,
    create_predictions,
    create_scores,
    create_seeds,
    create_summary,
    score_predictions,
)
from tgbench.analysis.predictions import load_text_predictions, save_text_predictions
from tgbench.analysis.score_file import read_scores
from tgbench.cli.benchmark import record
from tgbench.errors import InputError
from tgbench.report import publish
from tgbench.report.overview import build_overviews
from tgbench.report.plots.overview import plot_overview
from tgbench.report.recorded import record_scores

RECORDED = Path("results/recorded")


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record_runs(*runs):
    create_scores(*runs).to_csv("new.csv", index=False)
    record(Path("new.csv"))
    return read_scores(RECORDED / "scores.csv")


def merge_runs(*runs):
    """Merge `runs` as `record_runs` does, without generating tables or figures."""
    create_scores(*runs).to_csv("new.csv", index=False)
    record_scores(Path("new.csv"), RECORDED, CONFIG)
    return read_scores(RECORDED / "scores.csv")


def test_recording_keeps_one_current_row_a_run_and_only_from_clean_commits():
    merge_runs({"accuracy": 70.0}, {"accuracy": 71.0, "seed": 1})
    with pytest.raises(InputError, match="clean checkout"):
        record_runs({"accuracy": 99.0, "commit": "0123456789-dirty"})
    recorded = record_runs({"accuracy": 75.0, "seed": 1, "hardware": GPU})
    assert recorded[["accuracy", "commit"]].to_numpy().tolist() == [[70, "0123456789"], [75, "0123456789"]]
    assert "72.50 ± 3.54" in (RECORDED / "supervised.md").read_text()


def test_a_cost_plot_is_recorded_only_while_half_of_the_rows_have_cpu_times():
    record_runs({"cpu_seconds": 2.0}, {"model": "sgnn", "hardware": GPU})
    assert (RECORDED / "supervised.cost.png").is_file()
    record_runs({"model": "texting", "hardware": GPU})
    assert not (RECORDED / "supervised.cost.png").exists()
    assert "cost.png" not in (RECORDED / "supervised.md").read_text()


def test_only_a_new_revision_drops_a_cells_other_seeds():
    create_scores({"accuracy": 70.0}, {"accuracy": 71.0, "seed": 1}).drop(
        columns=["revision", "test_rows", "cpu_seconds"]
    ).to_csv("old.csv", index=False)
    record_scores(Path("old.csv"), RECORDED, CONFIG)
    assert merge_runs({"accuracy": 60.0, "run": "another id"})["accuracy"].tolist() == [60, 71]
    assert merge_runs({"accuracy": 50.0, "settings": '{"layers": 2}'})["accuracy"].tolist() == [60, 71, 50]
    assert merge_runs({"accuracy": 80.0, "seed": 2, "revision": "model=2"})["accuracy"].tolist() == [80, 50]


def test_a_new_revision_on_another_device_replaces_its_cell_alone_and_is_noted():
    merge_runs(*create_seeds(70), *create_seeds(90, dataset="r8"))
    record_runs({"accuracy": 80.0, "revision": "model=2", "hardware": GPU})
    text = (RECORDED / "supervised.md").read_text()
    assert all(item in text for item in ("80.00 (1)", "90.00 ± 0.90", "revisions: 1 on r8; model=2 on mr."))


def test_a_variant_that_was_redefined_under_its_name_is_refused():
    save_text_predictions(Path("predictions.parquet"), dict.fromkeys(["first", "second"], create_predictions([])))
    run = {"study": "few_label", "dataset": "r8", "model": "textcnn", "variant": "rand"}
    merge_runs(run | {"run": "key of an older scheme"})
    merge_runs(run | {"run": "first"})
    with pytest.raises(InputError, match=r"textcnn rand on r8 in few_label, seed 0, .* first, .* second"):
        merge_runs(run | {"run": "second"})
    assert merge_runs(run | {"run": "first", "hardware": GPU})["run"].tolist() == ["first"]
    assert merge_runs(run | {"run": "second", "revision": "model=2"})["run"].tolist() == ["second"]


def test_recorded_predictions_decide_a_claim_that_scores_alone_cannot():
    runs, predictions = score_predictions(
        {"esgnn": [create_predictions(range(400))] * 3, "texting": [create_predictions(range(440))] * 3}
    )
    record_runs(*runs)
    assert re.search(r"MR +\| undecided .* \+2.00 ", (RECORDED / "claims.md").read_text())
    save_text_predictions(Path("predictions.parquet"), predictions)
    merge_runs(*runs)
    Path("predictions.parquet").unlink()
    record(RECORDED / "scores.csv")
    assert re.search(r"MR +\| better .* \+2.00 ", (RECORDED / "claims.md").read_text())
    merge_runs({"revision": "model=2"})
    assert set(load_text_predictions(RECORDED / "predictions.parquet")) == {"texting0", "texting1", "texting2"}


def test_an_ensemble_is_replaced_only_by_one_with_all_its_candidates():
    def create_ensemble(accuracy, *candidates, seed=0):
        members = json.dumps(dict.fromkeys(candidates, 0.5))
        return {"model": "ensemble", "accuracy": accuracy, "members": members, "run": str(accuracy), "seed": seed}

    merge_runs(create_ensemble(80.0, "esgnn", "swem"))
    narrower = [create_ensemble(90.0, "swem", "fasttext"), create_ensemble(91.0, "swem", "fasttext", seed=1)]
    assert merge_runs(*narrower, {"model": "swem", "accuracy": 60.0})["accuracy"].tolist() == [80, 60]
    assert merge_runs(create_ensemble(70.0, "esgnn", "swem", "fasttext"))["accuracy"].tolist() == [70, 60]


def test_a_time_replaces_only_one_from_the_same_hardware():
    def create_timing(seconds, hardware):
        return {"study": "epoch_time", "epoch_seconds": seconds, "hardware": hardware, "run": str(seconds)}

    merge_runs(create_timing(9.0, CPU), create_timing(2.0, GPU))
    assert sorted(record_runs(create_timing(1.0, GPU))["epoch_seconds"]) == [1, 9]
    assert all(text in (RECORDED / "epoch_time.md").read_text() for text in ("Seconds per epoch", CPU, GPU))


def test_the_same_scores_give_the_same_small_files():
    runs = [
        *create_seeds(80),
        *create_seeds(70, model="texting"),
        *create_seeds(80, study="alpha", variant="alpha=0.2", dataset="r52"),
    ]
    for start in ("rand", "pretrain"):
        runs += create_seeds(60, study="label_budget", dataset="r8", model="textcnn", variant=f"{start} label_share=0")
    runs += [run for layers in (0, 1) for run in create_seeds(80, study="layers", variant=f"layers={layers}")]
    record_runs(*runs)
    first = {path.name: path.read_bytes() for path in RECORDED.iterdir()}
    record_runs(*reversed(runs))
    assert {path.name: path.read_bytes() for path in RECORDED.iterdir()} == first
    image_sizes = {name: len(content) for name, content in first.items() if name.endswith(".png")}
    assert set(image_sizes) == {"layers.png", "supervised.png", "published.png"}
    assert max(image_sizes.values()) < 30_000
    assert b"](layers.png)" in first["layers.md"]
    assert b"+10.00" in first["claims.md"]
    assert not Path("README.md").exists()


def test_only_the_marked_regions_of_a_page_change():
    page, readme = Path("docs/results.md"), Path("README.md")
    page.parent.mkdir()
    regions = (
        f"<!-- recorded: {name} -->\nstale\n<!-- end -->\n"
        for name in ("claims", "supervised esgnn mr", "published.png", "window")
    )
    page.write_text("Mine.\n".join(["", *regions, ""]))
    readme.write_text("It mentions `<!-- recorded: claims -->`.\n")
    modification_time = readme.stat().st_mtime_ns
    runs = [*create_seeds(80), *create_seeds(70, model="texting"), *create_seeds(90, dataset="r8")]
    record_runs(*runs)
    text = page.read_text()
    _, claims, table, published, window, last = text.split("Mine.\n")
    assert "better on MR" in claims
    assert "| **80.00 ± 0.80** | 80.93 ± 0.14 |" in table
    assert "(../results/recorded/supervised.md)" in table
    assert all(text in published for text in ("(../results/recorded/published.png)", "en_core_web_lg"))
    assert not any(word in table for word in ("TextING", "R8", "stale"))
    assert (window, last) == ("<!-- recorded: window -->\n\nNot run.\n\n<!-- end -->\n", "")
    record_runs(*runs)
    assert page.read_text() == text
    assert readme.stat().st_mtime_ns == modification_time


def generate_regions(runs, *markers):
    """Record `runs`, and return the text of a region for each of `markers`, with single spaces."""
    Path("README.md").write_text("".join(f"<!-- recorded: {marker} -->\n<!-- end -->\n" for marker in markers))
    record_runs(*runs)
    return re.sub(" +", " ", Path("README.md").read_text()).split("<!-- end -->")[:-1]


def test_a_claims_region_has_one_row_for_each_question_of_its_studies_and_models():
    few_label = {"study": "few_label", "dataset": "r8"}
    runs = [*create_seeds(80), *create_seeds(70, model="texting"), *create_seeds(90, model="tfidf-svm")]
    runs += create_seeds(90, model="dyngraph-bert", variant="inductive", **few_label)
    runs += create_seeds(70, model="textgcn", **few_label)
    selected, others = generate_regions(runs, "claims supervised esgnn texting", "claims few_label supervised")
    assert "| Does ESGNN beat TextING? | undecided | 1 of 9 | +10.0 | better on MR; not run on " in selected
    assert selected.count("| Does") == 1
    assert "en_core_web_lg" in selected
    assert "| undecided | 1 of 9 | -10.0 | worse on MR" in others
    assert "better on R8; not run on 4; some baselines not run" in others
    assert "C-BERT" not in others


def test_the_overview_has_measured_beside_published_on_each_models_default_encoder():
    dyngraph = {"study": "few_label", "dataset": "r8", "model": "dyngraph-bert", "variant": "inductive"}
    runs = [*create_seeds(80), *create_seeds(95, dataset="r8"), *create_seeds(70, model="tfidf-svm")]
    runs += [*create_seeds(75, model="hetegcn"), *create_seeds(86, study="with_bert", model="c-bert", encoder=BERT)]
    runs += [dyngraph | {"encoder": BERT, "accuracy": 88.0}, *create_seeds(99, **dyngraph, encoder=MINILM)]
    runs += [dyngraph | {"encoder": BERT, "variant": "transductive", "test_text": "in_training"}]
    table, figure = generate_regions(
        runs,
        "overview supervised with_bert few_label esgnn c-bert hetegcn tfidf-svm dyngraph-bert mr r8",
        "overview.png",
    )
    assert [line for line in table.splitlines() if "paper" in line and line.startswith("|")] == [
        "| ESGNN | the paper's model | 80.0 (80.9) | 95.0 (98.2) |",
        "| C-BERT | the paper's model | 86.0 (86.1) | not run (98.3) |",
        "| HeteGCN | the paper's baseline | 75.0 | not run |",
        "| TF-IDF SVM | not in the paper | 70.0 | not run |",
        "| DynGraph-BERT, inductive | the paper's model | 88.0 (90.9) |",
    ]
    assert all(text in figure for text in ("(results/recorded/overview.png)", "every dataset: TF-IDF SVM; HeteGCN."))
    assert (RECORDED / "overview.png").is_file()


def test_the_overview_figure_averages_only_datasets_that_are_comparable_with_the_papers():
    runs = [{"accuracy": 80.0}, {"accuracy": 96.0, "dataset": "r8"}, {"accuracy": 10.0, "dataset": "searchsnippets"}]
    summary = create_summary("supervised", runs, "mr", "r8", "searchsnippets")
    (panel,) = plot_overview(build_overviews([summary], [])).figure.axes
    assert panel.lines[0].get_xdata().tolist() == pytest.approx([(80.93 + 98.23) / 2, 88])
    assert panel.get_xlabel().endswith("MR, R8")
    assert plot_overview(build_overviews([create_summary("supervised", runs[2:], "searchsnippets")], [])) is None


def test_a_rows_title_is_its_name_in_the_overview():
    study = {"models": ["esgnn", "sgnn"], "rows": {"esgnn": {"title": "Ours"}}}
    (overview,) = build_overviews([create_summary(study, [{}, {"model": "sgnn"}], "mr")], [])
    assert [row.name for row in overview.rows] == ["Ours", "SGNN"]


def test_an_older_revision_is_marked_in_every_table_and_figure(monkeypatch):
    figures = {}
    monkeypatch.setattr(publish, "save_compact_png", lambda figure, path: figures.update({path.name: figure}))
    # HGAT's first revision is outdated for good.
    hgat = {"study": "few_label", "dataset": "r8", "model": "hgat"}
    runs = [hgat, hgat | {"dataset": "agnews", "revision": "model=99"}]
    runs += [hgat | {"model": "dyngraph-bert", "variant": "inductive", "revision": "model=99"}]
    runs += [hgat | {"study": "label_budget", "variant": f"label_share={share}"} for share in (0, 0.05)]
    markers = ["overview few_label hgat", "few_label", "claims few_label", "overview.png", "few_label.png"]
    overview, table, claims, *captions = generate_regions(runs, *markers, "label_budget.png", "published.png")
    assert "| 50.0 ‡ (86.5) | 50.0 (63.4) |" in overview
    assert "| HGAT (offline entities) ‡ | 50.00 ‡ | 86.45 ± 1.33 | 50.00 |" in table.replace("*", "")
    assert claims.count("‡ |") == claims.count("baselines? ‡ |") == 1
    assert all("‡: has runs of an older revision" in text for text in (overview, table, claims, *captions))
    assert len(figures) == len(captions)
    for figure in figures.values():
        assert {text.get_text() for text in figure.findobj(Text) if "‡" in text.get_text()} == {
            "HGAT (offline entities) ‡"
        }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<!-- recorded: claims -->\nMine.\n<!-- recorded: layers -->\n<!-- end -->\n", "before the next marker"),
        ("<!-- recorded: layres -->\n<!-- end -->\n", "README.md.*'layers'"),
        ("<!-- recorded: layers esgn -->\n<!-- end -->\n", "'esgnn'"),
        ("<!-- recorded: claims layers texting -->\n<!-- end -->\n", "model 'texting'"),
        (
            "<!-- recorded: overview.png -->\n<!-- end -->\n<!-- recorded: overview.png mr -->\n<!-- end -->\n",
            "earlier",
        ),
    ],
)
def test_an_invalid_marker_leaves_its_page_unchanged(text, message):
    Path("README.md").write_text(text)
    with pytest.raises(InputError, match=message):
        record_runs({"model": "tfidf-svm"})
    assert Path("README.md").read_text() == text
