import numpy as np
import pytest
from scipy.sparse import csr_array

from tgbench.errors import InputError
from tgbench.graphs.topics import find_topics, select_common_words


def test_common_words_are_frequent_and_neither_stop_words_nor_punctuation():
    words = ["the", "interest", "?", "rare", "rate"]
    counts = csr_array(np.array([[1, 1, 1, 9, 1], [1, 1, 1, 0, 2]]))
    assert select_common_words(counts, words, 2).tolist() == [1, 4]
    with pytest.raises(InputError, match="Lower min_documents"):
        select_common_words(counts, words, 3)


def test_a_document_is_linked_to_the_two_topics_that_it_mixes():
    single_topic_counts = np.kron(np.eye(3), np.full((8, 10), 3))
    counts = csr_array(
        np.vstack([single_topic_counts, single_topic_counts[0] + single_topic_counts[-1], np.zeros(30)]),
        dtype=np.float32,
    )
    document_topic, topic_word = find_topics(counts, topic_count=3, iteration_count=10, seed=1)
    np.testing.assert_allclose(topic_word.sum(axis=1), 1, rtol=1e-6)
    assert document_topic.sum(axis=1).tolist() == [2] * 25 + [0]
    assert set(document_topic[[24]].indices) == {topic_word[:, 0].argmax(), topic_word[:, -1].argmax()}
