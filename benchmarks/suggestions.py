"""The accuracy of labels on suggested rows, against random rows: `python -m benchmarks.suggestions [DRAW_COUNT]`.

Each draw has a pool of unlabelled texts and other texts to test on. `suggest` selects four batches, each after the
last was labelled. kNN-smooth is fitted on the pool with the labels so far.
"""

import sys

import numpy as np
import pandas as pd
import torch

from benchmarks.embedded_samples import SAMPLE_SIZES, Sample, load_sample, predict_test_rows
from tgbench.toolkit.labelling.suggestion import suggest

TEST_ROW_COUNT = 1000
# The pool's size and a batch's. Banking77 has 77 classes.
DEFAULT_SIZES, SIZES = (2000, 50), {"banking77": (3000, 100)}
SUGGESTED_BATCH_COUNTS, RANDOM_BATCH_COUNTS = (1, 2, 4), (1, 2, 4, 8)


def measure_draw(sample: Sample, pool_size: int, batch_size: int, seed: int) -> dict[tuple[str, int], float]:
    """Return the accuracy in percent for each method and number of batches."""
    rows = np.random.default_rng(seed).permutation(np.arange(len(sample.labels))[-4000:])[: pool_size + TEST_ROW_COUNT]
    documents, labels = sample.documents.take(rows), sample.labels[rows]
    pool = documents.take(range(pool_size))

    def measure_accuracy(is_labelled: np.ndarray) -> float:
        roles = np.append(np.where(is_labelled, "train", "unlabelled"), ["test"] * TEST_ROW_COUNT)
        return 100 * np.mean(predict_test_rows(documents, labels, roles).argmax(axis=1) == labels[pool_size:])

    accuracies = {
        ("random", count): measure_accuracy(np.arange(pool_size) < count * batch_size) for count in RANDOM_BATCH_COUNTS
    }
    known_labels = np.full(pool_size, -1)
    for count in range(1, max(SUGGESTED_BATCH_COUNTS) + 1):
        batch = suggest(pool.texts, known_labels, count=batch_size, embeddings=pool.embeddings, unlabelled=-1)
        known_labels[batch] = labels[batch]
        if count in SUGGESTED_BATCH_COUNTS:
            accuracies["suggested", count] = measure_accuracy(known_labels >= 0)
    return accuracies


def main(draw_count: int = 2) -> None:
    torch.set_num_threads(1)
    records = {}
    for dataset in SAMPLE_SIZES:
        sample = load_sample(dataset)
        for seed in range(draw_count):
            records[dataset, seed] = measure_draw(sample, *SIZES.get(dataset, DEFAULT_SIZES), seed)
    table = pd.DataFrame(records.values(), pd.MultiIndex.from_tuples(records))
    table.columns = pd.MultiIndex.from_tuples(table.columns)
    means, draw_means = table.groupby(level=0, sort=False).mean(), table.groupby(level=1).mean()
    print(f"Accuracy (%) by method and number of batches, over {draw_count} draws")
    print(pd.concat([means, means.mean().to_frame("mean").T]).round(1).to_string())
    for count in SUGGESTED_BATCH_COUNTS:
        gaps = [draw_means["suggested", count] - draw_means["random", factor * count] for factor in (1, 2)]
        same, double = (f"{gap.mean():+.1f} (standard error {gap.sem():.1f})" for gap in gaps)
        print(f"{count} suggested batches: {same} against as many random rows, {double} against twice as many")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
