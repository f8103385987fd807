"""The golden case of each built-in model: a short float32 training run on a noisy toy problem."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tests.golden import inputs
from tests.golden.store import TOLERANCE, GoldenCase
from tgbench.corpus.documents import Documents
from tgbench.features.vectors import WordVectors
from tgbench.models.common import registry
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import ModelSettings

# Each applies to the models that have the setting. All other settings keep their defaults.
OVERRIDES = {
    "precision": "float32",
    "epochs": 3,
    "alone_epochs": 2,
    "lstm_epochs": 2,
    "max_steps": 60,
    "student_steps": 10,
    "batch_size": 16,
    "alone_batch_size": 16,
    "hidden": 16,
    "lstm_hidden": 16,
    "width": 16,
    "maps": 8,
    "topics": 4,
}
# A rounding error can change the iteration at which a logistic regression converges.
SOLVER_TOLERANCES = {"knn-distill": 3e-2, "knn-smooth": 3e-2, "linear-probe": 5e-3, "setfit": 5e-3}


def build_documents(texts: list[str]) -> Documents:
    """Return `texts` as Documents, with "the" filtered out and a binary tree as each text's dependency parse."""
    tokens = [text.split() for text in texts]
    positions = [[index for index, token in enumerate(row) if token != "the"] for row in tokens]
    words = [[row[index] for index in indices] for row, indices in zip(tokens, positions, strict=True)]
    dependencies = [
        [(word, row[index // 2]) for index, word in enumerate(row) if word != row[index // 2]] for row in words
    ]
    return Documents(texts=texts, words=words, positions=positions, dependencies=dependencies)


def build_task(settings: ModelSettings, test: Documents, scratch_directory: Path) -> Task:
    """Return the toy Task for a model with `settings`. It includes `test` only for a transductive model."""
    train_texts, train_labels = inputs.generate_examples(60, seed=0)
    validation_texts, validation_labels = inputs.generate_examples(14, seed=1)
    vectors = WordVectors(inputs.generate_vectors(), {word: row for row, word in enumerate(inputs.WORDS)})
    copies = [
        [" ".join(copy) for copy in ([*words, "zorp"], ["mip", *words], words[::-1], words[1:])]
        for words in map(str.split, train_texts)
    ]
    return Task(
        train=build_documents(train_texts),
        labels=train_labels,
        validation=build_documents(validation_texts),
        validation_labels=validation_labels,
        unlabelled=build_documents(inputs.generate_examples(30, seed=2)[0]),
        test=test if settings.test_text == "in_training" else build_documents([]),
        classes=len(inputs.TOPICS),
        seed=3,
        vectors=vectors if "vectors" in settings.needs else None,
        encoder=inputs.create_encoder(scratch_directory) if "encoder" in settings.needs else None,
        copies=copies if "copies" in settings.needs else [],
    )


def compute_model_outputs(model_name: str, scratch_directory: Path) -> dict[str, Any]:
    """Train `model_name` on the toy task, and return its test log-probabilities and its losses by epoch."""
    fields = registry.get_card(model_name).settings.model_fields
    model = registry.create_model(model_name, {key: value for key, value in OVERRIDES.items() if key in fields}, "cpu")
    test = build_documents(inputs.generate_examples(12, seed=3)[0])
    model.fit(build_task(model.settings, test, scratch_directory))
    return {
        # Logarithms, because an absolute tolerance would hide changes in small probabilities.
        "log_probabilities": np.log(model.predict_proba(test).astype(np.float64) + 1e-4),
        "training_losses": [epoch.loss for epoch in model.history],
        "validation_losses": [epoch.validation_loss for epoch in model.history],
    }


MODEL_CASES = [
    GoldenCase(
        f"models/{name}",
        registry.get_card(name).revision,
        f"CARD.revision in models/{name.replace('-', '_')}.py",
        partial(compute_model_outputs, name),
        SOLVER_TOLERANCES.get(name, TOLERANCE),
    )
    for name in registry.BUILT_IN_MODELS
]
