"""TextING implemented directly in PyTorch Geometric: the tests' oracle and the benchmark's baseline."""

from itertools import permutations

import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing, global_max_pool, global_mean_pool
from torch_geometric.nn.conv.gcn_conv import gcn_norm


def build_reference_graph(model, words):
    """One document's graph, by sliding the window."""
    nodes, window_size = list(dict.fromkeys(words)), model.settings.window
    windows = [words[start : start + window_size] for start in range(max(1, len(words) - window_size + 1))]
    edges = {(nodes.index(a), nodes.index(b)) for window in windows for a, b in permutations(set(window), 2)}
    edge_index = torch.tensor(sorted(edges), dtype=torch.int64).view(-1, 2).T
    return Data(x=model.lookup_vectors(nodes), edge_index=edge_index)


class ReferenceTextING(MessagePassing):
    """On the weights of `network`."""

    def __init__(self, network):
        super().__init__(aggr="add")
        self.network = network
        self.dropout = nn.Dropout(network.dropout.rate)

    def forward(self, graphs):
        network = self.network
        edges, s = gcn_norm(graphs.edge_index, num_nodes=graphs.num_nodes, add_self_loops=False)
        h = network.encode(self.dropout(graphs.x)).tanh()
        for _ in range(network.steps):
            a = self.propagate(edges, h=h, s=self.dropout(s))
            z = network.update(torch.cat([a, h], dim=1)).sigmoid()
            r = network.reset(torch.cat([a, h], dim=1)).sigmoid()
            h = z * network.candidate(torch.cat([a, r * h], dim=1)).tanh() + (1 - z) * h
        v = network.f1(h).sigmoid() * network.f2(h).tanh()
        return network.linear(self.dropout(global_mean_pool(v, graphs.batch) + global_max_pool(v, graphs.batch)))

    def message(self, h_j, s):
        return s[:, None] * h_j
