"""Writing the rows of a user's table with the columns of a model's predictions."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import count, product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from tgbench.corpus.cells import normalise_name
from tgbench.corpus.huggingface_labels import copy_feature, get_class_names
from tgbench.corpus.row_values import join_text
from tgbench.corpus.tables import Table
from tgbench.toolkit.classifier import TextClassifier
from tgbench.toolkit.prediction.columns import Predictions
from tgbench.toolkit.prediction.predictor import Predictor
from tgbench.toolkit.tables.labelled_file import DEFAULT_LABEL_COLUMN
from tgbench.toolkit.tables.saved_columns import find_label_column
from tgbench.toolkit.tables.table_copy import read_schema, select_dialect
from tgbench.toolkit.writers import write_table

Prediction = tuple[Any, float] | tuple[None, None]
Batch = list[tuple[str, list[Any]]]
"""Each row's location, for error messages, and its cells."""

NO_PREDICTION = (None, None)
BASIC_COLUMNS = pa.schema({"predicted": pa.string(), "confidence": pa.float64()})
TYPED_SUFFIXES = (".jsonl", ".json", ".parquet", ".xlsx")
BATCH_SIZE, MAX_BATCH_CHARACTER_COUNT = 2048, 4_000_000
log = logging.getLogger(__name__)


def predict_texts(
    model: TextClassifier, texts: list[str], embeddings: np.ndarray | None = None
) -> dict[str, Prediction]:
    """Return the label and confidence that `model` gives each of `texts`, with optional precomputed `embeddings`."""
    predictions = Predictions.from_probabilities(model.predict_proba(texts, embeddings))
    labels = model.classes_[predictions.select_classes(None)]
    return dict(zip(texts, zip(labels.tolist(), predictions.confidences.tolist(), strict=True), strict=True))


def write_predictions(
    table: Table,
    predict_batch: Callable[[Batch], Sequence[Sequence[Any]]],
    model: TextClassifier,
    output_path: Path | None,
    escape_formulas: bool,
    added_columns: pa.Schema = BASIC_COLUMNS,
) -> None:
    """Write `table` with the prediction columns appended, in its own dialect if `output_path` has the same suffix.

    Args:
        table: The input rows.
        predict_batch: Returns the cells of `added_columns` for each row of a batch.
        model: The classifier. Its classes are written in the type of its label column, if `table` has that.
        output_path: The output file, or None for standard output.
        escape_formulas: Passed to `write_table`.
        added_columns: The names and types of the new columns. All get a suffix if `table` has one of the names.
    """
    classes, suffix = model.classes_.tolist(), output_path.suffix.lower() if output_path else ""
    label_column = find_label_column(table, model.label_column_ or DEFAULT_LABEL_COLUMN, classes, suffix)
    label_cells, label_type = (label_column.cells, label_column.data_type) if label_column else ({}, pa.string())
    schema = _build_schema(table, added_columns)
    label_indices = [
        len(table.header) + index
        for index, name in enumerate(added_columns.names)
        if name.endswith(("predicted", "label"))
    ]
    for index in label_indices:
        schema = schema.set(index, schema.field(index).with_type(label_type))
    if label_column and get_class_names(schema, label_column.index):
        schema = copy_feature(schema, label_column.index, (schema.names[index] for index in label_indices))

    def generate_batches() -> Iterator[list[list[Any]]]:
        with tqdm(desc="Labelling", unit=" rows", delay=5) as progress_bar:
            for batch in _read_batches(table):
                rows = [[*row, *prediction] for (_, row), prediction in zip(batch, predict_batch(batch), strict=True)]
                for row, index in product(rows, label_indices):
                    row[index] = label_cells.get(row[index], row[index])
                yield rows
                progress_bar.update(len(batch))

    dialect = select_dialect(table, output_path, map(str, classes))
    write_table(output_path, schema, generate_batches(), dialect, escape_formulas)


def predict_table(
    model: TextClassifier, predictor: Predictor, table: Table, output_path: Path | None, escape_formulas: bool
) -> None:
    """Write `table` with the columns that `predictor` gives its texts. See `write_predictions` for the arguments."""
    empty_count = 0
    has_types = output_path is not None and output_path.suffix.lower() in TYPED_SUFFIXES

    def get_texts(batch: Batch) -> list[str]:
        return [join_text((row[index] for index in table.column_indices), location) for location, row in batch]

    def read_texts() -> Iterator[str]:
        texts = (text for batch in _read_batches(table) for text in get_texts(batch))
        yield from tqdm(texts, desc="Sampling", unit=" rows", delay=5)

    def predict_batch(batch: Batch) -> list[tuple[Any, ...]]:
        nonlocal empty_count
        texts = get_texts(batch)
        empty_count += texts.count("")
        # Arrow formats a boolean as `true` or `false`.
        columns = (
            column.cast(pa.string()) if name == "out_of_scope" and not has_types else column
            for name, column in zip(added_columns.names, predictor.predict_columns(texts).columns, strict=True)
        )
        return list(zip(*(column.to_pylist() for column in columns), strict=True))

    added_columns = predictor.predict_columns([]).schema
    predictor.prepare(read_texts())
    write_predictions(table, predict_batch, model, output_path, escape_formulas, added_columns)
    if empty_count:
        log.warning(f"Rows with an empty text, which are kept without a prediction: {empty_count:,}.")
    if agreement := predictor.measure_agreement():
        log.warning(agreement)


def _read_batches(table: Table) -> Iterator[Batch]:
    batch, character_count = [], 0
    for row_number, row in table:
        batch.append((f"{table.file.path}, row {row_number}", row))
        character_count += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
        if len(batch) == BATCH_SIZE or character_count > MAX_BATCH_CHARACTER_COUNT:
            yield batch
            batch, character_count = [], 0
    if batch:
        yield batch


def _build_schema(table: Table, added_columns: pa.Schema) -> pa.Schema:
    existing_names = set(map(normalise_name, table.header))
    suffixes = ("" if number == 1 else f"_{number}" for number in count(1))
    suffix = next(
        suffix for suffix in suffixes if existing_names.isdisjoint(name + suffix for name in added_columns.names)
    )
    if suffix:
        name = next(name for name in added_columns.names if name in existing_names)
        log.warning(f"{table.file.path.name} already has a column `{name}`, so the new ones end in {suffix}.")
    schema = read_schema(table)
    return pa.schema([*schema, *((field.name + suffix, field.type) for field in added_columns)], schema.metadata)
