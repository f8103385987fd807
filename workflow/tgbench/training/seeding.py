"""Seeding the global random generators of Python, NumPy and torch."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

_lock = threading.Lock()
# One entry for each active `seed_generators` block, in any thread.
_saved_states: list[tuple[Any, Any]] = []


@contextmanager
def seed_generators(seed: int, *, import_torch: bool = False) -> Iterator[None]:
    """Seed `random`, `numpy.random` and torch within the block, and restore the caller's states afterwards.

    Args:
        seed: The seed of all three generators.
        import_torch: Import torch first. Otherwise it is seeded only if it has been imported, which saves the import
            for models that do not use it. Pass True for a user's model, which may import torch inside a method.
    """
    with _seed_python_and_numpy(seed), ExitStack() as stack:
        if import_torch or sys.modules.get("torch"):
            import torch

            devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
            stack.enter_context(torch.random.fork_rng(devices=devices))
            torch.manual_seed(seed)
        yield


@contextmanager
def _seed_python_and_numpy(seed: int) -> Iterator[None]:
    # Concurrent runs finish in any order. The states are a stack that they share, so the last run to finish
    # restores what the first one saved.
    with _lock:
        _saved_states.append((random.getstate(), np.random.get_state()))
        random.seed(int(seed))
        np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        with _lock:
            python_state, numpy_state = _saved_states.pop()
            random.setstate(python_state)
            np.random.set_state(numpy_state)
