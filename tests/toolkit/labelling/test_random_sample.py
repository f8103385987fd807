"""The accuracy that `compare` reports after `suggest`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import tgbench
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.readers import build_corpus_table
from tgbench.toolkit.comparison.sample import score_random_rows
from tgbench.toolkit.labelling.random_sample import find_random_rows, select_random_rows
from tgbench.toolkit.tables.labelled_file import LabelledFile

TOPIC_COUNT, CLASS_COUNT, POOL_SIZE = 20, 4, 400


def draw_rows(row_count, seed):
    """Return texts, labels and embeddings. A text has one word for its topic, which decides 90% of the labels.

    `suggest` selects each topic once, so cross-validation on its rows scores at chance.
    """
    rng = np.random.default_rng(seed)
    topics = rng.integers(TOPIC_COUNT, size=row_count)
    labels = np.where(rng.random(row_count) < 0.9, topics, rng.integers(CLASS_COUNT, size=row_count)) % CLASS_COUNT
    texts = [f"topic{topic} user{seed}x{index}" for index, topic in enumerate(topics)]
    embeddings = np.eye(TOPIC_COUNT)[topics] + rng.normal(scale=0.02, size=(row_count, TOPIC_COUNT))
    return np.array(texts), labels.astype(str), embeddings


def label_suggested_rows(texts, labels, embeddings, batch_sizes):
    known_labels = np.full(len(texts), "")
    for count in batch_sizes:
        indices = tgbench.suggest(texts.tolist(), known_labels, count=count, embeddings=embeddings)
        known_labels[indices] = labels[indices]
    return known_labels


def test_the_interval_after_suggest_covers_the_accuracy_on_new_texts(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\n")
    new_texts, new_labels, _ = draw_rows(500, seed=100)
    is_covered, errors = [], []
    for seed in range(40):
        texts, labels, embeddings = draw_rows(POOL_SIZE, seed)
        labels = label_suggested_rows(texts, labels, embeddings, [15, 20] if seed % 2 else [35])
        corpus = build_corpus_table(zip(texts.tolist(), labels.tolist(), [""] * POOL_SIZE, strict=True))
        file = LabelledFile(tmp_path / "a.csv", ["text"], "label", ReadOptions(), corpus, np.arange(POOL_SIZE))
        model = tgbench.TextClassifier("tfidf-svm", settings={"c_values": [2], "single_fold_above": 1})
        file.fit_classifier(model)
        is_correct = score_random_rows(file, model, None)
        low, high = binomtest(int(is_correct.sum()), len(is_correct)).proportion_ci()
        accuracy = np.mean(model.predict(new_texts.tolist()) == new_labels)
        is_covered.append(low <= accuracy <= high)
        errors.append(is_correct.mean() - accuracy)
    assert np.mean(is_covered) >= 0.9
    assert abs(np.mean(errors)) < 0.06


def test_compare_reports_the_accuracy_on_the_random_rows(run_command, two_folds):
    texts, labels, embeddings = draw_rows(POOL_SIZE, seed=0)
    pd.DataFrame({"text": texts, "label": label_suggested_rows(texts, labels, embeddings, [35])}).to_csv("a.csv")
    output = run_command("compare", "a.csv", "--model=tfidf-svm", "--out=c", "--cores=1")
    match = re.search(r"interval ([\d.]+) to ([\d.]+)\), as measured on \d+ random rows", output)
    accuracy = 100 * tgbench.load("c/model").score(*draw_rows(500, seed=100)[:2])
    assert float(match[1]) <= accuracy <= float(match[2])
    assert "not a random sample" in Path("c/report.html").read_text(encoding="utf-8")


def test_batches_of_fewer_than_five_rows_get_their_share_of_random_rows():
    texts, labels, embeddings = draw_rows(POOL_SIZE, seed=0)
    known_labels = label_suggested_rows(texts, labels, embeddings, [4, 1, 3, 3, 4])
    assert all(known_labels[select_random_rows(texts, 3)])


@pytest.mark.parametrize("row_count", [0, 10, 100])
def test_a_file_that_was_labelled_at_random_has_no_separate_sample(row_count):
    pools = [[f"{seed} {index}" for index in range(2 * row_count)] for seed in range(40)]
    samples = [find_random_rows(pool[:row_count], pool[row_count:]) for pool in pools]
    assert sum(len(indices) > 0 for indices in samples) <= 1
