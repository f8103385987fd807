"""One graph per document: words are nodes, linked when they co-occur in a sliding window."""

import numpy as np
import torch
from torch import Tensor


def build_window_adjacency(positions: Tensor, mask: Tensor, window_size: int) -> Tensor:
    """Compute Â = D^-1/2 (A + I) D^-1/2 for each document.

    Args:
        positions: [batch, words]: each word's index in the unfiltered text, so removed words count towards distances.
        mask: [batch, words], False on padding.
        window_size: Two words are linked if their positions differ by less than this.

    Returns:
        [batch, words, words]. Rows and columns of padding are zero.
    """
    in_window = (positions[:, :, None] - positions[:, None, :]).abs() < window_size
    return normalise_adjacency((in_window & mask[:, :, None] & mask[:, None, :]).float())


def find_window_pairs(positions: np.ndarray, offsets: np.ndarray, window_size: int) -> np.ndarray:
    """Return the edges of `build_window_adjacency` without its self-loops, in memory proportional to their number.

    Args:
        positions: [nodes]: the documents' word positions, concatenated.
        offsets: [documents + 1]: each document's first node.
        window_size: Two words are linked if their positions differ by less than this.

    Returns:
        [pairs, 2]: the earlier and the later node of each pair.
    """
    lengths = np.diff(offsets)
    document_ids = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    pairs = [np.empty((0, 2), np.int32)]
    for step in range(1, min(window_size, lengths.max())):
        in_window = positions[step:] - positions[:-step] < window_size
        earlier = np.flatnonzero(in_window & (document_ids[step:] == document_ids[:-step])).astype(np.int32)
        pairs.append(np.stack([earlier, earlier + step], axis=1))
    return np.concatenate(pairs)


def normalise_adjacency(adjacency: Tensor) -> Tensor:
    """Return D^-1/2 A D^-1/2 for binary matrices [batch, nodes, nodes]. An isolated node's row stays zero."""
    scale = adjacency.sum(dim=2).clamp(min=1).rsqrt()
    return scale[:, :, None] * adjacency * scale[:, None, :]


def propagate_features(h0: Tensor, adjacency: Tensor, layer_count: int, alpha: float) -> Tensor:
    """Apply H(l+1) = (1 - α) Â H(l) + α H(0), equation 5 of Zhao et al. 2021.

    Args:
        h0: H(0), [batch, words, features].
        adjacency: Â, [batch, words, words].
        layer_count: The number of propagation steps.
        alpha: The weight α of H(0) in each step.

    Returns:
        The last H, [batch, words, features].
    """
    h = h0
    for _ in range(layer_count):
        h = torch.baddbmm(h0, adjacency, h, beta=alpha, alpha=1 - alpha)
    return h
