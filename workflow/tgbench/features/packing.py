"""Encoding a batch without its padding: its texts are concatenated into one row, and only attention separates them."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.nn.layers import Dropout

ATTENTION_IMPLEMENTATION = "tgbench"


@dataclass(frozen=True)
class PackedLayout:
    """The order of a padded batch's tokens in one row. Texts are sorted by length, so equal lengths are adjacent."""

    padded_shape: torch.Size
    token_indices: Tensor
    """[tokens]: the index of each packed token in the flattened batch."""
    text_starts: Tensor
    """[batch]: the index of each text's first token in the packed row."""
    group_shapes: list[tuple[int, int]]
    """The text count and the length of each group of equally long texts."""

    @classmethod
    def from_mask(cls, mask: Tensor) -> Self:
        """Return the layout of a batch whose `mask` [batch, length] is False on padding, which comes last."""
        lengths, order = mask.sum(dim=1).sort(stable=True)
        token_indices = torch.arange(mask.numel()).view(mask.shape)[order][mask[order]]
        text_starts = (lengths.cumsum(dim=0) - lengths)[order.argsort()]
        group_lengths, text_counts = lengths.unique_consecutive(return_counts=True)
        group_shapes = list(zip(text_counts.tolist(), group_lengths.tolist(), strict=True))
        return cls(mask.shape, token_indices, text_starts, group_shapes)

    def pack(self, padded: Tensor) -> Tensor:
        """Map [batch, length] to [1, tokens]."""
        return padded.flatten()[self.token_indices][None]

    def unpack(self, packed: Tensor) -> Tensor:
        """Map [1, tokens, width] to [batch, length, width], with zeros on padding."""
        padded = packed.new_zeros(self.padded_shape.numel(), packed.shape[2])
        return padded.index_copy_(0, self.token_indices, packed[0]).unflatten(0, self.padded_shape)


def encode_packed(transformer: Any, ids: Tensor, layout: PackedLayout) -> Tensor:
    """Return the last layer [1, tokens, width] for the padded `ids` [batch, length].

    `transformer` must be bidirectional, have absolute positions, and use ATTENTION_IMPLEMENTATION.
    """
    embeddings = transformer.embeddings
    if transformer.config.model_type == "roberta":
        positions = embeddings.create_position_ids_from_input_ids(ids, embeddings.padding_idx)
    else:
        positions = torch.arange(ids.shape[1]).expand_as(ids)
    return transformer(
        input_ids=layout.pack(ids),
        position_ids=layout.pack(positions),
        # Given a mask with four dimensions, transformers does not build one of [tokens, tokens].
        attention_mask=torch.zeros(1, 1, 1, 1),
        packed_layout=layout,
    ).last_hidden_state


def compute_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    dropout: float = 0.0,
    packed_layout: PackedLayout | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """Attention for the CPU, with the signature that transformers requires.

    `query`, `key` and `value` are [batch, heads, tokens, head_dim], and `attention_mask` is additive.
    With `packed_layout` the batch is one packed row, and `attention_mask` is ignored.

    Returns:
        The output [batch, tokens, heads, head_dim], and None in place of the attention weights.
    """
    if packed_layout is None:
        return _compute_heads(query, key, value, attention_mask, scaling, dropout), None
    shapes = packed_layout.group_shapes
    token_counts = [text_count * length for text_count, length in shapes]
    groups = zip(*(x.squeeze(0).transpose(0, 1).split(token_counts) for x in (query, key, value)), strict=True)
    outputs = []
    for shape, group in zip(shapes, groups, strict=True):
        group_query, group_key, group_value = (x.unflatten(0, shape).transpose(1, 2) for x in group)
        outputs.append(_compute_heads(group_query, group_key, group_value, None, scaling, dropout).flatten(0, 1))
    return torch.cat(outputs)[None], None


def _compute_heads(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scaling: float, dropout: float
) -> Tensor:
    """Return [batch, tokens, heads, head_dim]. If `dropout` is positive, torch's own kernel is a slow float32 one."""
    if dropout == 0:
        heads = F.scaled_dot_product_attention(query, key, value, mask, scale=scaling)
    else:
        scores = (query.contiguous() @ key.contiguous().mT).float().mul_(scaling)
        scores = scores if mask is None else scores.add_(mask)
        heads = Dropout(dropout)(scores.softmax(dim=3)) @ value
    return heads.transpose(1, 2)


def set_packed_attention(transformer: Any) -> None:
    """Make `transformer` use `compute_attention`."""
    from transformers import AttentionInterface, AttentionMaskInterface

    AttentionInterface.register(ATTENTION_IMPLEMENTATION, compute_attention)
    AttentionMaskInterface.register(ATTENTION_IMPLEMENTATION, AttentionMaskInterface()["eager"])
    transformer.set_attn_implementation(ATTENTION_IMPLEMENTATION)
