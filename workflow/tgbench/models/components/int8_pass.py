"""A pass over many texts with the current weights of an encoder in training, quantised to int8.

DynGraph-BERT and BertGCN encode all their graph's texts after each epoch, which is most of their time on a CPU.
With `graph_precision: int8` they use this pass.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from tgbench.errors import InputError
from tgbench.features.bert_files import is_supported
from tgbench.features.encoder import Encoder, TokenBatch, TokenExamples
from tgbench.features.frozen_encoder import HAS_ONNX_RUNTIME
from tgbench.training.batching import apply_batched, create_batch_thread_pool


def check_int8_support(encoder: Encoder, device: torch.device) -> None:
    """Raise `InputError` unless `pool_in_int8` can run `encoder` on `device`. No other precision is substituted."""
    if device.type != "cpu":
        raise InputError(f"graph_precision is 'int8', but the device is {device}. Remove it, or set device to 'cpu'.")
    if not (HAS_ONNX_RUNTIME and is_supported(encoder.transformer.config.to_dict())):
        raise InputError("graph_precision is 'int8', which needs onnxruntime and a BERT encoder. Remove it.")


def pool_in_int8(
    encoder: Encoder, examples: TokenExamples, pool: Callable[[Tensor, Tensor], Tensor] | None = None
) -> Tensor:
    """Encode `examples` without dropout or gradients. Each token has its own scale, so texts do not affect each other.

    Args:
        encoder: Its weights are copied, and not changed.
        examples: The texts, on the CPU.
        pool: Maps the last layer [windows, tokens, width] and its mask to [windows, features].
            By default, the state of the first token.

    Returns:
        [texts, features], averaged over each text's windows.
    """
    from tgbench.features.onnx_bert import OnnxBert

    weights = {name: weight.numpy() for name, weight in encoder.transformer.state_dict().items()}
    bert = OnnxBert(encoder.transformer.config.to_dict(), weights, int8=True, first_token_only=pool is None)

    def pool_windows(windows: TokenBatch) -> Tensor:
        lengths, groups, outputs = windows.mask.sum(dim=1).numpy(), [], []
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            states = torch.from_numpy(bert.encode(windows.ids.numpy()[rows, :length]))
            groups.append(rows)
            outputs.append(pool(states, torch.ones(states.shape[:2], dtype=torch.bool)) if pool else states[:, 0])
        return torch.cat(outputs)[torch.from_numpy(np.concatenate(groups)).argsort()]

    with create_batch_thread_pool() as map_batches:
        return apply_batched(partial(encoder.average_windows, pool_windows), examples, map_batches)
