"""A user's file as the rows of a corpus, checked for the errors that would invalidate a comparison."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tgbench.corpus.cells import SPLIT_PARTS, format_cell, format_names, normalise_name
from tgbench.corpus.class_names import CLASS_NAME_PART, parse_class_names
from tgbench.corpus.compression import open_decompressed
from tgbench.corpus.labels import check_minus_one, fold_label
from tgbench.corpus.read_options import Column, ReadOptions, TextColumns, format_option, list_columns
from tgbench.corpus.readers import SHIPPED_PARTS, CorpusRow
from tgbench.corpus.row_values import join_text, parse_label_cell
from tgbench.corpus.tables import is_empty, open_table
from tgbench.corpus.text_files import TextFile
from tgbench.errors import InputError

MAX_FILE_BYTES = 2_000_000_000
MAX_CLASS_COUNT = 2000
# A column is an id if it has at least MIN_ID_ROW_COUNT values, in most rows, of which this fraction is distinct.
MIN_ID_FRACTION, MIN_ID_ROW_COUNT = 0.9, 10


class UserDataset(NamedTuple):
    """The rows of a user's files, without the empty ones."""

    rows: list[CorpusRow]
    notes: list[str]
    """Messages for the user about the rows."""
    row_numbers: list[int]
    """The number of each row in its file, as `Table` counts them; 0 for a class name."""


def read_user_dataset(
    paths: Sequence[Path],
    columns: Sequence[TextColumns],
    read_options: ReadOptions,
    class_names: Mapping[str, str] | None = None,
    min_class_count: int = 2,
    *,
    validation_path: Path | None = None,
    label_path: Path | None = None,
    keep_validation: bool = False,
) -> UserDataset:
    """Read and validate a user's dataset.

    Args:
        paths: One file, or a training file and a test file.
        columns: The text column or a tuple of them, then the label column and the split column if there are any.
        read_options: The options for reading the files.
        class_names: A description for each label, which may be empty. Their rows follow those of the files.
        min_class_count: The fewest classes that the labels and `class_names` must have together.
        validation_path: A further file, with the validation part.
        label_path: The file that has the label and split columns, if `paths` is one file with a text on each line.
        keep_validation: Whether validation rows have the part `validation`, and not `train`.
    """
    text_columns, label_column = list_columns(columns[0]), columns[1] if columns[1:] else None
    other_columns = [column for entry in columns[1:] for column in list_columns(entry)]
    rows, notes, row_numbers = [], [], []
    files = list(zip(paths, SHIPPED_PARTS if paths[1:] else [""], strict=True))
    for path, part in files + ([(validation_path, "validation")] if validation_path else []):
        if label_path:
            file_dataset = _read_aligned_files(path, label_path, other_columns, read_options)
        else:
            file_dataset = read_user_file(path, text_columns, other_columns, read_options, part)
        rows += [
            (text, label, "train" if part == "validation" and not keep_validation else part)
            for text, label, part in file_dataset.rows
        ]
        notes += file_dataset.notes
        row_numbers += file_dataset.row_numbers
    if label_column and normalise_name(label_column) in map(normalise_name, text_columns):
        notes.append(f"The label column {label_column!r} is also a text column, so a model can read the label.")
    if empty_count := sum(not text for text, _, _ in rows):
        notes.append(f"Rows with an empty text, which are neither learnt from nor labelled: {empty_count:,}.")
    label_counts = Counter(label for text, label, _ in rows if text and label)
    is_mostly_distinct = len(label_counts) >= MIN_ID_FRACTION * label_counts.total()
    if is_mostly_distinct and label_counts.total() >= max(MIN_ID_ROW_COUNT, len(rows) / 2):
        raise InputError(
            f"Column {label_column!r} looks like an id, not a label: {len(label_counts):,} different values in "
            f"{label_counts.total():,} rows."
        )
    replacements = _merge_similar_labels(label_counts, read_options.similar_labels)
    notes += [f"The label {label!r} is read as {replacement!r}." for label, replacement in replacements.items()]
    rows = [(text, replacements.get(label, label) if text else "", part) for text, label, part in rows]

    label_counts = Counter(label for _, label, _ in rows if label)
    _check_test_labels(rows, paths[-1])
    if read_options.unlabelled is None:
        check_minus_one(
            label_counts.elements(),
            f"Set {format_option('unlabelled')} to -1 if it marks them, or to '' if it is a class.",
        )
    name_texts, name_labels = parse_class_names(class_names, label_counts)
    classes = list(dict.fromkeys([*label_counts, *name_labels]))
    source = f"{paths[0]} with its class names" if class_names else f"column {label_column!r} of {paths[0]}"
    if len(classes) < min_class_count:
        description = f"only {format_names(classes)}" if classes else "no labels"
        raise InputError(f"At least {min_class_count} classes are needed, but {source} has {description}.")
    if len(classes) > MAX_CLASS_COUNT:
        raise InputError(f"There are {len(classes):,} classes in {source}, and the limit is {MAX_CLASS_COUNT:,}.")
    if singletons := [label for label, count in label_counts.items() if count == 1]:
        notes.append(
            f"Classes with one example, too few to both learn and test ({len(singletons)}): "
            f"{format_names(singletons[:10])}."
        )
    if label_counts and (unlabelled_classes := classes[len(label_counts) :]):
        notes.append(
            f"Classes with a name and no labelled row, which cannot be scored ({len(unlabelled_classes)}): "
            f"{format_names(unlabelled_classes[:10])}."
        )
    name_rows = [(text, label, CLASS_NAME_PART) for text, label in zip(name_texts, name_labels, strict=True)]
    return UserDataset(rows + name_rows, notes, row_numbers + [0] * len(name_rows))


def read_user_file(
    path: Path,
    text_columns: Sequence[Column],
    other_columns: Sequence[Column],
    read_options: ReadOptions,
    part: str = "",
) -> UserDataset:
    """Read the rows of one file, without checking its classes.

    Args:
        path: The file.
        text_columns: The columns to join into the text.
        other_columns: The label column and the split column, if there are any.
        read_options: The options for reading the file.
        part: The part of every row, if there is no split column.
    """
    check_file_size(path)
    table = open_table(path, [*text_columns, *other_columns], read_options)
    text_indices = table.column_indices[: len(text_columns)]
    label_index, *split_indices = table.column_indices[len(text_columns) :] if other_columns else [-1]
    if set(text_indices) == {label_index} or set(split_indices) & {label_index, *text_indices}:
        raise InputError(
            f"The text, label and split need a column each, got {format_names([*text_columns, *other_columns])}."
        )
    rows, row_numbers, character_count = [], [], 0
    for row_number, cells in table:
        # Parquet and workbooks are compressed internally, so `check_file_size` does not bound their cells.
        character_count += len(cells) + sum(len(cell) for cell in cells if isinstance(cell, str | bytes))
        if character_count > MAX_FILE_BYTES:
            raise _create_size_error(path)
        if is_empty(cells):
            continue
        location = f"{path}, row {row_number}"
        text = join_text((cells[index] for index in text_indices), location)
        label = parse_label_cell(cells[label_index], read_options.unlabelled, location) if other_columns else ""
        rows.append((text, label, _parse_split(cells[split_indices[0]], location) if split_indices else part))
        row_numbers.append(row_number)
    if not rows:
        raise InputError(f"{path} is empty: it has a header, and no rows.")
    first_label = rows[0][1]
    may_have_header = not table.has_header and read_options.header is None
    if may_have_header and first_label and sum(label == first_label for _, label, _ in rows) == 1 < len(rows):
        raise InputError(
            f"The first row of {path} may be a header: no other has the label {first_label!r}. "
            f"Pass --header or {format_option('no-header', 'header')}."
        )
    return UserDataset(rows, table.file.notes, row_numbers)


def _read_aligned_files(
    text_path: Path, label_path: Path, columns: Sequence[Column], read_options: ReadOptions
) -> UserDataset:
    """Pair each line of `text_path` with a row of `label_path`, whose `columns` are the label and any split."""
    check_file_size(text_path)
    check_file_size(label_path)
    texts = list(TextFile.from_path(text_path, read_options.encoding).read_lines())
    table = open_table(label_path, columns, read_options)
    label_rows = [(number, [cells[index] for index in table.column_indices]) for number, cells in table]
    if len(texts) < len(label_rows) or "".join(texts[len(label_rows) :]).strip():
        raise InputError(f"{text_path} has {len(texts):,} lines, but {label_path} has {len(label_rows):,} rows.")
    rows: list[CorpusRow] = []
    for text, (number, (label_cell, *split_cells)) in zip(texts, label_rows, strict=False):
        location = f"{label_path}, row {number}"
        label = parse_label_cell(label_cell, read_options.unlabelled, location)
        part = _parse_split(split_cells[0], location) if split_cells else ""
        rows.append((join_text([text], f"{text_path}, line {len(rows) + 1}"), label, part))
    return UserDataset(rows, table.file.notes, list(range(1, len(rows) + 1)))


def check_file_size(path: Path) -> None:
    """Raise `InputError` if there is a file at `path` with more than MAX_FILE_BYTES after decompression."""
    if path.is_file():
        with open_decompressed(path) as stream:
            stream.seek(MAX_FILE_BYTES)
            if stream.read(1):
                raise _create_size_error(path)


def _create_size_error(path: Path) -> InputError:
    return InputError(
        f"{path} is over the limit of {MAX_FILE_BYTES // 10**9} GB, uncompressed, for a training file. Take a sample."
    )


def _parse_split(cell: object, location: str) -> str:
    if (name := normalise_name(cell)) and name not in SPLIT_PARTS:
        raise InputError(f"{location}: the split is {format_cell(cell)!r}, not train, validation or test.")
    return SPLIT_PARTS.get(name, "")


def _check_test_labels(rows: list[CorpusRow], test_path: Path) -> None:
    test_labels = {label for _, label, part in rows if label and part == "test"}
    training_labels = {label for _, label, part in rows if label and part != "test"}
    if test_labels and test_labels.isdisjoint(training_labels):
        raise InputError(
            f"No test label in {test_path} is a training class, so every score would be 0. "
            f"Test labels: {format_names(sorted(test_labels)[:5])}. "
            f"Training classes: {format_names(sorted(training_labels)[:5])}."
        )


def _merge_similar_labels(label_counts: Counter[str], policy: str) -> dict[str, str]:
    """Map each label that `policy` merges to the most frequent label of its group."""
    labels_by_key = defaultdict(list)
    for label, _ in label_counts.most_common():
        labels_by_key[fold_label(label)].append(label)
    groups = [labels for labels in labels_by_key.values() if labels[1:]]
    if groups and policy == "refuse":
        raise InputError(
            f"The labels {format_names(groups[0])} may be one class or several. "
            f"Choose `merge` or `keep` with {format_option('similar-labels', 'similar_labels')}."
        )
    return {label: labels[0] for labels in groups for label in labels[1:]} if policy == "merge" else {}
