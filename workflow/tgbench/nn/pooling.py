"""Pooling a padded batch [batch, words, features] with its mask [batch, words] to [batch, features]."""

import torch
from torch import Tensor


def pool_masked_max(x: Tensor, mask: Tensor) -> Tensor:
    """Return [batch, features]: the maximum of `x` over the positions where `mask` is True."""
    return (x + mask.to(x.dtype).log()[..., None]).max(dim=1).values


def pool_masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """Return [batch, features]: the mean of `x`, weighted by `mask`, which is boolean or non-negative."""
    weights = mask / mask.sum(dim=1, keepdim=True)
    return torch.bmm(weights[:, None].to(x.dtype), x).squeeze(1)
