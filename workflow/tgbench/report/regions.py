"""Generated regions of a Markdown page that is otherwise written by hand."""

import re
from collections.abc import Callable
from pathlib import Path

from tgbench.errors import InputError
from tgbench.files import write_text

START_MARKER, END_MARKER = re.compile(r"^<!-- recorded:(.*?)-->[ \t]*\n", re.MULTILINE), "<!-- end -->"


def update_regions(page: Path, generate_content: Callable[[list[str]], str]) -> None:
    """Replace each marked region of `page`, if it exists, with `generate_content(words of the marker)`."""
    if not page.is_file():
        return
    original_text = page.read_text(encoding="utf-8")
    text, *parts = START_MARKER.split(original_text)
    for marker, remainder in zip(parts[::2], parts[1::2], strict=True):
        _, end_marker, following_text = remainder.partition(END_MARKER)
        try:
            if not end_marker or not marker.split():
                raise InputError(f"it needs a name, and an {END_MARKER} before the next marker.")
            text += f"<!-- recorded:{marker}-->\n\n{generate_content(marker.split())}\n\n{END_MARKER}{following_text}"
        except InputError as error:
            raise InputError(f"{page}, <!-- recorded:{marker}-->: {error}") from None
    if text != original_text:
        write_text(page, text)
