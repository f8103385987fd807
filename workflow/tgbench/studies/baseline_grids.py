"""The grids of `tune_baselines`. Each has `BASELINE_TRIAL_COUNT` combinations, around the model's defaults."""

from typing import Any

BASELINE_TRIAL_COUNT = 6
BASELINE_GRIDS: dict[str, dict[str, list[Any]]] = {
    # One C in each trial: a longer list would be a second search, outside the budget.
    "tfidf-svm": {"c_values": [[0.03125], [0.125], [0.5], [2.0], [8.0], [32.0]]},
    "linear-probe": {"c": [0.1, 1.0, 3.0, 10.0, 30.0, 100.0]},
    "knn-smooth": {"neighbours": [5, 15, 30], "smoothing": [0.5, 0.8]},
    "fasttext": {"learning_rate": [0.002, 0.005, 0.02], "width": [50, 100]},
    "swem": {"learning_rate": [0.0002, 0.001, 0.005], "dropout": [0.2, 0.5]},
    "widemlp": {"learning_rate": [0.0003, 0.001, 0.003], "dropout": [0.2, 0.5]},
    "textcnn": {"learning_rate": [0.5, 1.0, 2.0], "dropout": [0.3, 0.5]},
    "textgcn": {"learning_rate": [0.005, 0.02, 0.05], "dropout": [0.2, 0.5]},
}
