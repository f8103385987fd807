"""`predict --fast` against ONNX Runtime's int8 encoding alone, both with all-MiniLM-L6-v2 on one thread.

    python -m benchmarks.fast_prediction [--dataset stackoverflow] [--labels 10] [--rows 20000]

kNN-smooth is trained on a few labels and a small pool, and labels the rest of the corpus. Our time is that of the
command after its imports: loading the model, reading the file twice, training the student, predicting, measuring the
agreement, and writing. The peer only embeds, on a sample before and after ours, and keeps its faster round.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import pandas as pd
from threadpoolctl import threadpool_limits

import tgbench
from benchmarks.data import SMALL_ENCODER, load_labelled_texts
from benchmarks.embedding import PeerEncoder
from benchmarks.measure import measure_cpu_seconds
from tgbench.commands.predict import predict_file
from tgbench.corpus.read_options import ReadOptions
from tgbench.toolkit.prediction.options import PredictionOptions

POOL_SIZE, PEER_ROW_COUNT = 1000, 1500


def run_predict(directory: Path, rows: pd.DataFrame, fast: bool) -> tuple[pd.DataFrame, float]:
    """Return the command's output for `rows` with the model in `directory`, and its rows per CPU second."""
    rows.to_csv(directory / "input.csv", index=False)
    start = process_time()
    predict_file(
        directory / "model",
        directory / "input.csv",
        directory / "output.csv",
        text_columns=None,
        read_options=ReadOptions(),
        options=PredictionOptions(fast=fast),
        model_file=None,
        device="cpu",
        overwrite=True,
        escape_formulas=False,
    )
    rate = len(rows) / (process_time() - start)
    return pd.read_csv(directory / "output.csv", dtype=str), rate


def print_comparison(dataset: str, labels_per_class: int, row_count: int, checked_row_count: int) -> None:
    corpus = load_labelled_texts(dataset)
    is_labelled = corpus.groupby("label").cumcount() < labels_per_class
    is_training = is_labelled | ((~is_labelled).cumsum() <= POOL_SIZE)
    model = tgbench.TextClassifier(encoder=SMALL_ENCODER, device="cpu")
    model.fit(corpus["text"][is_training], corpus["label"].where(is_labelled)[is_training])
    rows = corpus[~is_training][:row_count]
    embed_sample = partial(PeerEncoder("int8").embed, rows["text"][:PEER_ROW_COUNT].tolist())
    with TemporaryDirectory() as directory:
        model.save(Path(directory, "model"))
        peer_seconds = measure_cpu_seconds(embed_sample)
        fast, fast_rate = run_predict(Path(directory), rows, fast=True)
        peer_rate = PEER_ROW_COUNT / min(peer_seconds, measure_cpu_seconds(embed_sample))
        full, full_rate = run_predict(Path(directory), rows[:checked_row_count], fast=False)
    print(f"{dataset}, {labels_per_class} labels a class, {len(rows):,} rows. Rows per CPU second:")
    print(f"  ONNX Runtime int8 {peer_rate:.0f}, predict {full_rate:.0f}, predict --fast {fast_rate:.0f}")
    print(f"  --fast is {fast_rate / peer_rate:.2f}× the peer, and {fast_rate / full_rate:.2f}× predict")
    fast = fast[: len(full)]
    full_accuracy, fast_accuracy = ((table["predicted"] == table["label"]).mean() for table in (full, fast))
    print(f"On the first {len(full):,} rows: accuracy {full_accuracy:.1%}, with --fast {fast_accuracy:.1%}")
    for column in ("predicted", "out_of_scope"):
        print(f"  agreement on {column}: {(fast[column] == full[column]).mean():.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="stackoverflow")
    parser.add_argument("--labels", type=int, default=10, help="for each class")
    parser.add_argument("--rows", type=int, default=20_000, help="the most to predict")
    parser.add_argument("--checked-rows", type=int, default=3000, help="on which the full model runs too")
    options = parser.parse_args()
    with threadpool_limits(1):
        print_comparison(options.dataset, options.labels, options.rows, options.checked_rows)
