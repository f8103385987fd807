import pytest
import torch
from torch.nn import functional as F

from tests.reference.dyngraph import build_released_graph, build_whole_graph
from tgbench.graphs.context import ContextGraph


@pytest.mark.parametrize("as_released", [False, True])
@pytest.mark.parametrize(
    ("node_count", "k", "threshold"), [(14, 1, 0.5), (14, 3, 0.5), (14, 5, 0.8), (14, 3, 1.0), (3, 5, 0.0), (1, 3, 0.5)]
)
def test_two_convolutions_on_the_receptive_field_equal_those_on_the_whole_graph(node_count, k, threshold, as_released):
    torch.manual_seed(0)
    points, x = F.normalize(torch.randn(node_count, 3)), torch.randn(node_count, 4)
    # A node of the graph, the same after noise, and two new texts that share their neighbours.
    queries = torch.stack([points[0], points[0], *2 * [torch.randn(3)]]) + torch.tensor([[0], [0.2], [0], [0.01]])
    own_nodes, features = torch.tensor([0, 0, -1, -1]), torch.randn(4, 4, requires_grad=True)

    field = ContextGraph(points, x, k, threshold, as_released).attach_texts(queries, features, own_nodes)
    actual = (field.a @ field.ax.tanh()).squeeze(1)

    adjacencies = [
        build_released_graph(points, query, k, threshold)
        if as_released
        else build_whole_graph(points, query, own_node, k, threshold)
        for query, own_node in zip(queries, own_nodes.tolist(), strict=True)
    ]
    outputs = [a @ (a @ torch.cat([x, features[[text]]])).tanh() for text, a in enumerate(adjacencies)]
    expected = torch.stack([output[-1] for output in outputs])
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(result.square().sum(), features) for result in (actual, expected)))
