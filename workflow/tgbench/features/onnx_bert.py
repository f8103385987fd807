"""The int8 back end of `Encoder`: BERT's forward pass as an ONNX graph, built from its weights without an export.

x = LayerNorm(word + position + token type), and then in each layer
x = LayerNorm(x + softmax(Q Kᵀ / √head_dim) V W_o)
x = LayerNorm(x + GELU(x W_1) W_2)

The weights and inputs of the linear layers are int8. Each token has its own scale, and the graph receives sequences of
equal length without padding, so a sequence's states do not depend on the other sequences.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tgbench.features.onnx_runtime import GraphBuilder

UINT8_ZERO_POINT, MAX_ACTIVATION = np.uint8(128), 127
# Without VNNI, x86 adds two uint8 × int8 products in a saturating int16. 2 × 255 × 64 still fits.
MAX_WEIGHT = 64
LAST_AXIS = np.array([-1])


class Int8Bert:
    """The current weights of transformers' `BertModel`, for inference on one CPU thread. Threads may share it."""

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer
        weights = {name: weight.numpy() for name, weight in transformer.state_dict().items()}
        self.word_embeddings = weights["embeddings.word_embeddings.weight"]  # Not copied.
        self.position_embeddings = (
            weights["embeddings.position_embeddings.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
        )
        builder = _BertGraphBuilder(transformer.config, weights)
        self.session = builder.create_session(builder.add_encoder())

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        # A session cannot be pickled.
        return Int8Bert, (self.transformer,)

    def encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Return the last layer [batch, tokens, hidden_dim] for `ids` [batch, tokens], with zeros on the padding."""
        lengths = mask.sum(dim=1).numpy()
        states = np.zeros((*ids.shape, self.word_embeddings.shape[1]), np.float32)
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            x = self.word_embeddings[ids.numpy()[rows, :length]] + self.position_embeddings[:length]
            states[rows, :length] = self.session.run(None, {GraphBuilder.INPUT: x})[0].reshape(x.shape)
        return torch.from_numpy(states)


class _QuantisedInput(NamedTuple):
    """The input of linear layers: `values` [tokens, features] and each token's `scales` [tokens, 1]."""

    values: str
    scales: str


class _BertGraphBuilder(GraphBuilder):
    """States are [batch × tokens, hidden_dim]. `name` is always that of a module in `weights`."""

    def __init__(self, config: Any, weights: dict[str, np.ndarray]) -> None:
        super().__init__()
        self.config, self.weights = config, weights
        self.hidden_dim, head_count = config.hidden_size, config.num_attention_heads
        self.head_dim = self.hidden_dim // head_count
        batch_size = self.add_node("Shape", self.INPUT, end=1)
        self.head_shape = self.add_node("Concat", batch_size, np.array([-1, head_count, self.head_dim]), axis=0)

    def add_encoder(self) -> str:
        x = self.add_layer_norm(self.flatten_tokens(self.INPUT), "embeddings.LayerNorm")
        for index in range(self.config.num_hidden_layers):
            x = self.add_layer(x, f"encoder.layer.{index}")
        return x

    def add_layer(self, x: str, name: str) -> str:
        heads = self.add_attention(self.quantise(x), f"{name}.attention.self")
        x = self.add_output_block(heads, x, f"{name}.attention")
        h = self.add_product(self.quantise(x), f"{name}.intermediate.dense")
        h = self.add_node("com.microsoft.BiasGelu", h, self.weights[f"{name}.intermediate.dense.bias"])
        return self.add_output_block(h, x, name)

    def add_attention(self, x: _QuantisedInput, name: str) -> str:
        # The key's bias adds a constant to all scores of a query, which the softmax cancels.
        q = self.split_heads(self.add_linear(x, f"{name}.query"))
        k = self.split_heads(self.add_product(x, f"{name}.key"))
        v = self.split_heads(self.add_linear(x, f"{name}.value"))
        scores = self.add_node("com.microsoft.FusedMatMul", q, k, transB=1, alpha=self.head_dim**-0.5)
        heads = self.add_node("MatMul", self.add_node("Softmax", scores), v)
        return self.flatten_tokens(self.add_node("Transpose", heads, perm=[0, 2, 1, 3]))

    def add_output_block(self, h: str, residual: str, name: str) -> str:
        # ONNX Runtime fuses these nodes only for 3-D inputs, into SkipLayerNormalization, which is seven times slower.
        total = self.add_node("Add", self.add_linear(self.quantise(h), f"{name}.output.dense"), residual)
        return self.add_layer_norm(total, f"{name}.output.LayerNorm")

    def add_layer_norm(self, x: str, name: str) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.add_node("LayerNormalization", x, weight, bias, epsilon=self.config.layer_norm_eps)

    def add_linear(self, x: _QuantisedInput, name: str) -> str:
        return self.add_node("Add", self.add_product(x, name), self.weights[f"{name}.bias"])

    def add_product(self, x: _QuantisedInput, name: str) -> str:
        """Add the linear layer `name` without its bias. Each output feature has its own scale."""
        weight = self.weights[f"{name}.weight"]
        scales = np.maximum(np.abs(weight).max(axis=1) / MAX_WEIGHT, np.finfo(np.float32).tiny)
        integers = np.rint(weight / scales[:, None]).astype(np.int8).T
        product = self.add_node(
            "com.microsoft.MatMulIntegerToFloat", x.values, integers, np.float32(1), scales, UINT8_ZERO_POINT
        )
        return self.add_node("Mul", product, x.scales)

    def quantise(self, x: str) -> _QuantisedInput:
        """Scale each token of `x` by its largest magnitude and round it."""
        maxima, minima = (self.add_node(operator, x, LAST_AXIS) for operator in ("ReduceMax", "ReduceMin"))
        magnitudes = self.add_node("Max", maxima, self.add_node("Neg", minima), np.float32(1e-30))
        scales = self.add_node("Div", magnitudes, np.float32(MAX_ACTIVATION))
        zero_points = self.add_node("Expand", UINT8_ZERO_POINT, self.add_node("Shape", x, end=1))
        values = self.add_node("QuantizeLinear", x, self.add_node("Squeeze", scales, LAST_AXIS), zero_points, axis=0)
        return _QuantisedInput(values, scales)

    def split_heads(self, x: str) -> str:
        """Return `x` as [batch, heads, tokens, head_dim]."""
        return self.add_node("Transpose", self.add_node("Reshape", x, self.head_shape), perm=[0, 2, 1, 3])

    def flatten_tokens(self, x: str) -> str:
        return self.add_node("Reshape", x, np.array([-1, self.hidden_dim]))
