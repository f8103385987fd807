from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tgbench.graphs.phrases import find_phrases
from tgbench.graphs.word_document import TokenisedCorpus

VOCABULARY = {letter: word_id for word_id, letter in enumerate("abcx")}
IS_CONTENT_WORD = np.array([True, True, True, False])


def list_phrases(texts, min_documents, min_pmi):
    occurrences, word_counts = find_phrases(
        TokenisedCorpus.from_texts(texts, VOCABULARY), IS_CONTENT_WORD, min_documents, min_pmi
    )
    return sorted(zip(word_counts.toarray().tolist(), occurrences.T.toarray().tolist(), strict=True))


def test_a_phrase_neither_crosses_documents_nor_ends_in_a_stop_word():
    assert list_phrases(["axba", "caxba", "c"], 2, 0) == [([1, 1, 0, 0], [1, 1, 0]), ([1, 1, 0, 1], [1, 1, 0])]


@given(st.lists(st.text("abcx", max_size=9), min_size=1, max_size=6).filter(any), st.integers(1, 2))
@settings(deadline=None, max_examples=50)
def test_phrases_equal_their_definition(texts, min_documents):
    all_words = "".join(texts)
    ngram_counts = Counter(
        text[start : start + n] for text in texts for n in (2, 3) for start in range(len(text) - n + 1)
    )
    expected = []
    for ngram, count in ngram_counts.items():
        occurrences = [ngram in text for text in texts]
        word_probabilities = [all_words.count(word) / len(all_words) for word in ngram]
        pmi = np.log(count / len(all_words) / np.prod(word_probabilities))
        if "x" not in (ngram[0], ngram[-1]) and sum(occurrences) >= min_documents and pmi >= 0.3 * (len(ngram) - 1):
            expected.append(([ngram.count(word) for word in VOCABULARY], occurrences))
    assert list_phrases(texts, min_documents, 0.3) == sorted(expected)
