"""Rows of scores.csv and per-text predictions that no model was trained for."""

from collections import Counter

import numpy as np
import pandas as pd

from tgbench.analysis.metrics import ACCURACY, MACRO_F1, compute_metric
from tgbench.analysis.predictions import TextPredictions
from tgbench.analysis.score_file import COLUMNS
from tgbench.analysis.summary import Summary
from tgbench.studies.config import load_config
from tgbench.studies.dataset import Dataset
from tgbench.studies.study import Study

CONFIG = load_config()
BERT, MINILM, E5 = "google-bert/bert-base-uncased", "sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"
CPU, GPU = "EPYC, threads: 1, cpu, bfloat16", "EPYC, threads: 1, H100, bfloat16"
USER_DATASET = Dataset(name="tickets", path="tickets.csv", splits={"supervised": {"folds": 5}})
DEFAULT_RUN = dict.fromkeys(COLUMNS, "") | {
    "study": "supervised",
    "dataset": "mr",
    "model": "esgnn",
    "seed": 0,
    "accuracy": 50.0,
    "macro_f1": 50.0,
    "seconds": 1.0,
    "cpu_seconds": np.nan,
    "parameter_count": np.nan,
    "train_labels": 40,
    "validation_labels": 1000,
    "test_rows": 100_000,
    "test_text": "unused",
    "vectors": "spaCy en_core_web_lg 3.8.0",
    "revision": "1",
    "commit": "0123456789",
    "hardware": CPU,
}


def create_scores(*runs):
    return pd.DataFrame([DEFAULT_RUN | run for run in runs], columns=COLUMNS)


def create_seeds(accuracy, **run):
    """Return three runs with the mean `accuracy` and a proportional spread, so differences vary by seed."""
    return [run | {"seed": seed, "accuracy": accuracy * (1 + (seed - 1) / 100)} for seed in range(3)]


def create_summary(study, runs, *datasets, predictions=None, failures=()):
    """Return the summary of `runs`, by default on the first of `datasets`. `study` is a name or a study's fields."""
    name, study = (study, CONFIG.studies[study]) if isinstance(study, str) else ("supervised", Study(**study))
    datasets = [CONFIG.known_datasets[dataset] if isinstance(dataset, str) else dataset for dataset in datasets]
    study = study.model_copy(update={"datasets": [dataset.name for dataset in datasets]})
    scores = create_scores(*({"study": name, "dataset": datasets[0].name} | run for run in runs))
    return Summary(name, study, datasets, scores, predictions or {}, Counter(failures))


def create_predictions(error_indices, row_count=2000):
    """Return two alternating classes, predicted correctly except at `error_indices`."""
    labels = np.arange(row_count) % 2
    return TextPredictions(np.arange(row_count), labels, labels ^ np.isin(np.arange(row_count), error_indices))


def score_predictions(predictions_by_model):
    """From a list of each model's predictions by seed, return the runs and the predictions by run id."""
    runs, predictions = [], {}
    for model, items in predictions_by_model.items():
        for seed, item in enumerate(items):
            scores = {m.column: compute_metric(m, item.labels, item.predicted)[0] for m in (ACCURACY, MACRO_F1)}
            runs.append(
                {"model": model, "seed": seed, "run": f"{model}{seed}", "test_rows": len(item.labels), **scores}
            )
            predictions[f"{model}{seed}"] = item
    return runs, predictions


def summarise_predictions(predictions_by_model, dataset="mr", **study):
    runs, predictions = score_predictions(predictions_by_model)
    return create_summary({"models": list(predictions_by_model), **study}, runs, dataset, predictions=predictions)
