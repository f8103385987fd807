"""Pooling a padded batch [batch, words, features] with its mask [batch, words] to [batch, features]."""

from collections.abc import Callable

import torch
from torch import Tensor


def pool_masked_max(x: Tensor, mask: Tensor) -> Tensor:
    """Return [batch, features]: the maximum of `x` over the positions where `mask` is True."""
    return (x + mask.to(x.dtype).log()[..., None]).max(dim=1).values


def pool_masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """Return [batch, features]: the mean of `x`, weighted by `mask`, which is boolean or non-negative."""
    weights = mask / mask.sum(dim=1, keepdim=True)
    return torch.bmm(weights[:, None].to(x.dtype), x).squeeze(1)


def _get_positions(mask: Tensor) -> Tensor:
    """Return each position counted from 1, or 0 where `mask` is False."""
    return mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)


def _select_states(x: Tensor, indices: Tensor) -> Tensor:
    return x.take_along_dim(indices[:, None, None], dim=1).squeeze(1)


# By their names in sentence-transformers.
POOLING_FUNCTIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda x, mask: _select_states(x, mask.int().argmax(dim=1)),
    "max": pool_masked_max,
    "mean": pool_masked_mean,
    "mean_sqrt_len_tokens": lambda x, mask: pool_masked_mean(x, mask) * mask.sum(dim=1, keepdim=True).sqrt(),
    "weightedmean": lambda x, mask: pool_masked_mean(x, _get_positions(mask)),
    "lasttoken": lambda x, mask: _select_states(x, _get_positions(mask).argmax(dim=1)),
}
