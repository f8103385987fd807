"""PyTorch Geometric's graph convolutions, with the initial weights and the saved weights of `gnn`."""

import warnings
from functools import lru_cache, partial

import torch
from torch import Tensor, nn

from tgbench.nn.pyg import GATConv, GCNConv, GINConv, SAGEConv, gcn_norm, to_torch_csr_tensor

# The random parameters of each kind, in the order in which they are drawn, and their names in models of 0.2.0.
PARAMETER_NAMES = {
    "gcn": {"lin.weight": "linear.weight", "bias": "linear.bias"},
    "gat": {"lin.weight": "linear.weight", "att_src": "a_source", "att_dst": "a_target"},
    "sage": {"lin_r.weight": "root.weight", "lin_l.weight": "neighbours.weight", "lin_l.bias": "neighbours.bias"},
    "gin": {f"nn.{name}": f"mlp.{name}" for name in ("0.weight", "0.bias", "2.weight", "2.bias")},
}


def create_convolution(kind: str, width: int, head_count: int) -> nn.Module:
    """Return a layer that maps h [nodes, width] and the result of `create_graph_arguments` to [nodes, width].

    Its linear maps are initialised like `nn.Linear`, so a seed's weights do not depend on PyTorch Geometric's version.
    """
    with torch.random.fork_rng(devices=[]):
        layer = {
            "gcn": lambda: GCNConv(width, width, normalize=False),
            "gat": lambda: GATConv(width, width // head_count, head_count),
            "sage": lambda: SAGEConv(width, width),
            "gin": lambda: GINConv(nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))),
        }[kind]()
    for name in PARAMETER_NAMES[kind]:
        if name.startswith("att_"):
            nn.init.xavier_uniform_(layer.get_parameter(name)[0])
        else:
            nn.init.uniform_(layer.get_parameter(name), -(width**-0.5), width**-0.5)
    layer.register_load_state_dict_pre_hook(partial(_rename_saved_parameters, kind))
    return layer


# The graph of a corpus is the same at every step.
@lru_cache(maxsize=1)
def create_graph_arguments(
    kind: str, edge_index: Tensor, edge_weight: Tensor | None, node_count: int
) -> tuple[Tensor, ...]:
    """Return the arguments that follow h in a call of a layer of `kind`. Only "gcn" uses `edge_weight`."""
    weights = None
    if kind == "gcn":
        edge_index, weights = gcn_norm(edge_index, edge_weight, node_count)
    if kind == "gat" or not edge_index.is_cpu:
        return (edge_index,) if weights is None else (edge_index, weights)
    # With a sparse matrix a layer stores no vector for each edge, which halves a CPU's time on the graph of a corpus.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
        return (to_torch_csr_tensor(edge_index.flip(0), weights, node_count),)


def _rename_saved_parameters(kind: str, layer: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    for name, saved_name in PARAMETER_NAMES[kind].items():
        if prefix + saved_name in state:
            state[prefix + name] = state.pop(prefix + saved_name).view_as(layer.get_parameter(name))
    if kind == "gin":
        state.setdefault(f"{prefix}eps", torch.zeros(1))
