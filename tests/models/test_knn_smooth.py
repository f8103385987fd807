from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.preprocessing import normalize

from tests import toy
from tgbench.models.common import registry
from tgbench.models.common.base import Task
from tgbench.models.knn_smooth import estimate_prior_shift


def create_embedded_documents(embeddings, words=None):
    """Return distinct documents with these `embeddings`, and no words unless `words` is given."""
    documents = toy.create_documents([f"text{number}" for number in range(len(embeddings))])
    return replace(documents, words=words or [[]] * len(documents), embeddings=embeddings.astype(np.float32))


def train_model(name, documents, labels, labelled_count, **settings):
    model, empty_documents = registry.create_model(name, settings, "cpu"), documents.take([])
    unlabelled = documents.take(range(labelled_count, len(labels)) if model.settings.reads_unlabelled else [])
    model.fit(
        Task(
            documents.take(range(labelled_count)),
            labels[:labelled_count],
            empty_documents,
            labels[:0],
            unlabelled,
            empty_documents,
            labels.max() + 1,
            0,
            encoder=Path(),
        )
    )
    return model


def compute_accuracy(name, documents, labels, labelled_count, **settings):
    predicted = train_model(name, documents, labels, labelled_count, **settings).predict_proba(documents).argmax(axis=1)
    return (predicted == labels)[labelled_count:].mean()


def generate_clusters(text_count=900, noise=1.1):
    rng, labels = np.random.default_rng(0), np.arange(text_count) % 3
    return create_embedded_documents(np.eye(3, 40)[labels] * 3 + rng.normal(scale=noise, size=(text_count, 40))), labels


def test_unlabelled_texts_help_where_classes_are_clusters():
    problem = (*generate_clusters(), 9)
    assert compute_accuracy("knn-smooth", *problem) > 0.05 + compute_accuracy("knn-smooth", *problem, unlabelled=False)
    assert compute_accuracy("knn-smooth", *problem) > 0.05 + compute_accuracy("linear-probe", *problem)


def test_the_graph_is_downweighted_where_neighbours_are_uninformative():
    # As in sentiment: topics decide the neighbours, and the class is one low-variance direction.
    rng, labels = np.random.default_rng(0), np.arange(1200) % 2
    embeddings = np.hstack(
        [rng.normal(size=(1200, 3)), 0.05 * (2 * labels[:, None] - 1), rng.normal(size=(1200, 30)) * 0.1]
    )
    problem = (create_embedded_documents(embeddings), labels, 600)
    assert compute_accuracy("knn-smooth", *problem) >= compute_accuracy("linear-probe", *problem) - 0.01 > 0.9


def test_words_are_used_where_embeddings_are_uninformative():
    rng, labels = np.random.default_rng(0), np.arange(2700) % 3
    words = [[f"code{label}-{rng.integers(40)}", *(f"w{n}" for n in rng.integers(300, size=6))] for label in labels]
    problem = (create_embedded_documents(rng.normal(size=(2700, 20)), words), labels, 700)
    assert compute_accuracy("knn-smooth", *problem) >= compute_accuracy("tfidf-svm", *problem) - 0.02 > 0.85


@pytest.mark.parametrize("name", ["knn-smooth", "linear-probe"])
@pytest.mark.parametrize("copy_count", [1, 3])
def test_confidence_is_close_to_accuracy_even_with_an_overfitted_head_and_repeated_texts(name, copy_count):
    documents, labels = generate_clusters(1500, noise=1.8)
    rows = np.concatenate([np.tile(np.arange(150), copy_count), np.arange(150, 1500)])
    model = train_model(name, documents.take(rows), labels[rows], 150 * copy_count, c=1000)
    probabilities = model.predict_proba(documents)[150:]
    actual_accuracy = (probabilities.argmax(axis=1) == labels[150:]).mean()
    assert probabilities.max(axis=1).mean() == pytest.approx(actual_accuracy, abs=0.07)


@pytest.mark.parametrize("labelled_count", [3, 4])
def test_one_example_of_a_class_is_enough(labelled_count):
    assert compute_accuracy("knn-smooth", *generate_clusters(90, noise=0.2), labelled_count) == 1


def test_a_new_text_follows_the_equations():
    documents, labels = generate_clusters(60)
    model = train_model("knn-smooth", documents, labels, 12, neighbours=4, lexical=0)
    new_document = replace(
        create_embedded_documents(np.random.default_rng(1).normal(size=(1, 40))), texts=["a new text"]
    )
    e = normalize(new_document.embeddings - documents.embeddings.mean(axis=0))[0]
    x = np.pad(e, (0, model.x.shape[1] - len(e)))
    neighbours = np.argsort(-model.x @ x)[:5]
    weights = (model.x[neighbours] @ x) ** 3 / ((model.x[neighbours] @ x) ** 3).sum()
    h = 0.2 * x + 0.8 * weights @ model.smoothed[neighbours]
    g = 0.5 * softmax(model.heads.graph(h / np.linalg.norm(h))) + 0.5 * weights @ model.heads.q[neighbours]
    words = model.heads.svm(np.ones(1))
    expected = softmax(model.w @ [np.log(g), model.heads.probe(e), words] + model.shift)
    np.testing.assert_allclose(model.predict_proba(new_document)[0], expected, atol=1e-5)


def test_the_prior_shift_estimates_the_unlabelled_class_frequencies():
    rng = np.random.default_rng(0)
    x = rng.normal(np.where(rng.random(50_000) < 0.8, 1.5, -1.5))
    # The true logits if the classes were balanced.
    shift = estimate_prior_shift(np.stack([1.5 * x, -1.5 * x], axis=1), np.array([0.5, 0.5]), strength=1)
    np.testing.assert_allclose(0.5 * np.exp(shift), [0.8, 0.2], atol=0.01)


def test_a_text_of_the_graph_needs_no_embedding_and_gets_what_a_new_one_would():
    documents, labels = generate_clusters(text_count=90)
    model = train_model("knn-smooth", documents, labels, 9)
    renamed = replace(documents, texts=[f"another {text}" for text in documents.texts])
    np.testing.assert_allclose(
        model.predict_proba(replace(documents, embeddings=None)), model.predict_proba(renamed), atol=1e-4
    )
