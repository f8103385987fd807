from dataclasses import replace

import numpy as np
import pytest
import torch

from tests import toy
from tgbench.models.common import registry
from tgbench.training import checkpoint, loop
from tgbench.training.checkpoint import Checkpoint
from tgbench.training.history import Epoch

SETTINGS = {"epochs": 4, "learning_rate": 0.005, "batch_size": 8}


class Interruption(Exception):
    pass


@pytest.fixture
def fit_model(tiny_encoder, monkeypatch):
    train_epoch = loop.train_epoch

    def fit_model(name, directory, settings=(), *, epoch_limit=4, shift_labels=False):
        """Raise `Interruption` if the run starts more than `epoch_limit` epochs."""
        model = registry.create_model(name, SETTINGS | dict(settings), "cpu")
        task = toy.create_task(model.settings, tiny_encoder)
        task = replace(task, train=task.train.take(range(12)), labels=task.labels[:12], copies=task.copies[:12])
        task = replace(task, validation_labels=(task.validation_labels + shift_labels) % 3, checkpoint=directory)
        remaining_epochs = list(range(epoch_limit))

        def train_epoch_or_interrupt(*arguments):
            if not remaining_epochs:
                raise Interruption
            remaining_epochs.pop()
            return train_epoch(*arguments)

        monkeypatch.setattr(loop, "train_epoch", train_epoch_or_interrupt)
        model.fit(task)
        return model

    return fit_model


def get_results(model):
    history = [replace(epoch, seconds=0) for epoch in model.history]
    return history, model.predict_proba(toy.create_documents(toy.TEST_TEXTS)).tolist()


@pytest.mark.parametrize(
    ("name", "settings"),
    [("bert", {}), ("c-bert", {}), ("dyngraph-bert", {}), ("dyngraph-bert", {"dynamic": False, "graph": False})],
)
def test_an_interrupted_run_resumes_to_exactly_the_same_model(name, settings, fit_model, tmp_path):
    uninterrupted = get_results(fit_model(name, None, settings))
    with pytest.raises(Interruption):
        fit_model(name, tmp_path / "new/directory", settings, epoch_limit=2)
    assert get_results(fit_model(name, tmp_path / "new/directory", settings, epoch_limit=2)) == uninterrupted


def test_an_earlier_best_epoch_is_restored_after_the_last_epoch(fit_model, tmp_path):
    uninterrupted = fit_model("dyngraph-bert", tmp_path, shift_labels=True)
    assert uninterrupted.create_stopping_rule().find_best_epoch(uninterrupted.history) < 3
    resumed = fit_model("dyngraph-bert", tmp_path, epoch_limit=0, shift_labels=True)
    assert get_results(resumed) == get_results(uninterrupted)


def test_a_model_without_checkpoints_writes_nothing(fit_model, tmp_path):
    fit_model("esgnn", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def saved_state(tmp_path):
    """A checkpoint of one epoch, a network with tied weights, and its optimiser."""
    network = torch.nn.Sequential(*2 * [torch.nn.Linear(2, 2)])
    state = Checkpoint(tmp_path, np.random.default_rng(0)), network, torch.optim.Adam(network.parameters())
    Checkpoint.save(*state, [Epoch(1, 2, 0.5, 3)], {})
    return state


def test_an_interrupted_save_preserves_the_previous_epoch(saved_state, monkeypatch):
    def write_partial_file(tensors, path, metadata):
        path.write_bytes(b"half")
        raise Interruption

    monkeypatch.setattr(checkpoint, "save_file", write_partial_file)
    with pytest.raises(Interruption):
        Checkpoint.save(*saved_state, [Epoch(0, 0, 0, 0)] * 2, {})
    assert Checkpoint.restore_state(*saved_state)[0] == [Epoch(1, 2, 0.5, 3)]


def test_a_corrupt_file_restarts_training(saved_state, caplog):
    saved_state[0].path.write_bytes(saved_state[0].path.read_bytes()[:-8])
    assert Checkpoint.restore_state(*saved_state) == ([], {})
    assert "corrupt" in caplog.text
