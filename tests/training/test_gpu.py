"""CUDA graph steps equal eager steps, and concurrent runs equal sequential runs."""

import threading
from functools import partial

import numpy as np
import pytest
import torch

from tests import toy
from tests.encoders import save_encoder
from tgbench.models.common import registry
from tgbench.models.components.cpu_encoder import OPTIMISED_ARCHITECTURES
from tgbench.training.cuda_streams import run_concurrently, yield_to_other_runs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SETTINGS = {"epochs": 4, "batch_size": 8, "precision": "float32"}
WORD_MODELS = ["esgnn", "bilstm", "texting", "textcnn", "s-lstm", "swem", "fasttext", "widemlp"]
ENCODER_MODELS = ["bert", "c-bert", "dyngraph-bert"]


def train_and_get_losses(name, encoder=None, seed=0, replayable=True, **settings):
    """Return each epoch's training and validation loss, which depend on every dropout mask and every step."""
    model = registry.create_model(name, SETTINGS | settings, "cuda")
    model.replayable = replayable
    model.fit(toy.create_task(model.settings, encoder, seed))
    return np.array([[epoch.loss, epoch.validation_loss] for epoch in model.history])


@pytest.fixture
def replay_threads(monkeypatch):
    """The thread id of each replay of a CUDA graph."""
    threads, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(
        torch.cuda.CUDAGraph, "replay", lambda graph: (threads.append(threading.get_ident()), replay(graph))
    )
    return threads


@pytest.mark.parametrize(
    ("name", "architecture", "settings"),
    [
        *((name, "bert", {}) for name in WORD_MODELS),
        *(
            (name, architecture, {"learning_rate": 0.005})
            for name in ENCODER_MODELS
            for architecture in sorted(OPTIMISED_ARCHITECTURES)
        ),
        *(
            ("dyngraph-bert", "bert", overrides)
            for overrides in [
                {"dynamic": False},
                {"graph": False},
                {"mixing": 0.3},
                {"released_graph": True, "freeze_graph_output": True},
            ]
        ),
    ],
)
def test_cuda_graph_training_equals_eager_training(name, architecture, settings, replay_threads, tmp_path):
    encoder = save_encoder(tmp_path, architecture, dropout=0.1, attention_dropout=0.1)
    eager = train_and_get_losses(name, encoder, replayable=False, **settings)
    assert not replay_threads
    np.testing.assert_allclose(train_and_get_losses(name, encoder, **settings), eager, rtol=2e-3)
    assert len(replay_threads) > 30


def test_an_unlisted_architecture_is_not_captured(replay_threads, tmp_path):
    assert len(train_and_get_losses("bert", save_encoder(tmp_path, "albert"))) == SETTINGS["epochs"]
    assert not replay_threads


@pytest.mark.parametrize("name", ["esgnn", "bert", "dyngraph-bert"])
def test_concurrent_runs_equal_sequential_runs(name, tiny_encoder, replay_threads):
    sequential, concurrent = [train_and_get_losses(name, tiny_encoder, seed) for seed in range(6)], {}
    replay_threads.clear()

    def run_seed(seed):
        concurrent[seed] = train_and_get_losses(name, tiny_encoder, seed)

    run_concurrently([partial(run_seed, seed) for seed in range(6)], max_concurrent_runs=4)
    np.testing.assert_allclose([concurrent[seed] for seed in range(6)], sequential, rtol=1e-4)
    assert not np.allclose(sequential[0], sequential[1], rtol=1e-3)
    assert np.count_nonzero(np.diff(replay_threads)) > 6, "The runs did not alternate."


def test_an_interruption_ends_the_other_runs():
    interruptions = []

    def raise_interrupt():
        yield_to_other_runs()
        raise KeyboardInterrupt

    def run_until_interrupted():
        try:
            for _ in range(10**6):
                yield_to_other_runs()
        except KeyboardInterrupt:
            interruptions.append(True)

    with pytest.raises(KeyboardInterrupt):
        run_concurrently([raise_interrupt, run_until_interrupted], max_concurrent_runs=2)
    assert interruptions
