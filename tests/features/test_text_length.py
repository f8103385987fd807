"""On a user's data the whole text counts, and short texts are unaffected."""

import numpy as np
import pytest
import torch

import tgbench
from tests import toy
from tgbench.corpus.text_length import DEFAULT_MAX_TOKENS, DEFAULT_MAX_WORDS
from tgbench.models.common import registry
from tgbench.models.common.user_defaults import get_user_data_settings
from tgbench.studies.dataset import resolve_dataset_entry
from tgbench.training.batching import SplitBatch, apply_to_batch, build_training_batch

TEXTS, LABELS = toy.generate_examples(12, seed=0)
BANNER = "today is very very " * 105
FAST_SETTINGS = {
    "epochs": 1,
    "alone_epochs": 1,
    "min_steps": 1,
    "max_steps": 1,
    "augment_train": False,
    "augment_graph": False,
}


@pytest.fixture
def fit_classifier(tiny_encoder, tmp_path):
    vectors = toy.write_vectors(tmp_path / "vectors.txt")

    def fit(name, texts, **settings):
        fields = registry.get_card(name).settings.model_fields
        settings = {key: value for key, value in (FAST_SETTINGS | settings).items() if key in fields}
        model = tgbench.TextClassifier(name, settings=settings, encoder=tiny_encoder, vectors=vectors, validation=0.25)
        return model.fit(texts, LABELS)

    return fit


def test_a_probe_reads_past_a_banner_also_after_saving(fit_classifier, tmp_path):
    texts = [BANNER + text for text in TEXTS]
    fit_classifier("linear-probe", texts).save(tmp_path / "model")
    assert tgbench.load(tmp_path / "model").score(texts, LABELS) == 1


@pytest.mark.parametrize("name", ["bert", "c-bert", "bertgcn", "dyngraph-bert", "setfit", "fasttext", "texting"])
def test_the_end_of_a_long_text_changes_its_prediction(name, fit_classifier):
    texts = [BANNER + text for text in TEXTS]
    first, second = fit_classifier(name, texts).predict_proba(texts[:2])
    assert np.abs(first - second).max() > 1e-6


@pytest.mark.parametrize("name", ["linear-probe", "swem"])
def test_an_explicit_limit_truncates(name, fit_classifier):
    model = fit_classifier(name, TEXTS, max_tokens=12, max_words=10)
    np.testing.assert_allclose(*model.predict_proba([BANNER + "rain", BANNER + "goal"]), atol=1e-6)


@pytest.mark.parametrize("name", ["bert", "esgnn"])
def test_short_texts_give_the_results_of_the_published_limits(name, fit_classifier):
    limits = {"max_tokens": DEFAULT_MAX_TOKENS, "max_words": DEFAULT_MAX_WORDS, "window_tokens": None}
    expected = fit_classifier(name, TEXTS, **limits).predict_proba(TEXTS)
    np.testing.assert_allclose(fit_classifier(name, TEXTS).predict_proba(TEXTS), expected, rtol=0, atol=1e-7)


def test_only_a_dataset_with_a_path_gets_the_defaults_and_its_settings_override_them():
    user_entry = resolve_dataset_entry({"name": "own", "path": "own.csv", "settings": {"max_words": 50}})
    assert user_entry["settings"] == get_user_data_settings() | {"max_words": 50}
    assert "window_tokens" not in resolve_dataset_entry("r8")["settings"]


@pytest.mark.parametrize("name", ["bert", "c-bert", "esgnn", "s-lstm", "textcnn"])
def test_a_split_batch_gives_the_logits_and_gradients_of_the_unsplit_batch(name, tiny_encoder, monkeypatch):
    monkeypatch.setattr("tgbench.training.batching.MAX_TOKENS_PER_PART", 500)
    fields = registry.get_card(name).settings.model_fields
    settings = get_user_data_settings() | {"hidden": 8}
    model = registry.create_model(name, {key: value for key, value in settings.items() if key in fields}, "cpu")
    network = model.start(toy.create_task(model.settings, tiny_encoder)).eval()
    examples, rows = model.encode(toy.create_documents([TEXTS[0], BANNER, *TEXTS[1:3]])), np.array([3, 1, 0, 2])
    batch = build_training_batch(examples, rows)
    assert isinstance(batch, SplitBatch)
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    results = [
        [logits, *torch.autograd.grad(logits.log_softmax(dim=1)[:, 0].sum(), weights)]
        for logits in (apply_to_batch(network, batch), network(examples.build_batch(rows)))
    ]
    torch.testing.assert_close(*([x.to_dense() for x in result] for result in results), atol=1e-4, rtol=1e-3)
