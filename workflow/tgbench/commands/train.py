"""`tgbench train`: fitting one model on a user's file, and saving it."""

from pathlib import Path
from typing import Any

from tgbench.corpus.read_options import ReadOptions
from tgbench.toolkit import saved_model
from tgbench.toolkit.outputs import check_no_overlap, lock_output
from tgbench.toolkit.tables.labelled_file import list_input_paths, open_labelled_file


def train_model(
    path: Path,
    output_directory: Path,
    *,
    text_columns: list[str],
    label_column: str | None,
    read_options: ReadOptions,
    parameters: dict[str, Any],
    overwrite: bool,
    class_names_path: Path | None = None,
) -> None:
    """Fit a model, save it, and print its path.

    Args:
        path: The labelled file or stream.
        output_directory: The directory of the saved model.
        text_columns: The columns to join into the text.
        label_column: The column of labels, as for `open_labelled_file`.
        read_options: The options for reading `path`.
        parameters: The keyword arguments of `TextClassifier`, including `model`, `encoder` and `vectors`.
        overwrite: Whether a saved model in `output_directory` may be replaced.
        class_names_path: A file of class names or descriptions to learn from as well.
    """
    input_paths = list_input_paths(path, [parameters["model"]], [parameters["encoder"], parameters["vectors"]])
    input_paths += [class_names_path] if class_names_path else []
    check_no_overlap(saved_model.list_entries(output_directory), input_paths)
    with lock_output(output_directory):
        saved_model.check_output_directory(output_directory, overwrite)
        with open_labelled_file(path, text_columns, label_column, read_options, class_names_path) as file:
            # Imported late, so that an error in the file is reported quickly.
            from tgbench.models.common import registry
            from tgbench.toolkit.classifier import TextClassifier

            classifier = TextClassifier(**parameters)
            file.fit_classifier(classifier)
        classifier.save(output_directory, overwrite)
    encoder_note = f" Encoder: {classifier.encoder_}." if classifier.encoder_ else ""
    print(f"Saved {classifier.name_} in {output_directory}.{encoder_note}")
    if not registry.get_card(classifier.name_).labels_new_text:
        print(f"It labels only the texts of {path.name}: run `tgbench predict` on that file to label its blank rows.")
