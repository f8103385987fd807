"""Reading JSON Lines, and JSON documents that contain a table."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tgbench.corpus.cells import MAX_COLUMN_COUNT, SPLIT_PARTS, RowReader, Rows, format_cell, normalise_name
from tgbench.corpus.text_files import TextFile
from tgbench.errors import InputError

JsonObject = dict[str, Any]

MAX_DOCUMENT_LENGTH = 100_000_000
MAX_VALUE_COUNT = 10_000_000
MAX_DEPTH = 100


def get_json_reader(file: TextFile) -> RowReader:
    """Return a reader of `file` whose first row is the keys. JSON Lines is streamed; a document is parsed whole."""
    read_records: Callable[[], Iterable[JsonObject | None]] = partial(_read_json_lines, file)
    if not is_json_lines(file):
        read_records = _extract_records(file.path, _read_document(file)).__iter__
    keys: JsonObject = {}
    for record in filter(None, read_records()):
        keys.update(dict.fromkeys(record))
        if len(keys) > MAX_COLUMN_COUNT:
            raise InputError(f"{file.path} has over {MAX_COLUMN_COUNT:,} distinct keys, the limit on columns.")

    def read_rows() -> Rows:
        yield list(keys)
        yield from ([] if record is None else [record.get(key) for key in keys] for record in read_records())

    return read_rows


def is_json_lines(file: TextFile) -> bool:
    """Return whether `file` is read as a record on each line, and not as one document."""
    lines = list(islice(filter(None, map(str.strip, file.read_lines())), 2))
    return not lines or (len(lines) == 2 and lines[0].startswith("{") and lines[0].endswith("}"))


def _read_json_lines(file: TextFile) -> Iterator[JsonObject | None]:
    """Yield the record of each line, or None for a blank one, so that row numbers are line numbers."""
    for line_number, line in enumerate(file.read_lines(), 1):
        if not line.strip():
            yield None
            continue
        record = _parse_json(line.rstrip(), file.path, line_number)
        if not isinstance(record, dict):
            raise InputError(f"{file.path}, line {line_number}: expected an object, got {format_cell(record)[:40]}.")
        yield record


def _read_document(file: TextFile) -> Any:
    lines, length = [], 0
    for line in file.read_lines():
        lines.append(line)
        if (length := length + len(line)) > MAX_DOCUMENT_LENGTH:
            raise InputError(
                f"{file.path} is over the limit of {MAX_DOCUMENT_LENGTH:,} characters for a JSON document. "
                "Save it as JSON Lines."
            )
    return _parse_json("".join(lines), file.path)


def _parse_json(text: str, path: Path, line_number: int | None = None) -> Any:
    location = f"{path}, line {line_number}" if line_number else str(path)
    container_count = text.count("[") + text.count("{")
    # An upper bound on the number of objects that the parser would allocate.
    if container_count + text.count(",") > MAX_VALUE_COUNT:
        raise InputError(f"{location}: the JSON is over the limit of {MAX_VALUE_COUNT:,} values.")
    try:
        value = json.loads(text, strict=False)
        if container_count > MAX_DEPTH and _exceeds_max_depth(value):
            raise RecursionError
        if "\\u" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        raise InputError(f"{location}: the JSON is nested over the limit of {MAX_DEPTH} levels.") from None
    except UnicodeError:
        raise InputError(f"{location}: a string contains an unpaired UTF-16 surrogate.") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {line_number or error.lineno}, column {error.colno}: invalid JSON ({error.msg})."
        ) from None
    except ValueError as error:
        raise InputError(f"{location}: invalid JSON ({error}).") from None
    return value


def _exceeds_max_depth(value: Any) -> bool:
    containers = [value] if isinstance(value, list | dict) else []
    for _ in range(MAX_DEPTH):
        children = (child for item in containers for child in (item.values() if isinstance(item, dict) else item))
        containers = [child for child in children if isinstance(child, list | dict)]
    return bool(containers)


def _extract_records(path: Path, document: Any) -> list[JsonObject]:
    """Return the rows of `document`, in any orientation that `pandas.DataFrame.to_json` writes, or by split."""
    if is_keyed_by_split(document):
        parts = {name: _extract_records(path, _list_items(rows)) for name, rows in document.items()}
        return [record | {"split": name} for name, records in parts.items() for record in records]
    if isinstance(document, dict):
        return _extract_object_records(path, document)
    if _is_list_of(document, dict):
        return document
    if _is_list_of(document, list):
        return [{str(number): cell for number, cell in enumerate(row, 1)} for row in document]
    if _is_list_of(document, str):
        return [{"text": text} for text in document]
    raise InputError(f"{path} is not a table: expected an array of objects, or an object of columns.")


def is_keyed_by_split(document: Any) -> bool:
    """Return whether `document` is an object with two or more names of splits, and only rows under every key."""
    if not isinstance(document, dict) or sum(normalise_name(key) in SPLIT_PARTS for key in document) < 2:
        return False
    return all(_is_list_of(_list_items(rows), dict | list) for rows in document.values())


def _list_items(value: Any) -> Any:
    return list(value.values()) if isinstance(value, dict) else value


def _extract_object_records(path: Path, document: JsonObject) -> list[JsonObject]:
    values = list(document.values())
    if _is_list_of(document.get("columns"), str | int) and _is_list_of(document.get("data"), list):
        names = list(map(str, document["columns"]))
        if len(set(names)) < len(names) or any(len(row) != len(names) for row in document["data"]):
            raise InputError(f"{path}: each row of `data` needs one value for each distinct name in `columns`.")
        return [dict(zip(names, row, strict=True)) for row in document["data"]]
    if _is_list_of(values, dict):
        row_ids = list(dict.fromkeys(key for column in values for key in column))
        if all(map(str.isdecimal, document)) and not all(map(str.isdecimal, row_ids)):
            return values
        if len(row_ids) * len(values) > MAX_VALUE_COUNT:
            raise InputError(f"{path}: the table is over the limit of {MAX_VALUE_COUNT:,} values.")
        return [{name: column.get(row_id) for name, column in document.items()} for row_id in row_ids]
    is_columnar = _is_list_of(values, list)
    if is_columnar and len(values) > 1 and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    # A wrapper such as {"count": 2, "data": [...]}, unless this is a single record with a list of annotations.
    arrays = [value for value in values if value and _is_list_of(value, dict)]
    if len(arrays) == 1 and (is_columnar or not isinstance(document.get("text"), str)):
        return arrays[0]
    if is_columnar and len(values) == 1:
        return [dict.fromkeys(document, cell) for cell in values[0]]
    if is_columnar:
        lengths = {name: len(column) for name, column in document.items()}
        raise InputError(f"{path}: the columns have different lengths: {lengths}.")
    return [document]


def _is_list_of(value: Any, item_type: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, item_type) for item in value)
