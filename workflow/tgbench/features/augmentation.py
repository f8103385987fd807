"""Text augmentation as in Perin et al. 2025: the four operations of nlpaug, with its default rates."""

import math
import re
from collections.abc import Callable, Sequence
from random import Random

SynonymLookup = Callable[[str], Sequence[str]]

COPIES_PER_KIND = 2
MAX_CHANGES = 10
MIN_TYPO_WORD_LENGTH = 4
DETERMINERS = frozenset(
    {"a", "an", "the", "this", "that", "these", "those", "all", "another", "any", "both", "each", "either", "every"}
    | {"neither", "no", "some"}
)
# The first run of letters and digits, with its inner hyphens and apostrophes: a word without its punctuation.
WORD_PATTERN = re.compile(r"\w+(?:[-']\w+)*")

KEYBOARD_ROWS = ["1234567890-", "qwertyuiop[", "asdfghjkl;'", "zxcvbnm,./"]
SHIFTED_KEYBOARD_ROWS = ["!@#$%^&*()_", "QWERTYUIOP{", 'ASDFGHJKL:"', "ZXCVBNM<>?"]
NEARBY_KEYS = {
    key: [
        other
        for layout in (KEYBOARD_ROWS, SHIFTED_KEYBOARD_ROWS)
        for line in layout[max(row - 1, 0) : row + 2]
        for other in line[max(column - 1, 0) : column + 2]
        if other != layout[row][column]
    ]
    for row, keys in enumerate(KEYBOARD_ROWS)
    for column, key in enumerate(keys)
    if key.isalnum()
}


def augment_texts(texts: list[str], get_synonyms: SynonymLookup, seed: int) -> list[list[str]]:
    """Create augmented copies of `texts`.

    Args:
        texts: Raw texts, which are split at white space.
        get_synonyms: Returns the synonyms of a lower-case word.
        seed: The seed of all random choices.

    Returns:
        For each text, two copies with typos, then two whose words are swapped, omitted and substituted.
    """
    rng = Random(seed)
    copies = []
    for words in map(str.split, texts):
        variants = [insert_typos(words, rng) for _ in range(COPIES_PER_KIND)]
        for _ in range(COPIES_PER_KIND):
            shortened = omit_words(swap_words(words, rng), rng)
            variants.append(substitute_synonyms(shortened, get_synonyms, rng))
        copies.append([" ".join(variant) for variant in variants])
    return copies


def insert_typos(words: list[str], rng: Random) -> list[str]:
    """Return `words` with 30% of the characters in 30% of the words replaced by adjacent keys."""
    words = list(words)
    key_positions = [[position for position, key in enumerate(word) if key.lower() in NEARBY_KEYS] for word in words]
    candidates = [index for index, positions in enumerate(key_positions) if len(positions) >= MIN_TYPO_WORD_LENGTH]
    for index in _sample_indices(candidates, len(words), rng):
        letters = list(words[index])
        for position in _sample_indices(key_positions[index], len(key_positions[index]), rng):
            letters[position] = rng.choice(NEARBY_KEYS[letters[position].lower()])
        words[index] = "".join(letters)
    return words


def swap_words(words: list[str], rng: Random) -> list[str]:
    """Return `words` with 30% of them swapped with their successors."""
    words = list(words)
    for left in _sample_indices(range(len(words) - 1), len(words), rng):
        words[left], words[left + 1] = words[left + 1], words[left]
    return words


def omit_words(words: list[str], rng: Random) -> list[str]:
    """Return `words` without 30% of them. A single word is never omitted."""
    omitted = _sample_indices(range(len(words)), len(words), rng) if len(words) > 1 else []
    return [word for index, word in enumerate(words) if index not in omitted]


def substitute_synonyms(words: list[str], get_synonyms: SynonymLookup, rng: Random) -> list[str]:
    """Return `words` with 30% of them replaced by a synonym. Determiners and punctuation are preserved."""
    words = list(words)
    bare_words = {index: match[0].lower() for index, word in enumerate(words) if (match := WORD_PATTERN.search(word))}
    replaceable = [index for index, core in bare_words.items() if core not in DETERMINERS and get_synonyms(core)]
    for index in _sample_indices(replaceable, len(words), rng):
        before, after = WORD_PATTERN.split(words[index], maxsplit=1)
        words[index] = before + rng.choice(get_synonyms(bare_words[index])) + after
    return words


def _sample_indices(candidates: Sequence[int], item_count: int, rng: Random) -> list[int]:
    """Sample 30% of `item_count`, rounded up and at most `MAX_CHANGES`, from `candidates`."""
    return rng.sample(candidates, min(math.ceil(3 * item_count / 10), MAX_CHANGES, len(candidates)))
