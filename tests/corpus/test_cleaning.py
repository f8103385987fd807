import pytest

from tgbench.corpus.cleaning import WordFilter, tokenise_ascii, tokenise_unicode


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("It's well-made, isn't it?", "it 's well made , is n't it ?"),
        ("(We'll see!) 3.5 café", "( we 'll see ! ) 3 5 caf"),
        ("I'm sure IT'S `fine`", "i'm sure it's `fine`"),
        (" ... ", ""),
    ],
)
def test_ascii_tokens(text, tokens):
    assert tokenise_ascii(text) == tokens.split()


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Größe: ÜBEL!", "größe : übel !"),
        ("我的iPhone坏了", "我 的 iphone 坏 了"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("cafe\u0301 👍🏽\x00", "café 👍🏽"),
    ],
)
def test_unicode_tokens_keep_every_script(text, tokens):
    assert tokenise_unicode(text) == tokens.split()


def test_the_filter_keeps_the_positions_of_the_remaining_words():
    word_filter = WordFilter.fit([["the", "cat", "sat"], ["the", "cat", "ran"]], min_count=2, stop_words=["the"])
    assert word_filter.apply([["the", "new", "cat", "sat", "cat"], ["the"]]) == ([["cat", "cat"], []], [[2, 4], []])


def test_without_a_minimum_count_unseen_words_are_kept():
    assert WordFilter.fit([["cat"]], min_count=1).apply([["dog"]]) == ([["dog"]], [[0]])
