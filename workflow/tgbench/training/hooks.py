"""Optimiser hooks that constrain gradients or weights at each step. Each function returns its `optimiser`."""

import torch
from torch import Tensor, nn
from torch.optim import Optimizer


def clip_gradients(optimiser: Optimizer, max_norm: float) -> Optimizer:
    """Before each step, scale all gradients together to an L2 norm of at most `max_norm`."""
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]

    def clip_before_step(*_: object) -> None:
        nn.utils.clip_grad_norm_(parameters, max_norm)

    optimiser.register_step_pre_hook(clip_before_step)
    return optimiser


def cap_row_norms(optimiser: Optimizer, weight: Tensor, max_norm: float) -> Optimizer:
    """After each step, scale each row of `weight` to an L2 norm of at most `max_norm`."""

    @torch.no_grad()
    def renormalise_after_step(*_: object) -> None:
        weight.renorm_(p=2, dim=0, maxnorm=max_norm)

    optimiser.register_step_post_hook(renormalise_after_step)
    return optimiser
