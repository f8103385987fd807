import numpy as np
import torch
from torch.nn import functional as F

from tests import toy
from tests.reference import graphs as reference
from tgbench.models import hetegcn


def test_training_and_prediction_equal_the_dense_equations():
    settings = hetegcn.Settings(window=3, hidden=6, gamma=2, epochs=8, learning_rate=0.05, precision="float32")
    model = hetegcn.Classifier(settings)
    model.fit(reference.TASK)

    vocabulary_size = len(reference.WORDS)
    f = torch.tensor(reference.compute_pmi(reference.IDS, vocabulary_size, 3) + np.eye(vocabulary_size)).float()
    x = F.normalize(torch.tensor(reference.compute_tf_idf(reference.IDS, vocabulary_size)).float(), p=1)
    torch.manual_seed(reference.TASK.seed)
    w0, w1 = (
        torch.nn.init.xavier_uniform_(torch.empty(shape)).requires_grad_() for shape in [(vocabulary_size, 6), (6, 2)]
    )
    optimiser = torch.optim.Adam([w0, w1], lr=0.05)
    probabilities = []
    for epoch in model.history:
        optimiser.zero_grad()
        loss = F.cross_entropy((x @ (f @ w0).relu() @ w1)[:3], torch.tensor(reference.LABELS)) + 2 * (w1**2).sum() / 12
        loss.backward()
        optimiser.step()
        np.testing.assert_allclose(epoch.loss, loss.item(), atol=1e-4)
        probabilities.append((x @ (f @ w0).relu() @ w1).detach().softmax(dim=1))

    best_epoch = model.create_stopping_rule().find_best_epoch(model.history)
    np.testing.assert_allclose(
        model.predict_proba(toy.create_documents(reference.TEXTS)), probabilities[best_epoch], atol=1e-4
    )


def test_new_text_is_labelled_by_its_known_words():
    model = hetegcn.Classifier(hetegcn.Settings(epochs=20))
    model.fit(toy.create_task(model.settings))
    probabilities = model.predict_proba(toy.create_documents(["xyzzy coach", "coach", "soup plugh", "xyzzy"]))
    assert probabilities[:3].argmax(axis=1).tolist() == [1, 1, 2]
    np.testing.assert_array_equal(probabilities[0], probabilities[1])
    np.testing.assert_allclose(probabilities[3], 1 / 3)
