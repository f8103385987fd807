"""Finding flipped labels, against cleanlab if it is installed: `python -m benchmarks.label_issues [FLIPPED_SHARE]`.

Both get the same probabilities, from five-fold cross-validation of kNN-smooth on the noisy labels. A label is flipped
to a random other class, or systematically to the class with the nearest mean embedding. A label that was already wrong
in the corpus counts as right.
"""

import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import normalize

from benchmarks.embedded_samples import SAMPLE_SIZES, load_sample, predict_test_rows
from tgbench.corpus.documents import Documents
from tgbench.toolkit.labelling.label_issues import find_label_issues

DEFAULT_ROW_COUNT, ROW_COUNTS = 1000, {"banking77": 2000}
FOLD_COUNT = 5


def flip_labels(labels: np.ndarray, embeddings: np.ndarray, noise: str, share: float) -> np.ndarray:
    rng, class_count = np.random.default_rng(1), labels.max() + 1
    if noise == "random":
        wrong_labels = (labels + rng.integers(1, class_count, len(labels))) % class_count
    else:
        means = normalize(np.eye(class_count)[labels].T @ (embeddings - embeddings.mean(axis=0)))
        wrong_labels = (means @ means.T - 3 * np.eye(class_count)).argmax(axis=1)[labels]
    return np.where(rng.permutation(len(labels)) < share * len(labels), wrong_labels, labels)


def predict_out_of_fold(documents: Documents, labels: np.ndarray) -> np.ndarray:
    folds = np.argsort(np.argsort(labels, kind="stable")) % FOLD_COUNT
    probabilities = np.empty((len(labels), labels.max() + 1))
    for fold in range(FOLD_COUNT):
        probabilities[folds == fold] = predict_test_rows(documents, labels, np.where(folds == fold, "test", "train"))
    return probabilities


def flag_rows(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """Return each method's mask of doubtful labels."""
    masks = {"tgbench": np.isin(np.arange(len(labels)), find_label_issues(labels, probabilities).index)}
    if find_spec("cleanlab"):
        from cleanlab.filter import find_label_issues as find_with_cleanlab

        masks["cleanlab"] = find_with_cleanlab(labels, probabilities, n_jobs=1)
    return masks


def main(share: float = 0.1) -> None:
    torch.set_num_threads(1)
    records = []
    for dataset in SAMPLE_SIZES:
        sample = load_sample(dataset)
        rows = np.arange(len(sample.labels))[-ROW_COUNTS.get(dataset, DEFAULT_ROW_COUNT) :]
        documents, true_labels = sample.documents.take(rows), sample.labels[rows]
        for noise in ["random", "systematic"] if share and len(sample.classes) > 2 else ["random"]:
            labels = flip_labels(true_labels, documents.embeddings, noise, share)
            for method, mask in flag_rows(labels, predict_out_of_fold(documents, labels)).items():
                scores = precision_recall_fscore_support(labels != true_labels, mask, average="binary", zero_division=0)
                records.append((noise, dataset, method, *(100 * np.array([mask.mean(), *scores[:3]]))))
    table = pd.DataFrame(records, columns=["noise", "dataset", "method", "flagged", "precision", "recall", "f1"])
    print(f"In percent, with {share:.0%} of the labels flipped")
    print(table.pivot(index=["noise", "dataset"], columns="method").round(1).to_string())
    print(table.groupby(["noise", "method"]).mean(numeric_only=True).round(1).to_string())


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
