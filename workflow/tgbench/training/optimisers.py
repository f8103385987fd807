"""The optimiser and the learning-rate schedule for fine-tuning a pretrained encoder."""

import math
import weakref

import torch
from torch import nn

from tgbench.training.hooks import clip_gradients

# As in Devlin et al.'s code.
WEIGHT_DECAY = 0.01
MAX_GRADIENT_NORM = 1.0


def attach_linear_schedule(optimiser: torch.optim.Optimizer, warm_up: float, step_count: int) -> torch.optim.Optimizer:
    """Attach a linear warm-up and decay to `optimiser`, which then advances the schedule at each step.

    Args:
        optimiser: Its learning rates are the peak values.
        warm_up: The fraction of the steps over which the learning rates rise from zero.
        step_count: The step at which they have decayed to zero.

    Returns:
        `optimiser`.
    """
    from transformers import get_linear_schedule_with_warmup

    schedule = get_linear_schedule_with_warmup(optimiser, math.ceil(warm_up * step_count), step_count)
    # A reference cycle would keep a finished run's weights until the next garbage collection.
    schedule.optimizer = weakref.proxy(optimiser)
    optimiser.register_step_post_hook(lambda *_: schedule.step())
    # The schedule's state is saved and restored with the optimiser.
    optimiser.register_state_dict_post_hook(lambda _, state: state | {"schedule": schedule.state_dict()})
    optimiser.register_load_state_dict_pre_hook(lambda _, state: schedule.load_state_dict(state["schedule"]))
    return optimiser


def create_fine_tuning_optimiser(
    network: nn.Module, learning_rate: float, warm_up: float, step_count: int
) -> torch.optim.Optimizer:
    """Return AdamW with gradient clipping, `attach_linear_schedule`, and no weight decay on biases and norms."""
    parameters = list(network.parameters())
    groups = [
        {"params": [parameter for parameter in parameters if parameter.ndim > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [parameter for parameter in parameters if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, lr=learning_rate, fused=True)
    return clip_gradients(attach_linear_schedule(optimiser, warm_up, step_count), MAX_GRADIENT_NORM)
