import numpy as np
import pytest
import torch

from tests.encoders import TEXTS, save_encoder
from tgbench.features.encoder import OPTIMISED_ARCHITECTURES, Encoder

# Two texts have the same length, and one has the padding token, which RoBERTa's positions skip.
UNSORTED_TEXTS = [*TEXTS, "goal [PAD] team", "snow"]


def build_batch(encoder):
    return encoder.tokenise(UNSORTED_TEXTS).build_batch(np.arange(len(UNSORTED_TEXTS)))


def compute_states_and_gradients(encoder):
    batch = build_batch(encoder)
    states = torch.cat([encoder(batch)[batch.mask], encoder.encode_first_token(batch)])
    return states, *torch.autograd.grad(states.sin().mean(), list(encoder.parameters()))


@pytest.mark.parametrize("window_tokens", [None, 6])
@pytest.mark.parametrize("architecture", sorted(OPTIMISED_ARCHITECTURES))
def test_packed_states_and_gradients_equal_padded_ones(architecture, window_tokens, tmp_path):
    # The rate selects the attention of training, and is too small to drop a weight.
    save_encoder(tmp_path, architecture, attention_dropout=1e-12)
    padded, packed = (Encoder(tmp_path, 128, window_tokens).train() for _ in range(2))
    packed.optimise_for_cpu_training()
    torch.testing.assert_close(*map(compute_states_and_gradients, (packed, padded)), atol=1e-4, rtol=0)


def test_no_padding_reaches_the_layers(tiny_encoder):
    encoder, shapes = Encoder(tiny_encoder, 128), []
    encoder.optimise_for_cpu_training()
    encoder.transformer.embeddings.register_forward_hook(lambda _, __, output: shapes.append(output.shape[:2]))
    batch = build_batch(encoder)
    encoder(batch)
    assert shapes == [(1, batch.mask.sum())]
