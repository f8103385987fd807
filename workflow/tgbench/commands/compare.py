"""`tgbench compare`: rank models on a file by cross-validation, save the best, and label the unlabelled rows."""

from pathlib import Path

from tgbench.commands.console import print_table
from tgbench.corpus.read_options import ReadOptions
from tgbench.errors import InputError
from tgbench.files import write_text
from tgbench.toolkit.comparison.directory import CONFIG_FILE, CONFIG_HEADER, copy_input_file, reserve_output_directory
from tgbench.toolkit.tables.input_stream import is_stream
from tgbench.toolkit.tables.labelled_file import list_input_paths, open_labelled_file


def compare_models(
    path: Path,
    output_directory: Path,
    *,
    text_columns: list[str],
    label_column: str | None,
    class_names_path: Path | None,
    read_options: ReadOptions,
    models: list[str],
    encoder: str,
    device: str,
    core_count: int | None,
    overwrite: bool,
    escape_formulas: bool,
) -> None:
    """Compare models, write the outputs, and print the ranking.

    With class names and too few labels to cross-validate, one model is fitted and none is ranked.

    Args:
        path: The labelled file or stream.
        output_directory: The directory for the report, the best model and the labelled rows.
        text_columns: The columns to join into the text.
        label_column: The column of labels, as for `open_labelled_file`.
        class_names_path: A file of class names or descriptions to learn from as well.
        read_options: The options for reading `path`.
        models: Names or source files; empty for the default set.
        encoder: A hub name, a directory or `auto`.
        device: Where the models run.
        core_count: The number of CPU cores to use; None uses all.
        overwrite: Whether a finished comparison in `output_directory` may be replaced.
        escape_formulas: Passed to `write_table`.
    """
    input_paths = list_input_paths(path, models, [encoder]) + ([class_names_path] if class_names_path else [])
    with (
        open_labelled_file(path, text_columns, label_column, read_options, class_names_path) as file,
        reserve_output_directory(output_directory, file, input_paths, overwrite),
    ):
        # Imported late, so that an error in the file is reported quickly.
        from tgbench.report.tables.ranking import build_ranking_block
        from tgbench.toolkit.classifier import TextClassifier
        from tgbench.toolkit.comparison.output import write_outputs, write_unranked_outputs
        from tgbench.toolkit.comparison.workflow import cross_validate_models, explain_unranked

        if file.class_names and (reason := explain_unranked(file)):
            if models[1:]:
                raise InputError(f"{reason} Give at most one --model, got {len(models)}.")
            write_text(output_directory / CONFIG_FILE, CONFIG_HEADER)
            model = TextClassifier(*models, encoder=encoder, device=device)
            messages = write_unranked_outputs(file, model, reason, output_directory, escape_formulas)
        else:
            file = copy_input_file(file, output_directory) if is_stream(path) else file
            summary, results = cross_validate_models(file, output_directory, models, encoder, device, core_count)
            messages = write_outputs(file, summary, results, escape_formulas)
            if block := build_ranking_block(summary):
                print_table(block.header, block.rows)
                print(block.caption)
    print("\n".join(messages))
