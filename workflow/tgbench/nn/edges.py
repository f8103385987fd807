"""Edge attention without materialising a vector for each edge.

Gathering both endpoints of a million edges with 128 features takes a gigabyte, and several more for the gradient.
Here only a scalar is stored for each edge. The two products, `Edges.dot` and `Edges.sum`, are each other's gradient.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from tgbench.nn.sparse import multiply_csr


@dataclass(frozen=True)
class Edges:
    """Distinct edges in ascending order of their targets. Products are in float32."""

    targets: Tensor
    sources: Tensor
    shape: tuple[int, int]
    """The numbers of target nodes and of source nodes."""

    @classmethod
    def from_unsorted(cls, targets: Tensor, sources: Tensor, shape: tuple[int, int]) -> tuple[Self, Tensor]:
        """Sort `targets` and `sources`, both [edges]. Return the edges, and each one's index in the arguments."""
        targets, order = targets.sort(stable=True)
        return cls(targets, sources.index_select(0, order), shape), order

    @cached_property
    def offsets(self) -> Tensor:
        """The CSR row pointers, [target nodes + 1]."""
        return torch.searchsorted(self.targets, torch.arange(self.shape[0] + 1, device=self.targets.device))

    @cached_property
    def transposed(self) -> tuple["Edges", Tensor]:
        """The reversed edges, and each one's index in this object."""
        return Edges.from_unsorted(self.sources, self.targets, self.shape[::-1])

    def dot(self, target_features: Tensor, source_features: Tensor) -> Tensor:
        """Return [edges]: the dot product of each edge's rows of [target nodes, dim] and [source nodes, dim]."""
        return _EdgeProducts.apply(self, target_features.float().contiguous(), source_features.float().contiguous())

    def softmax(self, scores: Tensor) -> Tensor:
        """Return [edges]: the softmax of `scores` [edges] over the incoming edges of each target."""
        scores = scores.float()
        zeros = scores.new_zeros(self.shape[0])
        max_scores = zeros.scatter_reduce(0, self.targets, scores.detach(), "amax", include_self=False)
        weights = (scores - max_scores.index_select(0, self.targets)).exp()
        return weights / zeros.index_add(0, self.targets, weights).index_select(0, self.targets)

    def sum(self, weights: Tensor, source_features: Tensor) -> Tensor:
        """Return [target nodes, dim]: the sum of each target's `source_features`, weighted by `weights` [edges]."""
        return _Aggregation.apply(self, weights.float().contiguous(), source_features.float().contiguous())


class _EdgeProducts(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, edges: Edges, target_features: Tensor, source_features: Tensor) -> Tensor:
        context.edges = edges
        context.save_for_backward(target_features, source_features)
        return _compute_edge_products(edges, target_features, source_features)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        target_features, source_features = context.saved_tensors
        target_gradient = _aggregate_to_targets(context.edges, gradient, source_features)
        source_gradient = _aggregate_to_sources(context.edges, gradient, target_features)
        return None, target_gradient, source_gradient


class _Aggregation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, edges: Edges, weights: Tensor, source_features: Tensor) -> Tensor:
        context.edges = edges
        context.save_for_backward(weights, source_features)
        return _aggregate_to_targets(edges, weights, source_features)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor]:
        weights, source_features = context.saved_tensors
        gradient = gradient.contiguous()
        weight_gradient = None
        if context.needs_input_grad[1]:
            weight_gradient = _compute_edge_products(context.edges, gradient, source_features)
        source_gradient = _aggregate_to_sources(context.edges, weights, gradient)
        return None, weight_gradient, source_gradient


def _compute_edge_products(edges: Edges, target_features: Tensor, source_features: Tensor) -> Tensor:
    zeros = target_features.new_zeros(len(edges.sources))
    if not len(zeros):
        return zeros
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
        pattern = torch.sparse_csr_tensor(edges.offsets, edges.sources, zeros, edges.shape, check_invariants=False)
    return torch.sparse.sampled_addmm(pattern, target_features.detach(), source_features.detach().T, beta=0).values()


def _aggregate_to_targets(edges: Edges, weights: Tensor, source_features: Tensor) -> Tensor:
    return multiply_csr(edges.offsets, edges.sources, weights, source_features)


def _aggregate_to_sources(edges: Edges, weights: Tensor, target_features: Tensor) -> Tensor:
    transposed, order = edges.transposed
    return _aggregate_to_targets(transposed, weights.index_select(0, order), target_features)
