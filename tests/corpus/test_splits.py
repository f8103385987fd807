from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tgbench.corpus.exact_duplicates import group_exact_duplicates
from tgbench.corpus.protocol import SplitProtocol
from tgbench.corpus.readers import build_corpus_table
from tgbench.corpus.splits import draw_split
from tgbench.errors import InputError


def create_corpus(train, test=(), unlabelled=0):
    """`train` and `test` are the sizes of the classes a, b, c..."""
    rows = [
        (label, part)
        for part, sizes in (("train", train), ("test", test))
        for label, size in zip("abcdefgh", sizes, strict=False)
        for _ in range(size)
    ]
    return build_corpus_table((f"text {number}", *row) for number, row in enumerate(rows + [("", "")] * unlabelled))


def assign_roles(corpus, seed=0, **protocol):
    return corpus.assign(role=draw_split(corpus, SplitProtocol(**protocol), seed))


def count_classes(table, role):
    return dict(Counter(table["label"][table["role"] == role]))


def test_a_shipped_split_keeps_its_test_part_and_stratifies_validation():
    table = assign_roles(create_corpus([150, 50], [7, 9]), test="shipped")
    assert ((table["role"] == "test") == (table["shipped"] == "test")).all()
    assert count_classes(table, "validation") == {"a": 15, "b": 5}


def test_a_random_split_has_the_requested_sizes():
    table = assign_roles(create_corpus([300, 200], unlabelled=5), sample_per_class=100, test=60)
    assert Counter(table["role"]) == {"train": 126, "validation": 14, "test": 60, "unused": 300, "unlabelled": 5}


def test_sampling_by_class_does_not_fill_the_test_part_with_the_most_frequent_class():
    table = assign_roles(create_corpus([5000, 200]), sample_per_class=200, test=200, keep_repeats_together=False)
    assert 80 < count_classes(table, "test")["b"] < 120


def test_rows_after_the_labels_of_each_class_are_drawn_evenly():
    # 100 of the 1,000 rows that remain are b.
    table = assign_roles(create_corpus([1000, 200], [1]), test="shipped", labels_per_class=100, validation=300)
    assert 15 < count_classes(table, "validation")["b"] < 45


@pytest.mark.parametrize("seed", range(3))
def test_validation_per_class_follows_the_training_labels_and_all_other_rows_are_tested(seed):
    protocol = {"test": 0, "labels_per_class": 20, "validation_per_class": 10}
    table = assign_roles(create_corpus([100, 10, 21], [5, 20, 0]), seed, **protocol)
    assert count_classes(table, "train") == {"a": 20, "b": 20, "c": 20}
    assert count_classes(table, "validation") == {"a": 10, "b": 10, "c": 1}
    assert count_classes(table, "test") == {"a": 75}
    with pytest.raises(InputError, match="none is left"):
        assign_roles(create_corpus([30, 30]), seed, **protocol)
    with pytest.raises(InputError, match="labels_per_class is not set"):
        SplitProtocol.parse({"validation_per_class": 10}, "split")


def test_a_larger_fraction_contains_a_smaller_one_and_includes_validation():
    corpus = create_corpus([600, 400], [5, 5])
    small, large = (assign_roles(corpus, test="shipped", train_share=fraction)["role"] for fraction in (0.02, 0.1))
    assert Counter(small) == {"train": 18, "validation": 2, "unlabelled": 980, "test": 10}
    assert not (small.isin(["train", "validation"]) & (large == "unlabelled")).any()


def test_labels_per_class_come_from_the_training_part_and_the_rest_is_tested():
    corpus = create_corpus([60, 40, 1], [10, 10, 1])
    table = assign_roles(corpus, test="shipped", labels_per_class=3, validation=20)
    assert count_classes(table, "train") == {"a": 3, "b": 3, "c": 1}
    assert (table["role"][table["shipped"] == "test"] == "test").all()
    assert Counter(table["role"]) == {"train": 7, "validation": 20, "test": 95}
    assert (
        sum(assign_roles(corpus, test="shipped", labels_per_class=3, validation=20, total=77)["role"] == "test") == 50
    )


def test_a_label_share_adds_to_the_labels_of_each_class():
    corpus = create_corpus([150, 30], [60, 60])
    base_roles, extended_roles = (
        assign_roles(corpus, test="shipped", labels_per_class=3, label_share=fraction, validation=20, total=200)["role"]
        for fraction in (0, 0.1)
    )
    assert Counter(extended_roles) == {"train": 20, "validation": 20, "test": 160, "unused": 100}
    assert (extended_roles[base_roles == "train"] == "train").all()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 30), max_size=5), st.integers(0, 99), st.sampled_from([1.0, 0.5]))
def test_every_class_keeps_a_training_row_and_a_seed_is_reproducible(sizes, seed, fraction):
    corpus = create_corpus([40, 1, *sizes], [3])
    table = assign_roles(corpus, seed, test="shipped", train_share=fraction)
    assert set(count_classes(table, "train")) == set(corpus["label"])
    assert table.equals(assign_roles(corpus, seed, test="shipped", train_share=fraction))


def test_seeds_differ():
    corpus = create_corpus([50, 50])
    assert not assign_roles(corpus, 0).equals(assign_roles(corpus, 1))


def test_duplicates_of_a_text_stay_on_one_side():
    rows = [(f"text {number % 30}", "ab"[number % 2] if number < 90 else "", "") for number in range(120)]
    table = assign_roles(build_corpus_table(rows))
    assert table[table["label"] != ""].groupby("text")["role"].nunique().max() == 1
    assert not set(table["text"][table["role"] == "test"]) & set(table["text"][table["role"] == "unlabelled"])


def test_a_test_part_that_repeats_every_training_text_is_refused():
    rows = [(f"{word} text", "ab"[index % 2], "train") for index, word in enumerate("pqrstuvw")]
    copies = [(text, label, "test") for text, label, _ in rows]
    with pytest.raises(InputError, match="Every training text is a copy of a test text"):
        assign_roles(build_corpus_table(rows + copies), test="shipped", validation=0)
    table = assign_roles(build_corpus_table(rows + copies[2:]), test="shipped", validation=0)
    assert (table["role"] == "train").sum() == 2


@pytest.mark.parametrize(
    ("sizes", "protocol", "message"),
    [([50], {}, "At least 2 classes"), ([1, 1], {"test": 0}, "too few"), ([9, 9], {"test": "shipped"}, "no test part")],
)
def test_an_impossible_split_names_its_cause(sizes, protocol, message):
    with pytest.raises(InputError, match=message):
        assign_roles(create_corpus(sizes), **protocol)


@given(st.lists(st.integers(0, 3), min_size=40, max_size=80), st.integers(0, 99), st.sampled_from([0, 0.2]))
def test_folds_are_disjoint_complete_and_repeatable_and_keep_duplicates_together(numbers, shuffle_index, validation):
    labels = ["a", "b", "a", "b", *(["a", "b", "c", ""][number] for number in numbers), *"ab" * 8]
    texts = [f"Text  {row // 2}" if row % 2 else f"text {row // 2}" for row in range(len(labels) - 16)] + list(
        "ABCDEFGHIJKLMNOP"
    )
    table = build_corpus_table((text, label, "") for text, label in zip(texts, labels, strict=True))
    protocol, labelled = SplitProtocol(folds=4, validation=validation), table["label"] != ""
    roles = np.array([draw_split(table, protocol, 4 * shuffle_index + fold) for fold in range(4)])
    assert ((roles == "test").sum(axis=0) == labelled).all()
    assert np.isin(roles[:, labelled], ["train", "validation", "test"]).all()
    assert (roles[0] == draw_split(table, protocol, 4 * shuffle_index)).all()
    groups = group_exact_duplicates(texts)
    for fold in roles:
        assert not set(groups[fold == "test"]) & set(groups[np.isin(fold, ["train", "validation", "unlabelled"])])


def test_a_training_duplicate_of_a_shipped_test_text_is_neither_learnt_nor_scored():
    rows = [(f"text {number}", "ab"[number % 2], "train") for number in range(20)]
    roles = draw_split(build_corpus_table([*rows, ("Text 0", "a", "test")]), SplitProtocol(test="shipped"), 0)
    assert (roles[0], np.flatnonzero(roles == "test").tolist()) == ("unused", [20])


def generate_text(number):
    return " ".join(f"word{number}{letter}" for letter in "abcde")


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 29), st.sampled_from(["Re: {}", "{} #4821", "{}.", "hello {}"]), st.booleans())),
    st.sampled_from([{}, {"folds": 3}, {"labels_per_class": 2}]),
    st.integers(0, 99),
)
def test_near_duplicates_share_a_role_and_no_labelled_row_is_lost(copies, protocol, seed):
    copies = [(number, "{}", True) for number in range(30)] + copies
    rows = [
        (template.format(generate_text(n)), "ab"[n % 2] if labelled else "", "") for n, template, labelled in copies
    ]
    table = assign_roles(build_corpus_table(rows), seed, group_near_duplicates=True, **protocol)
    table["original"] = [number for number, _, _ in copies]
    labelled = table[table["label"] != ""]
    assert labelled["role"].isin(["train", "validation", "test"]).all()
    assert labelled.groupby("original")["role"].nunique().max() == 1
    assert not set(table["original"][table["role"] == "test"]) & set(table["original"][table["role"] == "unlabelled"])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 39), st.sampled_from(["a", "b", "c", ""]))), st.integers(0, 99))
def test_without_near_duplicates_grouping_them_changes_no_role(extra_rows, seed):
    rows = [(number, "ab"[number % 2]) for number in range(30)] + extra_rows
    corpus = build_corpus_table((generate_text(number), label, "") for number, label in rows)
    assert assign_roles(corpus, seed, group_near_duplicates=True).equals(assign_roles(corpus, seed))


def test_validation_does_not_take_a_class_whose_only_text_resembles_another_class():
    rows = [(generate_text(number), "ab"[number % 2], "") for number in range(8)]
    corpus = build_corpus_table([*rows, (f"Re: {generate_text(0)}", "c", "")])
    for seed in range(12):
        assert "c" in count_classes(
            assign_roles(corpus, seed, test=0, validation=0.6, group_near_duplicates=True), "train"
        )


def test_a_split_that_near_duplicates_make_impossible_reports_their_count():
    corpus = build_corpus_table(
        (f"your order {number} has shipped", "ab"[number % 4 == 0], "") for number in range(5000, 5040)
    )
    with pytest.raises(InputError, match=r"near duplicates .* 40 labelled rows count as 1\."):
        assign_roles(corpus, group_near_duplicates=True)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(4, 40), min_size=2, max_size=5), st.integers(0, 99))
def test_test_from_end_takes_the_last_rows_of_each_class_at_every_seed(class_sizes, seed):
    corpus = create_corpus(class_sizes).sample(frac=1, random_state=0, ignore_index=True)
    table = assign_roles(corpus, seed, test=0.3, test_from_end=True)
    for _, rows in table.groupby("label"):
        train_count = 7 * len(rows) // 10
        assert (rows["role"] == "test").tolist() == [False] * train_count + [True] * (len(rows) - train_count)


@pytest.mark.parametrize("protocol", [{"test": 100}, {"test": "shipped"}, {"folds": 3}, {"sample_per_class": 5}])
def test_test_from_end_needs_a_fraction_of_all_rows(protocol):
    with pytest.raises(InputError, match="test_from_end needs a fraction"):
        SplitProtocol.parse(protocol | {"test_from_end": True}, "splits.supervised")
