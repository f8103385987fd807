import bz2
import gzip
import lzma
import shutil
from zipfile import ZipFile

import numpy as np
import pytest
import spacy
from safetensors.torch import load_file, save_file
from sklearn.metrics.pairwise import cosine_similarity
from threadpoolctl import threadpool_limits
from transformers import AutoModel, AutoTokenizer

import tgbench
from tests import toy
from tgbench.errors import InputError
from tgbench.features.vector_sources import project_on_principal_components
from tgbench.features.vectors import WordVectors
from tgbench.steps.base import Workspace
from tgbench.steps.resolution import resolve_vectors


def build_vectors(value, tmp_path):
    step = resolve_vectors(str(value))
    return step.label, WordVectors.load(Workspace(tmp_path).ensure_output(step))


@pytest.mark.parametrize(
    "content",
    [
        b"cat 1 2\n\xc3\xbcber 3 4\n",
        b"2 2\ncat 1 2 \n\xc3\xbcber 3 4 \n",
        b"\xef\xbb\xbfcat\t1\t2\r\n\r\n\xc3\xbcber\t3\t4",
        b"Cat 9 9\n. . . 8 8\ncat 1 2\n\xc3\x9cber 3 4\n\xc3\x9cBER 7 7\ncat 6 6\n",
    ],
    ids=["glove", "word2vec", "windows", "cased"],
)
def test_text_files(content, tmp_path):
    (tmp_path / "mine.vec").write_bytes(content)
    label, vectors = build_vectors(tmp_path / "mine.vec", tmp_path)
    assert label == "file mine.vec"
    np.testing.assert_array_equal(vectors.lookup(["über", "dog", "cat"]), [[3, 4], [0, 0], [1, 2]])


@pytest.mark.parametrize("content", [b"cat 1 2\ndog 3\n", b"1 2\ncat \xf1\x80\xff\n", b"cat 1 2\ndog nan 1\n"])
def test_a_malformed_line_is_reported_by_number(content, tmp_path):
    (tmp_path / "mine.vec").write_bytes(content)
    with pytest.raises(InputError, match=r"mine\.vec, line 2"):
        build_vectors(tmp_path / "mine.vec", tmp_path)


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(suffix, codec, tmp_path):
    path = tmp_path / f"mine.vec.{suffix}"
    path.write_bytes(codec.compress(b"2 2\ncat 1 2\ndog 3 4\n"))
    np.testing.assert_array_equal(build_vectors(path, tmp_path)[1].lookup(["dog", "cat"]), [[3, 4], [1, 2]])


def test_a_zip_archive_of_a_glove_file(tmp_path):
    with ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr("glove.2d.txt", "cat 1 2\ndog 3 4\n")
    np.testing.assert_array_equal(build_vectors(tmp_path / "glove.zip", tmp_path)[1].lookup(["dog"]), [[3, 4]])


def test_fewer_rows_than_the_header_declares_are_rejected(tmp_path):
    (tmp_path / "mine.vec").write_text("38 2\ncat 1 2\ndog 3 4\n")
    with pytest.raises(InputError, match="declares 38 rows, but it has 2"):
        build_vectors(tmp_path / "mine.vec", tmp_path)


def test_a_word_truncated_within_a_character_is_skipped_and_counted(tmp_path, caplog):
    (tmp_path / "mine.vec").write_bytes(b"3 2\ncat 1 2\n\xd0\xb4\xd0\xbe\xd0 5 6\ndog 3 4\n")
    assert build_vectors(tmp_path / "mine.vec", tmp_path)[1].index == {"cat": 0, "dog": 1}
    assert "skipped 1 of 3 words" in caplog.text


@pytest.mark.parametrize("name", ["swem", "hgt"])
def test_vectors_that_do_not_cover_the_texts_are_rejected(name, tmp_path):
    path = tmp_path / "prefixed.vec"
    path.write_text("".join(f"/c/en/{word} 1 2\n" for word in toy.WORDS) + "! 3 4\n")
    with pytest.raises(InputError, match=r"cover 0\.0% .* such as .*'/c/en/"):
        tgbench.TextClassifier(name, vectors=path).fit([f"{text}!" for text in toy.TEST_TEXTS], toy.TEST_LABELS)


@pytest.mark.parametrize("is_derived", [False, True])
def test_a_model_names_an_encoder_only_if_its_vectors_come_from_it(is_derived, tiny_encoder, tmp_path):
    vectors = "auto" if is_derived else toy.write_vectors(tmp_path / "mine.vec")
    model = tgbench.TextClassifier("swem", settings={"epochs": 1}, vectors=vectors, encoder=tiny_encoder)
    model.fit(toy.TEST_TEXTS, toy.TEST_LABELS).save(tmp_path / "model")
    assert model.encoder_ == tgbench.load(tmp_path / "model").encoder_ == (str(tiny_encoder) if is_derived else None)


def test_vectors_are_not_derived_from_missing_weights(tiny_encoder, tmp_path):
    path = shutil.copytree(tiny_encoder, tmp_path / "encoder") / "model.safetensors"
    save_file({name: value.clone() for name, value in load_file(path).items() if "word_emb" not in name}, path)
    with pytest.raises(InputError, match="word_embeddings"):
        build_vectors(path.parent, tmp_path)


def test_a_spacy_model(tmp_path):
    nlp = spacy.blank("en")
    nlp.to_disk(tmp_path / "empty")
    with pytest.raises(InputError, match="no table of word vectors"):
        build_vectors(tmp_path / "empty", tmp_path)
    for word, vector in {"Cat": [9, 9], "cat": [1, 2], "Paris": [3, 4]}.items():
        nlp.vocab.set_vector(word, np.array(vector, dtype=np.float32))
    nlp.to_disk(tmp_path / "model")
    label, vectors = build_vectors(tmp_path / "model", tmp_path)
    assert label == "spaCy en_pipeline 0.0.0"
    np.testing.assert_array_equal(vectors.lookup(["cat", "paris", "dog"]), [[1, 2], [3, 4], [0, 0]])


def test_vectors_from_an_encoder_keep_the_geometry_of_its_subword_embeddings(tiny_encoder, tmp_path):
    label, vectors = build_vectors(tiny_encoder, tmp_path)
    assert label == f"derived from {tiny_encoder.name}"
    embeddings = AutoModel.from_pretrained(tiny_encoder).get_input_embeddings().weight.detach().numpy()
    words = ["rain", "goal", "rains"]
    subword_ids = AutoTokenizer.from_pretrained(tiny_encoder)(words, add_special_tokens=False)["input_ids"]
    expected = np.stack([(embeddings - embeddings.mean(axis=0))[ids].mean(axis=0) for ids in subword_ids])
    np.testing.assert_allclose(cosine_similarity(vectors.lookup(words)), cosine_similarity(expected), atol=1e-5)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("GloVe", "Did you mean 'glove'"),
        ("data/mine.txt", "no file or directory"),
        ("xx_core_none_lg", "spacy download"),
    ],
)
def test_vectors_that_cannot_be_found_are_never_replaced_by_others(value, message):
    with pytest.raises(InputError, match=message):
        resolve_vectors(value)


def test_derived_vectors_are_the_same_on_any_number_of_threads():
    embeddings = np.random.default_rng(0).normal(size=(5000, 384)).astype(np.float32)
    with threadpool_limits(1):
        single_threaded = project_on_principal_components(embeddings)
    with threadpool_limits(4):
        assert np.array_equal(project_on_principal_components(embeddings), single_threaded)
