"""Cleaning, vector loading and each graph builder, on DBLP's titles and on ten times as many.

python -m benchmarks.preparation [--texts 4000]
"""

import argparse
import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks.data import load_labelled_texts
from benchmarks.measure import get_peak_gigabytes, measure_cpu_seconds, run_in_subprocess
from tgbench.corpus.cleaning import TOKENISERS, WordFilter
from tgbench.features.augmentation import augment_texts
from tgbench.features.vector_sources import read_text_vectors
from tgbench.features.vocabulary import build_vocabulary
from tgbench.graphs.context import ContextGraph
from tgbench.graphs.phrases import find_phrases
from tgbench.graphs.relations import build_relation_graph
from tgbench.graphs.smoothing import build_adjacency, find_edges_among
from tgbench.graphs.sparsify import link_most_similar_rows, select_top_edges
from tgbench.graphs.topics import find_topics
from tgbench.graphs.window import build_window_adjacency
from tgbench.graphs.word_document import (
    TokenisedCorpus,
    build_corpus_adjacency,
    compute_positive_pmi,
    compute_tf_idf,
    count_terms,
)

STAGES: dict[str, Callable[[], object]] = {}


def create_stages(texts: list[str], directory: Path) -> dict[str, Callable[[], object]]:
    words = list(map(TOKENISERS["paper"], texts))
    vocabulary = build_vocabulary(words)
    tokens = TokenisedCorpus.from_texts(words, vocabulary)
    counts, pmi = count_terms(tokens), compute_positive_pmi(tokens, 20)
    pairs = np.array([(vocabulary[left], vocabulary[right]) for text in words for left, right in pairwise(text)])
    projection = np.random.default_rng(0).normal(size=(len(vocabulary), 384))
    points = normalize(compute_tf_idf(counts) @ projection).astype(np.float32)
    mask = torch.arange(32) < torch.tensor([len(text) for text in words])[:, None]
    positions = torch.arange(32).expand_as(mask)
    vectors_path = directory / "vectors.txt"
    np.savetxt(vectors_path, np.c_[np.arange(len(texts)), points[:, :300]], ["w%d"] + ["%.5f"] * 300)
    return {
        "The papers' tokeniser": lambda: list(map(TOKENISERS["paper"], texts)),
        "The Unicode tokeniser": lambda: list(map(TOKENISERS["unicode"], texts)),
        "Dropping rare words": lambda: WordFilter.fit(words, 5, []).apply(words),
        "Augmentation, without synonyms": lambda: augment_texts(texts, lambda word: (), 0),
        "Reading as many word vectors": lambda: read_text_vectors(vectors_path),
        "Window graphs": lambda: [
            build_window_adjacency(*batch, 4) for batch in zip(positions.split(32), mask.split(32), strict=True)
        ],
        "TF-IDF and PMI graph": lambda: build_corpus_adjacency(
            compute_tf_idf(count_terms(tokens)), compute_positive_pmi(tokens, 20)
        ),
        "Graph of word relations": lambda: build_relation_graph([pairs], counts),
        "Top-k word edges": lambda: select_top_edges(pmi, 20),
        "Phrases": lambda: find_phrases(tokens, np.ones(len(vocabulary), bool), 3, 3.0),
        "Topics": lambda: find_topics(counts, 12, 20, 0),
        "Neighbours by TF-IDF": lambda: link_most_similar_rows(compute_tf_idf(counts), 5),
        "Neighbours by embedding": lambda: build_adjacency(find_edges_among(points, 15)),
        "Context graph": lambda: ContextGraph(torch.from_numpy(points), torch.from_numpy(points), 3, 0.5),
    }


def measure_stage(stage: str) -> tuple[float, float]:
    initial_peak = get_peak_gigabytes()
    return measure_cpu_seconds(STAGES[stage]), get_peak_gigabytes() - initial_peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--texts", type=int, default=1000, help="The smaller size.")
    text_count = parser.parse_args().texts
    sizes = text_count, 10 * text_count

    torch.set_num_threads(1)
    threadpool_limits(1)
    texts, measurements = load_labelled_texts("dblp")["text"].tolist(), []
    for size in sizes:
        with tempfile.TemporaryDirectory() as directory:
            STAGES.update(create_stages(texts[:size], Path(directory)))
            measurements.append([run_in_subprocess(measure_stage, stage) for stage in STAGES])
    print(f"| Stage | {sizes[0]:,} texts (s) | {sizes[1]:,} texts (s) | Further memory (GB) |\n| --- |" + " ---: |" * 3)
    for stage, (small, _), (large, memory) in zip(STAGES, *measurements, strict=True):
        print(f"| {stage} | {small:.2f} | {large:.2f} | {memory:.2f} |")


if __name__ == "__main__":
    main()
