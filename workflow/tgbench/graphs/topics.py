"""Topic nodes by latent Dirichlet allocation, as in HGAT (Hu et al. 2019)."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array
from sklearn.decomposition import LatentDirichletAllocation

from tgbench.errors import InputError
from tgbench.features.stop_words import mask_content_words
from tgbench.graphs.sparsify import select_top_edges
from tgbench.graphs.word_document import count_document_frequencies

DIRICHLET_PRIOR = 0.1
TOPICS_PER_DOCUMENT = 2
DEFAULT_TOPIC_COUNT, DEFAULT_LDA_ITERATIONS, DEFAULT_MIN_DOCUMENTS = 20, 20, 10


def select_common_words(counts: csr_array, words: Iterable[str], min_documents: int) -> np.ndarray:
    """Return the column indices of the content words that occur in at least `min_documents` documents.

    `counts` is [documents, words], and `words` names its columns. Raises `InputError` if there is no such word.
    """
    columns = np.flatnonzero(mask_content_words(words) & (count_document_frequencies(counts) >= min_documents))
    if not len(columns):
        raise InputError(f"Only stop words occur in {min_documents} texts or more. Lower min_documents.")
    return columns


def find_topics(counts: csr_array, topic_count: int, iteration_count: int, seed: int) -> tuple[csr_array, np.ndarray]:
    """Fit LDA to the term `counts` [documents, words], and link each document to its two most probable topics.

    Returns:
        The binary matrix [documents, topics], in which an empty document has no topic, and each topic's
        distribution over words, [topics, words].
    """
    lda = LatentDirichletAllocation(
        topic_count,
        doc_topic_prior=DIRICHLET_PRIOR,
        topic_word_prior=DIRICHLET_PRIOR,
        max_iter=iteration_count,
        random_state=seed,
    )
    proportions = lda.fit_transform(counts) * (np.diff(counts.indptr) > 0)[:, None]
    document_topic = select_top_edges(csr_array(proportions, dtype=np.float32), TOPICS_PER_DOCUMENT).sign()
    return document_topic, (lda.components_ / lda.components_.sum(axis=1, keepdims=True)).astype(np.float32)
