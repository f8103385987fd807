"""A model's real `epochs` and `patience`, which are too large to train with, measured on scripted validation scores."""

from collections.abc import Callable
from itertools import count
from typing import Any

import torch

from tests.golden.thresholds import patch_attributes
from tgbench.models.common.base import Model, Task
from tgbench.training.history import Epoch
from tgbench.training.loop import run_training_loop

# The logit of the correct class minus that of the other, by epoch index.
MARGIN_CURVES: dict[str, Callable[[int], float]] = {
    "improving": lambda epoch: 1 + epoch / 1000,
    "best_at_third_epoch": lambda epoch: 1 + epoch / 10 if epoch < 3 else 1 - epoch / 1000,
}


def count_epochs(model: Model[Any], task: Task) -> list[dict[str, int]]:
    """Fit `model` without gradient steps. Return, for each of its training loops, the epoch count on each curve."""
    epoch_counts = []

    def run_scripted_loops(network: Any, optimiser: Any, *_: Any, **options: Any) -> list[Epoch]:
        def run_on_curve(compute_margin: Callable[[int], float]) -> list[Epoch]:
            scores = ((torch.tensor([[compute_margin(epoch), 0.0]]), torch.tensor([0])) for epoch in count())
            return run_training_loop(network, optimiser, list, None, scores.__next__, **options | {"get_links": list})

        histories = {name: run_on_curve(curve) for name, curve in MARGIN_CURVES.items()}
        epoch_counts.append({name: len(history) for name, history in histories.items()})
        return histories["improving"]

    with patch_attributes(
        {"training.loop:run_training_loop": run_scripted_loops, "training.loop:train_epoch": lambda *_: 0.0}
    ):
        model.fit(task)
    return epoch_counts
