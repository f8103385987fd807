"""The base class of networks that train on minibatches of independent documents."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from tgbench.corpus.documents import Documents
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import BatchSettings
from tgbench.models.common.network import NetworkModel
from tgbench.training.batching import (
    Examples,
    apply_batched,
    apply_to_batch,
    build_training_batch,
    draw_training_batches,
    has_long_texts,
    merge_single_rows,
    to_device,
)
from tgbench.training.checkpoint import Checkpoint
from tgbench.training.loop import run_training_loop


class MinibatchModel[B: BatchSettings](NetworkModel[B]):
    """A network that maps a batch of documents to logits [batch, classes], each document independently."""

    replayable = False
    """Whether the training step may be captured as a CUDA graph. See `CudaGraphStep` for the conditions."""

    @abstractmethod
    def start(self, task: Task) -> nn.Module:
        """Fit the state that `encode` needs on `task`, and return the untrained network."""

    @abstractmethod
    def encode(self, documents: Documents) -> Examples:
        """Convert `documents` to examples, from which the network's input batches are built."""

    def train_network(self, task: Task) -> None:
        settings = self.settings
        self.network = self.start(task).to(self.device)
        examples, validation_examples = self.encode(task.train), self.encode(task.validation)
        validation_labels = torch.tensor(task.validation_labels, device=self.device)
        rng = np.random.default_rng(task.seed)
        # A user's network may compute batch statistics, as BatchNorm does. No built-in network does.
        allow_single_rows = settings.batch_size == 1 or type(self).__module__.startswith("tgbench.models.")
        merged_count = not allow_single_rows and len(task.labels) % settings.batch_size == 1
        batch_count = max(1, math.ceil(len(task.labels) / settings.batch_size) - merged_count)

        def generate_batches() -> Iterator[tuple[Any, Tensor]]:
            batches = draw_training_batches(examples.lengths, settings.batch_size, rng, settings.batch_by_length)
            for rows in batches if allow_single_rows else merge_single_rows(batches):
                yield build_training_batch(examples, rows, allow_single_rows), to_device(task.labels[rows], self.device)

        self.history = run_training_loop(
            self.network,
            self.create_optimiser(settings.epochs * batch_count),
            generate_batches,
            lambda batch: self.compute_loss(apply_to_batch(self.network, batch[0]), batch[1]),
            lambda: (self.compute_logits(validation_examples), validation_labels),
            max_epochs=settings.epochs,
            stopping=self.create_stopping_rule(),
            precision=self.precision,
            checkpoint=self.create_checkpoint(task, rng),
            use_cuda_graph=self.is_replayable() and not has_long_texts(examples),
            class_weights=self.class_weights,
        )

    def is_replayable(self) -> bool:
        """Return whether this instance's training step may be captured as a CUDA graph."""
        return self.replayable

    def create_checkpoint(self, task: Task, rng: np.random.Generator) -> Checkpoint | None:
        """Return the checkpoint of the run and of its batch generator `rng`, or None to disable resuming."""
        return None

    def compute_logits(self, examples: Examples) -> Tensor:
        """Return the logits of `examples`, [examples, classes], without gradients."""
        return apply_batched(self.network, examples)

    def predict_proba(self, documents: Documents) -> np.ndarray:
        return self.compute_logits(self.encode(documents)).softmax(dim=1).cpu().numpy()

    def save_network(self, directory: Path) -> None:
        """Write the state dict of `network` to `directory`."""
        # Copies, because on a GPU an LSTM's weights are views of one buffer, which safetensors refuses.
        state = {name: value.cpu().clone() for name, value in self.network.state_dict().items()}
        save_file(state, directory / "network.safetensors")

    def load_network(self, network: nn.Module, directory: Path) -> None:
        """Load the weights in `directory` into `network`, and use it in evaluation mode."""
        network.load_state_dict(load_file(directory / "network.safetensors"))
        self.network = network.to(self.device).eval()
