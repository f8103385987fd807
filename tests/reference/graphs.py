"""The corpus graphs by their definitions, in loops and dense arrays, and a small task to build them on."""

from itertools import permutations

import numpy as np

from tests import toy
from tgbench.models.common.base import Task

TRAIN = ["rain snow rain wind cloud snow", "goal team the goal", "the rain"]
VALIDATION = ["team coach match goal", ""]
UNLABELLED = ["the wind soup"]
TEST = ["soup rice bread rice soup", "snow team"]
TEXTS = TRAIN + VALIDATION + UNLABELLED + TEST
WORDS = list(dict.fromkeys(" ".join(TEXTS).split()))
IDS = [[WORDS.index(word) for word in text.split()] for text in TEXTS]
LABELS = np.array([0, 1, 0])
TASK = Task(
    train=toy.create_documents(TRAIN),
    labels=LABELS,
    validation=toy.create_documents(VALIDATION),
    validation_labels=np.array([1, 0]),
    unlabelled=toy.create_documents(UNLABELLED),
    test=toy.create_documents(TEST),
    classes=2,
    seed=0,
)


def compute_tf_idf(texts, vocabulary_size):
    weights = np.zeros((len(texts), vocabulary_size))
    for row, text in enumerate(texts):
        for word in text:
            weights[row, word] += np.log(len(texts) / sum(word in other for other in texts))
    return weights


def compute_pmi(texts, vocabulary_size, window_size, count_repeats=True):
    windows = [
        text[start : start + window_size] for text in texts for start in range(max(1, len(text) - window_size + 1))
    ]
    pairs, weights = np.zeros((vocabulary_size, vocabulary_size)), np.zeros((vocabulary_size, vocabulary_size))
    for window in windows:
        for i, j in permutations(window if count_repeats else set(window), 2):
            pairs[i, j] += i != j
    for i, j in zip(*pairs.nonzero(), strict=True):
        n_i, n_j = (sum(word in window for window in windows) for word in (i, j))
        weights[i, j] = max(0, np.log(pairs[i, j] * len(windows) / (n_i * n_j)))
    return weights


def compute_relation(pairs, texts, vocabulary_size):
    relation_counts, cooccurrences = (
        np.zeros((vocabulary_size, vocabulary_size)),
        np.zeros((vocabulary_size, vocabulary_size)),
    )
    for i, j in pairs:
        relation_counts[i, j] += i != j
        relation_counts[j, i] += i != j
    for text in texts:
        for i, j in permutations(text, 2):
            cooccurrences[i, j] += 1
    return np.where(cooccurrences > 0, relation_counts / cooccurrences.clip(min=1), 0)


def list_edges(document_word, word_word):
    document_count = len(document_word)
    return np.block([[np.zeros((document_count, document_count)), document_word], [document_word.T, word_word]])


def compute_a_hat(document_word, word_word):
    a = list_edges(document_word, word_word)
    a += np.eye(len(a))
    d = np.diag(a.sum(axis=1) ** -0.5)
    return d @ a @ d
