"""`tgbench suggest`: the rows of a file to label next."""

from contextlib import nullcontext
from pathlib import Path

from tgbench.corpus.read_options import ReadOptions
from tgbench.errors import InputError
from tgbench.toolkit.labelling.row_export import export_rows
from tgbench.toolkit.outputs import STANDARD_OUTPUT, check_no_overlap, lock_output
from tgbench.toolkit.tables.labelled_file import list_input_paths, open_labelled_file
from tgbench.toolkit.writers import check_output_path


def suggest_rows(
    path: Path,
    output_path: Path | None,
    *,
    count: int,
    text_columns: list[str],
    label_column: str | None,
    read_options: ReadOptions,
    encoder: str,
    seed: int,
    device: str,
    overwrite: bool,
    escape_formulas: bool,
) -> None:
    """Write the unlabelled rows that are most worth labelling, with their row numbers.

    Args:
        path: The input file or stream.
        output_path: The output file, or None for standard output.
        count: How many rows to write.
        text_columns: The columns to join into the text.
        label_column: The column of labels, as for `open_labelled_file`.
        read_options: The options for reading `path`.
        encoder: A hub name, a directory or `auto`.
        seed: Passed to `suggest`.
        device: Where the encoder runs.
        overwrite: Whether an existing `output_path` may be replaced.
        escape_formulas: Passed to `export_rows`.
    """
    check_no_overlap([output_path or STANDARD_OUTPUT], list_input_paths(path, [], [encoder]))
    with lock_output(output_path) if output_path else nullcontext():
        if output_path:
            check_output_path(output_path, overwrite)
        with open_labelled_file(path, text_columns, label_column, read_options, needs_classes=False) as file:
            # Imported late, so that an error in the file is reported quickly.
            from tgbench.toolkit.labelling.suggestion import suggest

            # The reader has already blanked the unlabelled rows, so a remaining -1 is a class.
            indices = suggest(
                file.texts, file.labels, count=count, encoder=encoder, unlabelled="", seed=seed, device=device
            )
            if not len(indices):
                raise InputError(
                    f"{path} has no row to suggest: each is empty, labelled, or a duplicate of a labelled one. "
                    "If a label marks the unlabelled rows, name it with --unlabelled."
                )
            export_rows(file, indices.tolist(), {}, output_path, escape_formulas)
