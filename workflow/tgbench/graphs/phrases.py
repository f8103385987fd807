"""Frequent phrases, which substitute for entities when there is no entity linker and the text is lower case."""

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from tgbench.graphs.word_document import TokenisedCorpus

PHRASE_LENGTHS = (2, 3)


def find_phrases(
    tokens: TokenisedCorpus, is_content_word: np.ndarray, min_documents: int, min_pmi: float
) -> tuple[csr_array, csr_array]:
    """Find the bigrams and trigrams that are frequent and have a high PMI.

    Args:
        tokens: The corpus.
        is_content_word: Boolean, [words]. A phrase starts and ends with such a word.
        min_documents: The minimum document frequency of a phrase.
        min_pmi: A phrase of n words has ln(p(phrase) / product of p(word)) ≥ (n - 1) `min_pmi`, where each p is a
            count divided by the number of tokens.

    Returns:
        The binary occurrence matrix [documents, phrases], and each phrase's word counts [phrases, words].
    """
    ids, document_count = tokens.ids, len(tokens.offsets) - 1
    document_ids = np.arange(document_count).repeat(np.diff(tokens.offsets))
    is_content = is_content_word[ids]
    p_word = np.bincount(ids, minlength=tokens.vocabulary_size) / len(ids)
    occurrence_blocks, word_count_blocks = [], []
    # The id of the n-gram that starts at each token, reassigned at each length so that no key overflows.
    ngram_ids = ids.astype(np.int64)
    for n in PHRASE_LENGTHS:
        keys = ngram_ids[:-1] * tokens.vocabulary_size + ids[n - 1 :]
        distinct_keys, first_positions, ngram_ids = np.unique(keys, return_index=True, return_inverse=True)
        in_one_document = document_ids[: len(ngram_ids)] == document_ids[n - 1 :]
        starts = np.flatnonzero(in_one_document & is_content[: len(ngram_ids)] & is_content[n - 1 :])
        counts = _count_pairs(ngram_ids[starts], document_ids[starts], (len(distinct_keys), document_count))
        frequent = np.flatnonzero(np.diff(counts.indptr) >= min_documents)
        counts = counts[frequent]
        words = ids[first_positions[frequent, None] + np.arange(n)]
        pmi = np.log(counts.sum(axis=1) / len(ids) / p_word[words].prod(axis=1))
        selected = np.flatnonzero(pmi >= (n - 1) * min_pmi)
        occurrence_blocks.append(counts[selected].sign())
        phrase_ids = np.arange(len(selected)).repeat(n)
        word_count_blocks.append(
            _count_pairs(phrase_ids, words[selected].ravel(), (len(selected), tokens.vocabulary_size))
        )
    return sparse.vstack(occurrence_blocks).T.tocsr(), sparse.vstack(word_count_blocks, format="csr")


def _count_pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), dtype=np.float32), (rows, columns)), shape=shape)
