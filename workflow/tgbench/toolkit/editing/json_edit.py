"""Replacing values in JSON Lines or in an array of objects. Every other character is copied."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from tgbench.corpus.json_tables import is_json_lines
from tgbench.corpus.text_files import BYTE_ORDER_MARK, TextFile
from tgbench.errors import InputError
from tgbench.toolkit.editing.column_edit import ColumnEdit

DECODER = json.JSONDecoder(strict=False)
DELIMITERS = re.compile(r"[\s,:]*")
RECORDS_START = re.compile(rf"[\s{BYTE_ORDER_MARK}]*(\[)\s*\{{")


def edit_json(edit: ColumnEdit, output_path: Path, file: TextFile) -> None:
    """Write `file`, which has the table of `edit`, to `output_path`."""
    with output_path.open("w", encoding=file.encoding, newline="") as output:
        if is_json_lines(file):
            for line_number, line in enumerate(file.read_raw_lines(), 1):
                output.write(_edit_record(line, line_number, edit, file.encoding))
            return
        document, position = "".join(file.read_raw_lines()), 0
        if not (match := RECORDS_START.match(document)):
            raise InputError(
                f"{file.path} is neither several JSON lines nor an array of objects, so its layout cannot be kept. "
                "To convert its table, give --out another suffix."
            )
        for row_number, (start, end) in enumerate(_iterate_spans(document, match.start(1)), 1):
            output.write(document[position:start] + _edit_record(document[start:end], row_number, edit, file.encoding))
            position = end
        output.write(document[position:])


def _edit_record(text: str, row_number: int, edit: ColumnEdit, encoding: str) -> str:
    """Return `text`, which has one object that is not empty, with the cell of `edit` for `row_number`, if any."""
    if row_number not in edit.cells:
        return text
    value = json.dumps(edit.cells[row_number], ensure_ascii=not encoding.lower().startswith("utf"))
    spans = list(_iterate_spans(text, text.index("{")))
    value_spans = {DECODER.decode(text[slice(*key)]): span for key, span in zip(spans[::2], spans[1::2], strict=True)}
    if edit.name in value_spans:
        start, end = value_spans[edit.name]
        return text[:start] + value + text[end:]
    end = spans[-1][1]
    return f"{text[:end]}, {json.dumps(edit.name)}: {value}{text[end:]}"


def _iterate_spans(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Yield the span of each element, or of each key and value, of the valid array or object at `start` in `text`."""
    end = start + 1
    while (match := DELIMITERS.match(text, end)) and text[match.end()] not in "]}":
        end = DECODER.raw_decode(text, match.end())[1]
        yield match.end(), end
