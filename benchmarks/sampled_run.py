"""The CPU time of a whole fine-tuning run, now and in version 0.1.0, estimated from a sample of its encoder's batches.

The run has its full-size task and two epochs a stage, so tokenising, graphs and checkpoints are timed whole. Only a few
training steps, and a few evenly spaced batches of each pass without gradients, are computed. The others are counted at
the time of those, and their outputs are random. Later epochs are counted at the time of the second. Imports are not.
"""

import argparse
import importlib
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.data import CONFIG, SMALL_ENCODER, WORKSPACE, load_run_inputs
from benchmarks.measure import run_in_subprocess
from benchmarks.release import RELEASE_COMMIT, extract_release
from tgbench.corpus.text_length import DEFAULT_MAX_TOKENS
from tgbench.features.encoder import Encoder
from tgbench.models.common.base import Task
from tgbench.steps.resolution import resolve_encoder
from tgbench.training.allocator import retain_freed_memory
from tgbench.training.batching import split_prediction_batches

EPOCHS_PER_STAGE = 2


class Case(NamedTuple):
    """A run to estimate."""

    module_name: str
    """In `tgbench.models`."""
    settings: dict[str, Any]
    epochs: dict[str, int]
    """For each stage in order, the setting of its epochs, and their number in the whole run."""
    timed_step_count: int
    timed_batch_count: int


class Sampler:
    """Replacements for `train_epoch` and `apply_batched` that skip most batches, and a clock that counts them."""

    def __init__(self, case: Case, train_epoch: Callable, apply_batched: Callable) -> None:
        self.case, self._train_epoch, self._apply_batched = case, train_epoch, apply_batched
        self.skipped_seconds = 0.0
        self.training_end_times: list[float] = []
        self.training_seconds: list[float] = []

    def get_time(self) -> float:
        return process_time() + self.skipped_seconds

    def train_epoch(self, network: torch.nn.Module, step: Any, batches: Iterable) -> float:
        batches = list(batches)
        timed_batches, start = batches[: self.case.timed_step_count], process_time()
        loss = self._train_epoch(network, step, timed_batches)
        step_seconds = (process_time() - start) / len(timed_batches)
        self.skipped_seconds += step_seconds * (len(batches) - len(timed_batches))
        self.training_seconds.append(step_seconds * len(batches))
        self.training_end_times.append(self.get_time())
        return loss

    def apply_batched(self, function: Callable[[Any], Tensor], examples: Any, *_: object) -> Tensor:
        stride = max(1, len(split_prediction_batches(examples.lengths, examples.device)) // self.case.timed_batch_count)
        outputs: list[Tensor] = []
        timed_seconds, timed_tokens, skipped_tokens = 0.0, 0, 0

        def sample_function(batch: Any) -> Tensor:
            nonlocal timed_seconds, timed_tokens, skipped_tokens
            if not outputs:  # The first batch allocates memory, so it stands only for itself.
                outputs.append(function(batch))
            elif len(outputs) % stride == stride // 2:
                start = process_time()
                outputs.append(function(batch))
                timed_seconds, timed_tokens = timed_seconds + process_time() - start, timed_tokens + batch.ids.numel()
            else:
                start = process_time()
                outputs.append(F.normalize(torch.randn(len(batch.ids), *outputs[0].shape[1:]), dim=-1))
                self.skipped_seconds -= process_time() - start
                skipped_tokens += batch.ids.numel()
            return outputs[-1]

        result = self._apply_batched(sample_function, examples)
        self.skipped_seconds += timed_seconds * skipped_tokens / max(1, timed_tokens)
        return result


class Estimate(NamedTuple):
    """CPU seconds of the whole run, and of an epoch of its last stage with and without validation."""

    run_seconds: float
    epoch_seconds: float
    training_seconds: float

    def __str__(self) -> str:
        return (
            f"{self.run_seconds:,.0f} s (an epoch {self.epoch_seconds:.1f} s, its steps {self.training_seconds:.1f} s)"
        )


def estimate_run(case: Case, task: Task, release_directory: Path | None) -> Estimate:
    """Run `case` on one thread. It replaces modules and their functions, so it needs a process of its own."""
    torch.set_num_threads(1)
    retain_freed_memory()
    if release_directory:
        for name in [name for name in sys.modules if name.partition(".")[0] == "tgbench"]:
            del sys.modules[name]
        sys.path.insert(0, str(release_directory / "workflow"))
    module: Any = importlib.import_module(f"tgbench.models.{case.module_name}")
    loop: Any = importlib.import_module("tgbench.training.loop")
    batched_name = "in_batches" if release_directory else "apply_batched"
    sampler = Sampler(case, loop.train_epoch, getattr(module, batched_name))
    loop.train_epoch = sampler.train_epoch
    setattr(module, batched_name, sampler.apply_batched)
    if not release_directory:
        module.apply_batched_in_threads = sampler.apply_batched

    # Version 0.1.0 has no graph_precision.
    settings = {name: value for name, value in case.settings.items() if name in module.Settings.model_fields}
    model = module.Classifier(module.Settings(**settings, **dict.fromkeys(case.epochs, EPOCHS_PER_STAGE)))
    task_fields = {field.name: getattr(task, field.name) for field in fields(module.Task)}
    if model.settings.test_text != "in_training":
        task_fields["test"] = task.test.take([])
    with tempfile.TemporaryDirectory() as directory:
        start = sampler.get_time()
        model.fit(module.Task(**task_fields | {"checkpoint": Path(directory)}))
        model.predict_proba(task.validation)
        model.predict_proba(task.test)
        run_seconds = sampler.get_time() - start
    end_times = sampler.training_end_times
    for epoch_count, first_end, second_end in zip(case.epochs.values(), end_times[::2], end_times[1::2], strict=True):
        run_seconds += (epoch_count - EPOCHS_PER_STAGE) * (second_end - first_end)
    return Estimate(run_seconds, end_times[-1] - end_times[-2], sampler.training_seconds[-1])


def load_case_inputs(description: str | None) -> tuple[Task, dict[str, Any], int]:
    """Parse the command line, and return its few-label task, the model's settings and the number of timed batches."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="searchsnippets")
    parser.add_argument("--encoder", default=SMALL_ENCODER)
    parser.add_argument("--precision", choices=["auto", "float32", "bfloat16"], default="auto")
    parser.add_argument("--graph-precision", choices=["int8"])
    parser.add_argument("--batches", type=int, default=4, help="the timed batches of each pass")
    options = parser.parse_args()
    encoder = WORKSPACE.ensure_output(resolve_encoder(options.encoder))
    max_tokens = CONFIG.known_datasets[options.dataset].settings.get("max_tokens", DEFAULT_MAX_TOKENS)
    # Loading an encoder imports its architecture, which the subprocesses then inherit.
    Encoder(encoder, max_tokens)
    # TextGCN's task has the same split, and the test texts.
    task = replace(load_run_inputs(options.dataset, "textgcn", study="few_label").task, encoder=encoder)
    settings = {"max_tokens": max_tokens, "precision": options.precision, "graph_precision": options.graph_precision}
    return task, settings, options.batches


def compare_with_release(title: str, case: Case, task: Task) -> None:
    """Print the estimates of both versions, and their ratio. `task` includes the test texts."""
    released, current = (run_in_subprocess(estimate_run, case, task, path) for path in (extract_release(), None))
    ratio = released.run_seconds / current.run_seconds
    print(f"{title}: {RELEASE_COMMIT} {released}, now {current}, {ratio:.2f}× faster", flush=True)
