import pytest
import torch

from tgbench.nn.convolutions import create_convolution, create_graph_arguments

WIDTH, HEAD_COUNT, NODE_COUNT = 6, 2, 9
WEIGHT, BIAS, ATTENTION = (WIDTH, WIDTH), (WIDTH,), (HEAD_COUNT, WIDTH // HEAD_COUNT)
RELEASED_SHAPES = {
    "gcn": {"linear.weight": WEIGHT, "linear.bias": BIAS},
    "gat": {"linear.weight": WEIGHT, "a_source": ATTENTION, "a_target": ATTENTION, "bias": BIAS},
    "sage": {"root.weight": WEIGHT, "neighbours.weight": WEIGHT, "neighbours.bias": BIAS},
    "gin": {"mlp.0.weight": WEIGHT, "mlp.0.bias": BIAS, "mlp.2.weight": WEIGHT, "mlp.2.bias": BIAS},
}


def compute_dense_output(kind, state, h, a):
    """Return the layer's output for the edge weights `a` [targets, sources]."""

    def apply_linear(name, x):
        return x @ state[f"{name}.weight"].T + state.get(f"{name}.bias", 0)

    looped = a + torch.eye(NODE_COUNT)
    if kind == "gcn":
        scale = looped.sum(dim=1).rsqrt()
        return apply_linear("linear", scale[:, None] * looped * scale @ h)
    if kind == "sage":
        means = a.sign() @ h / a.sign().sum(dim=1, keepdim=True).clamp(min=1)
        return apply_linear("root", h) + apply_linear("neighbours", means)
    if kind == "gin":
        return apply_linear("mlp.2", apply_linear("mlp.0", looped.sign() @ h).relu())
    z = apply_linear("linear", h).view(NODE_COUNT, *ATTENTION).transpose(0, 1)
    scores = z @ state["a_target"][..., None] + (z @ state["a_source"][..., None]).mT
    attention = torch.nn.functional.leaky_relu(scores, 0.2).masked_fill(looped == 0, -torch.inf).softmax(dim=2)
    return (attention @ z).transpose(0, 1).flatten(1) + state["bias"]


@pytest.mark.parametrize("density", [0, 0.3])
@pytest.mark.parametrize("kind", RELEASED_SHAPES)
def test_released_weights_give_the_dense_equations_on_a_directed_graph(kind, density):
    torch.manual_seed(0)
    state = {name: torch.randn(shape) for name, shape in RELEASED_SHAPES[kind].items()}
    layer = create_convolution(kind, WIDTH, HEAD_COUNT)
    layer.load_state_dict(state)
    is_edge = (torch.rand(NODE_COUNT, NODE_COUNT) < density).fill_diagonal_(False)
    a, h = torch.rand(NODE_COUNT, NODE_COUNT) * is_edge, torch.randn(NODE_COUNT, WIDTH)
    arguments = create_graph_arguments(kind, is_edge.nonzero().T.flip(0), a[is_edge], NODE_COUNT)
    torch.testing.assert_close(layer(h, *arguments), compute_dense_output(kind, state, h, a))
