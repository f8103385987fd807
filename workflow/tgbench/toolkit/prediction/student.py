"""The student of `--fast`: kernel ridge regression from token features to the full model's outputs.

s = the sum of a text's input embeddings, centred and at unit length
t = the TF-IDF of its tokens and token bigrams, at unit length
k(x, x') = STATIC_WEIGHT exp(s·s' − 1) + NGRAM_WEIGHT t·t'
"""

import numpy as np
from scipy import linalg, sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from tgbench.toolkit.prediction.token_features import TokenTable

STATIC_WEIGHT, NGRAM_WEIGHT, BIGRAM_WEIGHT = 2.0, 0.5, 0.5
L2_PENALTY = 0.3
TEXT_CHUNK_SIZE = 512


class Student:
    """A regression on a few thousand texts. Fitting is cubic in their number, and predicting is linear in it.

    Args:
        table: The tokeniser and the input embeddings.
        texts: The training texts.
        targets: [texts, outputs].
    """

    def __init__(self, table: TokenTable, texts: list[str], targets: np.ndarray) -> None:
        self.table = table
        static, ngrams = self._count_features(texts)
        self.centre, self.tfidf = static.mean(axis=0), TfidfTransformer(norm=None, sublinear_tf=True).fit(ngrams)
        self.s, t = self._scale_features(static, ngrams)
        self.transposed_t = t.T.tocsr()
        kernel = self._compute_kernel(self.s, t)
        kernel[np.diag_indices_from(kernel)] += L2_PENALTY
        self.mean = targets.mean(axis=0)
        factor = linalg.cho_factor(kernel.T, overwrite_a=True, check_finite=False)
        self.coefficients = linalg.cho_solve(factor, (targets - self.mean).astype(np.float32), check_finite=False)

    def predict(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the outputs [texts, outputs], and each text's highest kernel value with a training text [texts]."""
        outputs, similarities = np.empty((len(texts), len(self.mean))), np.empty(len(texts))
        for start in range(0, len(texts), TEXT_CHUNK_SIZE):
            rows = slice(start, start + TEXT_CHUNK_SIZE)
            kernel = self._compute_kernel(*self._scale_features(*self._count_features(texts[rows])))
            outputs[rows], similarities[rows] = kernel @ self.coefficients + self.mean, kernel.max(axis=1)
        return outputs, similarities

    def _count_features(self, texts: list[str]) -> tuple[np.ndarray, sparse.csr_array]:
        unigrams, bigrams = self.table.count_ngrams(texts)
        return normalize(unigrams @ self.table.embeddings), sparse.hstack([unigrams, bigrams], format="csr")

    def _scale_features(self, static: np.ndarray, ngrams: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array]:
        t = self.tfidf.transform(ngrams)
        t.data[t.indices >= len(self.table.embeddings)] *= BIGRAM_WEIGHT
        return normalize(static - self.centre), normalize(t, copy=False)

    def _compute_kernel(self, s: np.ndarray, t: sparse.csr_array) -> np.ndarray:
        kernel = s @ self.s.T
        np.exp(kernel, out=kernel)
        kernel *= STATIC_WEIGHT / np.e
        kernel += ((NGRAM_WEIGHT * t) @ self.transposed_t).toarray()
        return kernel
