"""The CPU time of the commands around labelling, without an encoder: `python -m benchmarks.labelling`.

Texts, embeddings and probabilities are synthetic. The evaluated model is `tfidf-svm`.
"""

import io
from contextlib import chdir, redirect_stdout
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

import tgbench
from benchmarks.measure import get_peak_gigabytes, measure_cpu_seconds
from tgbench.cli import app

ROW_COUNTS = (50_000, 200_000)
CLASS_COUNT, WORDS_PER_CLASS, TEXT_LENGTH, EMBEDDING_DIM = 20, 500, 12, 384
LABEL_COUNT = 1000
COMMANDS = (
    "suggest pool.csv --count 100 --out batch.csv",
    "merge-labels pool.csv batch.csv --out merged.csv",
    "evaluate model labelled.csv",
)


def create_rows(row_count: int, rng: np.random.Generator) -> pd.DataFrame:
    labels = rng.integers(CLASS_COUNT, size=row_count)
    word_ids = labels[:, None] * WORDS_PER_CLASS + rng.integers(2 * WORDS_PER_CLASS, size=(row_count, TEXT_LENGTH))
    # Words with digits would be taken for identifiers.
    words = np.array(
        ["".join(chr(ord("a") + int(digit)) for digit in str(index)) for index in range(word_ids.max() + 1)]
    )
    return pd.DataFrame({"text": list(map(" ".join, words[word_ids].tolist())), "label": labels.astype(str)})


def run_command(command: str) -> None:
    with redirect_stdout(io.StringIO()):
        app(command.split(), standalone_mode=False)


def measure_commands(row_count: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    rows = create_rows(row_count, rng)
    rows.to_csv("labelled.csv", index=False)
    rows.assign(label=rows["label"][:LABEL_COUNT]).to_csv("pool.csv", index=False)
    tgbench.TextClassifier("tfidf-svm").fit(rows["text"][:LABEL_COUNT], rows["label"][:LABEL_COUNT]).save("model")

    def embed_texts(texts: list[str], *_: str) -> np.ndarray:
        return rng.standard_normal((len(texts), EMBEDDING_DIM), np.float32)

    with patch("tgbench.toolkit.labelling.suggestion._embed_texts", embed_texts):
        seconds = {command.split()[0]: measure_cpu_seconds(partial(run_command, command)) for command in COMMANDS}
    labels = rows["label"].astype(int)
    probabilities = softmax(3 * np.eye(CLASS_COUNT)[labels] + rng.normal(size=(row_count, CLASS_COUNT)), axis=1)
    seconds["label issues"] = measure_cpu_seconds(partial(tgbench.find_label_issues, labels, probabilities))
    return seconds


def main() -> None:
    torch.set_num_threads(1)
    for row_count in ROW_COUNTS:
        with TemporaryDirectory() as directory, chdir(directory):
            timings = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in measure_commands(row_count).items())
        print(f"{row_count:,} rows: {timings}; peak {get_peak_gigabytes():.1f} GB")


if __name__ == "__main__":
    main()
