import pytest
import torch

from tgbench.errors import TrainingError
from tgbench.training.history import EarlyStopping, Epoch
from tgbench.training.loop import run_training_loop


def train_single_weight(margins, compute_loss=lambda weight: -weight.sum()):
    """Each epoch adds one to the only weight, and validates with the next of `margins`."""
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    logits = (torch.tensor([[margin, 0.0]]) for margin in margins)
    history = run_training_loop(
        network,
        torch.optim.SGD(network.parameters(), lr=1),
        draw_batches=lambda: [None],
        compute_loss=lambda _: compute_loss(network.weight),
        validate=lambda: (next(logits), torch.tensor([0])),
        max_epochs=len(margins),
        stopping=EarlyStopping(2),
        precision=torch.float32,
    )
    return len(history), network.weight.item()


def test_training_stops_early_and_restores_the_best_epoch():
    assert train_single_weight([-1, 1, 3, 2, -1, 9]) == (5, 3)


def test_a_nan_loss_fails_the_run():
    with pytest.raises(TrainingError, match="NaN or infinite in epoch 2"):
        train_single_weight([1, 2, 3], compute_loss=lambda weight: (0.25 - weight.sum()).sqrt())


def test_a_nan_loss_before_the_first_step_is_not_attributed_to_the_learning_rate():
    with pytest.raises(TrainingError, match="before the first optimiser step"):
        train_single_weight([1, 2, 3], compute_loss=lambda weight: (weight.sum() - 1).sqrt())


def test_early_stopping_monitors_accuracy_or_loss():
    history = [Epoch(0, loss, accuracy, 0) for loss, accuracy in [(0.5, 0.8), (0.4, 0.8), (0.3, 0.7)]]
    assert (EarlyStopping(5).find_best_epoch(history), EarlyStopping(5, "loss").find_best_epoch(history)) == (1, 2)
