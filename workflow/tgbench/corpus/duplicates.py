"""Grouping near-duplicate texts, in time close to linear in the size of the corpus.

Two texts are near duplicates if either rule holds:

1. They are equal apart from case, punctuation, reply markers such as "Re:" and identifiers such as ticket numbers.
2. They differ by a few words, relative to the distinctive word trigrams that they share. A trigram is distinctive if
   few dissimilar texts contain it, so a banner, a signature or a common phrase is no evidence, and the text of a
   form letter is, however many copies it has.

A number may be a ticket's id, or the error code that decides the label. Only labels can tell which.

In scripts that are written without spaces, each character counts as a word.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import regex
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from tgbench.corpus.exact_duplicates import group_exact_duplicates

# A shorter text keeps its identifiers and its inner punctuation: "error 4040" is not "error 5000".
MIN_WORD_COUNT = 3
# A text with this many other words loses its short numbers too.
MIN_WORD_COUNT_WITHOUT_NUMBERS = 6
# Also bounds the number of candidate pairs for each trigram.
MAX_TRIGRAM_FREQUENCY = 10
# A trigram of more texts than that, and of more than this fraction of them, is the template of the whole corpus.
MAX_TRIGRAM_FRACTION = 0.5
# The numbers in a group are identifiers if this fraction of its labelled texts have the same label.
MIN_LABEL_AGREEMENT = 2 / 3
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
NUMBER = regex.compile(r"(?<![#\d])\d+")


def group_near_duplicates(texts: Iterable[str], labels: Iterable[Any] | None = None) -> np.ndarray:
    """Assign the same group id to texts that are duplicates or near duplicates of each other.

    Every text of a group is a near duplicate of one central text, so a chain of small edits does not merge
    distinct texts.

    Args:
        texts: Raw texts, in any script.
        labels: A label for each text, with None or "" for an unlabelled one. A group whose labels disagree is then
            divided by `split_by_numbers`.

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
    groups = pd.factorize(centres[normalised_ids][exact_ids])[0]
    if labels is None:
        return groups
    rows = pd.DataFrame({"group": groups, "text": exact_ids, "label": pd.Series(list(labels), dtype=object)})
    label_counts = rows[rows["label"] != ""].drop_duplicates().value_counts(["group", "label"]).groupby("group")
    agreement = label_counts.max() / label_counts.sum()
    return split_by_numbers(groups, texts, np.isin(groups, agreement.index[agreement < MIN_LABEL_AGREEMENT]))


def split_by_numbers(groups: np.ndarray, texts: Sequence[str], is_selected: np.ndarray | bool = True) -> np.ndarray:
    """Return `groups` [texts], with separate ids for the selected `texts` that differ in a number other than `#12`."""
    numbers = np.full(len(texts), "", object)
    for index in np.flatnonzero(is_selected & (np.bincount(groups)[groups] > 1)).tolist():
        numbers[index] = " ".join(NUMBER.findall(texts[index]))
    return pd.factorize(groups * len(texts) + pd.factorize(numbers)[0])[0]


def strip_reply_markers(text: str) -> str:
    """Return `text` without differences of case and spacing, and without markers such as "Re:"."""
    text = " ".join(unicodedata.normalize("NFKC", text.casefold()).casefold().split())
    return REPLY_MARKERS.sub("", text) or text


def normalise_text(text: str) -> str:
    """Return the words that identify `text`, joined by spaces. Saved models store digests of the result."""
    text = strip_reply_markers(text)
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
    trigrams = _find_shared_trigrams(document_ids, word_ids, document_count)
    frequencies = np.bincount(trigrams.indices, minlength=trigrams.shape[1])
    partners = _select_partners(trigrams, lengths)

    candidates = [np.empty((3, 0), np.int64)]
    for start in range(0, document_count, ROW_CHUNK_SIZE):
        first, second = (trigrams[start : start + ROW_CHUNK_SIZE] @ partners).nonzero()
        pairs = np.stack([first + start, second, np.abs(lengths[first + start] - lengths[second])])
        first, second, inserted_counts = pairs[:, (pairs[0] != second) & (pairs[2] <= MAX_EDIT_COST)]
        replaced_counts = (abs(word_counts[first] - word_counts[second]).sum(axis=1) - inserted_counts) // 2
        costs = inserted_counts + REPLACEMENT_COST * replaced_counts
        candidates.append(np.stack([first, second, costs])[:, costs <= MAX_EDIT_COST])
    first, second, costs = np.concatenate(candidates, axis=1)

    # Texts that are within MAX_EDIT_COST of each other count once towards a trigram's frequency.
    components = connected_components(_build_adjacency(first, second, document_count), directed=False)[1]
    membership = csr_array(
        (np.ones(document_count, bool), (components, np.arange(document_count))), (document_count,) * 2
    )
    is_distinctive = (membership @ trigrams).sum(axis=0) <= MAX_TRIGRAM_FREQUENCY
    is_distinctive &= frequencies <= max(MAX_TRIGRAM_FREQUENCY, MAX_TRIGRAM_FRACTION * document_count)
    trigrams = trigrams[:, is_distinctive]
    # A run of n trigrams covers n + 2 words.
    max_costs = ((trigrams[first] * trigrams[second]).sum(axis=1) + 2) // SHARED_WORDS_PER_EDIT
    is_similar = np.maximum(costs, 1) <= max_costs
    return _build_adjacency(first[is_similar], second[is_similar], document_count)


def _select_partners(trigrams: csr_array, lengths: np.ndarray) -> csr_array:
    """Return bool [trigrams, documents]: the documents with which those that contain a trigram are compared.

    They are all that contain a rare trigram, and only the shortest for a frequent one, which keeps the cost linear.
    """
    order = np.argsort(lengths, kind="stable")
    # The conversion sorts the documents of each trigram, here by length.
    entries = trigrams[order].T.tocsr()
    frequencies = np.diff(entries.indptr)
    entries.data = np.repeat(frequencies <= MAX_TRIGRAM_FREQUENCY, frequencies)
    entries.data[entries.indptr[:-1]] = True
    entries.eliminate_zeros()
    return entries[:, np.argsort(order)]


def _build_adjacency(first_indices: np.ndarray, second_indices: np.ndarray, document_count: int) -> csr_array:
    """Return symmetric bool [documents, documents], with an edge for each pair of indices."""
    edges = csr_array((np.ones(len(first_indices), bool), (first_indices, second_indices)), (document_count,) * 2)
    return (edges + edges.T).tocsr()


def _find_shared_trigrams(document_ids: np.ndarray, word_ids: np.ndarray, document_count: int) -> csr_array:
    """Return bool [documents, trigrams of several documents], given the document and the id of each word, in order."""
    base = len(word_ids)
    bigram_ids = pd.factorize(word_ids[:-2] * base + word_ids[1:-1])[0]
    is_within_document = document_ids[:-2] == document_ids[2:]
    trigram_ids, distinct_trigrams = pd.factorize((bigram_ids * base + word_ids[2:])[is_within_document])
    coordinates = (document_ids[2:][is_within_document], trigram_ids)
    trigrams = csr_array((np.ones(len(trigram_ids), bool), coordinates), shape=(document_count, len(distinct_trigrams)))
    frequencies = np.bincount(trigrams.indices, minlength=len(distinct_trigrams))
    return trigrams[:, frequencies > 1]


def _assign_centres(adjacency: csr_array) -> np.ndarray:
    """Return the index of each document's centre, by greedy star clustering in order of decreasing degree."""
    degrees = np.diff(adjacency.indptr)
    centres = np.where(degrees == 0, np.arange(len(degrees)), -1)
    for index in np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]:
        if centres[index] < 0:
            neighbours = adjacency.indices[adjacency.indptr[index] : adjacency.indptr[index + 1]]
            centres[index] = centres[neighbours[centres[neighbours] < 0]] = index
    return centres
