"""The embeddings that all of a user's workflows and classifiers share, by the digests of their texts.

A segment is an immutable file named KEY-CHECKSUM.safetensors, which holds the digests and rows of one chunk of texts.
It appears by an atomic rename, so no process needs a lock, and the directory may be deleted at any time.
"""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from time import perf_counter, process_time

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from tgbench.errors import InputError
from tgbench.features.text_chunks import embed_in_chunks
from tgbench.files import get_cache_directory

# The revision of the step `Embeddings`, which a test keeps equal. It invalidates the cached rows.
EMBEDDING_REVISION = 2
SIZE_VARIABLE, DEFAULT_MEGABYTES = "TGBENCH_EMBEDDING_CACHE_MB", 2000
DIGEST_BYTES = 16
# Only these files are evicted, since TGBENCH_CACHE may name a directory that holds others.
SEGMENT_PATTERN = f"*-{'[0-9a-f]' * 2 * DIGEST_BYTES}.safetensors"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TimedEmbeddings:
    """Embeddings and the cost of computing them, whether that was now or before they were cached.

    Attributes:
        embeddings: float32 [texts, embedding_dim].
        seconds: The wall-clock time.
        cpu_seconds: The process time, or None on a GPU.
    """

    embeddings: np.ndarray
    seconds: float
    cpu_seconds: float | None


class EmbeddingCache:
    """A least-recently-used cache of float32 rows. A file that cannot be read or written is a cache miss.

    Args:
        key: A digest of everything but the text that determines a row.
    """

    def __init__(self, key: str) -> None:
        self.key, self.directory, self.max_bytes = key, get_cache_directory() / "embeddings", read_size_limit()

    def embed_texts(
        self, embed_chunk: Callable[[list[str]], np.ndarray], texts: list[str], embedding_dim: int, store: bool
    ) -> TimedEmbeddings:
        """Apply `embed_chunk` to those of `texts` that are missing. With `store`, each finished chunk is cached."""
        row_by_text = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        distinct_texts = list(row_by_text)
        # A cached row ends with its share, by text length, of the wall-clock time and of the process time.
        rows = np.empty((len(distinct_texts), embedding_dim + 2), np.float32)
        missing_indices = self.load_rows(distinct_texts, rows)

        def compute_rows(chunk: list[str]) -> np.ndarray:
            start, cpu_start = perf_counter(), process_time()
            embeddings = embed_chunk(chunk)
            times = perf_counter() - start, process_time() - cpu_start
            lengths = np.array([len(text) + 1 for text in chunk])
            chunk_rows = np.hstack([embeddings, np.outer(lengths / lengths.sum(), times)], dtype=np.float32)
            if store:
                self.store_rows(chunk, chunk_rows)
            return chunk_rows

        missing_texts = [distinct_texts[index] for index in missing_indices]
        rows[missing_indices] = embed_in_chunks(compute_rows, missing_texts, rows.shape[1])
        seconds, cpu_seconds = rows[:, embedding_dim:].sum(axis=0, dtype=np.float64).tolist()
        return TimedEmbeddings(rows[[row_by_text[text] for text in texts], :embedding_dim], seconds, cpu_seconds)

    def load_rows(self, texts: list[str], rows: np.ndarray) -> np.ndarray:
        """Copy the cached rows of the distinct `texts` into `rows` [texts, columns]. Return the missing indices."""
        missing_indices = {_digest(text.encode()): index for index, text in enumerate(texts)}
        for path in self.directory.glob(f"{self.key}-*.safetensors") if self.max_bytes else []:
            if not missing_indices:
                break
            # Another process may have evicted the segment.
            with suppress(OSError):
                try:
                    self._copy_rows(path, missing_indices, rows)
                except (SafetensorError, ValueError):
                    path.unlink()
        return np.fromiter(missing_indices.values(), np.intp)

    def _copy_rows(self, path: Path, missing_indices: dict[bytes, int], rows: np.ndarray) -> None:
        """Copy the rows that the segment `path` has into `rows`, and remove them from `missing_indices`."""
        with safe_open(path, "numpy") as segment:
            if segment.get_slice("digests").get_dtype() != "U8":
                raise ValueError(f"The digests of {path} are not bytes.")
            if missing_indices.keys().isdisjoint(_split_digests(segment.get_tensor("digests"))):
                return
        content = path.read_bytes()
        if path != self._get_segment_path(content):
            raise ValueError(f"Checksum mismatch for {path}.")
        arrays = load(content)
        for digest, row in zip(_split_digests(arrays["digests"]), arrays["rows"], strict=True):
            if digest in missing_indices:
                rows[missing_indices.pop(digest)] = row
        os.utime(path)

    def store_rows(self, texts: list[str], rows: np.ndarray) -> None:
        """Store `rows` [texts, columns] as a new segment, and evict the oldest segments beyond the size limit."""
        digests = np.frombuffer(b"".join(_digest(text.encode()) for text in texts), np.uint8)
        content = save({"digests": digests, "rows": np.ascontiguousarray(rows, np.float32)})
        if len(content) > self.max_bytes:
            return
        try:
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._evict_segments(self.max_bytes - len(content))
            path = self._get_segment_path(content)
            # The file's mode is 0600. After a kill it is evicted like a segment.
            with NamedTemporaryFile(dir=self.directory, suffix=path.name, delete_on_close=False) as file:
                file.write(content)
                file.close()
                Path(file.name).replace(path)
        except OSError as error:
            log.warning("Cannot write the embedding cache %s: %s.", self.directory, error.strerror)
            self.max_bytes = 0

    def _evict_segments(self, max_bytes: int) -> None:
        segments = []
        for path in self.directory.glob(SEGMENT_PATTERN):
            with suppress(FileNotFoundError):
                status = path.stat()
                segments.append((status.st_mtime_ns, status.st_size, path))
        total_bytes = 0
        for _, size, path in sorted(segments, reverse=True):
            total_bytes += size
            if total_bytes > max_bytes:
                path.unlink(missing_ok=True)

    def _get_segment_path(self, content: bytes) -> Path:
        return self.directory / f"{self.key}-{_digest(content).hex()}.safetensors"


def read_size_limit() -> int:
    """Return the cache's maximum size in bytes, from `SIZE_VARIABLE`. With 0 the cache is neither read nor written."""
    value = os.environ.get(SIZE_VARIABLE) or str(DEFAULT_MEGABYTES)
    if not value.isdecimal():
        raise InputError(f"{SIZE_VARIABLE} must be a whole number of megabytes, or 0 for no cache, got {value!r}.")
    return int(value) * 1_000_000


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:DIGEST_BYTES]


def _split_digests(digests: np.ndarray) -> list[bytes]:
    return digests.reshape(-1).view(f"V{DIGEST_BYTES}").tolist()
