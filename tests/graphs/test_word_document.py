import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reference import graphs as reference
from tgbench.graphs import word_document

VOCABULARY = {letter: word_id for word_id, letter in enumerate("abcdef")}
corpora = st.lists(st.lists(st.integers(0, 5), max_size=12), min_size=1, max_size=6)


def build_corpus(texts):
    return word_document.TokenisedCorpus.from_texts([["abcdef"[word] for word in text] for text in texts], VOCABULARY)


def test_pmi_equals_a_manual_calculation():
    # Six windows: ab, ba, ac, d, d and an empty one. a is in three, b in two and c in one.
    pmi = word_document.compute_positive_pmi(
        word_document.TokenisedCorpus.from_texts(["abac", "d", "d", ""], VOCABULARY), window_size=2
    )
    assert pmi.nnz == 4
    np.testing.assert_allclose([pmi[0, 1], pmi[2, 0]], np.log([2 * 6 / (3 * 2), 1 * 6 / (3 * 1)]))


@given(corpora, st.integers(2, 8))
@settings(deadline=None)
def test_graphs_equal_their_definitions(texts, window_size):
    x = word_document.compute_tf_idf(word_document.count_terms(build_corpus(texts)))
    pmi = word_document.compute_positive_pmi(build_corpus(texts), window_size)
    expected_x, expected_pmi = reference.compute_tf_idf(texts, 6), reference.compute_pmi(texts, 6, window_size)
    pairs = [
        (x, expected_x),
        (pmi, expected_pmi),
        (word_document.build_corpus_adjacency(x, pmi), reference.compute_a_hat(expected_x, expected_pmi)),
    ]
    for actual, expected in pairs:
        np.testing.assert_allclose(actual.toarray(), expected, rtol=1e-5)
        assert actual.nnz == np.count_nonzero(expected)
        assert actual.dtype == np.float32


@given(corpora, st.integers(2, 8))
@settings(deadline=None)
def test_pmi_can_count_each_window_once(texts, window_size):
    pmi = word_document.compute_positive_pmi(build_corpus(texts), window_size, count_repeats=False)
    np.testing.assert_allclose(
        pmi.toarray(), reference.compute_pmi(texts, 6, window_size, count_repeats=False), rtol=1e-5
    )


def test_unknown_words_are_omitted():
    counts = word_document.count_terms(word_document.TokenisedCorpus.from_texts(["xaxa", "x", "bx"], {"a": 0, "b": 1}))
    assert counts.toarray().tolist() == [[2, 0], [0, 0], [0, 1]]


def test_rows_sum_to_one_unless_empty():
    rows = word_document.normalise_rows(
        word_document.count_terms(word_document.TokenisedCorpus.from_texts(["abbb", ""], {"a": 0, "b": 1}))
    )
    assert rows.toarray().tolist() == [[0.25, 0.75], [0, 0]]
