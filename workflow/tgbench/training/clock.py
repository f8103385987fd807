"""The clock that times runs. While several share a GPU, each is charged an equal part of the time."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter


class Clock:
    """A monotonic clock whose rate is divided by the number of concurrent runs."""

    def __init__(self) -> None:
        self._elapsed_seconds, self._updated_at, self._run_count = 0.0, perf_counter(), 0

    def __call__(self) -> float:
        """Return the seconds since an arbitrary start."""
        now = perf_counter()
        self._elapsed_seconds += (now - self._updated_at) / max(1, self._run_count)
        self._updated_at = now
        return self._elapsed_seconds

    @contextmanager
    def share_time(self) -> Iterator[None]:
        """Count the caller as one concurrent run within the block."""
        self()
        self._run_count += 1
        try:
            yield
        finally:
            self()
            self._run_count -= 1


clock = Clock()
