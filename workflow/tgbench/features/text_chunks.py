"""Applying an encoder to any number of texts: each distinct text once, in chunks, with a progress bar."""

import logging
from collections.abc import Callable

import numpy as np
from tqdm import tqdm

# Large enough that batches of similar length are full.
TEXT_CHUNK_SIZE = 2048
log = logging.getLogger(__name__)


def embed_in_chunks(embed_chunk: Callable[[list[str]], np.ndarray], texts: list[str], column_count: int) -> np.ndarray:
    """Return float32 [texts, column_count], from `embed_chunk`, which gives one row for each text of a chunk."""
    row_by_text = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    distinct_texts = list(row_by_text)
    rows = np.empty((len(distinct_texts), column_count), np.float32)
    is_quiet = not (texts and log.isEnabledFor(logging.INFO))
    with tqdm(desc="Embedding", total=len(rows), unit=" texts", disable=is_quiet) as progress_bar:
        for start in range(0, len(rows), TEXT_CHUNK_SIZE):
            chunk = distinct_texts[start : start + TEXT_CHUNK_SIZE]
            rows[start : start + len(chunk)] = embed_chunk(chunk)
            progress_bar.update(len(chunk))
    return rows if len(rows) == len(texts) else rows[[row_by_text[text] for text in texts]]
