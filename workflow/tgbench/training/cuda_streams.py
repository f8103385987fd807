"""Concurrent runs on one GPU, which a single small network leaves almost idle.

Each run has its own thread, CUDA stream and random states. Only the run that holds the lock executes Python: it
launches a step, and releases the lock while the GPU computes. So a run's result is the same as if it ran alone.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch

from tgbench.training.clock import clock
from tgbench.training.gpu_lock import release_gpu_memory

MAX_CONCURRENT_RUNS = 10
_thread_state = threading.local()
log = logging.getLogger(__name__)


class RunLock:
    """Held while a thread runs. torch's generators are process-wide, so their states are swapped with the lock."""

    def __init__(self, lock: threading.Lock, interrupted: threading.Event) -> None:
        self.lock, self.interrupted = lock, interrupted
        self.generator = torch.cuda.default_generators[torch.cuda.current_device()]
        self.gpu_state, self.cpu_state = torch.Generator(self.generator.device), torch.get_rng_state()

    def __enter__(self) -> None:
        self.lock.acquire()
        self._swap_random_states()

    def __exit__(self, *_: object) -> None:
        self._swap_random_states()
        self.lock.release()

    def release_until_stream_finishes(self) -> None:
        """Release the lock, wait for the current stream's queued work, and acquire the lock again."""
        if self.interrupted.is_set():
            raise KeyboardInterrupt
        event = torch.cuda.Event(blocking=True)
        event.record()
        self.__exit__()
        try:
            event.synchronize()
        finally:
            self.__enter__()

    def _swap_random_states(self) -> None:
        # The GPU state is swapped by reference: a CUDA graph keeps drawing from the state that it was captured with.
        gpu_state, cpu_state = self.generator.graphsafe_get_state(), torch.get_rng_state()
        self.generator.graphsafe_set_state(self.gpu_state)
        torch.set_rng_state(self.cpu_state)
        self.gpu_state, self.cpu_state = gpu_state, cpu_state


def yield_to_other_runs() -> None:
    """Let other runs execute until the GPU has finished this run's work. A no-op outside `run_concurrently`."""
    if run_lock := getattr(_thread_state, "run_lock", None):
        run_lock.release_until_stream_finishes()


def count_concurrent_runs(megabytes: int) -> int:
    """Return how many runs that each need `megabytes` of memory fit in this process's part of the current GPU."""
    free_bytes, total_bytes = torch.cuda.mem_get_info()
    usable_bytes = min(free_bytes, int(total_bytes * torch.cuda.get_per_process_memory_fraction()))
    return max(1, min(MAX_CONCURRENT_RUNS, usable_bytes // 2**20 // megabytes))


def attempt_concurrently[Attempt: Callable[[], str | None]](
    attempts: Sequence[Attempt], max_concurrent_runs: int
) -> list[Attempt]:
    """Run `attempts` with `run_concurrently`, and return those that failed, for the caller to retry one at a time.

    An attempt returns its error message, or None on success. Any failure counts, because cuBLAS and cuDNN report a
    lack of memory as other errors.
    """
    failed_attempts = []

    def run_attempt(attempt: Attempt) -> None:
        if message := attempt():
            log.warning("A run failed beside other runs on the GPU, and will be retried alone: %s", message)
            failed_attempts.append(attempt)

    run_concurrently([partial(run_attempt, attempt) for attempt in attempts], max_concurrent_runs)
    if failed_attempts:
        release_gpu_memory()
    return failed_attempts


def run_concurrently(runs: Sequence[Callable[[], object]], max_concurrent_runs: int) -> None:
    """Call each of `runs` on the current GPU, at most `max_concurrent_runs` at a time.

    An exception is re-raised, and interrupts the remaining runs at their next `yield_to_other_runs`.
    """
    lock, interrupted, device_index = threading.Lock(), threading.Event(), torch.cuda.current_device()

    def initialise_thread() -> None:
        with lock:
            torch.cuda.set_device(device_index)
            torch.cuda.set_stream(torch.cuda.Stream())
            # Otherwise every run's backward pass would use one thread's cuDNN handle.
            torch.autograd.set_multithreading_enabled(False)
            _thread_state.run_lock = RunLock(lock, interrupted)

    def run_with_lock(run: Callable[[], object]) -> None:
        with _thread_state.run_lock, clock.share_time():
            run()
            torch.cuda.current_stream().synchronize()

    with ThreadPoolExecutor(max_concurrent_runs, initializer=initialise_thread) as pool:
        try:
            list(pool.map(run_with_lock, runs))
        finally:
            interrupted.set()
