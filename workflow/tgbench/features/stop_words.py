"""Stop words, for models that filter them regardless of the dataset's cleaning."""

from collections.abc import Iterable

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

# scikit-learn's list needs no download, but it contains words that carry a topic. "interest" is a class of R8.
TOPICAL_WORDS = (
    "amount bill bottom call cry describe detail empty fill find fire front full give interest mill move name part "
    "serious show side sincere system thick thin top"
)
STOP_WORDS = (ENGLISH_STOP_WORDS - set(TOPICAL_WORDS.split())) | {"'s", "'ve", "n't", "'re", "'d", "'ll"}


def mask_content_words(words: Iterable[str]) -> np.ndarray:
    """Return a boolean array [words] that is False for English stop words and for punctuation."""
    return np.array([word not in STOP_WORDS and any(map(str.isalnum, word)) for word in words], dtype=bool)
