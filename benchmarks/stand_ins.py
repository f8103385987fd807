"""Cheap replacements for inputs that take long to compute, where a timing depends only on their shape."""

from dataclasses import replace

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import normalize

from tgbench.corpus.documents import Documents
from tgbench.features.tfidf import create_vectoriser, extract_unigrams

EMBEDDING_DIM = 384


def add_lsa_embeddings(documents: Documents) -> Documents:
    """Return `documents` with LSA vectors of their words as embeddings, as wide as those of all-MiniLM-L6-v2."""
    tfidf = create_vectoriser(extract_unigrams, dtype=np.float32).fit_transform(documents.words)
    vectors = TruncatedSVD(EMBEDDING_DIM, n_iter=1, random_state=0).fit_transform(tfidf)
    return replace(documents, embeddings=normalize(vectors))
