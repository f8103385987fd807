"""CPU time and peak memory."""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import process_time


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Return the CPU time of calling `function`."""
    start = process_time()
    function()
    return process_time() - start


def get_peak_gigabytes(usage: resource.struct_rusage | None = None) -> float:
    """Return the peak resident memory in `usage`, by default that of this process."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    # macOS counts bytes, and Linux kibibytes.
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def run_in_subprocess[T](function: Callable[..., T], *arguments: object) -> T:
    """Call `function` in a forked process, which inherits the imports and has its own peak memory."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()
