"""The fallback of `CudaGraphStep`, on mocked CUDA calls. `test_gpu.py` has captures that really fail."""

from unittest.mock import MagicMock

import pytest
import torch
from torch import nn

from tgbench.training.gradients import CudaGraphStep, EagerStep
from tgbench.training.loop import train_epoch


def train_and_get_weights(step_class):
    torch.manual_seed(0)
    network = nn.Linear(3, 1)
    step = step_class(
        torch.optim.SGD(network.parameters(), 0.1), lambda batch: network(batch).square().mean(), torch.float32
    )
    train_epoch(network, step, [torch.randn(row_count, 3) for row_count in (4, 2, 4, 2, 4)])
    return network.weight


@pytest.mark.parametrize("is_still_recording", [True, False], ids=["torch 2.11", "torch 2.15"])
def test_a_failed_capture_is_reported_once_and_training_continues_eagerly(is_still_recording, monkeypatch, caplog):
    expected, cuda, allocator = train_and_get_weights(EagerStep), MagicMock(), MagicMock()
    cuda.CUDAGraph().capture_end.side_effect = RuntimeError("capture invalidated\nCompile with TORCH_USE_CUDA_DSA")
    allocator.end_recording.side_effect = None if is_still_recording else RuntimeError("not currently recording")
    for name in ("CUDAGraph", "graph_pool_handle", "current_stream", "default_stream", "stream", "default_generators"):
        monkeypatch.setattr(torch.cuda, name, getattr(cuda, name))
    # `raising` checks that a CUDA build of torch still has these private functions.
    for name, mock in {
        "_cuda_endAllocateToPool": allocator.end_recording,
        "_cuda_releasePool": allocator.release,
    }.items():
        monkeypatch.setattr(torch._C, name, mock, raising=bool(torch.version.cuda))

    assert torch.equal(train_and_get_weights(CudaGraphStep), expected)
    assert caplog.messages == [
        "CUDA graph capture failed, so training continues with slower eager steps: capture invalidated"
    ]
    assert allocator.release.call_count == is_still_recording
    generator = cuda.default_generators[0]
    generator.graphsafe_set_state.assert_called_once_with(generator.clone_state())
    cuda.CUDAGraph().replay.assert_not_called()
