"""Grouping near-duplicate texts, in time close to linear in the size of the corpus.

Two texts are near duplicates if either rule holds:

1. They are equal apart from case, punctuation, reply markers such as "Re:" and identifiers such as ticket numbers.
2. They differ by a few words, relative to the distinctive word trigrams that they share. A trigram is distinctive if
   few texts contain it, so a banner, a signature or a common phrase is no evidence.

In scripts that are written without spaces, each character counts as a word.
"""

import unicodedata
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd
import regex
from scipy.sparse import csr_array

from tgbench.corpus.exact_duplicates import group_exact_duplicates

# A shorter text keeps its identifiers and its inner punctuation: "error 4040" is not "error 5000".
MIN_WORD_COUNT = 3
# A text with this many other words loses its short numbers too.
MIN_WORD_COUNT_WITHOUT_NUMBERS = 6
# Also bounds the number of candidate pairs for each trigram.
MAX_TRIGRAM_FREQUENCY = 10
# An inserted word costs 1, and a replaced word, which more often changes the meaning, costs REPLACEMENT_COST.
MAX_EDIT_COST, REPLACEMENT_COST, SHARED_WORDS_PER_EDIT = 5, 3, 4
ROW_CHUNK_SIZE = 5000

UNSPACED_CHARACTER = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
WORD_CHARACTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED_CHARACTER}]"
WORD = regex.compile(rf"{WORD_CHARACTER}+|[\p{{L}}\p{{N}}\p{{S}}]\p{{M}}*", regex.V1)
REPLY_MARKERS = regex.compile(
    r"^(?:(?:re|fwd?|aw|wg|sv|vs|vb|tr|rv|res|enc|rif|antw|odp|pd|ynt|отв|ответ|απ|σχετ|رد|השב"
    r"|回复|回覆|答复|转发|轉寄|返信|転送|회신|답장|전달) ?(?:\[\d+\] ?)?: ?)+"
)
# Such as "#12", "inc-20417" or "2027": a number sign and digits, or a word with at least four digits.
IDENTIFIER = (
    rf"(?:(?:#|\bno\.?) ?\d+|(?<!{WORD_CHARACTER})(?:[a-z]{{1,8}}-)?(?:[a-z]*+\d){{4}}[a-z\d]*+)(?:[-/.:]\d+)*+"
)
# An identifier, with the word that introduces it in "[ticket #12]", "ticket 12:" or "ticket #12".
REFERENCE = regex.compile(
    rf"[\[(【](?:\p{{L}}{{1,12}}[ :.]*)?{IDENTIFIER}[\])】]|^\p{{L}}{{1,12}} ?{IDENTIFIER} ?:"
    rf"|\b(?:ticket|case|ref|id)[ :.#-]*\d+\b|{IDENTIFIER}",
    regex.V1,
)
FINAL_PUNCTUATION = regex.compile(r"(?r)[\p{Sentence_Terminal} ]+$")
DIGIT = regex.compile(r"\d")


def group_near_duplicates(texts: Iterable[str]) -> np.ndarray:
    """Assign the same group id to texts that are duplicates or near duplicates of each other.

    Every text of a group is a near duplicate of one central text, so a chain of small edits does not merge
    distinct texts.

    Args:
        texts: Raw texts, in any script.

    Returns:
        int64 [texts]: ids from 0, in order of first appearance. Without near duplicates they are the ids that
        exact duplicates get.
    """
    texts = list(texts)
    exact_ids = group_exact_duplicates(texts)
    first_indices = np.unique(exact_ids, return_index=True)[1]
    normalised_ids, normalised_texts = pd.factorize(
        np.array([normalise_text(texts[index]) for index in first_indices], dtype=object)
    )
    centres = _assign_centres(_find_similar_pairs([text.split(" ") for text in normalised_texts]))
    return pd.factorize(centres[normalised_ids][exact_ids])[0]


def normalise_text(text: str) -> str:
    """Return the words that identify `text`, joined by spaces. Saved models store digests of the result."""
    text = " ".join(unicodedata.normalize("NFKC", text.casefold()).casefold().split())
    text = REPLY_MARKERS.sub("", text) or text
    if DIGIT.search(text):
        words = WORD.findall(REPLY_MARKERS.sub("", REFERENCE.sub(" ", text).lstrip()))
        without_numbers = [word for word in words if not word.isdecimal()]
        if len(without_numbers) >= MIN_WORD_COUNT_WITHOUT_NUMBERS:
            return " ".join(without_numbers)
        if len(words) >= MIN_WORD_COUNT:
            return " ".join(words)
    words = WORD.findall(text)
    if len(words) >= MIN_WORD_COUNT:
        return " ".join(words)
    # pandas cannot hash an unpaired surrogate. Tabs keep the result one word, which has no trigram.
    return (FINAL_PUNCTUATION.sub("", text) or text).encode(errors="backslashreplace").decode().replace(" ", "\t")


def _find_similar_pairs(documents: list[list[str]]) -> csr_array:
    """Return symmetric bool [documents, documents]: the pairs that differ by a few words, without the diagonal."""
    document_count = len(documents)
    lengths = np.array([len(words) for words in documents], dtype=np.int64)
    document_ids = np.repeat(np.arange(document_count), lengths)
    word_ids, vocabulary = pd.factorize(np.fromiter(chain.from_iterable(documents), dtype=object))
    word_counts = csr_array(
        (np.ones(len(document_ids), np.int32), (document_ids, word_ids)), shape=(document_count, len(vocabulary))
    )
    trigrams = _find_distinctive_trigrams(document_ids, word_ids, document_count)
    transposed_trigrams = trigrams.T.tocsr()

    pairs = [np.empty((2, 0), np.int64)]
    for start in range(0, document_count, ROW_CHUNK_SIZE):
        shared_counts = (trigrams[start : start + ROW_CHUNK_SIZE] @ transposed_trigrams).tocoo()
        first_indices, second_indices = shared_counts.row + start, shared_counts.col
        # A run of n trigrams covers n + 2 words.
        max_cost = np.minimum((shared_counts.data + 2) // SHARED_WORDS_PER_EDIT, MAX_EDIT_COST)
        inserted_counts = np.abs(lengths[first_indices] - lengths[second_indices])
        is_candidate = (first_indices < second_indices) & (max_cost > 0) & (inserted_counts <= max_cost)
        first_indices, second_indices = first_indices[is_candidate], second_indices[is_candidate]
        max_cost, inserted_counts = max_cost[is_candidate], inserted_counts[is_candidate]
        l1_distances = abs(word_counts[first_indices] - word_counts[second_indices]).sum(axis=1)
        replaced_counts = (l1_distances - inserted_counts) // 2
        is_similar = inserted_counts + REPLACEMENT_COST * replaced_counts <= max_cost
        pairs.append(np.stack([first_indices, second_indices])[:, is_similar])
    first_indices, second_indices = np.concatenate(pairs, axis=1)
    upper_triangle = csr_array(
        (np.ones(len(first_indices), bool), (first_indices, second_indices)), shape=(document_count, document_count)
    )
    return (upper_triangle + upper_triangle.T).tocsr()


def _find_distinctive_trigrams(document_ids: np.ndarray, word_ids: np.ndarray, document_count: int) -> csr_array:
    """Return binary [documents, trigrams], given the document and the id of each word of the corpus, in order."""
    base = len(word_ids)
    bigram_ids = pd.factorize(word_ids[:-2] * base + word_ids[1:-1])[0]
    is_within_document = document_ids[:-2] == document_ids[2:]
    trigram_ids, distinct_trigrams = pd.factorize((bigram_ids * base + word_ids[2:])[is_within_document])
    coordinates = (document_ids[2:][is_within_document], trigram_ids)
    trigrams = csr_array((np.ones(len(trigram_ids), bool), coordinates), shape=(document_count, len(distinct_trigrams)))
    frequencies = np.bincount(trigrams.indices, minlength=len(distinct_trigrams))
    return trigrams[:, (frequencies > 1) & (frequencies <= MAX_TRIGRAM_FREQUENCY)].astype(np.int32)


def _assign_centres(adjacency: csr_array) -> np.ndarray:
    """Return the index of each document's centre, by greedy star clustering in order of decreasing degree."""
    degrees = np.diff(adjacency.indptr)
    centres = np.where(degrees == 0, np.arange(len(degrees)), -1)
    for index in np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]:
        if centres[index] < 0:
            neighbours = adjacency.indices[adjacency.indptr[index] : adjacency.indptr[index + 1]]
            centres[index] = centres[neighbours[centres[neighbours] < 0]] = index
    return centres
