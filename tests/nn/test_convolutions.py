import pytest
import torch
from torch_geometric import nn as geometric

from tgbench.nn.convolutions import GATConv, GCNConv, GINConv, Neighbourhoods, SAGEConv

WIDTH, NODE_COUNT = 6, 9


def create_layers(name):
    """Return our layer, PyTorch Geometric's, and the latter's parameters in terms of ours."""
    if name == "gcn":
        layer = GCNConv(WIDTH)
        return layer, geometric.GCNConv(WIDTH, WIDTH), {"lin.weight": layer.linear.weight, "bias": layer.linear.bias}
    if name == "gat":
        layer = GATConv(WIDTH, 2)
        parameters = {
            "lin.weight": layer.linear.weight,
            "att_src": layer.a_source[None],
            "att_dst": layer.a_target[None],
            "bias": layer.bias,
        }
        return layer, geometric.GATConv(WIDTH, WIDTH // 2, heads=2), parameters
    if name == "sage":
        layer = SAGEConv(WIDTH)
        parameters = {
            "lin_l.weight": layer.neighbours.weight,
            "lin_l.bias": layer.neighbours.bias,
            "lin_r.weight": layer.root.weight,
        }
        return layer, geometric.SAGEConv(WIDTH, WIDTH), parameters
    layer = GINConv(WIDTH)
    return layer, geometric.GINConv(layer.mlp), {}


@pytest.mark.parametrize("density", [0, 0.3])
@pytest.mark.parametrize("name", ["gcn", "gat", "sage", "gin"])
def test_outputs_and_gradients_equal_pytorch_geometric(name, density):
    torch.manual_seed(0)
    layer, reference, parameters = create_layers(name)
    edge_index = (torch.rand(NODE_COUNT, NODE_COUNT) < density).fill_diagonal_(False).nonzero().T
    edge_weight, h = torch.rand(edge_index.shape[1]), torch.randn(NODE_COUNT, WIDTH, requires_grad=True)
    arguments = (h, edge_index, edge_weight) if name == "gcn" else (h, edge_index)
    outputs = [
        layer(h, Neighbourhoods(edge_index, edge_weight, NODE_COUNT)),
        torch.func.functional_call(reference, parameters, arguments),
    ]
    torch.testing.assert_close(*outputs)
    gradients = [torch.autograd.grad(output.square().sum(), [h, *layer.parameters()]) for output in outputs]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
