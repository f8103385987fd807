"""Layers for padded batches. Padding changes the result of none of them."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Dropout(nn.Module):
    """Dropout with probability `rate` that splits each 64-bit random number into four 16-bit draws.

    On a CPU torch draws one number per element, which costs as much as a small network's matrix products.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    @property
    def p(self) -> float:
        """The name under which `nn.Dropout` has the rate, and transformers' attention reads it."""
        return self.rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0 or not x.is_cpu:
            return F.dropout(x, self.rate, self.training)
        bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        keep_mask = draws.ge_(int(self.rate * 2**16) - 2**15).to(x.dtype)
        return x * keep_mask.mul_(1 / (1 - self.rate))


class _TanhBySigmoid(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y = (2 * x).sigmoid_()
        ctx.save_for_backward(torch.add(y.new_tensor(-1), y, alpha=2, out=y))
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)


def tanh(x: Tensor) -> Tensor:
    """Return tanh x. In float32 on a CPU it is 2 σ(2 x) − 1, which is twice as fast as torch's on AMD processors."""
    return _TanhBySigmoid.apply(x) if x.is_cpu and x.dtype == torch.float32 else x.tanh()


class LSTM(nn.LSTM):
    """An `nn.LSTM` that returns only the output states.

    On a GPU it computes in float32: autocast passes float16 to cuDNN regardless of the requested type, and small
    gradients underflow in float16.
    """

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        if x.is_cpu and torch.is_autocast_enabled("cpu"):
            # torch selects the kernel before autocast casts, and on older CPUs that kernel lacks bfloat16.
            x = x.to(torch.get_autocast_dtype("cpu"))
        with torch.autocast("cuda", enabled=False) if x.is_cuda else nullcontext():
            return super().forward(x)[0]


class BiLSTM(nn.Module):
    """A bidirectional LSTM that equals one over packed sequences, without packing.

    Packing rules out the fused CPU kernel and gives every batch a new shape. Instead each direction is a
    unidirectional LSTM, and the backward one reads each row reversed within its own length, so both reach the padding
    only after the last word.

    Args:
        input_size: The number of input features.
        hidden_size: The number of state features in each direction.
        layer_count: The number of stacked layers.
        dropout: The dropout rate between layers.
    """

    def __init__(self, input_size: int, hidden_size: int, layer_count: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        input_sizes = [input_size] + [2 * hidden_size] * (layer_count - 1)
        self.forwards = nn.ModuleList(LSTM(size, hidden_size) for size in input_sizes)
        self.backwards = nn.ModuleList(LSTM(size, hidden_size) for size in input_sizes)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """Map `x` [batch, words, input_size] to [batch, words, 2 hidden_size].

        `mask` [batch, words] is False on padding, which comes last. States on padding are meaningless.
        """
        batch_size, word_count = mask.shape
        steps = torch.arange(word_count, device=x.device)[:, None]
        reversed_steps = torch.where(mask.T, mask.sum(dim=1) - 1 - steps, steps)
        indices = (reversed_steps * batch_size + torch.arange(batch_size, device=x.device)).flatten()

        def reverse_sequences(states: Tensor) -> Tensor:
            return F.embedding(indices, states.flatten(0, 1)).view_as(states)

        x = x.transpose(0, 1).contiguous()
        for layer_index, (forward_lstm, backward_lstm) in enumerate(zip(self.forwards, self.backwards, strict=True)):
            x = self.dropout(x) if layer_index else x
            x = torch.cat([forward_lstm(x), reverse_sequences(backward_lstm(reverse_sequences(x)))], dim=2)
        return x.transpose(0, 1)
