"""Computing the gradients of a batch's loss: eagerly, or on a GPU by replaying a CUDA graph."""

import logging
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim import Optimizer

from tgbench.training.device import enable_autocast

log = logging.getLogger(__name__)


class EagerStep:
    """The forward and backward pass of a training step. It does not call `optimiser.step`.

    Args:
        optimiser: Its parameters receive the gradients.
        compute_loss: Maps a batch to a scalar loss.
        precision: The autocast dtype of the forward pass.
    """

    def __init__(self, optimiser: Optimizer, compute_loss: Callable[[Any], Tensor], precision: torch.dtype) -> None:
        self.optimiser, self.compute_loss, self.precision = optimiser, compute_loss, precision
        self.device = optimiser.param_groups[0]["params"][0].device

    def __call__(self, batch: Any) -> Tensor:
        """Set the parameters' gradients for `batch`, and return the detached loss."""
        self.optimiser.zero_grad()
        return self._accumulate_gradients(batch)

    def _accumulate_gradients(self, batch: Any) -> Tensor:
        with enable_autocast(self.precision, self.device):
            loss = self.compute_loss(batch)
        loss.backward()
        return loss.detach()


class CapturedGraph(NamedTuple):
    """A CUDA graph with the static tensors that it reads and writes."""

    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    loss: Tensor


class CudaGraphStep(EagerStep):
    """A step with one CUDA graph for each batch shape. Launching small kernels takes longer than running them.

    Batches may differ only in their tensors, and `compute_loss` must not copy between the host and the GPU.
    The optimiser's step is not captured, so its hooks and schedules are unaffected.
    If a capture fails, that step and all later ones are eager, with the same results.
    """

    def __init__(self, optimiser: Optimizer, compute_loss: Callable[[Any], Tensor], precision: torch.dtype) -> None:
        super().__init__(optimiser, compute_loss, precision)
        self.captured_graphs: dict[Hashable, CapturedGraph | None] = {}
        self.has_capture_failed = False
        # Graphs never replay concurrently, so they can share their inputs and their working memory.
        self.inputs: dict[Hashable, Tensor] = {}
        self.pool = torch.cuda.graph_pool_handle()
        current_stream = torch.cuda.current_stream(self.device)
        # CUDA cannot capture the default stream.
        self.stream = (
            torch.cuda.Stream(self.device)
            if current_stream == torch.cuda.default_stream(self.device)
            else current_stream
        )

    def __call__(self, batch: Any) -> Tensor:
        if self.has_capture_failed:
            return super().__call__(batch)
        tensors = list(iterate_tensors(batch))
        shapes = tuple(tensor.shape for tensor in tensors)
        if shapes not in self.captured_graphs:
            # Libraries choose their kernels on the first call with a shape, which cannot be captured.
            self.captured_graphs[shapes] = None
            return self._compute_gradients_in_place(batch)
        captured = self.captured_graphs[shapes] or self._try_capture_graph(batch, tensors)
        if captured is None:
            self._disable_graphs()
            return super().__call__(batch)
        self.captured_graphs[shapes] = captured
        for static_input, tensor in zip(captured.inputs, tensors, strict=True):
            static_input.copy_(tensor)
        captured.graph.replay()
        return captured.loss.clone()

    def _compute_gradients_in_place(self, batch: Any) -> Tensor:
        """Keep the gradient tensors allocated, because a CUDA graph writes to their addresses at capture time."""
        self.optimiser.zero_grad(set_to_none=False)
        return self._accumulate_gradients(batch)

    def _try_capture_graph(self, batch: Any, tensors: list[Tensor]) -> CapturedGraph | None:
        try:
            return self._capture_graph(batch, tensors)
        except RuntimeError as error:
            # After an illegal operation `capture_end` raises too, and its error does not name the cause.
            cause = str(error.__context__ or error).partition("\n")[0]
            log.warning("CUDA graph capture failed, so training continues with slower eager steps: %s", cause)
            return None

    def _disable_graphs(self) -> None:
        """Undo what a failed capture leaves behind. It has executed no kernel and consumed no random number."""
        self.has_capture_failed = True
        self.stream.synchronize()
        # In torch 2.11 a failed `capture_end` leaves the allocator recording to the pool, and then it never
        # releases cached memory. The first call raises if the recording has already ended.
        with suppress(RuntimeError):
            torch._C._cuda_endAllocateToPool(self.device.index, self.pool)
            torch._C._cuda_releasePool(self.device.index, self.pool)
        # The generator's state also stays in capture mode, and rejects eager draws. A clone does not.
        generator = torch.cuda.default_generators[self.device.index]
        generator.graphsafe_set_state(generator.clone_state())
        # Destroying a graph frees its stream's cuBLAS workspace, so the earlier graphs must not be replayed either.
        self.captured_graphs.clear()
        self.inputs.clear()

    def _capture_graph(self, batch: Any, tensors: list[Tensor]) -> CapturedGraph:
        inputs = [
            self.inputs.setdefault((index, tensor.shape), torch.empty_like(tensor))
            for index, tensor in enumerate(tensors)
        ]
        static_batch = deepcopy(batch, dict(zip(map(id, tensors), inputs, strict=True)))
        graph, current_stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self.device)
        # Starting a capture resets random numbers that the last replay may still be reading.
        self.stream.wait_stream(current_stream)
        # Not `torch.cuda.graph`, which first waits for every other run on the GPU and empties the allocator's cache.
        with torch.cuda.stream(self.stream):
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            try:
                loss = self._compute_gradients_in_place(static_batch)
            finally:
                graph.capture_end()
        current_stream.wait_stream(self.stream)
        return CapturedGraph(graph, inputs, loss)


def iterate_tensors(batch: Any) -> Iterator[Tensor]:
    """Yield the tensors in `batch`, recursing into tuples, lists, dicts and object attributes."""
    if isinstance(batch, Tensor):
        yield batch
        return
    if not isinstance(batch, tuple | list):
        batch = (batch if isinstance(batch, dict) else getattr(batch, "__dict__", {})).values()
    for part in batch:
        yield from iterate_tensors(part)
