"""`tgbench merge-labels`: a copy of a file with the labels that a person gave to rows exported from it."""

import logging
from pathlib import Path

from tgbench.corpus.cells import format_names
from tgbench.corpus.read_options import ReadOptions
from tgbench.toolkit.labelling.label_merge import write_merged_file
from tgbench.toolkit.outputs import check_no_overlap, lock_output
from tgbench.toolkit.tables.input_stream import spool_input
from tgbench.toolkit.tables.labelled_file import open_labelled_file
from tgbench.toolkit.writers import check_output_path

MAX_NAMED_CLASS_COUNT = 10
log = logging.getLogger(__name__)


def merge_labels(
    path: Path,
    labels_path: Path,
    output_path: Path,
    *,
    text_columns: list[str],
    label_column: str | None,
    read_options: ReadOptions,
    overwrite: bool,
    escape_formulas: bool,
) -> None:
    """Copy a file with new and corrected labels and no other change, and print how many there were.

    Args:
        path: The file or stream that the rows were exported from.
        labels_path: The output of `suggest`, or label_issues.csv, with its label column edited.
        output_path: The output file. With another suffix than `path`, it gets only the table, converted.
        text_columns: The columns to join into the text, which must be equal in both files.
        label_column: The column of labels, as for `open_labelled_file`. It is added if `path` has none.
        read_options: The options for reading `path`.
        overwrite: Whether an existing `output_path` may be replaced.
        escape_formulas: Whether a label that a spreadsheet would evaluate is escaped in a `.csv` or `.tsv` file.
    """
    check_no_overlap([output_path], [path, labels_path])
    with lock_output(output_path):
        check_output_path(output_path, overwrite)
        with (
            open_labelled_file(path, text_columns, label_column, read_options, needs_classes=False) as file,
            spool_input(labels_path) as readable_path,
        ):
            old_labels, changes = write_merged_file(file, readable_path, output_path, read_options, escape_formulas)
    if new_classes := sorted(set(changes.values()) - set(old_labels.values())):
        log.info(f"New classes ({len(new_classes):,}): {format_names(new_classes[:MAX_NAMED_CLASS_COUNT])}.")
    changed_count = sum(bool(old_labels[number]) for number in changes)
    print(f"Wrote {output_path}. Labels added: {len(changes) - changed_count:,}. Labels changed: {changed_count:,}.")
