"""SetFit: Tunstall et al. (2022), "Efficient Few-Shot Learning Without Prompts".

loss = (cos(e(a), e(b)) − t)² over pairs of labelled texts, t = 1 within a class and 0 across classes

The linear probe's head is then fitted on the tuned encoder e.
"""

import math

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from tgbench.corpus.documents import Documents
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import SENTENCE_ENCODER, Card, DropRate, Need, Precision
from tgbench.models.common.workload import PREDICTION_WORK, TaskSize
from tgbench.models.linear_probe import Classifier as LinearProbe
from tgbench.models.linear_probe import Settings as ProbeSettings
from tgbench.training.batching import apply_to_batch, build_training_batch
from tgbench.training.device import choose_precision, describe_device, seed_torch
from tgbench.training.gradients import EagerStep
from tgbench.training.linear_heads import fit_logistic_regression
from tgbench.training.loop import train_epoch
from tgbench.training.optimisers import create_fine_tuning_optimiser


class Settings(ProbeSettings):
    pairs: PositiveInt = 20
    """The number of positive pairs, and of negative pairs, for each labelled text."""
    max_steps: PositiveInt = 200
    """The maximum number of training steps."""
    batch_size: PositiveInt = 16
    """The number of pairs in a step."""
    learning_rate: PositiveFloat = 2e-5
    """The encoder's peak learning rate."""
    warm_up: DropRate = 0.1
    """The fraction of steps over which the learning rate rises."""
    precision: Precision = "auto"
    """The precision of training."""

    @property
    def needs(self) -> set[Need]:
        return {"encoder"}

    @property
    def uses_device(self) -> bool:
        return True

    def estimate_workload(self, size: TaskSize) -> float:
        pair_count = min(2 * self.pairs * size.train, self.max_steps * self.batch_size)
        return 2 * pair_count + PREDICTION_WORK * (size.total - size.unlabelled)


CARD = Card(
    title="SetFit",
    summary="A sentence encoder tuned on pairs of labelled texts, then logistic regression",
    settings=Settings,
    revision=2,
    word_order=True,
    graph=False,
    cost=15,
    threads=8,
    megabytes=6000,
    encoder=SENTENCE_ENCODER,
)


def draw_pairs(labels: np.ndarray, pair_count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample equal numbers of positive (same class) and negative (different class) pairs.

    Args:
        labels: [texts], class indices.
        pair_count: The number of pairs.
        rng: The source of randomness.

    Returns:
        [pair_count, 2] text indices, shuffled. The anchors in column 0 cycle through all texts.
    """
    text_count = len(labels)
    # In `sorted_indices`, each class is one contiguous range.
    sorted_indices = np.argsort(labels, kind="stable")
    class_sizes = np.bincount(labels)
    class_starts = class_sizes.cumsum() - class_sizes

    anchors = np.resize(rng.permutation(text_count), math.ceil(pair_count / 2))
    anchor_class_sizes = class_sizes[labels[anchors]]
    anchor_class_starts = class_starts[labels[anchors]]
    anchor_class_ends = anchor_class_starts + anchor_class_sizes

    positives = sorted_indices[anchor_class_starts + rng.integers(anchor_class_sizes)]
    # The other classes start at the end of the anchor's range, and wrap around.
    negative_offsets = rng.integers(text_count - anchor_class_sizes)
    negatives = sorted_indices[(anchor_class_ends + negative_offsets) % text_count]

    pairs = np.stack([anchors, positives, anchors, negatives], axis=1).reshape(-1, 2)
    return rng.permutation(pairs[:pair_count])


class Classifier(LinearProbe[Settings]):
    def fit(self, task: Task) -> None:
        self.start(task)
        with seed_torch(task.seed, self.encoder.transformer.device):
            self.tune_encoder(task)
        # No calibration: the encoder has seen every label, so folds of the head would overestimate its accuracy.
        self.head = fit_logistic_regression(
            self.fit_centre(task.train), task.labels, self.settings.c, task.class_weights
        )

    def embed(self, documents: Documents) -> np.ndarray:
        """Return the tuned encoder's embeddings of `documents`, ignoring the precomputed ones."""
        return self.encoder.embed(documents.texts)

    def tune_encoder(self, task: Task) -> None:
        """Fine-tune the encoder on pairs of the training texts of `task`."""
        settings, encoder = self.settings, self.encoder
        tokens = encoder.tokenise(task.train.texts)
        precision = choose_precision(settings.precision, tokens.device)
        self.ran_on = describe_device(tokens.device, precision)
        if tokens.device.type == "cpu":
            encoder.optimise_for_cpu_training()
        pair_count = min(2 * settings.pairs * len(task.labels), settings.max_steps * settings.batch_size)
        pairs = draw_pairs(task.labels, pair_count, np.random.default_rng(task.seed))
        batches = np.split(pairs, range(settings.batch_size, pair_count, settings.batch_size))
        labels = torch.tensor(task.labels, device=tokens.device)

        def compute_pair_loss(batch: np.ndarray) -> Tensor:
            texts = build_training_batch(tokens, batch.T.flatten())
            a, b = apply_to_batch(encoder.embed_batch, texts).float().chunk(2)
            return F.mse_loss((a * b).sum(dim=1), (labels[batch[:, 0]] == labels[batch[:, 1]]).float())

        optimiser = create_fine_tuning_optimiser(encoder, settings.learning_rate, settings.warm_up, len(batches))
        train_epoch(encoder, EagerStep(optimiser, compute_pair_loss, precision), batches)
        encoder.eval().zero_grad()
