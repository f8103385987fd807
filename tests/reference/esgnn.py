"""ESGNN implemented directly in PyTorch Geometric: the tests' oracle and the benchmark's baseline."""

from itertools import combinations

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch_geometric.data import Data
from torch_geometric.nn import APPNP, global_max_pool
from torch_geometric.utils import to_dense_batch


def build_document_graph(words, positions, vectors, window):
    """Slide a window over the unfiltered text, and join the kept words that it holds."""
    edges = set()
    for start in range(positions[-1] + 1):
        window_nodes = [node for node, position in enumerate(positions) if start <= position < start + window]
        for first, second in combinations(window_nodes, 2):
            edges |= {(first, second), (second, first)}
    edge_index = torch.tensor(sorted(edges), dtype=torch.long).view(-1, 2).T
    return Data(x=torch.from_numpy(vectors.lookup(words)), edge_index=edge_index)


class ReferenceESGNN(nn.Module):
    def __init__(self, embedding_dim, class_count, settings):
        super().__init__()
        self.lstm = nn.LSTM(
            embedding_dim,
            settings.hidden,
            settings.lstm_layers,
            batch_first=True,
            bidirectional=True,
            dropout=settings.dropout,
        )
        self.appnp = APPNP(K=settings.layers, alpha=settings.alpha)
        self.dropout = nn.Dropout(settings.dropout)
        self.linear = nn.Linear(2 * settings.hidden, class_count)

    def forward(self, graphs):
        x, mask = to_dense_batch(self.dropout(graphs.x), graphs.batch)
        packed = pack_padded_sequence(x, mask.sum(dim=1).cpu(), batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
        nodes = self.appnp(states[mask], graphs.edge_index)
        return self.linear(self.dropout(global_max_pool(nodes, graphs.batch)))
