import torch

from tgbench.graphs.window import build_window_adjacency, propagate_features

# "a b _ _ c _ _ _ d": b and c share a window of 4, a and c do not, and d is isolated.
POSITIONS = torch.tensor([[0, 1, 4, 8, 0]])
MASK = torch.tensor([[True, True, True, True, False]])
S = 6**-0.5
A_HAT = torch.tensor([[1 / 2, S, 0, 0, 0], [S, 1 / 3, S, 0, 0], [0, S, 1 / 2, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 0]])


def test_the_window_slides_over_the_unfiltered_text():
    torch.testing.assert_close(build_window_adjacency(POSITIONS, MASK, window_size=4)[0], A_HAT)


def test_each_step_adds_alpha_times_the_initial_features():
    h0 = torch.arange(10.0).view(5, 2)
    h1 = 0.8 * A_HAT @ h0 + 0.2 * h0
    torch.testing.assert_close(
        propagate_features(h0[None], A_HAT[None], layer_count=2, alpha=0.2)[0], 0.8 * A_HAT @ h1 + 0.2 * h0
    )
