"""The stages from raw texts to `Documents`, shared by the workflow's steps and `TextClassifier`.

The workflow caches the result of each stage, and `TextClassifier` runs them in memory. The planner imports this
module, so numerical libraries are imported inside the functions.
"""

from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from tgbench.corpus.cleaning import TOKENISERS, Tokeniser, WordFilter
from tgbench.corpus.documents import Documents

if TYPE_CHECKING:
    import numpy as np


def tokenise_texts(texts: Iterable[str], tokeniser: Tokeniser) -> list[list[str]]:
    """Return the tokens of each of `texts`, from the tokeniser named `tokeniser`."""
    return list(map(TOKENISERS[tokeniser], texts))


def fit_word_filter(
    tokens: Iterable[Sequence[str]], roles: Iterable[str] | None, min_count: int, stop_words: Iterable[str]
) -> WordFilter:
    """Return the filter that drops stop words and rare words.

    Args:
        tokens: The tokens of each row of the corpus.
        roles: The role of each row. Words in test and unused rows are not counted. None counts every row.
        min_count: The minimum count of a word that is kept.
        stop_words: The words to drop regardless of their count.
    """
    if roles is not None:
        tokens = compress(tokens, (role not in ("test", "unused") for role in roles))
    return WordFilter.fit(tokens, min_count, stop_words)


def parse_texts(texts: list[str], parser_directory: Path, tokeniser: Tokeniser) -> list[list[tuple[str, str]]]:
    """Return the (word, head) pairs of each of `texts`, from the spaCy pipeline in `parser_directory`."""
    from tgbench.graphs.syntax import parse_dependencies

    return parse_dependencies(texts, parser_directory, TOKENISERS[tokeniser])


def tag_texts(texts: list[str], parser_directory: Path) -> list[list[str]]:
    """Return the part-of-speech tags of each of `texts`, from the spaCy pipeline in `parser_directory`."""
    from tgbench.graphs import syntax

    return syntax.tag_texts(texts, parser_directory)


def augment_training_texts(
    texts: Iterable[str], roles: Iterable[str], wordnet_path: Path | None, seed: int
) -> list[list[str]]:
    """Return the augmented copies of each training text, in corpus order.

    Args:
        texts: The text of each row of the corpus.
        roles: The role of each row.
        wordnet_path: WordNet's archive or directory, or None to use no synonyms.
        seed: The seed of the random edits.
    """
    from tgbench.features.augmentation import augment_texts
    from tgbench.features.synonyms import load_synonym_lookup

    train_texts = [text for text, role in zip(texts, roles, strict=True) if role == "train"]
    return augment_texts(train_texts, load_synonym_lookup(wordnet_path), seed)


def build_documents(
    texts: list[str],
    words: list[list[str]],
    positions: list[list[int]],
    dependencies: Iterable[Iterable[Sequence[str]]] | None = None,
    embeddings: "np.ndarray | None" = None,
    tags: list[list[str]] | None = None,
) -> Documents:
    """Combine the results of the other stages, which each have one entry for each of `texts`.

    Args:
        texts: The raw texts.
        words: The first result of `WordFilter.apply`.
        positions: Its second result.
        dependencies: The result of `parse_texts`, with pairs as tuples or lists; None if the texts were not parsed.
        embeddings: float32 [texts, embedding_dim], or None if they were not precomputed.
        tags: The result of `tag_texts`, or None if the texts were not tagged.
    """
    if dependencies is None:
        dependencies = [()] * len(texts)
    pairs = [[(word, head) for word, head in text_pairs] for text_pairs in dependencies]
    return Documents(texts, words, positions, pairs, embeddings, tags)
