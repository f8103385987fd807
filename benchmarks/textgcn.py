"""TextGCN on one thread: seconds for the graph and for an epoch with validation, and peak memory.

    python -m benchmarks.textgcn [mr] [--epochs 10] [--precision float32 bfloat16]

Times are CPU time. The graph runs from lists of words to Â. Epochs are those of a real `fit`, of which
the first is left out because it also transposes the matrices. Memory is the whole process's.
"""

import argparse
from collections.abc import Sequence
from time import process_time

import numpy as np
import torch

from benchmarks.data import load_run_inputs
from benchmarks.measure import get_peak_gigabytes
from tgbench.models import textgcn
from tgbench.models.common.base import Task
from tgbench.models.components.task_corpus import TaskCorpus
from tgbench.training.allocator import retain_freed_memory
from tgbench.training.device import choose_precision
from tgbench.training.history import EarlyStopping, Epoch, StoppingRule


class TimedClassifier(textgcn.Classifier):
    """Acts as its own stopping rule, which stores each epoch's end time and never stops early."""

    def create_stopping_rule(self) -> StoppingRule:
        self.times: list[float] = []
        return self

    def find_best_epoch(self, history: Sequence[Epoch]) -> int:
        self.times.append(process_time())
        return EarlyStopping(self.settings.patience).find_best_epoch(history)

    def should_stop(self, history: Sequence[Epoch]) -> bool:
        return False


def time_graph(task: Task) -> None:
    start = process_time()
    (a_hat,) = textgcn.Classifier(textgcn.Settings()).build_graphs(TaskCorpus.from_task(task), task)
    seconds = process_time() - start
    print(f"Graph: {seconds:.3f} s for {a_hat.shape[0]:,} nodes and {a_hat.nnz:,} entries")


def time_epoch(task: Task, epochs: int, precision: str) -> None:
    model = TimedClassifier(textgcn.Settings(epochs=epochs + 1, precision=precision))
    model.fit(task)
    seconds = float(np.median(np.diff(model.times)))
    print(f"Epoch with validation, {precision}: {seconds:.3f} s, the median of {epochs}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", nargs="?", default="mr")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument(
        "--precision", nargs="+", choices=["float32", "bfloat16"], help="Default: the natively supported ones."
    )
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    retain_freed_memory()
    task = load_run_inputs(arguments.dataset, "textgcn").task
    time_graph(task)
    native_precision = str(choose_precision("auto", torch.device("cpu"))).removeprefix("torch.")
    for precision in arguments.precision or dict.fromkeys(["float32", native_precision]):
        time_epoch(task, arguments.epochs, precision)
    print(f"Peak resident memory: {get_peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    main()
