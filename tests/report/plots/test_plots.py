from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from tests.analysis.factories import (
    BERT,
    CONFIG,
    GPU,
    MINILM,
    create_predictions,
    create_seeds,
    create_summary,
    summarise_predictions,
)
from tgbench.report.plots.cost import plot_cost
from tgbench.report.plots.critical_difference import plot_critical_difference
from tgbench.report.plots.published import plot_published
from tgbench.report.plots.scores import plot_scores
from tgbench.report.plots.style import MODEL_COLOURS
from tgbench.report.plots.sweeps import plot_sweep


def create_sweep_plot(study, dataset, *runs):
    return plot_sweep(create_summary(study, runs, dataset), CONFIG.studies[study].vary)


def get_lines(plot):
    return {line.get_label(): line for line in plot.figure.axes[0].get_legend_handles_labels()[0]}


def test_a_sweep_plots_means():
    lines = get_lines(create_sweep_plot("alpha", "r52", *create_seeds(91, variant="alpha=0.2"), {"model": "sgnn"}))
    np.testing.assert_allclose(lines["ESGNN"].get_ydata()[:3], [np.nan, 91, np.nan])
    assert set(lines["SGNN"].get_ydata()) == {50}


def test_a_model_has_one_colour_in_every_figure_and_no_figure_contains_its_caption():
    models, datasets = ["esgnn", "sgnn", "swem"], ["mr", "r8"]
    runs = [{"model": m, "dataset": d, "cpu_seconds": 1.0} for m in models for d in datasets]
    summary = create_summary({"models": models}, runs, *datasets)
    sweep = create_sweep_plot("layers", "mr", {"variant": "layers=1"}, {"variant": "layers=1", "model": "sgnn"})
    plots = [plot_scores(summary), plot_cost(summary), plot_critical_difference(summary), plot_published([summary])]
    for plot in [*plots, sweep]:
        assert {MODEL_COLOURS["esgnn"], MODEL_COLOURS["sgnn"]} <= {
            line.get_color() for line in plot.figure.axes[0].lines
        }
        assert "en_core_web_lg" in plot.caption
        assert not any("en_core_web_lg" in text.get_text() for text in plot.figure.findobj(Text))
    assert len(set(MODEL_COLOURS.values())) == len(MODEL_COLOURS)


def test_the_score_plot_has_a_legend_for_the_lines_that_it_draws():
    def get_legend_labels(summary):
        return {text.get_text() for legend in plot_scores(summary).figure.legends for text in legend.texts}

    assert get_legend_labels(create_summary("supervised", [{}], "mr")) == set()
    assert get_legend_labels(create_summary("supervised", create_seeds(80), "mr")) == {"95% confidence interval"}
    assert get_legend_labels(summarise_predictions({"esgnn": [create_predictions(range(1000))]})) == {"Majority class"}


def test_the_points_of_a_line_have_the_same_seeds():
    runs = [*create_seeds(80, variant="layers=1"), *create_seeds(70, variant="layers=0")[:2]]
    plot = create_sweep_plot("layers", "mr", *runs)
    np.testing.assert_allclose(get_lines(plot)["ESGNN"].get_ydata()[:2], [69.65, 79.6])
    bar = plot.figure.axes[0].collections[0].get_segments()[1]
    np.testing.assert_allclose(bar, [[1, 79.6 - 0.4 * 2**0.5], [1, 79.6 + 0.4 * 2**0.5]])
    assert "Means of 2 seeds. Shading" in plot.caption


def test_a_flat_line_has_one_band_across_the_sweep():
    [band] = create_sweep_plot("alpha", "r52", *create_seeds(90, model="sgnn")).figure.axes[0].collections
    [outline] = band.get_paths()
    np.testing.assert_allclose(outline.get_extents().get_points(), [[0.1, 89.1], [0.9, 90.9]])


def test_each_encoder_has_its_own_line():
    points = [(MINILM, 1, 60.0), (MINILM, 3, 62.0), (BERT, 3, 80.0)]
    runs = [{"model": "dyngraph-bert", "encoder": e, "variant": f"neighbours={k}", "accuracy": a} for e, k, a in points]
    plot = create_sweep_plot("neighbours", "searchsnippets", *runs)
    large, small = (get_lines(plot)[f"DynGraph-BERT, {name}"] for name in ("bert-base-uncased", "all-MiniLM-L6-v2"))
    np.testing.assert_array_equal([small.get_ydata()[:2], large.get_ydata()[:2]], [[60, 62], [np.nan, 80]])
    assert (large.get_linestyle(), small.get_linestyle()) == ("-", ":")
    assert f"Encoder: {BERT}; {MINILM}." in plot.caption


def test_wall_clock_seconds_are_never_plotted_as_cost():
    gpu_run = {"model": "sgnn", "hardware": GPU, "seconds": 5.0}
    assert plot_cost(create_summary("supervised", [gpu_run], "mr")) is None
    plot = plot_cost(create_summary("supervised", [gpu_run, {"seconds": 9.0, "cpu_seconds": 2.0}], "mr"))
    assert {label.get_text(): label.xy for label in plot.figure.axes[0].texts} == {"ESGNN": (2, 50)}
    assert "Omitted, for lack of a CPU time on that processor: SGNN." in plot.caption


def test_clustered_points_get_labels_that_do_not_overlap():
    models, generator = CONFIG.studies["supervised"].models, np.random.default_rng(0)
    runs = [{"model": m, "accuracy": generator.normal(90), "cpu_seconds": generator.lognormal(3)} for m in models]
    runs[0]["accuracy"] = 60.0
    figure = plot_cost(create_summary("supervised", runs, "mr")).figure
    FigureCanvasAgg(figure).draw()
    boxes = [Text.get_window_extent(label) for label in figure.axes[0].texts]
    assert len(boxes) == len(models)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_rows_that_differ_only_in_their_settings_have_distinct_labels_in_the_published_plot():
    runs = [{}, {"settings": '{"hidden": 8}'}]
    (panel,) = plot_published([create_summary("supervised", runs, "mr")]).figure.axes
    assert len({label.get_text() for label in panel.get_yticklabels()}) == 2


def test_a_rows_title_is_its_label_in_the_published_plot():
    study = {"models": ["esgnn", "sgnn"], "rows": {"esgnn": {"title": "Ours"}}}
    (panel,) = plot_published([create_summary(study, [{}, {"model": "sgnn"}], "mr")]).figure.axes
    assert [label.get_text() for label in panel.get_yticklabels()] == ["Ours", "SGNN"]


def test_each_published_value_is_hollow_and_in_its_datasets_panel():
    runs = [{"accuracy": 70.0}, {"accuracy": 90.0, "dataset": "r8"}, {"model": "tfidf-svm"}]
    panels = plot_published([create_summary("supervised", runs, "mr", "r8")]).figure.axes
    hollow = {p.get_title(): [line.get_xdata()[0] for line in p.lines if line.get_mfc() == "white"] for p in panels}
    assert hollow == {"MR": [80.93], "R8": [98.23]}
    assert [label.get_text() for label in panels[0].get_yticklabels()] == ["ESGNN"]
