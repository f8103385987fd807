"""BERT's forward pass as an ONNX graph, built from its weights without torch or an export.

x = LayerNorm(word + position + token type), and then in each layer
x = LayerNorm(x + softmax(Q Kᵀ / √head_dim) V W_o)
x = LayerNorm(x + GELU(x W_1) W_2)

The sequences of a batch have equal lengths, so there is no padding and no mask. In int8 each token has its own scale.
A sequence's states therefore do not depend on the other sequences.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tgbench.features.onnx_runtime import GraphBuilder

UINT8_ZERO_POINT, MAX_ACTIVATION = np.uint8(128), 127
# Without VNNI, x86 adds two uint8 × int8 products in a saturating int16. 2 × 255 × 64 still fits.
MAX_WEIGHT = 64
LAST_AXIS = np.array([-1])


class OnnxBert:
    """A BERT for inference on one CPU thread. Several threads may call it at once.

    Args:
        config: Its `config.json`, for which `bert_files.is_supported` holds.
        weights: float32 arrays with the names of `BertModel.state_dict()`. The word embeddings are not copied.
        int8: Quantise the weights and inputs of the linear layers.
        first_token_only: Compute the last layer only for the first token.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        weights: Mapping[str, np.ndarray],
        int8: bool = False,
        first_token_only: bool = False,
    ) -> None:
        self.word_embeddings = weights["embeddings.word_embeddings.weight"]
        self.position_embeddings = (
            weights["embeddings.position_embeddings.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
        )
        builder = _BertGraphBuilder(config, weights, int8)
        self.session = builder.create_session(builder.add_encoder(first_token_only))

    def encode(self, ids: np.ndarray) -> np.ndarray:
        """Return the last layer [batch, tokens or 1, hidden_dim] for `ids` [batch, tokens], which has no padding."""
        x = self.word_embeddings[ids]
        x += self.position_embeddings[: ids.shape[1]]
        return self.session.run(None, {GraphBuilder.INPUT: x})[0].reshape(len(ids), -1, x.shape[2])


class _LinearInput(NamedTuple):
    """The input of linear layers: `values` [tokens, features], and in int8 each token's `scales` [tokens, 1]."""

    values: str
    scales: str | None = None


class _BertGraphBuilder(GraphBuilder):
    """States are [batch × tokens, hidden_dim]. `name` is always that of a module in `weights`."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray], int8: bool) -> None:
        super().__init__()
        self.config, self.weights, self.int8 = config, weights, int8
        self.hidden_dim, head_count = config["hidden_size"], config["num_attention_heads"]
        self.head_dim = self.hidden_dim // head_count
        batch_size = self.add_node("Shape", self.INPUT, end=1)
        self.head_shape = self.add_node("Concat", batch_size, np.array([-1, head_count, self.head_dim]), axis=0)

    def add_encoder(self, first_token_only: bool) -> str:
        x = self.add_layer_norm(self.flatten_tokens(self.INPUT), "embeddings.LayerNorm")
        layer_count = self.config["num_hidden_layers"]
        for index in range(layer_count):
            x = self.add_layer(x, f"encoder.layer.{index}", first_token_only and index == layer_count - 1)
        return x

    def add_layer(self, x: str, name: str, first_token_only: bool) -> str:
        context = queries = self.quantise(x)
        if first_token_only:
            x = self.flatten_tokens(
                self.add_node("Gather", self.add_node("Reshape", x, self.head_shape), np.int64(0), axis=1)
            )
            queries = self.quantise(x)
        x = self.add_output_block(
            self.add_attention(queries, context, f"{name}.attention.self"), x, f"{name}.attention"
        )
        h = self.add_product(self.quantise(x), f"{name}.intermediate.dense")
        h = self.add_node("com.microsoft.BiasGelu", h, self.weights[f"{name}.intermediate.dense.bias"])
        return self.add_output_block(h, x, name)

    def add_attention(self, queries: _LinearInput, context: _LinearInput, name: str) -> str:
        # The key's bias adds a constant to all scores of a query, which the softmax cancels.
        q = self.split_heads(self.add_linear(queries, f"{name}.query"))
        k = self.split_heads(self.add_product(context, f"{name}.key"))
        v = self.split_heads(self.add_linear(context, f"{name}.value"))
        scores = self.add_node("com.microsoft.FusedMatMul", q, k, transB=1, alpha=self.head_dim**-0.5)
        heads = self.add_node("MatMul", self.add_node("Softmax", scores), v)
        return self.flatten_tokens(self.add_node("Transpose", heads, perm=[0, 2, 1, 3]))

    def add_output_block(self, h: str, residual: str, name: str) -> str:
        # ONNX Runtime fuses these nodes only for 3-D inputs, into SkipLayerNormalization, which is seven times slower.
        total = self.add_node("Add", self.add_linear(self.quantise(h), f"{name}.output.dense"), residual)
        return self.add_layer_norm(total, f"{name}.output.LayerNorm")

    def add_layer_norm(self, x: str, name: str) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.add_node("LayerNormalization", x, weight, bias, epsilon=self.config.get("layer_norm_eps", 1e-12))

    def add_linear(self, x: _LinearInput, name: str) -> str:
        return self.add_node("Add", self.add_product(x, name), self.weights[f"{name}.bias"])

    def add_product(self, x: _LinearInput, name: str) -> str:
        """Add the linear layer `name` without its bias. In int8 each output feature has its own scale."""
        weight = self.weights[f"{name}.weight"]
        if x.scales is None:
            return self.add_node("Gemm", x.values, weight, transB=1)
        scales = np.maximum(np.abs(weight).max(axis=1) / MAX_WEIGHT, np.finfo(np.float32).tiny)
        integers = np.rint(weight / scales[:, None]).astype(np.int8).T
        product = self.add_node(
            "com.microsoft.MatMulIntegerToFloat", x.values, integers, np.float32(1), scales, UINT8_ZERO_POINT
        )
        return self.add_node("Mul", product, x.scales)

    def quantise(self, x: str) -> _LinearInput:
        """In int8, scale each token of `x` by its largest magnitude and round it."""
        if not self.int8:
            return _LinearInput(x)
        maxima, minima = (self.add_node(operator, x, LAST_AXIS) for operator in ("ReduceMax", "ReduceMin"))
        magnitudes = self.add_node("Max", maxima, self.add_node("Neg", minima), np.float32(1e-30))
        scales = self.add_node("Div", magnitudes, np.float32(MAX_ACTIVATION))
        zero_points = self.add_node("Expand", UINT8_ZERO_POINT, self.add_node("Shape", x, end=1))
        values = self.add_node("QuantizeLinear", x, self.add_node("Squeeze", scales, LAST_AXIS), zero_points, axis=0)
        return _LinearInput(values, scales)

    def split_heads(self, x: str) -> str:
        """Return `x` as [batch, heads, tokens, head_dim]."""
        return self.add_node("Transpose", self.add_node("Reshape", x, self.head_shape), perm=[0, 2, 1, 3])

    def flatten_tokens(self, x: str) -> str:
        return self.add_node("Reshape", x, np.array([-1, self.hidden_dim]))
