"""CUDA graph steps equal eager steps, and concurrent runs equal sequential runs, also after each fallback."""

import threading
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch

from tests import toy
from tests.encoders import save_encoder
from tgbench.features.encoder import OPTIMISED_ARCHITECTURES
from tgbench.models.common import registry
from tgbench.training.cuda_streams import (
    attempt_concurrently,
    count_concurrent_runs,
    run_concurrently,
    yield_to_other_runs,
)
from tgbench.training.gpu_lock import release_gpu_memory, run_on_gpu
from tgbench.training.gradients import EagerStep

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


@pytest.fixture
def total_bytes():
    """The GPU's memory. The process's limit is removed after the test."""
    release_gpu_memory()
    yield torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_runs_that_are_out_of_memory_together_succeed_alone(total_bytes, caplog):
    expected = [train_and_get_losses("esgnn", seed=seed) for seed in range(3)]
    release_gpu_memory()
    losses, started_seeds, buffer_bytes = {}, set(), 2**31
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 1.5 * buffer_bytes) / total_bytes)

    def attempt_seed(seed):
        started_seeds.add(seed)
        try:
            _buffer = torch.empty(buffer_bytes, dtype=torch.uint8, device="cuda")
        except torch.OutOfMemoryError:
            return f"seed {seed} is out of memory"
        while len(started_seeds) < 3:
            yield_to_other_runs()
        losses[seed] = train_and_get_losses("esgnn", seed=seed)
        return None

    failed_attempts = attempt_concurrently([partial(attempt_seed, seed) for seed in range(3)], 3)
    assert len(failed_attempts) == caplog.text.count("retried alone") == 2
    assert [attempt() for attempt in failed_attempts] == [None, None]
    np.testing.assert_allclose([losses[seed] for seed in range(3)], expected, rtol=1e-4)


def test_a_job_that_is_out_of_memory_in_its_slot_gets_the_whole_gpu(total_bytes, caplog):
    run_counts = []

    def allocate_an_eighth():
        run_counts.append(count_concurrent_runs(total_bytes // 2**20 // 20))
        torch.empty(total_bytes // 8, dtype=torch.uint8, device="cuda")

    run_on_gpu(allocate_an_eighth, "cuda", slot_count=16)
    assert run_counts == [1, 10]
    assert "retried alone: Out of memory" in caplog.text


# A synchronisation invalidates the capture, so that `capture_end` raises. A failed allocation does not.
CAPTURE_FAULTS = {
    "allocation": lambda loss: torch.empty(2**50, device="cuda"),
    "synchronisation": lambda loss: loss.item(),
}


def inject_capture_fault(monkeypatch, fault, capture_number):
    """Make capture `capture_number` of each run fail after its backward pass."""
    accumulate_gradients, capture_counts = EagerStep._accumulate_gradients, Counter()

    def accumulate_and_fail(step, batch):
        loss = accumulate_gradients(step, batch)
        if torch.cuda.is_current_stream_capturing():
            capture_counts[step.pool] += 1
            if capture_counts[step.pool] == capture_number:
                CAPTURE_FAULTS[fault](loss)
        return loss

    monkeypatch.setattr(EagerStep, "_accumulate_gradients", accumulate_and_fail)


@pytest.mark.parametrize("capture_number", [1, 2])
@pytest.mark.parametrize("name", ["esgnn", "bert"])
@pytest.mark.parametrize("fault", CAPTURE_FAULTS)
def test_a_failed_capture_falls_back_to_eager_steps(fault, name, capture_number, tiny_encoder, replay_threads, caplog):
    eager = train_and_get_losses(name, tiny_encoder, replayable=False)
    with pytest.MonkeyPatch.context() as monkeypatch:
        inject_capture_fault(monkeypatch, fault, capture_number)
        np.testing.assert_allclose(train_and_get_losses(name, tiny_encoder), eager, rtol=2e-3)
    assert caplog.text.count("capture failed") == 1
    assert bool(replay_threads) == (capture_number > 1)

    torch.empty(2**30, dtype=torch.uint8, device="cuda")
    reserved_bytes = torch.cuda.memory_reserved()
    release_gpu_memory()
    assert torch.cuda.memory_reserved() <= reserved_bytes - 2**30, "The allocator no longer releases its cache."

    replay_threads.clear()
    np.testing.assert_allclose(train_and_get_losses(name, tiny_encoder), eager, rtol=2e-3)
    assert len(replay_threads) > 30, "The next run did not capture its graphs."


@pytest.mark.parametrize("fault", CAPTURE_FAULTS)
def test_a_failed_capture_does_not_affect_concurrent_runs(fault, monkeypatch, caplog):
    eager, concurrent = [train_and_get_losses("esgnn", seed=seed, replayable=False) for seed in range(4)], {}
    inject_capture_fault(monkeypatch, fault, capture_number=2)

    def run_seed(seed):
        concurrent[seed] = train_and_get_losses("esgnn", seed=seed)

    run_concurrently([partial(run_seed, seed) for seed in range(4)], max_concurrent_runs=3)
    np.testing.assert_allclose([concurrent[seed] for seed in range(4)], eager, rtol=2e-3)
    assert caplog.text.count("capture failed") == 4
