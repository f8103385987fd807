import pytest

from tests.analysis.factories import (
    BERT,
    E5,
    GPU,
    MINILM,
    USER_DATASET,
    create_predictions,
    create_seeds,
    create_summary,
    summarise_predictions,
)
from tgbench.report.tables.claims import build_brief_claims_table, build_claims_block, build_claims_table
from tgbench.report.tables.latex import format_latex
from tgbench.report.tables.markdown import format_markdown
from tgbench.report.tables.published import build_published_table
from tgbench.report.tables.ranking import build_ranking_block
from tgbench.report.tables.scores import build_score_table
from tgbench.report.tables.table import Bold

STUDY = {"models": ["esgnn", "textgcn", "sgnn"]}


def test_measured_and_published_values_never_share_a_cell():
    transductive = {"accuracy": 60.0, "model": "textgcn", "test_text": "in_training", "vectors": ""}
    runs = [{"accuracy": 70.0}, {"accuracy": 72.0, "seed": 1}, transductive]
    table = build_score_table(create_summary(STUDY, runs, "mr"))
    assert table.blocks[0].header == ["Model", "Setting", "MR", "published"]
    assert table.blocks[0].rows == [
        ["ESGNN", "inductive", "71.00 ± 1.41", "80.93 ± 0.14"],
        ["TextGCN", "transductive", "60.00 (1)", "76.74 ± 0.20"],
        ["SGNN", "", "not run", "80.58 ± 0.18"],
    ]
    assert "of 2 seeds, or of the number in brackets" in table.blocks[0].caption
    assert table.data["accuracy"].isna().tolist() == [False, False, True]
    assert table.data["published_accuracy_source"][0] == "Zhao et al. 2021, Table 3"
    for text in (format_markdown(table), format_latex("name", table).replace("\\_", "_"), table.data.to_csv()):
        assert "spaCy en_core_web_lg 3.8.0" in text


def test_bold_is_the_best_mean_alone_and_a_tie_has_its_own_mark():
    errors = {"esgnn": range(402), "textgcn": range(400), "sgnn": range(1000, 1402)}
    summary = summarise_predictions({model: [create_predictions(indices)] * 3 for model, indices in errors.items()})
    block = build_score_table(summary).blocks[0]
    assert [row[:2] for row in block.rows] == [
        ["ESGNN", "≈ 79.90 ± 0.00"],
        ["TextGCN", "80.00 ± 0.00"],
        ["SGNN", "79.90 ± 0.00"],
        ["Majority class", "50.00"],
    ]
    assert [isinstance(row[1], Bold) for row in block.rows] == [False, True, False, False]
    assert "Every model is inductive." in block.caption


def test_one_cross_validated_dataset_has_folds_and_no_mean_rank():
    summary = summarise_predictions({"esgnn": [create_predictions(range(400))] * 5}, USER_DATASET)
    assert build_ranking_block(summary).header == ["Model", "Accuracy (%)", "Macro-F1 (%)"]
    text = format_markdown(build_score_table(summary))
    assert "of 5 folds" in text
    assert "seed" not in text


def test_runs_with_other_vectors_are_not_averaged_together():
    runs = [{"accuracy": 70.0}, {"accuracy": 80.0, "vectors": "GloVe 6B 300d"}]
    rows = build_score_table(create_summary(STUDY, runs, "mr")).blocks[0].rows
    assert [row[:2] for row in rows[:2]] == [
        ["ESGNN, GloVe 6B 300d", "80.00"],
        ["ESGNN, spaCy en_core_web_lg 3.8.0", "70.00"],
    ]


def test_a_study_with_a_reference_marks_differences_and_shows_both_label_counts():
    accuracies = {"esgnn": [70, 80, 90], "textgcn": [65, 75.1, 85], "sgnn": [75, 70, 91]}
    runs = [{"model": m, "seed": seed, "accuracy": a} for m, row in accuracies.items() for seed, a in enumerate(row)]
    table = build_score_table(create_summary(STUDY | {"reference": "esgnn"}, runs, "mr"))
    assert ["*" in row[1] for row in table.blocks[0].rows] == [False, True, False]
    assert "Labels for training + validation: MR 40 + 1,000." in table.notes


def test_the_reference_is_on_its_default_encoder_but_its_variants_are_tested_on_theirs():
    # Sorts before the default.
    other_encoder = "a/small"
    runs = [
        *create_seeds(60, model="dyngraph-bert", variant="inductive", encoder=other_encoder),
        *create_seeds(80, model="dyngraph-bert", variant="inductive", encoder=BERT),
        *create_seeds(60, model="dyngraph-bert", variant="transductive", encoder=other_encoder),
        *create_seeds(60, model="textgcn"),
    ]
    block = build_score_table(create_summary("few_label", runs, "r8")).blocks[0]
    assert {row[0] for row in block.rows if "*" in row[1]} == {"TextGCN", "DynGraph-BERT, inductive, small"}
    assert f"*: differs from DynGraph-BERT, inductive, {BERT} " in block.caption


def test_a_table_that_has_mostly_not_run_lists_its_empty_rows_in_a_note():
    table = build_score_table(create_summary("with_bert", create_seeds(80, model="bert", encoder=MINILM), "mr", "r8"))
    assert table.blocks[0].header == ["Model", "MR", "published"]
    assert [row[0] for row in table.blocks[0].rows] == ["BERT"]
    assert table.notes[0] == "Not run: R8; ESGNN; C-BERT."
    assert len(table.data) == 6


def test_every_timed_row_names_its_hardware_if_there_are_several():
    runs = [{"epoch_seconds": 9.0}, {"epoch_seconds": 1.0, "model": "sgnn", "hardware": GPU}]
    rows = build_score_table(create_summary("epoch_time", runs, "mr")).blocks[0].rows
    assert [row[0].split(", ")[3] for row in rows] == ["H100", "cpu"]


def test_failed_cells():
    summary = create_summary(STUDY, [{"accuracy": 60.0}], "mr", failures=[("mr", "esgnn", ""), ("mr", "textgcn", "")])
    assert [row[1] for row in build_score_table(summary).blocks[0].rows] == ["60.00 (1; 1 failed)", "failed", "not run"]


def test_a_difference_from_the_published_value_comes_with_its_reasons():
    runs = [*create_seeds(81), {"dataset": "sms"}]
    table = build_published_table([create_summary(STUDY, runs, "mr", "sms")])
    assert table.blocks[0].rows[0] == ["ESGNN", "MR", "vectors, seeds", "81.00", "80.93", "+0.07"]
    assert table.blocks[0].rows[1][2] == "vectors, split, seeds"
    assert "spaCy en_core_web_lg 3.8.0" in table.blocks[0].caption
    assert table.data["differs_in"][0] == "vectors: spaCy en_core_web_lg 3.8.0; seeds: 3, not 10"


@pytest.fixture
def few_label():
    claimed = {"model": "dyngraph-bert", "variant": "inductive"}
    runs = [
        *create_seeds(80, **claimed, encoder=BERT),
        *create_seeds(70, model="linear-probe", encoder=E5),
        *create_seeds(60, **claimed, encoder=MINILM),
        *create_seeds(65, model="linear-probe", encoder=MINILM),
        *create_seeds(50, model="textgcn"),
        *create_seeds(55, model="hgt"),
    ]
    return create_summary("few_label", runs, "r8", "dblp")


def test_one_row_for_each_claim_and_encoder_with_the_datasets_by_verdict(few_label):
    (block,) = build_brief_claims_table([few_label]).blocks
    rows = {question.removeprefix("Does DynGraph-BERT beat "): cells for question, *cells in block.rows}
    assert rows["a linear probe? (bert-base-uncased)"] == [
        "undecided",
        "1 of 2",
        "+10.0",
        "better on R8; not run on DBLP",
    ]
    assert rows["a linear probe? (all-MiniLM-L6-v2)"] == ["undecided", "1 of 2", "-5.0", "worse on R8; not run on DBLP"]
    assert rows["its paper's baselines? (bert-base-uncased)"][3].endswith("; some baselines not run")
    (details,) = build_claims_table([few_label]).blocks
    assert details.rows[1][1:5] == ["R8", "better", "against HGT; 2 of 6 baselines run", "+25.00"]
    assert details.rows[2][:3] == ["", "DBLP", "not run"]


def test_a_studys_claims_list_the_datasets_that_have_not_run(few_label):
    rows = [row[1:3] for row in build_claims_block(few_label).rows if "probe? (bert-base" in row[0]]
    assert rows == [["mean (1 of 2)", "undecided"], ["R8", "better"], ["DBLP", "not run"]]
