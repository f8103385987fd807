"""The fit time and saved size of `tfidf-svm` and `knn-smooth` as the classes, and the rows with them, increase.

A class is an Ohsumed abstract, and its rows are consecutive passages of it. The passage after the training rows is the
test row. LSA vectors stand in for sentence embeddings, so times and sizes exclude the encoder.
"""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.data import load_labelled_texts
from benchmarks.measure import get_peak_gigabytes, measure_cpu_seconds, run_in_subprocess
from benchmarks.stand_ins import add_lsa_embeddings
from tgbench.corpus.cleaning import TOKENISERS
from tgbench.corpus.documents import Documents
from tgbench.models import knn_smooth, tfidf_svm
from tgbench.models.common.base import Task
from tgbench.models.common.sentences import SentenceModel
from tgbench.training.allocator import retain_freed_memory

MODELS = {"tfidf-svm": tfidf_svm, "knn-smooth": knn_smooth}
PASSAGE_WORD_COUNT = 20
# The default on a user's data.
SINGLE_FOLD_ABOVE = 200


def build_task(abstracts: list[list[str]], rows_per_class: int) -> tuple[Task, Documents]:
    """Return a task with a class for each of `abstracts`, and one test passage of each class, in order."""
    starts = range(0, (rows_per_class + 1) * PASSAGE_WORD_COUNT, PASSAGE_WORD_COUNT)
    words = [abstract[start : start + PASSAGE_WORD_COUNT] for start in starts for abstract in abstracts]
    positions, dependencies = [list(range(PASSAGE_WORD_COUNT))] * len(words), [[]] * len(words)
    documents = add_lsa_embeddings(Documents(list(map(" ".join, words)), words, positions, dependencies))
    labels, empty = np.tile(np.arange(len(abstracts)), rows_per_class), documents.take([])
    train = documents.take(range(len(labels)))
    task = Task(train, labels, empty, labels[:0], empty, empty, classes=len(abstracts), seed=0, encoder=Path())
    return task, documents.take(range(len(labels), len(documents)))


def measure_model(name: str, task: Task, test: Documents) -> str:
    """Return a table row."""
    model = MODELS[name].Classifier(MODELS[name].Settings(single_fold_above=SINGLE_FOLD_ABOVE))
    seconds = measure_cpu_seconds(lambda: model.fit(task))
    accuracy = 100 * (model.predict_proba(test).argmax(axis=1) == np.arange(task.classes)).mean()
    with tempfile.TemporaryDirectory() as directory, patch.object(SentenceModel, "save"):
        model.save(Path(directory))
        megabytes = sum(path.stat().st_size for path in Path(directory).iterdir()) / 1e6
    measurements = f"{seconds:.1f} | {megabytes:.1f} | {get_peak_gigabytes():.1f} | {accuracy:.1f}"
    return f"| {name} | {task.classes:,} | {len(task.labels):,} | {measurements} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--classes", type=int, nargs="+", default=[1000])
    parser.add_argument("--rows-per-class", type=int, default=5)
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    threadpool_limits(1)
    retain_freed_memory()
    min_word_count = (arguments.rows_per_class + 1) * PASSAGE_WORD_COUNT
    abstracts = map(TOKENISERS["paper"], load_labelled_texts("ohsumed")["text"].drop_duplicates())
    long_abstracts = [words for words in abstracts if len(words) >= min_word_count]
    if len(long_abstracts) < max(arguments.classes):
        parser.error(f"Only {len(long_abstracts)} abstracts have {min_word_count} words. Lower --classes.")
    print("| Model | Classes | Rows | Fit (s) | Saved (MB) | Peak (GB) | Accuracy |\n| --- |" + " ---: |" * 6)
    for class_count in arguments.classes:
        task, test = build_task(long_abstracts[:class_count], arguments.rows_per_class)
        for name in MODELS:
            print(run_in_subprocess(measure_model, name, task, test), flush=True)


if __name__ == "__main__":
    main()
