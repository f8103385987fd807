"""Sharing this machine's GPUs among jobs.

One job leaves a GPU idle while it loads data and builds graphs, so a GPU has slots for several. Snakemake starts no
more GPU jobs than there are slots, and each job finds a free one by its lock.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle

import torch
from filelock import Timeout

from tgbench.files import get_cache_directory
from tgbench.locks import acquire_lock
from tgbench.training.device import choose_device

LOCK_TIMEOUT_SECONDS = 0.05
# The largest `Card.megabytes` of a built-in model, so that any of them fits in a slot.
MIN_SLOT_MEGABYTES = 12_000
MAX_SLOTS_PER_GPU = 8


def list_gpu_indices(device_name: str) -> list[int]:
    """Return the indices of the GPUs that `device_name` allows: none for a CPU, and all for `auto` or `cuda`."""
    device = choose_device(device_name)
    if device.type != "cuda":
        return []
    return list(range(torch.cuda.device_count())) if device.index is None else [device.index]


def get_gpu_megabytes(device_index: int) -> int:
    """Return the total memory of the GPU `device_index` in MiB."""
    return torch.cuda.get_device_properties(device_index).total_memory // 2**20


def count_gpu_slots(device_index: int) -> int:
    """Return the number of jobs that may share the GPU `device_index`."""
    return max(1, min(MAX_SLOTS_PER_GPU, get_gpu_megabytes(device_index) // MIN_SLOT_MEGABYTES))


def list_gpu_slots(device_name: str) -> list[tuple[int, int]]:
    """Return (slot index, device index) for the GPUs of `device_name`, with every GPU's first slot first."""
    return sorted((slot, index) for index in list_gpu_indices(device_name) for slot in range(count_gpu_slots(index)))


@contextmanager
def lock_gpu(device_name: str) -> Iterator[None]:
    """Wait for a slot that no other job of this user holds, and make its GPU the current one. A CPU needs no lock."""
    with ExitStack() as stack:
        for slot_index, device_index in cycle(list_gpu_slots(device_name)):
            # By UUID, because under a cluster's scheduler every job's GPU has index 0.
            lock_name = f"{torch.cuda.get_device_properties(device_index).uuid}-{slot_index}"
            try:
                stack.enter_context(acquire_lock(get_cache_directory() / "gpus" / lock_name, LOCK_TIMEOUT_SECONDS))
            except Timeout:
                continue
            stack.enter_context(torch.cuda.device(device_index))
            break
        yield
