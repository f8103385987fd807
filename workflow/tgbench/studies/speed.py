"""Measuring this machine's speed against that of the reference core, on which costs are declared."""

import math
import timeit
from collections.abc import Callable
from functools import cache
from statistics import median
from time import thread_time
from typing import Any

# The probes' CPU seconds on the reference core.
INTERPRETER_SECONDS, FLOAT32_MATMUL_SECONDS, BFLOAT16_MATMUL_SECONDS = 0.0045, 0.006, 0.003
MATRIX_SHAPE, PRODUCT_COUNT, REPEAT_COUNT = (256, 256), 30, 9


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
        matmul_seconds = _measure_cpu_seconds(lambda: matrix @ matrix, PRODUCT_COUNT)
    interpreter_seconds = _measure_cpu_seconds(lambda: sorted({str(index): index for index in range(5000)}), 10)
    reference_seconds = BFLOAT16_MATMUL_SECONDS if training_precision else FLOAT32_MATMUL_SECONDS
    return math.sqrt(interpreter_seconds / INTERPRETER_SECONDS * matmul_seconds / reference_seconds)


def _measure_cpu_seconds(function: Callable[[], object], call_count: int) -> float:
    return median(timeit.repeat(function, timer=thread_time, repeat=REPEAT_COUNT, number=call_count))
