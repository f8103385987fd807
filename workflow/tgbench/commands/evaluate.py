"""`tgbench evaluate`: the scores of a saved model on a labelled file."""

import json
import logging
from pathlib import Path

from tgbench.commands.console import print_table
from tgbench.corpus.cells import normalise_name
from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.user_dataset import read_user_file
from tgbench.toolkit.classifier import load
from tgbench.toolkit.evaluation.model_evaluation import evaluate
from tgbench.toolkit.evaluation.tables import build_evaluation_blocks, describe_evaluation
from tgbench.toolkit.tables.input_stream import spool_input
from tgbench.toolkit.tables.saved_columns import select_text_columns

log = logging.getLogger(__name__)


def evaluate_file(
    model_directory: Path,
    path: Path,
    *,
    text_columns: list[str] | None,
    label_column: str,
    read_options: ReadOptions,
    model_file: Path | None,
    device: str,
    keep_seen: bool,
    as_json: bool,
) -> None:
    """Print the scores of a saved model.

    Args:
        model_directory: The saved model.
        path: The labelled file or stream.
        text_columns: The columns to join into the text; None selects those that the model was trained on.
        label_column: The column of labels.
        read_options: The options for reading `path`.
        model_file: The source file of a custom model.
        device: Where the model runs.
        keep_seen: Passed to `evaluate`.
        as_json: Print one JSON object, instead of tables and sentences.
    """
    model = load(model_directory, device, model_file)
    with spool_input(path) as readable_path:
        columns = text_columns or select_text_columns(model, readable_path, read_options)
        rows, notes, _ = read_user_file(readable_path, columns, [label_column], read_options)
    if normalise_name(label_column) in map(normalise_name, columns):
        notes.append(f"The label column {label_column!r} is also a text column, so the model can read the label.")
    for note in notes:
        log.warning(note)
    texts, labels, _ = zip(*rows, strict=True)
    evaluation = evaluate(
        model,
        texts,
        labels,
        keep_seen=keep_seen,
        unlabelled=read_options.unlabelled,
        similar_labels=read_options.similar_labels,
    )
    if as_json:
        print(json.dumps(evaluation.to_dict(), indent=1))
        return
    for block in build_evaluation_blocks(evaluation):
        print(block.heading)
        print_table(block.header, block.rows)
    print("\n".join(describe_evaluation(evaluation, keep_seen)))
