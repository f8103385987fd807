import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests import toy
from tgbench.errors import InputError
from tgbench.features.embedding_cache import EMBEDDING_REVISION, SIZE_VARIABLE, EmbeddingCache
from tgbench.features.encoder import Encoder, load_sentence_encoder
from tgbench.files import get_cache_directory
from tgbench.steps.base import LocalInput, Workspace
from tgbench.steps.corpus import Embeddings, write_columns
from tgbench.toolkit.classifier import TextClassifier, load

TEXTS = ["rain and wind", "the team", "soup", "rice today", "the team"]
LABELS = ["a", "b", "a", "b", "b"]


@pytest.fixture
def encoded_texts(monkeypatch):
    """Every text that reaches the encoder. Each call appears to take 8 s, and 4 s of process time."""
    texts, embed_chunk, call_sizes = [], Encoder._embed_chunk, []

    def record_chunk(self, chunk):
        texts.extend(chunk)
        call_sizes.append(len(chunk))
        return embed_chunk(self, chunk)

    monkeypatch.setattr(Encoder, "_embed_chunk", record_chunk)
    monkeypatch.setattr("tgbench.features.embedding_cache.perf_counter", lambda: 8 * len(call_sizes))
    monkeypatch.setattr("tgbench.features.embedding_cache.process_time", lambda: 4 * len(call_sizes))
    return texts


def list_segments():
    return sorted(get_cache_directory().glob("embeddings/*"))


def find_missing(texts):
    return EmbeddingCache("key").load_rows(texts, np.empty((len(texts), 100_000), np.float32)).tolist()


def test_only_new_texts_are_encoded_and_hits_keep_their_cost(tiny_encoder, encoded_texts, tmp_path):
    first = load_sentence_encoder(tiny_encoder, 64).embed_cached(TEXTS)
    encoder = load_sentence_encoder(shutil.copytree(tiny_encoder, tmp_path / "copy"), 64)
    second = encoder.embed_cached(["goal", *TEXTS[::-1]])
    assert encoded_texts == [*TEXTS[:4], "goal"]
    assert (first.seconds, first.cpu_seconds, second.seconds, second.cpu_seconds) == pytest.approx((8, 4, 16, 8))
    assert 0 < encoder.embed_cached(["soup"]).seconds < encoder.embed_cached(["rain and wind"]).seconds < 8
    np.testing.assert_allclose(second.embeddings, encoder.embed(["goal", *TEXTS[::-1]]), atol=1e-6)


def test_whatever_determines_an_embedding_is_in_the_key(tiny_encoder, tmp_path):
    tuned, prompted = (shutil.copytree(tiny_encoder, tmp_path / name) for name in ("tuned", "prompted"))
    weights = load_file(tuned / "model.safetensors")
    save_file({name: value * 1.01 for name, value in weights.items()}, tuned / "model.safetensors")
    (prompted / "config_sentence_transformers.json").write_text('{"prompts": {"classification": "today "}}')
    variants = [(tiny_encoder, 64), (tiny_encoder, 4), (tiny_encoder, 64, 4), (tiny_encoder, 64, None, "int8")]
    for arguments in [*variants, (tuned, 64), (prompted, 64)]:
        encoder = load_sentence_encoder(*arguments)
        np.testing.assert_array_equal(encoder.embed_cached(TEXTS).embeddings, encoder.embed(TEXTS))
    assert len(list_segments()) == 6
    assert Embeddings.revision == EMBEDDING_REVISION


def test_segments_are_private_and_hold_no_text(tiny_encoder):
    load_sentence_encoder(tiny_encoder, 64).embed_cached(TEXTS)
    (path,) = list_segments()
    assert (stat.S_IMODE(path.parent.stat().st_mode), stat.S_IMODE(path.stat().st_mode)) == (0o700, 0o600)
    assert not any(text.encode() in path.read_bytes() for text in TEXTS)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-9],
        lambda content: content[:300] + bytes([content[300] ^ 1]) + content[301:],
        lambda content: content.replace(b"digests", b"digestz"),
        lambda content: content.replace(b'"U8"', b'"I8"'),
    ],
)
def test_a_damaged_segment_is_computed_again(damage, tiny_encoder, encoded_texts):
    encoder = load_sentence_encoder(tiny_encoder, 64)
    expected = encoder.embed_cached(TEXTS).embeddings
    (path,) = list_segments()
    content = path.read_bytes()
    path.write_bytes(damage(content))
    np.testing.assert_array_equal(encoder.embed_cached(TEXTS).embeddings, expected)
    assert encoded_texts == 2 * TEXTS[:4]
    assert [path.read_bytes() for path in list_segments()] == [content]


def test_an_interrupted_call_keeps_its_finished_chunks(tiny_encoder, encoded_texts, monkeypatch):
    monkeypatch.setattr("tgbench.features.text_chunks.TEXT_CHUNK_SIZE", 2)
    encoder = load_sentence_encoder(tiny_encoder, 64)

    def interrupt_second_chunk(texts):
        if encoded_texts:
            raise KeyboardInterrupt
        return Encoder._embed_chunk(encoder, texts)

    monkeypatch.setattr(encoder, "_embed_chunk", interrupt_second_chunk)
    with pytest.raises(KeyboardInterrupt):
        encoder.embed_cached(TEXTS)
    load_sentence_encoder(tiny_encoder, 64).embed_cached(TEXTS)
    assert encoded_texts == TEXTS[:4]


def test_the_least_recently_used_segments_are_evicted(monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "1")
    cache, row = EmbeddingCache("key"), np.zeros((1, 100_000))
    cache.store_rows(["a"], row)
    cache.store_rows(["b"], row)
    for path in list_segments():
        os.utime(path, (0, 0))
    assert find_missing(["a"]) == []
    cache.store_rows(["c"], row)
    assert find_missing(["a", "b", "c"]) == [1]


def test_eviction_keeps_files_that_are_not_segments(monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "1")
    cache = EmbeddingCache("key")
    cache.directory.mkdir(parents=True)
    user_file = cache.directory / "my-vectors.safetensors"
    user_file.write_bytes(bytes(2_000_000))
    cache.store_rows(["a"], np.zeros((1, 100_000)))
    assert user_file.exists()
    assert find_missing(["a"]) == []


def test_concurrent_writers_and_evictions_never_give_a_wrong_row(monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "1")

    def exchange_rows(seed):
        values = np.random.default_rng(seed).choice(20, 5, replace=False)
        cache, texts, rows = EmbeddingCache("key"), list(map(str, values)), np.empty((5, 10_000), np.float32)
        is_hit = ~np.isin(np.arange(5), cache.load_rows(texts, rows))
        assert (rows[is_hit] == values[is_hit, None]).all()
        cache.store_rows(texts, np.broadcast_to(values[:, None], rows.shape))
        return is_hit.sum()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(exchange_rows, range(60))) > 0


def test_the_cache_can_be_disabled_or_unwritable(tiny_encoder, encoded_texts, monkeypatch, tmp_path, caplog):
    encoder = load_sentence_encoder(tiny_encoder, 64)
    expected = encoder.embed_cached(TEXTS).embeddings
    monkeypatch.setenv(SIZE_VARIABLE, "0")
    encoder.embed_cached(["soup", "goal"])
    assert (encoded_texts[4:], len(list_segments())) == (["soup", "goal"], 1)
    monkeypatch.setenv(SIZE_VARIABLE, "2GB")
    with pytest.raises(InputError, match=f"{SIZE_VARIABLE} must be .* got '2GB'"):
        encoder.embed_cached(TEXTS)
    monkeypatch.delenv(SIZE_VARIABLE)
    (tmp_path / "file").touch()
    monkeypatch.setenv("TGBENCH_CACHE", str(tmp_path / "file"))
    np.testing.assert_array_equal(encoder.embed_cached(TEXTS).embeddings, expected)
    assert "Cannot write the embedding cache" in caplog.text


def test_the_workflow_and_the_classifier_share_rows(tiny_encoder, encoded_texts, tmp_path):
    classifier = TextClassifier("linear-probe", encoder=str(tiny_encoder), device="cpu").fit(TEXTS, LABELS)
    classifier.fit(TEXTS, LABELS[::-1])
    write_columns(tmp_path / "corpus.parquet", text=TEXTS)
    corpus, encoder = LocalInput.from_path("toy", tmp_path / "corpus.parquet"), LocalInput.from_path("e", tiny_encoder)
    settings, workspace = classifier.model_.settings, Workspace(tmp_path)
    step = Embeddings("toy", corpus, encoder, settings.max_tokens, settings.window_tokens, cost=0)
    workspace.ensure_output(step)
    assert encoded_texts == TEXTS[:4]
    assert (step.read(workspace)[1], step.read_cpu_seconds(workspace)) == pytest.approx((8, 4))


def test_prediction_writes_nothing_and_a_saved_model_keeps_its_precision(tiny_encoder, encoded_texts, tmp_path):
    classifier = TextClassifier("linear-probe", encoder=str(tiny_encoder), settings={"embedding_precision": "int8"})
    classifier.fit(TEXTS, LABELS).save(tmp_path / "model")
    segments, new_texts = list_segments(), [f"{first} {second}" for first in toy.WORDS[:8] for second in toy.WORDS[:8]]
    encoded_texts.clear()
    expected = classifier.predict_proba([*TEXTS, *new_texts])
    assert set(encoded_texts) == set(new_texts) - set(TEXTS)
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba([*TEXTS, *new_texts]), expected)
    assert list_segments() == segments
    float32 = classifier.set_params(settings={}).fit(TEXTS, LABELS).predict_proba([*TEXTS, *new_texts])
    assert np.abs(float32 - expected).max() > 1e-6


def test_a_fine_tuned_encoder_bypasses_the_cache(tiny_encoder):
    frozen = TextClassifier("linear-probe", encoder=str(tiny_encoder)).fit(TEXTS, LABELS)
    segments, settings = list_segments(), {"max_steps": 2, "learning_rate": 0.01, "warm_up": 0}
    tuned = TextClassifier("setfit", encoder=str(tiny_encoder), settings=settings).fit(TEXTS, LABELS)
    assert np.abs(tuned.model_.centre - frozen.model_.centre).max() > 0.01
    assert list_segments() == segments
    with pytest.raises(InputError, match="embedding_precision is 'int8', but this model has no frozen encoder"):
        tuned.set_params(settings={"embedding_precision": "int8"}).fit(TEXTS, LABELS)
