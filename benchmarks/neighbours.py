"""kNN-smooth on many real texts, and where approximate search becomes faster: `python -m benchmarks.neighbours`.

By default the texts are DBLP's titles, and LSA vectors stand in for their embeddings. With `--encode` they are drawn
from all published corpora, with the encoder's embeddings. Those take about an hour of one core unless they are cached.
"""

import argparse
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from time import process_time

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.data import load_run_inputs
from benchmarks.measure import get_peak_gigabytes
from benchmarks.stand_ins import add_lsa_embeddings
from tgbench.graphs.neighbours import find_nearest_points, search_inverted_file
from tgbench.models import knn_smooth
from tgbench.models.common.base import Task
from tgbench.training.allocator import retain_freed_memory

OTHER_DATASETS = ["agnews", "searchsnippets", "biomedical", "mr", "sms", "r52", "ohsumed", "stackoverflow", "banking77"]
POINT_COUNTS = (10_000, 50_000, 100_000)
QUERY_COUNT = 2000
NEIGHBOUR_COUNT = knn_smooth.Settings().neighbours + 1


def build_task(text_count: int, use_encoder: bool, rng: np.random.Generator) -> Task:
    """Return DBLP's few-label task, with unlabelled texts added up to `text_count` in all."""
    model_name = "knn-smooth" if use_encoder else "tfidf-svm"
    task = load_run_inputs("dblp", model_name, "few_label").task
    datasets = ["dblp", *OTHER_DATASETS] if use_encoder else ["dblp"]
    pool = reduce(add, (load_run_inputs(name, model_name).documents for name in datasets))
    labelled_count = len(task.train)
    documents = task.train + pool.take(rng.permutation(len(pool))[: text_count - labelled_count])
    documents = documents if use_encoder else add_lsa_embeddings(documents)
    train, unlabelled = documents.take(range(labelled_count)), documents.take(range(labelled_count, len(documents)))
    return replace(task, train=train, unlabelled=unlabelled, test=documents.take([]), encoder=Path())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--texts", type=int, default=30_000)
    parser.add_argument("--encode", action="store_true")
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    threadpool_limits(1)
    retain_freed_memory()
    rng = np.random.default_rng(0)
    task = build_task(arguments.texts, arguments.encode, rng)
    model, start = knn_smooth.Classifier(knn_smooth.Settings()), process_time()
    model.fit(task)
    text_count = len(task.train) + len(task.unlabelled)
    print(f"{text_count:,} texts: fitted in {process_time() - start:.0f} s, {get_peak_gigabytes():.1f} GB")

    print("   Points   Exact (s)   Approximate (s)   Recall")
    for point_count in [*(count for count in POINT_COUNTS if count < len(model.x)), len(model.x)]:
        points = model.x[rng.permutation(len(model.x))[:point_count]]
        start = process_time()
        exact = find_nearest_points(points, points[:QUERY_COUNT], NEIGHBOUR_COUNT)[1]
        exact_end = process_time()
        approximate = search_inverted_file(points, NEIGHBOUR_COUNT)[1][:QUERY_COUNT]
        # Without the point itself, which either search finds.
        recall = (exact[:, 1:, None] == approximate[:, None]).any(axis=2).mean()
        exact_seconds = (exact_end - start) * point_count / QUERY_COUNT
        print(f"{point_count:9,} {exact_seconds:11.1f} {process_time() - exact_end:17.1f} {recall:8.3f}")


if __name__ == "__main__":
    main()
