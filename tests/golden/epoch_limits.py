"""A model's real `epochs` and `patience`, which are too large to train with, measured on scripted validation scores."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tests.golden.thresholds import patch_attributes
from tgbench.models.common.base import Model, Task
from tgbench.training.history import Epoch
from tgbench.training.loop import run_training_loop

NOISY_CURVE_COUNT, MAX_NOISY_EPOCHS = 8, 40
LABELS = torch.tensor([0] * 35 + [1] * 5)


def generate_smooth_logits(best_epoch: float) -> Iterator[Tensor]:
    """Yield logits [labels, 2] that are always correct, and whose loss is lowest at the index `best_epoch`."""
    for epoch in count():
        yield torch.eye(2)[LABELS] * (2 + epoch / 1000 if epoch <= best_epoch else 1.5 - epoch / 1000)


def generate_noisy_logits(seed: int) -> Iterator[Tensor]:
    """Yield logits [labels, 2] that improve for ten epochs, with noise that separates loss, accuracy and macro-F1."""
    rng = np.random.RandomState(seed)
    for epoch in count():
        yield torch.eye(2)[LABELS] * min(epoch, 10) / 10 + torch.from_numpy(rng.normal(size=(len(LABELS), 2))).float()


def measure_stopping(model: Model[Any], task: Task) -> list[dict[str, list[int]]]:
    """Fit `model` without gradient steps. Return, by training loop and curve, the epoch count and the best epoch."""
    results = []

    def run_scripted_loops(network: Any, optimiser: Any, *_: Any, **options: Any) -> list[Epoch]:
        def run_loop(logits: Iterator[Tensor], **overrides: Any) -> list[Epoch]:
            arguments = options | {"get_links": list} | overrides
            return run_training_loop(network, optimiser, list, None, lambda: (next(logits), LABELS), **arguments)

        histories = {f"best_at_{best}": run_loop(generate_smooth_logits(best)) for best in (2, np.inf)}
        for seed in range(NOISY_CURVE_COUNT):
            histories[f"noisy_{seed}"] = run_loop(
                generate_noisy_logits(seed),
                max_epochs=min(options["max_epochs"], MAX_NOISY_EPOCHS),
                class_weights=torch.tensor([1.0, 3.0]) if seed % 2 else None,
            )
        find_best_epoch = options["stopping"].find_best_epoch
        results.append({name: [len(history), find_best_epoch(history)] for name, history in histories.items()})
        return histories["best_at_2"]

    with patch_attributes(
        {"training.loop:run_training_loop": run_scripted_loops, "training.loop:train_epoch": lambda *_: 0.0}
    ):
        model.fit(task)
    return results
