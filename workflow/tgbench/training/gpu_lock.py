"""Assigning this machine's GPUs to jobs.

A GPU has one slot for each job that may use it at once: one, unless the config raises `jobs_per_gpu`. Snakemake starts
no more GPU jobs than there are slots, and each job finds a free one by its lock.
"""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import cycle, product

import torch
from filelock import Timeout

from tgbench.errors import format_error
from tgbench.files import get_cache_directory
from tgbench.locks import acquire_lock
from tgbench.training.device import choose_device

LOCK_TIMEOUT_SECONDS = 0.05
log = logging.getLogger(__name__)


def list_gpu_indices(device_name: str) -> list[int]:
    """Return the indices of the GPUs that `device_name` allows: none for a CPU, and all for `auto` or `cuda`."""
    device = choose_device(device_name)
    if device.type != "cuda":
        return []
    return list(range(torch.cuda.device_count())) if device.index is None else [device.index]


def run_on_gpu(function: Callable[[], object], device_name: str, slot_count: int = 1) -> None:
    """Call `function` in a free slot of a GPU of `device_name`, or without a lock if that is the CPU.

    If `slot_count` is above 1, `function` may use 1 / `slot_count` of the GPU's memory. If it then raises a
    `RuntimeError`, as running out of memory does, it is called once more with all slots of that GPU.
    """
    if not (device_indices := list_gpu_indices(device_name)):
        function()
        return
    with _lock_free_slot(device_indices, slot_count) as device_index:
        torch.cuda.set_device(device_index)
        if slot_count == 1:
            function()
            return
        torch.cuda.set_per_process_memory_fraction(1 / slot_count)
        try:
            function()
            return
        except RuntimeError as error:
            log.warning("The job failed on a shared GPU, and will be retried alone: %s", format_error(error))
    release_gpu_memory()
    # Its own slot is released first and all are locked in order, so that two such jobs cannot deadlock.
    with ExitStack() as stack:
        for slot_index in range(slot_count):
            stack.enter_context(_lock_slot(device_index, slot_index))
        torch.cuda.set_per_process_memory_fraction(1.0)
        function()


def release_gpu_memory() -> None:
    """Return the memory of finished and failed runs to the driver. No CUDA graph may be replayed afterwards."""
    gc.collect()
    # Each stream has a workspace, which keeps the whole segment that contains it allocated.
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()


@contextmanager
def _lock_free_slot(device_indices: list[int], slot_count: int) -> Iterator[int]:
    """Wait for a slot that no other job of this user holds, and yield its GPU's index. First slots are tried first."""
    with ExitStack() as stack:
        for slot_index, device_index in cycle(product(range(slot_count), device_indices)):
            try:
                stack.enter_context(_lock_slot(device_index, slot_index, LOCK_TIMEOUT_SECONDS))
            except Timeout:
                continue
            yield device_index
            return


def _lock_slot(device_index: int, slot_index: int, timeout: float = -1) -> AbstractContextManager[None]:
    # By UUID, because under a cluster's scheduler every job's GPU has index 0.
    lock_name = f"{torch.cuda.get_device_properties(device_index).uuid}-{slot_index}"
    return acquire_lock(get_cache_directory() / "gpus" / lock_name, timeout)
