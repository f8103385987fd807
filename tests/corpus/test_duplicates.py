from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tgbench.corpus.duplicates import group_near_duplicates
from tgbench.corpus.exact_duplicates import group_exact_duplicates

CASES = Path(__file__).parents[1] / "fixtures/cases"
LONG_TEXT = "The replacement kettle that you sent last week has a cracked lid and leaks all over the counter"
BANNER = pd.read_csv(CASES / "banner.csv")["text"][0].removesuffix("My parcel never arrived")


@pytest.mark.parametrize(
    "texts",
    [
        ["Where is my parcel?", "RE: Fwd: where is my parcel", "Where is my parcel #12", "Re[2]: Where is my parcel"],
        ["Where is my parcel", "[Ticket #48213] Re: Where is my parcel", "Ticket 7: Where is my parcel"],
        ["Where is my parcel", "INC-20417 Where is my parcel", "Where is my parcel (2027-01-07)"],
        ["Thanks.", "thanks", "Re: Thanks!"],
        ["Где моя посылка?", "Ответ: где моя посылка", "Заявка №48213: Где моя посылка"],
        ["我的包裹一直没有送到。", "回复：我的包裹一直没有送到", "【工单48213】我的包裹一直没有送到"],
        ["मेरा पार्सल नहीं आया।", "Re: मेरा पार्सल नहीं आया"],
        ["พัสดุของฉันยังมาไม่ถึง", "พัสดุของฉันยังมาไม่ถึง #48213"],
        [LONG_TEXT, LONG_TEXT.replace("kettle", "ketle"), f"{LONG_TEXT} Sent from my phone", f"Hello, {LONG_TEXT}"],
        [f"{LONG_TEXT} {number}" for number in range(50)],
    ],
)
def test_near_duplicates_share_a_group(texts):
    assert group_near_duplicates(["Something else entirely", *texts]).tolist() == [0] + [1] * len(texts)


@pytest.mark.parametrize(
    "texts",
    [
        [],
        ["", "?", ":)", ":(", "good :)", "good :(", "👍", "👎", "Re:"],
        ["How do I activate my card", "How do I cancel my card", "How do I cancel my order"],
        ["我想激活我的银行卡", "我想注销我的银行卡"],
        ["error 404", "error 500", "error 40400", "error 50000", "I give it 1 star", "I give it 5 star"],
        ["card", "my card", "lost my card", "lost my card today and"],
        [f"{BANNER} My parcel never arrived", f"{BANNER} Please close my account"],
        [f"Where is my {noun} {BANNER}" for noun in LONG_TEXT.split()[1:15]],
    ],
)
def test_distinct_texts_stay_apart(texts):
    assert group_near_duplicates(texts).tolist() == list(range(len(texts)))


def test_a_shared_banner_neither_creates_nor_hides_near_duplicates():
    texts = pd.read_csv(CASES / "banner.csv")["text"].tolist()
    assert group_near_duplicates([*texts, f"Re: {texts[3]}."]).tolist() == [*range(len(texts)), 3]


def generate_sentences(count, word_count, seed):
    rng = np.random.default_rng(seed)
    return [" ".join(map("".join, rng.choice(list("abcdefghijklmnop"), (word_count, 5)))) for _ in range(count)]


@pytest.mark.parametrize("copy_count", [2, 10, 11, 12, 300])
@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_form_letter_share_a_group_however_many_there_are(copy_count, seed):
    letters, names = generate_sentences(12, 14, seed), generate_sentences(copy_count, 1, seed + 10)
    banner = BANNER if seed else ""
    texts = np.array([f"{letter} {name} {banner}" for letter in letters for name in names])
    order = np.random.default_rng(seed).permutation(len(texts))
    assert group_near_duplicates(texts[order].tolist()).tolist() == pd.factorize(order // copy_count)[0].tolist()


@pytest.mark.parametrize(("other_count", "expected_group_count"), [(19, 20), (20, 1)])
def test_a_passage_of_most_texts_is_a_template(other_count, expected_group_count):
    texts = [f"{LONG_TEXT} {name}" for name in generate_sentences(20, 1, 0)]
    groups = group_near_duplicates(texts + generate_sentences(other_count, 8, 1))
    assert len(set(groups[:20])) == expected_group_count


@pytest.mark.parametrize("template", ["The upload failed with the status {}", LONG_TEXT + " error {}"])
@pytest.mark.parametrize("first_number", [400, 40400])
@pytest.mark.parametrize(
    ("labels", "expected_group_count"),
    [("aaaaaa", 1), ("aaaabb", 1), ("aaabbb", 6), ("abcabc", 6), (["a", "a", "", "", "", ""], 1), ([None] * 6, 1)],
)
def test_numbers_separate_texts_only_if_their_labels_disagree(template, first_number, labels, expected_group_count):
    texts = [template.format(first_number + index) for index in range(6)]
    groups = group_near_duplicates([*texts, f"Re: {texts[0]}"], [*labels, None])
    assert (len(set(groups)), groups[-1]) == (expected_group_count, groups[0])


def test_a_chain_of_small_edits_does_not_become_one_group():
    words = [f"word{number}" for number in range(100)]
    groups = group_near_duplicates(" ".join(words[start // 2 : (start + 1) // 2 + 5]) for start in range(180))
    assert 1 < np.bincount(groups).max() <= 3


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.text(), max_size=8))
def test_exact_duplicates_share_a_group_and_ids_follow_first_appearance(texts):
    texts = [*texts, *(f" {text.casefold()}\n" for text in texts)]
    groups = group_near_duplicates(texts)
    assert (pd.Series(groups).groupby(group_exact_duplicates(texts)).nunique() == 1).all()
    assert groups.tolist() == pd.factorize(groups)[0].tolist()
