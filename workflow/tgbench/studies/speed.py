"""Measuring this machine's speed against that of the reference core, on which costs are declared."""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from time import thread_time
from typing import Any

# The probes' CPU seconds on the reference core, inferred from another core's probes and its times for the same runs.
INTERPRETER_SECONDS, FLOAT32_MATMUL_SECONDS, BFLOAT16_MATMUL_SECONDS = 340e-6, 157e-6, 53e-6
MATRIX_SHAPE, PROBE_SECONDS = (256, 256), 0.1


@cache
def measure_slowdown(training_precision: str | None) -> float:
    """Return the CPU time of one core relative to the reference core's, in a fraction of a second.

    Jobs mix interpreted code and matrix products, so this is the geometric mean of a probe of each.

    Args:
        training_precision: The `precision` of work that the reference core does in bfloat16. None for any other work.
    """
    import numpy as np
    from threadpoolctl import threadpool_limits

    matrix: Any = np.random.default_rng(0).random(MATRIX_SHAPE, np.float32)
    if training_precision:
        import torch

        from tgbench.training.device import choose_precision

        matrix = torch.from_numpy(matrix).to(choose_precision(training_precision, torch.device("cpu")))
    with threadpool_limits(1):
        matmul_seconds = _measure_seconds(lambda: matrix @ matrix)
    interpreter_seconds = _measure_seconds(lambda: sorted({str(index): index for index in range(5000)}))
    reference_seconds = BFLOAT16_MATMUL_SECONDS if training_precision else FLOAT32_MATMUL_SECONDS
    return math.sqrt(interpreter_seconds / INTERPRETER_SECONDS * matmul_seconds / reference_seconds)


def _measure_seconds(function: Callable[[], object]) -> float:
    """Return the shortest CPU time of `function` within PROBE_SECONDS. On a shared core the median varies far more."""
    times = [thread_time()]
    while times[-1] - times[0] < PROBE_SECONDS:
        function()
        times.append(thread_time())
    # A clock that ticks less often than the calls gives only their mean.
    return min(end - start for start, end in pairwise(times)) or (times[-1] - times[0]) / (len(times) - 1)
