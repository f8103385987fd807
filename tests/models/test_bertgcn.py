from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch.nn import functional as F

from tests import toy
from tests.reference import graphs as reference
from tgbench.features.encoder import Encoder
from tgbench.models import bertgcn

VOCABULARY_SIZE = len(reference.WORDS)
A_HAT = reference.compute_a_hat(
    reference.compute_tf_idf(reference.IDS, VOCABULARY_SIZE), reference.compute_pmi(reference.IDS, VOCABULARY_SIZE, 3)
).astype(np.float32)
SETTINGS = bertgcn.Settings(
    window=3, hidden=6, epochs=3, alone_epochs=2, min_steps=3, batch_size=2, slow_after=2, precision="float32"
)


def compute_reference_probabilities(network, states):
    a_hat, m = torch.tensor(A_HAT), F.pad(states, (0, 0, 0, VOCABULARY_SIZE))
    z_g = a_hat @ F.elu(a_hat @ m @ network.w0 + network.b0) @ network.w1 + network.b1
    return 0.7 * z_g[:8].softmax(dim=1) + 0.3 * network.linear(states).softmax(dim=1)


def test_a_batch_on_its_receptive_field_equals_the_whole_graph(tiny_encoder):
    torch.manual_seed(0)
    encoder = Encoder(tiny_encoder, 16)
    network = bertgcn.BertGCN(encoder, 8, 2, SETTINGS).eval()
    for weight in (network.m, network.b0, network.b1):
        torch.nn.init.normal_(weight)
    rows = np.array([2, 0])
    batch, states = encoder.tokenise(reference.TEXTS).build_batch(rows), network.m.clone()
    states[rows] = encoder(batch)[:, 0]
    subgraph = bertgcn.BatchSubgraph.from_rows(rows, csr_array(A_HAT), csr_array(A_HAT[:, :8]), torch.device("cpu"))
    results = [
        [log_p, *torch.autograd.grad(log_p[:, 0].sum(), list(network.parameters()))]
        for log_p in (network(subgraph, batch), compute_reference_probabilities(network, states)[rows].log())
    ]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(network.m, states)


def train_model(encoder, checkpoint=None):
    model = bertgcn.Classifier(SETTINGS)
    model.fit(replace(reference.TASK, encoder=encoder, checkpoint=checkpoint))
    return model


def test_predictions_use_the_states_of_the_best_epoch(tiny_encoder, monkeypatch):
    monkeypatch.setattr("tgbench.training.history.EarlyStopping.find_best_epoch", lambda *_: 0)
    model = train_model(tiny_encoder)
    encoder = model.network.encoder
    with torch.no_grad():
        states = [encoder(encoder.tokenise([text]).build_batch(np.array([0])))[0, 0] for text in reference.TEXTS]
        expected = compute_reference_probabilities(model.network, torch.stack(states))
    np.testing.assert_allclose(model.predict_proba(toy.create_documents(reference.TEXTS)), expected, atol=1e-6)


def test_an_interrupted_run_resumes_to_the_same_result(tiny_encoder, tmp_path, monkeypatch):
    save = bertgcn.Checkpoint.save

    def save_and_stop(checkpoint, *state):
        save(checkpoint, *state)
        if checkpoint.directory.name == "together":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(bertgcn.Checkpoint, "save", save_and_stop)
        train_model(tiny_encoder, tmp_path)
    resumed, uninterrupted = train_model(tiny_encoder, tmp_path), train_model(tiny_encoder)
    assert [epoch.loss for epoch in resumed.history] == [epoch.loss for epoch in uninterrupted.history]
    np.testing.assert_array_equal(resumed.probabilities, uninterrupted.probabilities)


def test_the_learning_rate_decays_once():
    optimiser, rates = bertgcn.create_step_decay_adam([{"params": [torch.zeros(1)], "lr": 1.0}], decay_step=2), []
    for _ in range(5):
        rates.append(optimiser.param_groups[0]["lr"])
        optimiser.step()
    assert rates == [1, 1, 0.1, 0.1, 0.1]
