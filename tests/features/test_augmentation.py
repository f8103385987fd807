from random import Random

import pytest

from tgbench.features.augmentation import (
    NEARBY_KEYS,
    augment_texts,
    insert_typos,
    omit_words,
    substitute_synonyms,
    swap_words,
)

TEXT = "heavy rain and strong wind closed the northern roads today"


def get_upper_case_synonyms(word):
    return [word.upper()]


def test_a_seed_determines_four_distinct_copies_of_each_text():
    copies = augment_texts([TEXT, TEXT[::-1]], get_upper_case_synonyms, seed=1)
    assert [len({TEXT, *text_copies}) for text_copies in copies] == [5, 5]
    assert [len(copy.split()) for copy in copies[0]] == [10, 10, 7, 7]
    assert copies == augment_texts([TEXT, TEXT[::-1]], get_upper_case_synonyms, seed=1)
    assert copies != augment_texts([TEXT, TEXT[::-1]], get_upper_case_synonyms, seed=2)


def test_typos_are_nearby_keys_in_long_words():
    assert set(NEARBY_KEYS["s"]) == set("qweadzxcQWEADZXC")
    words = ["abcdefghij", "cat,"] * 5
    changed = [(old, new) for old, new in zip(words, insert_typos(words, Random(0)), strict=True) if old != new]
    assert [old for old, _ in changed] == ["abcdefghij"] * 3
    for old, new in changed:
        assert [typed in NEARBY_KEYS[key] for key, typed in zip(old, new, strict=True) if key != typed] == [True] * 3


@pytest.mark.parametrize(("length", "change_count"), [(2, 1), (10, 3), (11, 4), (200, 10)])
def test_three_words_in_ten_change_and_ten_at_most(length, change_count):
    words = [f"w{number:03}" for number in range(length)]
    remaining, swapped = omit_words(words, Random(0)), swap_words(words, Random(0))
    assert remaining == sorted(remaining) and len(remaining) == length - change_count
    assert sorted(swapped) == words
    assert sum(first > second for index, first in enumerate(swapped) for second in swapped[index:]) == change_count
    assert (
        sum(word.isupper() for word in substitute_synonyms(words, get_upper_case_synonyms, Random(0))) == change_count
    )


def test_substitution_preserves_determiners_and_punctuation():
    words = ["The", "(Rain),", "a", "--", "this"]
    assert substitute_synonyms(words, get_upper_case_synonyms, Random(0)) == ["The", "(RAIN),", "a", "--", "this"]


def test_texts_with_nothing_to_change_are_copied():
    assert augment_texts(["", "cat", "降雨量很大"], lambda word: (), seed=0) == [
        [""] * 4,
        ["cat"] * 4,
        ["降雨量很大"] * 4,
    ]
