"""Reading a directory that has a subdirectory for each class, and in that a file for each text."""

from pathlib import Path

from tgbench.corpus.cells import Rows
from tgbench.corpus.text_files import TextFile
from tgbench.errors import InputError


def read_directory_rows(directory: Path, encoding: str | None) -> Rows:
    """Yield a header, then the text, label and relative path of each file. A file beside the classes is skipped."""
    class_directories = [path for path in _list_entries(directory) if path.is_dir()]
    if not class_directories:
        raise InputError(f"{directory} is a directory. Expected a file, or in it a subdirectory for each class.")
    yield ["text", "label", "file"]
    for class_directory in class_directories:
        for path in _list_entries(class_directory):
            if not path.is_file():
                raise InputError(
                    f"{path} is not a file of one text. If {class_directory} has a subdirectory for each class, "
                    "give that as the path; in a config, the test part's is `test_path`."
                )
            text = "".join(TextFile(path, encoding or "utf-8").read_lines())
            yield [text, class_directory.name, path.relative_to(directory).as_posix()]


def _list_entries(directory: Path) -> list[Path]:
    # `hash_path` skips the same names, so they could not be part of a key.
    return sorted(path for path in directory.iterdir() if not path.name.startswith((".", "__")))
