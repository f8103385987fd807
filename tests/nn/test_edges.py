import torch

from tgbench.nn.edges import Edges

# Target 1 has no incoming edges, and source 2 has no outgoing edges.
MASK = torch.tensor([[1, 1, 0, 1], [0, 0, 0, 0], [0, 1, 0, 1]], dtype=torch.bool)


def test_attention_and_its_gradients_equal_dense_ones():
    torch.manual_seed(0)
    q, k, v = (torch.randn(node_count, 5, requires_grad=True) for node_count in (3, 4, 4))
    sources, targets = MASK.T.nonzero().T
    edges, _ = Edges.from_unsorted(targets, sources, (3, 4))
    # The shift would overflow a softmax that did not subtract each target's largest score.
    actual = edges.sum(edges.softmax(edges.dot(q, k) + 100), v)
    expected = ((q @ k.T).masked_fill(~MASK, -1e9).softmax(dim=1) * MASK) @ v
    upstream = torch.randn(3, 5)
    results = [[output, *torch.autograd.grad(output, (q, k, v), upstream)] for output in (actual, expected)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=0)
