import pytest

from tests.analysis.factories import BERT, MINILM, create_seeds, create_summary
from tests.golden.planning import plan_config
from tgbench.analysis.claims import evaluate_claims
from tgbench.errors import InputError

MODERN_BERT = "answerdotai/ModernBERT-base"


def test_a_variant_overrides_the_encoder_of_the_config_and_shares_runs_with_other_studies():
    plan = plan_config(run=["modern"], datasets=["mr"], seeds=1, encoder=MINILM)
    runs = {cell.row_name: cell.run for cell in plan.cells}
    assert {name: run.encoder.name for name, run in runs.items()} == {
        "bert original": BERT,
        "bert modern": MODERN_BERT,
        "setfit": MINILM,
        "linear-probe": MINILM,
    }
    (default_run,) = plan_config(run=["with_bert"], datasets=["mr"], models=["bert"], seeds=1).runs
    assert runs["bert original"].key == default_run.key


def test_variants_that_name_their_encoders_are_tested_against_each_other():
    runs = create_seeds(70, model="bert", variant="original", encoder=BERT)
    runs += create_seeds(90, model="bert", variant="modern", encoder=MODERN_BERT)
    summary = create_summary("modern", runs, "mr")
    assert summary.data["p_value"][1] < 0.05
    assert [result.overall.verdict for result in evaluate_claims(summary)] == ["better"]


@pytest.mark.parametrize(("encoder", "message"), [("intfloat/e5-small-v2", "uses none"), (3, "expected a hub name")])
def test_an_unusable_encoder_of_a_variant_is_refused(encoder, message):
    study = {"variants": {"tfidf-svm": {"other": {"encoder": encoder}}}}
    with pytest.raises(InputError, match=message):
        plan_config(run=["supervised"], models=["tfidf-svm"], studies={"supervised": study})
