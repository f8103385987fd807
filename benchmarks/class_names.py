"""The accuracy of kNN-smooth from class names, on Banking77's intents: `python -m benchmarks.class_names`.

Each draw takes random intents and their texts. A third of those are tested on, and the others are the unlabelled pool.
"""

import numpy as np
import pandas as pd
import torch

from benchmarks.embedded_samples import Sample, create_documents, load_encoder, load_sample, predict_test_rows
from tgbench.corpus.class_names import parse_class_names
from tgbench.corpus.documents import Documents

DRAW_COUNTS = {15: 10, 77: 2}
"""By the number of intents."""
LABELS_PER_CLASS = 2


def measure_draw(sample: Sample, names: Documents, class_count: int, seed: int) -> dict[str, float]:
    """Return the accuracy in percent of each kind of supervision. `names` has a row for each class of `sample`."""
    rng = np.random.default_rng(seed)
    classes = np.sort(rng.permutation(len(sample.classes))[:class_count])
    rows = rng.permutation(np.flatnonzero(np.isin(sample.labels, classes)))
    documents = sample.documents.take(rows) + names.take(classes)
    labels = np.searchsorted(classes, np.append(sample.labels[rows], classes))
    test_count = len(rows) // 3

    def measure_accuracy(label_count: int, uses_names: bool) -> float:
        counts = [test_count, len(rows) - test_count - label_count, label_count, class_count]
        roles = np.repeat(["test", "unlabelled", "train", "train" if uses_names else "unused"], counts)
        predicted = predict_test_rows(documents, labels, roles, uses_names * class_count).argmax(axis=1)
        return 100 * np.mean(predicted == labels[:test_count])

    nearest_names = (documents.embeddings[:test_count] @ names.embeddings[classes].T).argmax(axis=1)
    return {
        "nearest name": 100 * np.mean(nearest_names == labels[:test_count]),
        "names": measure_accuracy(0, True),
        "labels": measure_accuracy(LABELS_PER_CLASS * class_count, False),
        "both": measure_accuracy(LABELS_PER_CLASS * class_count, True),
    }


def main() -> None:
    torch.set_num_threads(1)
    sample = load_sample("banking77")
    texts, _ = parse_class_names(sample.classes.tolist(), [])
    names = create_documents(texts, load_encoder().embed(texts))
    for class_count, draw_count in DRAW_COUNTS.items():
        table = pd.DataFrame([measure_draw(sample, names, class_count, seed) for seed in range(draw_count)])
        print(
            f"Accuracy (%) on {class_count} intents, {draw_count} draws; {LABELS_PER_CLASS * class_count} random labels"
        )
        print(table.agg(["mean", "min", "max"]).round(1).to_string())


if __name__ == "__main__":
    main()
