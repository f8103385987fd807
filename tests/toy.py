"""A tiny separable problem, for tests of models."""

import numpy as np

from tgbench.corpus.documents import Documents
from tgbench.features.augmentation import augment_texts
from tgbench.features.vectors import WordVectors
from tgbench.models.common.base import Task

TOPICS = [["rain", "snow", "wind", "cloud"], ["goal", "match", "team", "coach"], ["bread", "soup", "rice", "cheese"]]
NEUTRAL_WORDS = ["the", "a", "is", "today", "very", "and"]
UNSEEN_WORDS = ["storm", "referee", "pasta"]
WORDS = [word for topic in TOPICS for word in topic] + NEUTRAL_WORDS + UNSEEN_WORDS


def create_documents(texts):
    words = [text.split() for text in texts]
    return Documents(
        texts=list(texts),
        words=words,
        positions=[list(range(len(text))) for text in words],
        dependencies=[[(word, text[0]) for word in text[1:] if word != text[0]] for text in words],
        tags=[["DT" if word in NEUTRAL_WORDS else f"N{len(word)}" for word in text] for text in words],
    )


def generate_examples(text_count, seed):
    """Return `text_count` texts of 3 to 10 words, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(text_count) % len(TOPICS)
    texts = [
        " ".join(rng.permutation([*rng.choice(TOPICS[label], 3), *rng.choice(NEUTRAL_WORDS, rng.integers(8))]))
        for label in labels
    ]
    return texts, labels


def create_vectors(embedding_dim=12):
    """Return vectors in which the words of a topic and one of UNSEEN_WORDS share a direction."""
    matrix = np.random.default_rng(0).normal(scale=0.3, size=(len(WORDS), embedding_dim)).astype(np.float32)
    for label, topic in enumerate(TOPICS):
        matrix[[WORDS.index(word) for word in [*topic, UNSEEN_WORDS[label]]], label] += 2
    return WordVectors(matrix, {word: row for row, word in enumerate(WORDS)})


def write_vectors(path):
    rows = zip(WORDS, create_vectors().matrix, strict=True)
    path.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in rows))
    return path


TEST_TEXTS, TEST_LABELS = generate_examples(30, seed=2)


def create_task(settings, encoder=None, seed=0):
    train_texts, labels = generate_examples(90, seed=0)
    validation_texts, validation_labels = generate_examples(18, seed=1)
    return Task(
        train=create_documents(train_texts),
        labels=labels,
        validation=create_documents(validation_texts),
        validation_labels=validation_labels,
        unlabelled=create_documents(generate_examples(6, seed=3)[0]),
        test=create_documents(TEST_TEXTS if settings.test_text == "in_training" else []),
        classes=len(TOPICS),
        seed=seed,
        vectors=create_vectors() if "vectors" in settings.needs else None,
        encoder=encoder if "encoder" in settings.needs else None,
        copies=augment_texts(train_texts, lambda word: (), seed) if "copies" in settings.needs else [],
    )
