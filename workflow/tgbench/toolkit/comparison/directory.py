"""The output directory of `compare`: its entries, and the checks that protect a user's files in it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tgbench.corpus.formats import get_format_suffix
from tgbench.errors import InputError
from tgbench.files import remove_temporary_files, write_atomically, write_text
from tgbench.toolkit import saved_model
from tgbench.toolkit.outputs import check_no_overlap, lock_output
from tgbench.toolkit.tables.labelled_file import LabelledFile
from tgbench.toolkit.writers import OUTPUT_SUFFIXES

CONFIG_FILE, LOG_FILE, MODEL_DIRECTORY = "config.yaml", "workflow.log", "model"
CONFIG_HEADER = "# Written by `tgbench compare`.\n"
"""The first line of CONFIG_FILE, which identifies the directory as a comparison's."""
LABEL_ISSUES_FILE = "label_issues.csv"
OUTPUT_NAMES = (CONFIG_FILE, "results", LOG_FILE, "report.html", MODEL_DIRECTORY, LABEL_ISSUES_FILE)
LABELLED_NAMES = tuple(f"labelled{suffix}" for suffix in OUTPUT_SUFFIXES)
INPUT_COPY_FILE = "results/input/stdin"


@contextmanager
def reserve_output_directory(
    output_directory: Path, file: LabelledFile, input_paths: list[Path], overwrite: bool
) -> Iterator[None]:
    """Lock `output_directory` for a comparison of `file`, after checking that nothing in it would be lost.

    Args:
        output_directory: The value of `--out`.
        file: The file to compare on, which determines the name of the labelled output.
        input_paths: The paths that the command reads.
        overwrite: Whether a finished comparison may be replaced.
    """
    check_no_overlap([output_directory / name for name in (*OUTPUT_NAMES, get_labelled_file_name(file))], input_paths)
    output_paths = [output_directory / name for name in OUTPUT_NAMES + LABELLED_NAMES]
    with lock_output(output_directory):
        config_path = output_directory / CONFIG_FILE
        is_comparison = config_path.is_file() and config_path.read_bytes().startswith(CONFIG_HEADER.encode())
        if output_directory.is_file() or (not is_comparison and any(path.exists() for path in output_paths)):
            raise InputError(
                f"{output_directory} contains files that `compare` did not write, and would replace. "
                "Choose another --out."
            )
        saved_model.check_output_directory(output_directory / MODEL_DIRECTORY, overwrite)
        if not overwrite and (labelled_path := next(output_directory.glob("labelled.*"), None)):
            raise InputError(f"{labelled_path} is from an earlier comparison. To replace it, pass --overwrite.")
        for path in output_paths:
            remove_temporary_files(path)
        yield


def get_labelled_file_name(file: LabelledFile) -> str:
    """Return the name of the labelled output: in the format of `file` if that can be written, and otherwise CSV."""
    name = f"labelled{get_format_suffix(file.path)}"
    return name if name in LABELLED_NAMES else "labelled.csv"


def copy_input_file(file: LabelledFile, output_directory: Path) -> LabelledFile:
    """Return `file` at a persistent path in `output_directory`, which the workflow needs if it is a spooled stream."""
    # The header is written first, so that a rerun accepts the directory with the copy in it.
    if not (output_directory / CONFIG_FILE).exists():
        write_text(output_directory / CONFIG_FILE, CONFIG_HEADER)
    copy_path = output_directory / INPUT_COPY_FILE
    remove_temporary_files(copy_path)
    with write_atomically(copy_path) as temporary_path:
        shutil.copyfile(file.path, temporary_path)
    return replace(file, path=copy_path)
