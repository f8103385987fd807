"""`tgbench predict`: a file's rows unchanged, each with a predicted label, a confidence and other columns."""

import logging
from contextlib import nullcontext
from pathlib import Path

from tgbench.corpus.read_options import ReadOptions
from tgbench.corpus.tables import open_table
from tgbench.toolkit import saved_model
from tgbench.toolkit.classifier import load
from tgbench.toolkit.outputs import STANDARD_OUTPUT, check_no_overlap, lock_output
from tgbench.toolkit.prediction.options import PredictionOptions
from tgbench.toolkit.tables.input_stream import spool_input
from tgbench.toolkit.tables.predicted_rows import predict_table
from tgbench.toolkit.tables.saved_columns import select_text_columns
from tgbench.toolkit.writers import check_output_path

log = logging.getLogger(__name__)


def predict_file(
    model_directory: Path,
    path: Path,
    output_path: Path | None,
    *,
    text_columns: list[str] | None,
    read_options: ReadOptions,
    options: PredictionOptions,
    model_file: Path | None,
    device: str,
    overwrite: bool,
    escape_formulas: bool,
) -> None:
    """Write the rows of a file with a saved model's predictions.

    Args:
        model_directory: The saved model.
        path: The input file or stream.
        output_path: The output file, or None for standard output.
        text_columns: The columns to join into the text; None selects those that the model was trained on.
        read_options: The options for reading `path`.
        options: The columns to add, and whether to use a student.
        model_file: The source file of a custom model.
        device: Where the model runs.
        overwrite: Whether an existing `output_path` may be replaced.
        escape_formulas: Passed to `write_table`.
    """
    input_paths = [path, *saved_model.list_entries(model_directory), *([model_file] if model_file else [])]
    check_no_overlap([output_path or STANDARD_OUTPUT], input_paths)
    with lock_output(output_path) if output_path else nullcontext():
        if output_path:
            check_output_path(output_path, overwrite)
        model = load(model_directory, device, model_file)
        predictor = model.create_predictor(options)
        with spool_input(path) as readable_path:
            columns = text_columns or select_text_columns(model, readable_path, read_options)
            table = open_table(readable_path, columns, read_options)
            for note in table.file.notes:
                log.warning(note)
            predict_table(model, predictor, table, output_path, escape_formulas)
