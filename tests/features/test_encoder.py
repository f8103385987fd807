import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoTokenizer

import tgbench
from tests import toy
from tests.encoders import ARCHITECTURES, MAX_POSITION_COUNT, TEXTS, save_encoder
from tgbench.errors import InputError
from tgbench.features.encoder import Encoder
from tgbench.features.pretrained import load_pretrained


def build_batch(encoder, texts):
    return encoder.tokenise(texts).build_batch(np.arange(len(texts)))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@torch.no_grad()
def test_padded_states_are_those_of_transformers_on_each_text_alone(architecture, tmp_path):
    encoder = Encoder(save_encoder(tmp_path, architecture, dropout=0.5), 128)
    reference, tokeniser = AutoModel.from_pretrained(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    batch = build_batch(encoder, TEXTS)
    first, states = encoder.encode_first_token(batch), encoder(batch)
    for row, text in enumerate(TEXTS):
        expected = reference(torch.tensor([tokeniser.encode(text)])).last_hidden_state[0]
        torch.testing.assert_close(states[row, batch.mask[row]], expected, atol=1e-4, rtol=0)
        torch.testing.assert_close(first[row], expected[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("architecture", "max_tokens", "expected_length"),
    [
        ("bert", 5, 5),
        ("bert", 128, MAX_POSITION_COUNT),
        ("distilbert", 128, MAX_POSITION_COUNT),
        ("roberta", 128, MAX_POSITION_COUNT - 2),
        ("mpnet", 128, MAX_POSITION_COUNT - 2),
    ],
)
def test_long_texts_are_truncated_to_the_encoders_limit(architecture, max_tokens, expected_length, tmp_path):
    encoder = Encoder(save_encoder(tmp_path, architecture), max_tokens)
    assert encoder(build_batch(encoder, ["rain " * 200])).shape == (1, expected_length, 16)


def test_content_is_the_text_itself_and_an_empty_text_has_one_unknown_token(tiny_encoder):
    encoder = Encoder(tiny_encoder, 128)
    batch = build_batch(encoder, ["rain ☃ snow", " "])
    assert batch.content.tolist() == [[False, True, True, True, False], [False, True, False, False, False]]
    assert encoder.tokeniser.convert_ids_to_tokens(batch.ids[1]) == ["[CLS]", "[UNK]", "[SEP]", "[PAD]", "[PAD]"]


def test_kernels_from_the_hub_are_disabled(tiny_encoder):
    _, transformer = load_pretrained(tiny_encoder)
    assert not transformer.use_kernels


def test_half_precision_weights_are_loaded_as_float32(tmp_path):
    AutoModel.from_pretrained(save_encoder(tmp_path / "full", "bert")).half().save_pretrained(tmp_path / "half")
    AutoTokenizer.from_pretrained(tmp_path / "full").save_pretrained(tmp_path / "half")
    assert {weight.dtype for weight in Encoder(tmp_path / "half", 128).parameters()} == {torch.float32}


@pytest.mark.parametrize(
    ("name", "cause"),
    [("config.json", "no config.json"), ("model.safetensors", "cannot load"), ("tokenizer.json", "no vocabulary")],
)
def test_a_missing_file_raises_an_input_error(name, cause, tmp_path):
    (save_encoder(tmp_path, "bert") / name).unlink()
    with pytest.raises(InputError, match=cause):
        Encoder(tmp_path, 128)


def test_a_missing_weight_raises_an_input_error(tmp_path):
    path = save_encoder(tmp_path, "bert") / "model.safetensors"
    save_file({name: value.clone() for name, value in load_file(path).items() if "word_emb" not in name}, path)
    with pytest.raises(InputError, match="word_embeddings"):
        Encoder(tmp_path, 128)


@torch.no_grad()
def test_each_window_is_encoded_as_a_text_of_its_own(tmp_path):
    encoder = Encoder(save_encoder(tmp_path, "bert"), max_tokens=7, window_tokens=5)
    batch = build_batch(encoder, ["rain snow wind goal team soup rice", "soup"])
    first, second, short = (
        encoder(build_batch(encoder, [text]))[0] for text in ["rain snow wind", "goal team", "soup"]
    )
    torch.testing.assert_close(encoder(batch)[batch.mask], torch.cat([first, second, short]), atol=1e-4, rtol=0)
    expected = torch.stack([(5 * first[0] + 4 * second[0]) / 9, short[0]])
    torch.testing.assert_close(encoder.encode_first_token(batch), expected, atol=1e-4, rtol=0)
    assert batch.content.sum(dim=1).tolist() == [5, 1]


@torch.no_grad()
def test_t5_gives_the_states_of_its_encoder_also_after_saving(tmp_path):
    encoder = Encoder(save_encoder(tmp_path / "t5", "t5"), 128)
    batch = build_batch(encoder, TEXTS[1:2])
    expected = AutoModel.from_pretrained(tmp_path / "t5").encoder(batch.ids).last_hidden_state
    encoder.save(tmp_path / "saved")
    for loaded in (encoder, Encoder(tmp_path / "saved", 128)):
        torch.testing.assert_close(loaded(batch), expected, atol=1e-4, rtol=0)
        assert not loaded.is_causal


@pytest.mark.parametrize("name", ["bert", "bertgcn", "dyngraph-bert"])
def test_a_model_that_classifies_the_first_token_rejects_a_causal_encoder(name, tmp_path):
    model = tgbench.TextClassifier(name, encoder=save_encoder(tmp_path / "gpt2", "gpt2"), wordnet=None)
    with pytest.raises(InputError, match=r"causal model \(gpt2\)"):
        model.fit(toy.TEST_TEXTS, toy.TEST_LABELS)


def test_a_model_that_pools_all_tokens_accepts_a_causal_encoder(tmp_path):
    model = tgbench.TextClassifier("linear-probe", encoder=save_encoder(tmp_path / "gpt2", "gpt2"))
    assert model.fit(toy.TEST_TEXTS, toy.TEST_LABELS).score(toy.TEST_TEXTS, toy.TEST_LABELS) > 0.7


def test_a_model_that_needs_decoder_input_is_rejected(tmp_path):
    sizes = {"d_model": 8, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    config = AutoConfig.for_model("pegasus", vocab_size=32, **sizes, **heads)
    AutoModel.from_config(config).save_pretrained(save_encoder(tmp_path, "bert"))
    with pytest.raises(InputError, match="'pegasus' model cannot be the encoder"):
        Encoder(tmp_path, 128)
