"""TF-IDF of cleaned words, saved without pickle."""

import json
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

TermExtractor = Callable[[list[str]], list[str]]


def extract_unigrams(words: list[str]) -> list[str]:
    """Return `words`, or one empty term for an empty text, so that the vocabulary is never empty."""
    return words or [""]


def extract_ngrams(words: list[str]) -> list[str]:
    """Return the unigrams and bigrams of `words`."""
    return [*extract_unigrams(words), *map(" ".join, pairwise(words))]


def create_vectoriser(extract_terms: TermExtractor, **options: Any) -> TfidfVectorizer:
    """Return an unfitted vectoriser of word lists, with sublinear TF. `options` go to `TfidfVectorizer`."""
    return TfidfVectorizer(analyzer=extract_terms, sublinear_tf=True, **options)


def save_vectoriser(vectoriser: TfidfVectorizer, path: Path) -> None:
    """Write the terms and IDF weights of a fitted `vectoriser` to `path` as JSON."""
    path.write_text(json.dumps({"terms": vectoriser.get_feature_names_out().tolist(), "idf": vectoriser.idf_.tolist()}))


def load_vectoriser(extract_terms: TermExtractor, path: Path) -> TfidfVectorizer:
    """Return the vectoriser saved at `path`. `extract_terms` must be the function that it was fitted with."""
    saved = json.loads(path.read_text())
    vectoriser = create_vectoriser(extract_terms, vocabulary=saved["terms"])
    vectoriser.idf_ = np.array(saved["idf"])
    return vectoriser
