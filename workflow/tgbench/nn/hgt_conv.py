"""PyTorch Geometric's HGT layer, without a stored vector for each edge."""

import math
from typing import Any

import torch
from torch import Tensor

from tgbench.nn.edges import Edges
from tgbench.nn.pyg import HGTConv


class LowMemoryHGTConv(HGTConv):
    """`HGTConv` with message passing done by `Edges`, which gives the same numbers in less memory."""

    def propagate(self, edge_index: Tensor, size: None = None, **inputs: Any) -> Tensor:
        q, k, v = (inputs[name].unbind(dim=1) for name in "qkv")
        edges, order = Edges.from_unsorted(edge_index[1], edge_index[0], (len(q[0]), len(k[0])))
        mu = inputs["edge_attr"].index_select(0, order).unbind(dim=1)
        messages = []
        for q_h, k_h, v_h, mu_h in zip(q, k, v, mu, strict=True):
            attention = edges.softmax(edges.dot(q_h, k_h) * mu_h / math.sqrt(q_h.shape[1]))
            messages.append(edges.sum(attention, v_h).to(v_h.dtype))
        return torch.cat(messages, dim=1)
