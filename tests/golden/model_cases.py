"""The golden cases of each built-in model: short float32 training runs on a noisy toy problem."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tests.golden import inputs
from tests.golden.epoch_limits import measure_stopping
from tests.golden.precision import run_dyngraph_in_float64, solve_regressions_in_float64
from tests.golden.store import TOLERANCE, GoldenCase
from tests.golden.thresholds import LOWERED_VALUES, patch_attributes
from tests.golden.variants import format_settings, generate_shipped_settings, generate_switched_settings
from tgbench.corpus.documents import Documents
from tgbench.features.vectors import WordVectors
from tgbench.models import dyngraph_bert
from tgbench.models.common import registry
from tgbench.models.common.base import Model, Task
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

FEW_LABEL_COUNT = 14
SHORT_RUN_SETTINGS = {"epochs": 2, "alone_epochs": 1, "min_steps": 2, "max_steps": 6, "student_steps": 4}
STOPPING_SETTINGS = {"epochs": 40, "patience": 5, "slow_after": 3}
# At their default rates these still improve after 40 epochs.
STOPPING_LEARNING_RATES = {
    "fasttext": 0.1,
    "hgt": 0.02,
    "hypergat": 0.02,
    "s-lstm": 0.02,
    "sthgn-style": 0.02,
    "swem": 0.02,
    "tensorgcn": 0.1,
    "widemlp": 0.02,
}
THRESHOLD_SETTINGS = {
    "max_words": 12,
    "lstm_words": 8,
    "max_tokens": 24,
    "window_tokens": 14,
    "crop_tokens": 4,
    "sample": 40,
    "single_fold_above": 5,
}
EPOCH_LIMIT_KEYS = {"epochs", "alone_epochs", "lstm_epochs", "patience", "watch"}
# No toy text reaches a shipped length limit, and results in bfloat16 depend on the processor.
UNVARIED_KEYS = {"max_words", "max_tokens", "precision"}


def build_documents(texts: list[str]) -> Documents:
    """Return `texts` as Documents, with "the" filtered out and a binary tree as each text's dependency parse."""
    tokens = [text.split() for text in texts]
    positions = [[index for index, token in enumerate(row) if token != "the"] for row in tokens]
    words = [[row[index] for index in indices] for row, indices in zip(tokens, positions, strict=True)]
    dependencies = [
        [(word, row[index // 2]) for index, word in enumerate(row) if word != row[index // 2]] for row in words
    ]
    tags = [[f"L{len(token)}" for token in row] for row in tokens]
    return Documents(texts=texts, words=words, positions=positions, dependencies=dependencies, tags=tags)


def build_test_documents() -> Documents:
    return build_documents(inputs.generate_examples(12, seed=3)[0])


def build_task(settings: ModelSettings, scratch_directory: Path, label_count: int = 60) -> Task:
    """Return the toy Task for a model with `settings`. It includes the test texts only for a transductive model."""
    train_texts, train_labels = inputs.generate_examples(label_count, seed=0)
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
        unlabelled=build_documents(inputs.generate_examples(30, seed=2)[0] if settings.reads_unlabelled else []),
        test=build_test_documents() if settings.test_text == "in_training" else build_documents([]),
        classes=len(inputs.TOPICS),
        seed=3,
        vectors=vectors if "vectors" in settings.needs else None,
        encoder=inputs.create_encoder(scratch_directory) if "encoder" in settings.needs else None,
        copies=copies if "copies" in settings.needs else [],
        second_encoder=inputs.create_encoder(scratch_directory, weight_std=0.1) if settings.second_encoder else None,
    )


def create_model(model_name: str, settings: dict[str, Any]) -> Model[Any]:
    """Return `model_name` on the CPU, with OVERRIDES and then `settings`, of which it takes those that it has."""
    fields = registry.get_card(model_name).settings.model_fields
    values = {key: value for key, value in (OVERRIDES | settings).items() if key in fields}
    return registry.create_model(model_name, values, "cpu")


def train_model(model: Model[Any], task: Task) -> dict[str, Any]:
    """Fit `model` to `task`, and return its test log-probabilities and its losses by epoch."""
    model.fit(task)
    return {
        # Logarithms, because an absolute tolerance would hide changes in small probabilities.
        "log_probabilities": np.log(model.predict_proba(build_test_documents()).astype(np.float64) + 1e-4),
        "training_losses": [epoch.loss for epoch in model.history],
        "validation_losses": [epoch.validation_loss for epoch in model.history],
    }


def train_stably(model: Model[Any], task: Task) -> dict[str, Any]:
    """Return `train_model`, in float64 where float32 would need a wider tolerance."""
    if not isinstance(model, dyngraph_bert.Classifier):
        with solve_regressions_in_float64():
            return train_model(model, task)
    with run_dyngraph_in_float64():
        return train_model(model, task)


def compute_default_outputs(model_name: str, scratch_directory: Path) -> dict[str, Any]:
    model = create_model(model_name, {})
    return train_model(model, build_task(model.settings, scratch_directory))


def compute_variant_outputs(model_name: str, settings: dict[str, Any], scratch_directory: Path) -> dict[str, Any]:
    model = create_model(model_name, get_short_run_settings(model_name) | settings)
    task = build_task(model.settings, scratch_directory, 2 * FEW_LABEL_COUNT)
    if "threshold" in settings:
        # With the default encoder and 3 neighbours, every edge has a similarity above 0.8.
        model = create_model(model_name, get_short_run_settings(model_name) | settings | {"neighbours": 20})
        task = replace(task, encoder=inputs.create_encoder(scratch_directory, weight_std=0.02))
    return train_stably(model, task)


def compute_stopping_outputs(model_name: str, settings: dict[str, Any], scratch_directory: Path) -> dict[str, Any]:
    """Train until early stopping. Every third validation label is wrong, so that the best epoch comes early."""
    settings = get_short_run_settings(model_name) | settings | STOPPING_SETTINGS
    if model_name in STOPPING_LEARNING_RATES:
        settings["learning_rate"] = STOPPING_LEARNING_RATES[model_name]
    model = create_model(model_name, settings)
    task = build_task(model.settings, scratch_directory, FEW_LABEL_COUNT)
    task.validation_labels[::3] = (task.validation_labels[::3] + 1) % task.classes
    return train_stably(model, task)


def compute_epoch_limits(model_name: str, settings: dict[str, Any], scratch_directory: Path) -> dict[str, Any]:
    limits = registry.get_card(model_name).settings(**settings).model_dump(include=EPOCH_LIMIT_KEYS)
    model = create_model(model_name, limits)
    return {"loops": measure_stopping(model, build_task(model.settings, scratch_directory, FEW_LABEL_COUNT))}


def compute_threshold_outputs(model_name: str, scratch_directory: Path) -> dict[str, Any]:
    """Train with lowered thresholds and length limits, on nine classes, which are weighted if the model can."""
    model = create_model(model_name, get_short_run_settings(model_name) | THRESHOLD_SETTINGS)
    task = build_task(model.settings, scratch_directory)
    task = replace(
        task,
        labels=3 * task.labels + np.arange(len(task.labels)) % 3,
        validation_labels=3 * task.validation_labels + np.arange(len(task.validation_labels)) % 3,
        classes=9,
        class_weights=np.linspace(0.5, 2, 9) if model.supports_class_weights else None,
        copies=[copies[:1] for copies in task.copies],
    )
    with patch_attributes(LOWERED_VALUES):
        return train_stably(model, task)


def compute_long_text_outputs(model_name: str, scratch_directory: Path) -> dict[str, Any]:
    """Train with one text of over 400 words, whose batch is split into parts."""
    model = create_model(model_name, get_short_run_settings(model_name) | {"max_words": 4096})
    task = build_task(model.settings, scratch_directory, FEW_LABEL_COUNT)
    long_text = " ".join(inputs.generate_examples(60, seed=4)[0])
    return train_model(model, replace(task, train=build_documents([long_text, *task.train.texts[1:]])))


def get_short_run_settings(model_name: str) -> dict[str, Any]:
    """Return settings for a few steps. A fine-tuned encoder gets a learning rate at which those change it."""
    is_fine_tuned = getattr(registry.get_card(model_name).settings(), "learning_rate", 1) <= 1e-4
    # HyperGAT's learning rate first decays in its third epoch.
    epochs = {"epochs": 3} if model_name == "hypergat" else {}
    return SHORT_RUN_SETTINGS | epochs | ({"learning_rate": 3e-3} if is_fine_tuned else {})


def create_model_cases() -> list[GoldenCase]:
    """Return the cases of every built-in model, and of every distinct set of shipped settings."""
    cases = {}

    def add_case(model: str, name: str, compute: Callable, *arguments: Any, tolerance: float = TOLERANCE) -> None:
        path = f"models/{model}/{name}".rstrip("/")
        if path not in cases:
            declaration = f"CARD.revision in models/{model.replace('-', '_')}.py"
            revision = registry.get_card(model).revision
            cases[path] = GoldenCase(path, revision, declaration, partial(compute, model, *arguments), tolerance)

    for model in registry.BUILT_IN_MODELS:
        add_case(model, "", compute_default_outputs, tolerance=SOLVER_TOLERANCES.get(model, TOLERANCE))
        add_case(model, "thresholds", compute_threshold_outputs)
        if "max_words" in registry.get_card(model).settings.model_fields:
            add_case(model, "long_text", compute_long_text_outputs)
    unshipped = [(model, {}) for model in registry.BUILT_IN_MODELS]
    unshipped += [("knn-distill", {"rounds": 2}), ("knn-distill", {"student_encoder": "other"})]
    for model, settings in [*unshipped, *generate_shipped_settings(), *generate_switched_settings()]:
        variant = {key: value for key, value in settings.items() if key not in EPOCH_LIMIT_KEYS | UNVARIED_KEYS}
        add_case(model, format_settings(variant), compute_variant_outputs, variant)
        if "patience" in registry.get_card(model).settings.model_fields:
            limits = {key: value for key, value in settings.items() if key in EPOCH_LIMIT_KEYS}
            add_case(model, f"epoch_limits,{format_settings(limits)}", compute_epoch_limits, limits)
            if "patience" in limits or not variant:
                add_case(model, f"early_stopping,{format_settings(variant)}", compute_stopping_outputs, variant)
    return sorted(cases.values(), key=lambda case: case.name)


MODEL_CASES = create_model_cases()
