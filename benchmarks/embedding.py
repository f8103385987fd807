"""Frozen embedding with all-MiniLM-L6-v2 against ONNX Runtime on the hub's exported files, and the cache's cost.

    python -m benchmarks.embedding [--rounds 2] [--threads 1 2]

All sides tokenise, encode and pool distinct texts, after loading and without the cache, with one batch on each thread.
They alternate, and each keeps its fastest round. Wall-clock ratios need an idle machine. The peer runs twice: in
sorted batches of 16 texts, and in sorted batches of at most 256 tokens, which have less padding and are its fastest.
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from unittest.mock import patch

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.data import SMALL_ENCODER, WORKSPACE, load_labelled_texts
from benchmarks.measure import measure_cpu_seconds
from tgbench.features.embedding_cache import SIZE_VARIABLE, EmbeddingCache
from tgbench.features.encoder import load_sentence_encoder
from tgbench.features.onnx_runtime import create_session
from tgbench.features.text_chunks import TEXT_CHUNK_SIZE
from tgbench.steps.resolution import resolve_encoder

PEER_REPOSITORY, PEER_COMMIT = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
PEER_FILES = {None: "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
PEER_BATCH_SIZE, TUNED_BATCH_TOKENS = 16, 256
MAX_TOKENS, EMBEDDING_DIM = 256, 384
TEXT_COUNTS = {"stackoverflow": 600, "ohsumed": 32}


class PeerEncoder:
    """ONNX Runtime on the exported file for `precision`, in batches sorted by length.

    A batch has `PEER_BATCH_SIZE` texts, or with `batch_tokens` as many as fit in that many padded tokens.
    """

    def __init__(self, precision: str | None, thread_count: int = 1, batch_tokens: int | None = None) -> None:
        model_path, tokeniser_path = (
            hf_hub_download(PEER_REPOSITORY, name, revision=PEER_COMMIT)
            for name in (PEER_FILES[precision], "tokenizer.json")
        )
        self.session, self.thread_count, self.batch_tokens = create_session(model_path), thread_count, batch_tokens
        self.tokeniser = Tokenizer.from_file(tokeniser_path)
        self.tokeniser.no_padding()
        self.tokeniser.enable_truncation(MAX_TOKENS)

    def embed(self, texts: list[str]) -> np.ndarray:
        sequences = [encoding.ids for encoding in self.tokeniser.encode_batch_fast(texts)]
        lengths = np.array(list(map(len, sequences)))
        order, batches = np.argsort(-lengths), []
        while len(order):
            size = max(1, self.batch_tokens // lengths[order[0]]) if self.batch_tokens else PEER_BATCH_SIZE
            batch, order = np.split(order, [size])
            batches.append(batch)
        sums = np.empty((len(texts), EMBEDDING_DIM), np.float32)

        def embed_batch(rows: np.ndarray) -> None:
            mask = np.arange(lengths[rows[0]]) < lengths[rows, None]
            ids = np.zeros(mask.shape, np.int64)
            ids[mask] = np.concatenate([sequences[row] for row in rows])
            inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}
            sums[rows] = (mask[:, None] @ self.session.run(None, inputs)[0])[:, 0]

        with ThreadPoolExecutor(self.thread_count) as pool:
            list(pool.map(embed_batch, batches))
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def time_sides(sides: dict[str, Callable], texts: list[str], round_count: int) -> tuple[dict, dict]:
    """Return each side's lowest [CPU seconds, wall-clock seconds], and its embeddings of `texts`."""
    times, embeddings = defaultdict(list), {}
    for embed in sides.values():
        embed(texts[:2])
    for _, (name, embed) in product(range(round_count), sides.items()):
        start = np.array([process_time(), perf_counter()])
        embeddings[name] = embed(texts)
        times[name].append([process_time(), perf_counter()] - start)
    return {name: np.min(rounds, axis=0) for name, rounds in times.items()}, embeddings


def print_ratios(thread_counts: list[int], round_count: int) -> None:
    directory = WORKSPACE.ensure_output(resolve_encoder(SMALL_ENCODER))
    corpora = {
        name: load_labelled_texts(name)["text"].drop_duplicates()[:count].tolist()
        for name, count in TEXT_COUNTS.items()
    }
    print("Each side: texts a CPU-second, our speed-up in CPU time and by the clock, mean cosine to the peer's float32")
    references = {}
    for precision, thread_count in product(PEER_FILES, thread_counts):
        torch.set_num_threads(thread_count)
        sides = {
            "batches of 16": PeerEncoder(precision, thread_count).embed,
            "256 tokens": PeerEncoder(precision, thread_count, TUNED_BATCH_TOKENS).embed,
            "ours": load_sentence_encoder(directory, MAX_TOKENS, precision=precision, use_cache=False).embed,
        }
        for name, texts in corpora.items():
            times, embeddings = time_sides(sides, texts, round_count)
            reference = references.setdefault(name, embeddings["batches of 16"])
            print(f"{precision or 'float32'}, {thread_count} thread(s), {len(texts)} texts of {name}")
            for side, seconds in times.items():
                cpu_ratio, wall_ratio = seconds / times["ours"]
                cosine = np.vecdot(embeddings[side], reference).mean()
                print(f"  {side:14}{len(texts) / seconds[0]:7.1f}{cpu_ratio:6.2f}×{wall_ratio:6.2f}×{cosine:8.4f}")


def print_cache_cost(row_count: int) -> None:
    """Print the CPU time of storing and of loading `row_count` random rows, in a temporary cache."""
    texts = [f"The text in row {row}" for row in range(row_count)]
    rows = np.random.default_rng(0).random((row_count, EMBEDDING_DIM + 2), np.float32)
    with TemporaryDirectory() as directory, patch.dict(os.environ, {"TGBENCH_CACHE": directory, SIZE_VARIABLE: ""}):
        cache, loaded = EmbeddingCache("key"), np.empty_like(rows)
        chunks = [slice(start, start + TEXT_CHUNK_SIZE) for start in range(0, row_count, TEXT_CHUNK_SIZE)]
        store_seconds = measure_cpu_seconds(lambda: [cache.store_rows(texts[chunk], rows[chunk]) for chunk in chunks])
        load_seconds = measure_cpu_seconds(lambda: cache.load_rows(texts, loaded))
        megabytes = sum(path.stat().st_size for path in Path(directory).rglob("*.safetensors")) / 1e6
    assert np.array_equal(loaded, rows)
    print(f"Cache of {row_count:,} rows: store {store_seconds:.2f} s, load {load_seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    print_ratios(options.threads, options.rounds)
    for cached_row_count in (20_000, 200_000):
        print_cache_cost(cached_row_count)
