import json
import os
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer

from tests import toy
from tests.encoders import TEXTS, save_encoder
from tgbench.errors import InputError
from tgbench.features.encoder import load_sentence_encoder


@pytest.fixture
def directory(tmp_path):
    return save_encoder(tmp_path / "encoder", "bert")


def write_json(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


def write_modules(directory, pooling, *later_modules):
    paths = ["", "1_Pooling", *later_modules]
    modules = [{"path": path, "type": f"sentence_transformers.models.{path[2:] or 'Transformer'}"} for path in paths]
    write_json(directory / "modules.json", modules)
    write_json(directory / "1_Pooling/config.json", pooling)


@torch.no_grad()
def compute_expected(directory, texts, pool):
    tokeniser, transformer = AutoTokenizer.from_pretrained(directory), AutoModel.from_pretrained(directory)
    pooled = [pool(transformer(torch.tensor([tokeniser.encode(text)])).last_hidden_state[0]) for text in texts]
    return np.stack([row / row.norm() for row in pooled])


def assert_embeddings(directory, expected):
    """Check the encoder in `directory`, and once that is deleted a saved copy, also in sentence-transformers."""
    encoder, saved = load_sentence_encoder(directory, 128), directory.with_name("saved")
    np.testing.assert_allclose(encoder.embed(TEXTS), expected, atol=1e-5)
    encoder.save(saved)
    shutil.rmtree(directory)
    np.testing.assert_allclose(load_sentence_encoder(saved, 128).embed(TEXTS), expected, atol=1e-5)
    reference = SentenceTransformer(str(saved), device="cpu", local_files_only=True)
    np.testing.assert_allclose(reference.encode(TEXTS, normalize_embeddings=True), expected, atol=1e-5)


def test_batches_on_several_threads_equal_one_text_at_a_time(tiny_encoder, monkeypatch, request):
    texts = [*toy.TEST_TEXTS, toy.TEST_TEXTS[0]]
    tokeniser, reference = AutoTokenizer.from_pretrained(tiny_encoder), AutoModel.from_pretrained(tiny_encoder)
    means = [
        reference(**tokeniser(text, return_tensors="pt")).last_hidden_state[0].mean(dim=0).detach() for text in texts
    ]
    monkeypatch.setattr("tgbench.training.batching.PREDICTION_TOKENS_PER_THREAD", 30)
    monkeypatch.setattr("tgbench.features.text_chunks.TEXT_CHUNK_SIZE", 16)
    request.addfinalizer(lambda: torch.set_num_threads(1))
    torch.set_num_threads(3)
    np.testing.assert_allclose(
        load_sentence_encoder(tiny_encoder, 64).embed(texts), [mean / mean.norm() for mean in means], atol=1e-6
    )
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda h: h[0]),
        ({"pooling_mode": "lasttoken"}, lambda h: h[-1]),
        ({"pooling_mode": "weightedmean"}, lambda h: torch.arange(1.0, len(h) + 1) @ h),
        (
            {"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_max_tokens": True},
            lambda h: torch.cat([h.amax(dim=0), h.sum(dim=0) / len(h) ** 0.5]),
        ),
    ],
)
def test_the_configured_pooling_is_used(pooling, pool, directory):
    write_modules(directory, pooling, "2_Normalize")
    assert_embeddings(directory, compute_expected(directory, TEXTS, pool))


@pytest.mark.parametrize(("save", "file_name"), [(save_file, "model.safetensors"), (torch.save, "pytorch_model.bin")])
def test_dense_layers_are_applied(save, file_name, directory):
    write_modules(directory, {"pooling_mode": "mean"}, "2_Normalize", "3_Dense")
    config = {"in_features": 16, "out_features": 5, "activation_function": "torch.nn.modules.activation.Tanh"}
    write_json(directory / "3_Dense/config.json", config)
    with pytest.raises(InputError, match="3_Dense"):
        load_sentence_encoder(directory, 128)
    weight, bias = torch.randn(5, 16), torch.randn(5)
    save({"linear.weight": weight, "linear.bias": bias}, directory / "3_Dense" / file_name)
    expected = compute_expected(directory, TEXTS, lambda h: (weight @ h.sum(0) / h.sum(0).norm() + bias).tanh())
    assert_embeddings(directory, expected)


@pytest.mark.parametrize(
    ("config", "prompt"),
    [
        ({"prompts": {"query": "goal ", "text": "today is "}, "default_prompt_name": "text"}, "today is "),
        ({"prompts": {"query": "goal ", "Classification": "the team "}, "default_prompt_name": None}, "the team "),
        ({"prompts": {"query": "goal "}, "default_prompt_name": None}, ""),
    ],
)
def test_the_prompt_is_the_classification_or_default_one(config, prompt, directory):
    write_json(directory / "config_sentence_transformers.json", config)
    assert_embeddings(directory, compute_expected(directory, [prompt + text for text in TEXTS], lambda h: h.mean(0)))


def test_e5_gets_the_prompt_that_its_readme_states(directory):
    (directory / "README.md").write_text('# Each input text should start with "query: " or "passage: ".\n')
    assert_embeddings(directory, compute_expected(directory, [f"query: {text}" for text in TEXTS], lambda h: h.mean(0)))


def test_the_prompt_can_be_excluded_from_the_pooling(directory):
    write_modules(directory, {"pooling_mode": "mean", "include_prompt": False})
    write_json(directory / "config_sentence_transformers.json", {"prompts": {"classification": "the team "}})
    assert np.isfinite(load_sentence_encoder(directory, 128).embed([""])).all()
    prompted = [f"the team {text}" for text in TEXTS]
    assert_embeddings(directory, compute_expected(directory, prompted, lambda h: h[3:].mean(dim=0)))


def test_windows_follow_max_seq_length_and_each_has_the_prompt(directory):
    write_modules(directory, {"pooling_mode": "cls"})
    write_json(directory / "config_sentence_transformers.json", {"prompts": {"classification": "today "}})
    write_json(directory / "sentence_bert_config.json", {"max_seq_length": 6})
    windows = ["today rain snow wind", "today goal"]
    expected = compute_expected(directory, windows, lambda h: h[0])
    encoder = load_sentence_encoder(directory, 128, window_tokens=512)
    long, short = encoder.embed(["rain snow wind goal", "goal"])
    np.testing.assert_allclose(short, expected[1], atol=1e-5)
    # The layer norm gives both windows' states the same length.
    np.testing.assert_allclose(long, [6, 4] @ expected / np.linalg.norm([6, 4] @ expected), atol=1e-5)


def test_do_lower_case_applies_to_a_cased_tokeniser(directory):
    expected = compute_expected(directory, TEXTS, lambda h: h.mean(0))
    AutoTokenizer.from_pretrained(directory, do_lower_case=False).save_pretrained(directory)
    upper_case_texts = [text.upper() for text in TEXTS]
    assert not np.allclose(load_sentence_encoder(directory, 128).embed(upper_case_texts), expected, atol=0.01)
    write_json(directory / "sentence_bert_config.json", {"do_lower_case": True})
    np.testing.assert_allclose(load_sentence_encoder(directory, 128).embed(upper_case_texts), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("pooling", "modules", "cause"),
    [
        ({"pooling_mode": "median"}, [], "median"),
        ({}, ["2_LSTM"], "LSTM is not supported"),
        ({}, ["2_Dense"], "2_Dense has no config.json"),
    ],
)
def test_an_unsupported_configuration_is_rejected(pooling, modules, cause, directory):
    write_modules(directory, pooling, *modules)
    with pytest.raises(InputError, match=cause):
        load_sentence_encoder(directory, 128)


@pytest.mark.parametrize("module_type", ["custom.Module", "custom.Dense"])
def test_no_code_of_the_directory_is_run(module_type, directory, monkeypatch):
    (directory / "custom.py").write_text("raise SystemExit('custom.py was imported')")
    monkeypatch.syspath_prepend(directory)
    write_json(directory / "modules.json", [{"path": "1_Module", "type": module_type}])
    config = {"in_features": 16, "out_features": 5, "activation_function": "custom.Tanh"}
    write_json(directory / "1_Module/config.json", config)
    with pytest.raises(InputError, match=r"custom\.(Module|Tanh) is not supported"):
        load_sentence_encoder(directory, 128)


@pytest.mark.parametrize("file_name", ["model.safetensors", "config.json"])
def test_a_truncated_file_is_rejected(file_name, directory):
    os.truncate(directory / file_name, 100)
    with pytest.raises(InputError, match="cannot load the encoder"):
        load_sentence_encoder(directory, 128)
