from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from tests import toy
from tests.reference import graphs as reference
from tgbench.errors import InputError
from tgbench.models import induct_gcn

# The content words that the training and validation texts hold twice or more.
WORDS = ["rain", "snow", "goal", "team"]
IDS = [[WORDS.index(word) for word in text.split() if word in WORDS] for text in reference.TEXTS]
WEIGHTS = reference.compute_tf_idf(IDS[:5], 4)
PMI = reference.compute_pmi(IDS[:5], 4, 3, count_repeats=False)
A_HAT = reference.compute_a_hat(WEIGHTS, PMI)
X = np.vstack([WEIGHTS / np.array([[max(1, len(text))] for text in IDS[:5]]), np.eye(4)])


def train_model(task=reference.TASK, **settings):
    model = induct_gcn.Classifier(induct_gcn.Settings(window=3, hidden=6, dropout=0, precision="float32", **settings))
    model.fit(task)
    return model, *(getattr(model.network, name).detach().numpy() for name in ["w0", "b0", "w1", "b1"])


def test_the_training_loss_equals_the_dense_equations():
    _, w0, b0, w1, b1 = train_model(epochs=1)
    logits = A_HAT @ (A_HAT @ X @ w0 + b0).clip(min=0) @ w1 + b1
    expected = -log_softmax(logits, axis=1)[range(3), reference.LABELS].mean()
    np.testing.assert_allclose(train_model(epochs=2)[0].history[1].loss, expected, rtol=1e-5)


@pytest.mark.parametrize("normalise_new", [True, False])
def test_new_and_validation_documents_are_attached_to_the_trained_graph(normalise_new):
    model, w0, b0, w1, b1 = train_model(epochs=6, normalise_new=normalise_new)
    h_words = (A_HAT @ X @ w0 + b0).clip(min=0)[5:]
    idf = np.log([5 / sum(word in text for text in IDS[:5]) for word in range(4)])
    degrees = 1 + WEIGHTS.sum(axis=0) + PMI.sum(axis=0)
    expected = []
    for text in IDS:
        t = np.array([text.count(word) for word in range(4)]) * idf
        x, d = t / max(1, len(text)), 1 + t.sum()
        t, s = (t / np.sqrt(d * degrees), 1 / d) if normalise_new else (t, 1)
        h = (t @ w0 + s * x @ w0 + b0).clip(min=0)
        expected.append(softmax((t @ h_words + s * h) @ w1 + b1))
    np.testing.assert_allclose(model.predict_proba(toy.create_documents(reference.TEXTS)), expected, atol=1e-5)
    validation_loss = -np.log([expected[3][1], expected[4][0]]).mean()
    np.testing.assert_allclose(min(epoch.validation_loss for epoch in model.history), validation_loss, atol=1e-5)


def test_texts_without_a_frequent_content_word_are_rejected():
    with pytest.raises(InputError, match="Lower min_count"):
        train_model(replace(reference.TASK, train=toy.create_documents(["the rain", "the", "the snow"])), min_count=3)
