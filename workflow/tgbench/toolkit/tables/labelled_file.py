"""The file that `train`, `compare` and `suggest` learn from."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tgbench.corpus.cells import normalise_name
from tgbench.corpus.class_names import read_class_names
from tgbench.corpus.read_options import ReadOptions, TextColumns
from tgbench.corpus.readers import build_corpus_table
from tgbench.corpus.tables import Table, open_table
from tgbench.corpus.user_dataset import check_file_size, read_user_dataset
from tgbench.errors import InputError
from tgbench.toolkit.tables.input_stream import spool_input

if TYPE_CHECKING:
    from tgbench.toolkit.classifier import TextClassifier

DEFAULT_LABEL_COLUMN = "label"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledFile:
    """A user's file, the options that it was read with, and its rows as a corpus table."""

    path: Path
    text_columns: list[str]
    label_column: str
    """Empty if the file has none."""
    read_options: ReadOptions
    corpus: pd.DataFrame
    row_numbers: np.ndarray
    """int64 [rows of `corpus`]: the number that a spreadsheet shows for each."""
    class_names: dict[str, str] | None = None
    """A description for each label, which may be empty. `corpus` has no rows for them."""

    @property
    def texts(self) -> pd.Series:
        return self.corpus["text"]

    @property
    def labels(self) -> pd.Series:
        return self.corpus["label"]

    @property
    def unlabelled_texts(self) -> pd.Series:
        """The non-empty texts that have no label."""
        return self.texts[(self.labels == "") & (self.texts != "")]

    def open_table(self) -> Table:
        """Return the file's table. Its `column_indices` are the text columns, and then any label column."""
        return open_table(self.path, [*self.text_columns, *filter(None, [self.label_column])], self.read_options)

    def fit_classifier(self, classifier: "TextClassifier", embeddings: np.ndarray | None = None) -> None:
        """Fit `classifier` on every row, with optional precomputed `embeddings`, and record the columns."""
        if self.class_names:
            classifier.set_params(class_names=self.class_names)
        # The reader has already blanked the unlabelled rows, so a remaining -1 is a class.
        classifier.set_params(unlabelled="").fit(self.texts, self.labels, embeddings, self.row_numbers)
        table = self.open_table()
        # Another file with a header has these names, but a number would read its header as a row.
        names = [*self.text_columns, *filter(None, [self.label_column])]
        header_names = [table.header[index] for index in table.column_indices]
        if names[0].isdecimal() and all(name.strip() and table.header.count(name) == 1 for name in header_names):
            names = header_names
        text_names = names[: len(self.text_columns)]
        classifier.text_column_ = text_names if text_names[1:] else text_names[0]
        classifier.label_column_ = names[-1] if self.label_column else None


@contextmanager
def open_labelled_file(
    path: Path,
    text_columns: list[str],
    label_column: str | None,
    read_options: ReadOptions,
    class_names_path: Path | None = None,
    needs_classes: bool = True,
) -> Iterator[LabelledFile]:
    """Read and validate a file, and log its row and class counts.

    Args:
        path: The file, or a stream, whose temporary copy exists until the block ends.
        text_columns: The columns to join into the text.
        label_column: The column of labels. None is DEFAULT_LABEL_COLUMN, which may be absent if no labels are needed.
        read_options: The options for reading `path`.
        class_names_path: A file for `read_class_names`. With it, no labels are needed.
        needs_classes: Whether the labels and class names must have two classes together.
    """
    if label_column and Path(label_column).suffix and Path(label_column).is_file():
        raise InputError(
            f"--label names a column, but {label_column} is a file. Join the two with `paste {label_column} {path} > "
            "data.tsv`, and give its columns by number with --no-quotes. In a config, use the dataset key label_path."
        )
    class_names = None
    if class_names_path:
        with spool_input(class_names_path) as readable_path:
            class_names = read_class_names(readable_path)
    with spool_input(path) as readable_path:
        if label_column is None and (class_names or not needs_classes):
            label_column = _find_default_label_column(readable_path, text_columns, read_options)
        else:
            label_column = label_column or DEFAULT_LABEL_COLUMN
        columns: list[TextColumns] = [tuple(text_columns), *filter(None, [label_column])]
        dataset = read_user_dataset([readable_path], columns, read_options, class_names, 2 if needs_classes else 0)
        row_count = len(dataset.rows) - len(class_names or ())
        corpus, row_numbers = build_corpus_table(dataset.rows[:row_count]), np.array(dataset.row_numbers[:row_count])
        file = LabelledFile(readable_path, text_columns, label_column, read_options, corpus, row_numbers, class_names)
        labels = file.labels[file.labels != ""]
        log.info(
            f"{path.name}: {len(labels):,} labelled rows in {labels.nunique():,} classes, "
            f"and {len(file.unlabelled_texts):,} unlabelled."
            + (f" Class names: {len(class_names):,}." if class_names else "")
        )
        for note in dataset.notes:
            log.info(note)
        yield file


def _find_default_label_column(path: Path, text_columns: list[str], read_options: ReadOptions) -> str:
    """Return DEFAULT_LABEL_COLUMN if the file at `path` has it, and otherwise an empty string."""
    check_file_size(path)
    if DEFAULT_LABEL_COLUMN in map(normalise_name, open_table(path, text_columns, read_options).header):
        return DEFAULT_LABEL_COLUMN
    log.info(f"There is no column {DEFAULT_LABEL_COLUMN!r}. If another has labels, name it with --label.")
    return ""


def list_input_paths(path: Path, models: list[str], resources: list[str]) -> list[Path]:
    """Return `path`, with those of `models` and of the encoders or vectors in `resources` that may be local paths."""
    model_files = [model for model in models if model.endswith(".py")]
    return [path, *map(Path, model_files), *(Path(name) for name in resources if name != "auto")]
