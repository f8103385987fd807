"""An epoch of BERT on MR against transformers' Trainer with its defaults and dynamic padding, on one thread.

    python -m benchmarks.bert [--batches 3] [--precision float32 bfloat16]

Each side draws a whole epoch's batches in its own way: Trainer at random, ours by length. A few of them, at
evenly spaced quantiles of their padded size, are timed after one step of warm-up.
"""

import argparse
import tempfile
from time import perf_counter, process_time

import numpy as np
import torch
import transformers
from torch.nn import functional as F

from benchmarks.data import load_run_inputs
from tgbench.features.encoder import Encoder
from tgbench.models import bert
from tgbench.models.common.base import Task
from tgbench.training.allocator import retain_freed_memory
from tgbench.training.batching import draw_training_batches
from tgbench.training.gradients import EagerStep
from tgbench.training.loop import train_epoch

SETTINGS = bert.Settings()


def select_representative_batches(lengths: np.ndarray, batch_count: int, sort_by_length: bool) -> list[np.ndarray]:
    """Return a warm-up batch, then `batch_count` batches at evenly spaced quantiles of an epoch's padded sizes."""
    epoch = draw_training_batches(lengths, SETTINGS.batch_size, np.random.default_rng(0), sort_by_length)
    full_batches = sorted(
        (rows for rows in epoch if len(rows) == SETTINGS.batch_size), key=lambda rows: lengths[rows].max()
    )
    selected = [full_batches[int((index + 0.5) / batch_count * len(full_batches))] for index in range(batch_count)]
    timed_tokens, epoch_tokens = (
        np.mean([len(rows) * lengths[rows].max() for rows in batches]) for batches in (selected, epoch)
    )
    sampling = "by length" if sort_by_length else "at random"
    print(f"Tokens per batch {sampling}: {timed_tokens:.0f} timed, {epoch_tokens:.0f} in the epoch")
    return [selected[-1], *selected]


class StepTimer(transformers.TrainerCallback):
    def __init__(self, device: str) -> None:
        self.get_time = process_time if device == "cpu" else perf_counter
        self.times: list[float] = []

    def on_step_end(self, *_: object, **__: object) -> None:
        self.times.append(self.get_time())


def time_trainer_step(task: Task, batches: list[np.ndarray], precision: str, device: str = "cpu") -> float:
    """Return the mean seconds per step of transformers' Trainer, without the first of `batches`."""
    tokeniser = transformers.AutoTokenizer.from_pretrained(task.encoder)
    examples = [
        {**tokeniser(task.train.texts[row], truncation=True, max_length=SETTINGS.max_tokens), "label": task.labels[row]}
        for row in np.concatenate(batches)
    ]
    timer = StepTimer(device)
    with tempfile.TemporaryDirectory() as output_directory:
        trainer = transformers.Trainer(
            transformers.AutoModelForSequenceClassification.from_pretrained(task.encoder, num_labels=task.classes),
            transformers.TrainingArguments(
                output_directory,
                per_device_train_batch_size=SETTINGS.batch_size,
                num_train_epochs=1,
                train_sampling_strategy="sequential",  # The batches were drawn at random already.
                bf16=precision == "bfloat16",
                use_cpu=device == "cpu",
                save_strategy="no",
                disable_tqdm=True,
            ),
            data_collator=transformers.DataCollatorWithPadding(tokeniser),
            train_dataset=examples,
            callbacks=[timer],
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return np.diff(timer.times).mean()


def time_tgbench_step(task: Task, batches: list[np.ndarray], precision: str) -> float:
    """Return the mean CPU seconds per step of `train_epoch`, without the first of `batches`."""
    model = bert.Classifier(bert.Settings(precision=precision))
    model.network = model.start(task)
    examples, labels, optimiser = (
        model.encode(task.train),
        torch.tensor(task.labels),
        model.create_optimiser(len(batches)),
    )

    def compute_loss(rows: np.ndarray) -> torch.Tensor:
        return F.cross_entropy(model.network(examples.build_batch(rows)), labels[rows])

    step = EagerStep(optimiser, compute_loss, model.precision)
    train_epoch(model.network, step, batches[:1])
    start = process_time()
    train_epoch(model.network, step, batches[1:])
    return (process_time() - start) / len(batches[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--batches", type=int, default=3)
    parser.add_argument("--precision", nargs="+", choices=["float32", "bfloat16"], default=["float32"])
    options = parser.parse_args()
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    task = load_run_inputs("mr", "bert").task
    lengths = Encoder(task.encoder, SETTINGS.max_tokens).tokenise(task.train.texts).lengths
    random_batches = select_representative_batches(lengths, options.batches, sort_by_length=False)
    sorted_batches = select_representative_batches(lengths, options.batches, sort_by_length=True)
    step_count = np.ceil(len(lengths) / SETTINGS.batch_size)
    # Trainer goes first, so that it runs with the allocator's default thresholds.
    trainer_seconds = {
        precision: step_count * time_trainer_step(task, random_batches, precision) for precision in options.precision
    }
    retain_freed_memory()
    for precision, seconds in trainer_seconds.items():
        tgbench_seconds = step_count * time_tgbench_step(task, sorted_batches, precision)
        speedup = seconds / tgbench_seconds
        print(f"{precision}: Trainer {seconds:.0f} s an epoch, tgbench {tgbench_seconds:.0f} s, {speedup:.1f}× faster")


if __name__ == "__main__":
    main()
