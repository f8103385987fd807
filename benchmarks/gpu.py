"""On one GPU, on MR: `python -m benchmarks.gpu [esgnn] [bert]`. It does nothing without one.

esgnn: ten fits in threads and in processes, against plain PyTorch Geometric's training epochs, scaled to ten fits.
bert: an epoch against transformers' Trainer with its defaults and dynamic padding.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from statistics import median
from time import perf_counter

import numpy as np
import torch
import transformers

from benchmarks.bert import time_trainer_step
from benchmarks.data import load_run_inputs
from benchmarks.epochs import build_reference_esgnn, create_reference_epoch
from tgbench.models.common import registry
from tgbench.models.common.base import Task
from tgbench.training.allocator import retain_freed_memory
from tgbench.training.batching import draw_training_batches
from tgbench.training.cuda_streams import run_concurrently

SEED_COUNT, EPOCH_COUNT = 10, 20


def measure_wall_seconds(action: Callable[[], object]) -> float:
    start = perf_counter()
    action()
    torch.cuda.synchronize()
    return perf_counter() - start


def fit_esgnn(task: Task, seed: int, epochs: int = EPOCH_COUNT) -> None:
    registry.create_model("esgnn", {"epochs": epochs, "patience": epochs}, "cuda").fit(replace(task, seed=seed))


def time_processes(task: Task) -> float:
    """Return the seconds of one process a seed, scaled from a fifth of the epochs. CUDA must not be initialised."""
    context = get_context("fork")
    barrier = context.Barrier(SEED_COUNT + 1, timeout=120)

    def run_seed(seed: int) -> None:
        fit_esgnn(task, seed, epochs=1)
        barrier.wait()
        fit_esgnn(task, seed, EPOCH_COUNT // 5)
        barrier.wait()

    for seed in range(SEED_COUNT):
        context.Process(target=run_seed, args=(seed,)).start()
    barrier.wait()
    start = perf_counter()
    barrier.wait()
    return 5 * (perf_counter() - start)


def benchmark_esgnn(task: Task) -> None:
    process_seconds = time_processes(task)
    model = registry.create_model("esgnn", {}, "cuda")
    epoch = create_reference_epoch(model, task, *build_reference_esgnn(model, task))
    fit_esgnn(task, 0, epochs=1)
    reference_seconds = SEED_COUNT * EPOCH_COUNT * median(measure_wall_seconds(epoch) for _ in range(3))
    times = {
        "plain PyTorch Geometric, sequential": reference_seconds,
        "tgbench, sequential": SEED_COUNT * measure_wall_seconds(partial(fit_esgnn, task, 0)),
        "tgbench, a process each": process_seconds,
        "tgbench, concurrent": measure_wall_seconds(
            partial(run_concurrently, [partial(fit_esgnn, task, seed) for seed in range(SEED_COUNT)], SEED_COUNT)
        ),
    }
    for implementation, seconds in times.items():
        speedup = reference_seconds / seconds
        print(f"{SEED_COUNT} ESGNN runs of {EPOCH_COUNT} epochs, {implementation:36} {seconds:6.1f} s {speedup:5.1f}×")


def benchmark_bert(task: Task) -> None:
    for precision in ("float32", "bfloat16"):
        model = registry.create_model("bert", {"epochs": 3, "precision": precision}, "cuda")
        random_batches = draw_training_batches(task.labels, model.settings.batch_size, np.random.default_rng(0), False)
        trainer_seconds = len(random_batches) * time_trainer_step(task, random_batches, precision, "cuda")
        model.fit(task)
        first, *later = (epoch.seconds for epoch in model.history)
        print(
            f"BERT epoch, {precision}: Trainer {trainer_seconds:.2f} s without its first step, "
            f"tgbench {median(later):.2f} s with validation ({first:.2f} s for the first), "
            f"{trainer_seconds / median(later):.1f}× faster"
        )


def main(*names: str) -> None:
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
    # Otherwise the check initialises CUDA, and `time_processes` could not fork.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    if not torch.cuda.is_available():
        return
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    retain_freed_memory()
    for name, run_benchmark in {"esgnn": benchmark_esgnn, "bert": benchmark_bert}.items():
        if not names or name in names:
            run_benchmark(load_run_inputs("mr", name).task)
    print(torch.cuda.get_device_name(), "torch", torch.__version__)


if __name__ == "__main__":
    main(*sys.argv[1:])
