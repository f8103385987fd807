"""Build the `Task` passed to `Model.fit`, and fit a model to it. A task never contains test labels."""

from pathlib import Path
from typing import Any

import numpy as np

from tgbench.corpus.documents import Documents
from tgbench.errors import InputError
from tgbench.features.vectors import WordVectors
from tgbench.models.common.base import Model, Task
from tgbench.models.common.declaration import ClassWeightSettings, ModelSettings
from tgbench.models.components.class_weights import compute_class_weights
from tgbench.training.seeding import seed_generators


def select_task_rows(labels: np.ndarray, roles: np.ndarray) -> list[np.ndarray]:
    """Return the indices of the training, validation, unlabelled and test rows, from `labels` and `roles` [rows].

    A validation row whose class has no training row is omitted.
    """
    train, validation, unlabelled, test = (
        np.flatnonzero(roles == role) for role in ("train", "validation", "unlabelled", "test")
    )
    return [train, validation[np.isin(labels[validation], np.unique(labels[train]))], unlabelled, test]


def build_task(
    settings: ModelSettings,
    documents: Documents,
    labels: np.ndarray,
    roles: np.ndarray,
    seed: int,
    vectors: Path | None,
    encoder: Path | None,
    class_name_count: int = 0,
) -> tuple[Task, list[Any]]:
    """Select what a model with `settings` may see.

    Args:
        settings: The model's settings.
        documents: Every row of the corpus.
        labels: [rows], as the user wrote them.
        roles: [rows], from `draw_split`.
        seed: The seed of the run.
        vectors: The stored word vectors, if the model needs them.
        encoder: The encoder's directory, if the model needs one.
        class_name_count: How many of the last rows are class names.

    Returns:
        The task, and the label of each of its class indices.
    """
    if settings.validation == "unused":
        roles = np.where(roles == "validation", "unlabelled", roles)
    train, validation, unlabelled, test = select_task_rows(labels, roles)
    classes = np.unique(labels[train])
    class_weights = None
    if isinstance(settings, ClassWeightSettings):
        class_weights = compute_class_weights(settings, labels[train], labels, class_name_count)
    task = Task(
        train=documents.take(train),
        labels=np.searchsorted(classes, labels[train]),
        validation=documents.take(validation),
        validation_labels=np.searchsorted(classes, labels[validation]),
        unlabelled=documents.take(unlabelled if settings.reads_unlabelled else []),
        test=documents.take(test if settings.test_text == "in_training" else []),
        classes=len(classes),
        seed=seed,
        vectors=WordVectors.load(vectors) if vectors else None,
        encoder=encoder,
        class_weights=class_weights,
        class_name_count=class_name_count,
    )
    if task.vectors:
        task.vectors.check_coverage(task.train.words)
    return task, classes.tolist()


def fit_model(model: Model[Any], task: Task) -> None:
    """Fit `model` with the global generators of Python, NumPy and torch seeded by `task.seed`, then restore them."""
    settings = model.settings
    if isinstance(settings, ClassWeightSettings) and settings.class_weight and not model.supports_class_weights:
        raise InputError(
            f"class_weight is {settings.class_weight!r}, but this model does not support class weights. Remove "
            "class_weight, or apply task.class_weights in its Classifier and set supports_class_weights = True."
        )
    model.is_fitting = True
    try:
        with seed_generators(task.seed):
            model.fit(task)
    finally:
        model.is_fitting = False
