import numpy as np
import torch
from torch.nn import functional as F

from tests import toy
from tests.reference import graphs as reference
from tgbench.models import textgcn
from tgbench.training.history import Epoch


def test_training_and_prediction_equal_the_dense_equations():
    settings = textgcn.Settings(window=3, hidden=6, dropout=0, epochs=8, learning_rate=0.2, precision="float32")
    model = textgcn.Classifier(settings)
    model.fit(reference.TASK)

    vocabulary_size = len(reference.WORDS)
    a_hat = torch.tensor(
        reference.compute_a_hat(
            reference.compute_tf_idf(reference.IDS, vocabulary_size),
            reference.compute_pmi(reference.IDS, vocabulary_size, 3),
        )
    ).float()
    torch.manual_seed(reference.TASK.seed)
    w0, w1 = (torch.nn.init.xavier_uniform_(torch.empty(shape)).requires_grad_() for shape in [(len(a_hat), 6), (6, 2)])
    optimiser = torch.optim.Adam([w0, w1], lr=0.2)
    probabilities = []
    for epoch in model.history:
        optimiser.zero_grad()
        loss = F.cross_entropy((a_hat @ (a_hat @ w0).relu() @ w1)[:3], torch.tensor(reference.LABELS))
        loss.backward()
        optimiser.step()
        logits = (a_hat @ (a_hat @ w0).relu() @ w1).detach()
        validation_loss = F.cross_entropy(logits[3:5], torch.tensor(reference.TASK.validation_labels))
        np.testing.assert_allclose([epoch.loss, epoch.validation_loss], [loss.item(), validation_loss], atol=1e-4)
        probabilities.append(logits[: len(reference.TEXTS)].softmax(dim=1))

    best_epoch = model.create_stopping_rule().find_best_epoch(model.history)
    np.testing.assert_allclose(
        model.predict_proba(toy.create_documents(reference.TEXTS)), probabilities[best_epoch], atol=1e-4
    )


def test_training_stops_when_the_loss_exceeds_its_recent_mean():
    def should_stop(*losses):
        return textgcn.RisingLossStopping(2).should_stop([Epoch(0, loss, 0, 0) for loss in losses])

    assert not should_stop(1, 2, 3)
    assert not should_stop(0, 4, 2, 2.9)
    assert should_stop(9, 4, 2, 3.1)
