"""Replacing cells in an `.xlsx` workbook, by splicing the XML of one sheet.

Libraries that load and save a whole workbook drop what they do not model, such as charts and formulas' stored values.
"""

import posixpath
import re
import shutil
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr
from zipfile import BadZipFile, ZipFile

from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from tgbench.corpus.cells import format_cell
from tgbench.corpus.compression import open_decompressed
from tgbench.corpus.user_dataset import MAX_FILE_BYTES
from tgbench.errors import InputError
from tgbench.toolkit.editing.column_edit import ColumnEdit
from tgbench.toolkit.writers import MAX_EXACT_NUMBER

WORKBOOK_PART, RELATIONSHIPS_PART = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


@dataclass
class CellSpan:
    """The byte offsets of a cell's element. They are equal for an absent cell, and show where it belongs."""

    start: int | None = None
    end: int | None = None
    namespace_prefix: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    has_formula: bool = False


def edit_workbook(edit: ColumnEdit, output_path: Path) -> None:
    """Write the workbook of `edit` to `output_path`."""
    table, path = edit.table, edit.table.file.path
    if edit.adds_column and not table.has_header:
        raise InputError(f"{path} has no header row to add the column {edit.name!r} to. Insert one.")
    sheet_name = next(name for name, reader in table.file.readers.items() if reader is table.reader)
    try:
        with open_decompressed(path) as stream, ZipFile(stream) as source, ZipFile(output_path, "w") as target:
            if sum(entry.file_size for entry in source.infolist()) > MAX_FILE_BYTES:
                raise BadZipFile(f"its parts are over the limit of {MAX_FILE_BYTES:,} bytes")
            sheet_part = _find_sheet_part(source, sheet_name)
            edited_parts = {
                sheet_part: _edit_sheet(source.read(sheet_part), edit),
                WORKBOOK_PART: _request_recalculation(source.read(WORKBOOK_PART)),
            }
            for entry in source.infolist():
                with source.open(entry) as part, target.open(copy(entry), "w") as part_copy:
                    if entry.filename in edited_parts:
                        part_copy.write(edited_parts[entry.filename])
                    else:
                        shutil.copyfileobj(part, part_copy)
    except (BadZipFile, KeyError, ElementTree.ParseError, expat.ExpatError) as error:
        raise InputError(f"{path} cannot be edited as an .xlsx workbook: {error}.") from None


def _find_sheet_part(archive: ZipFile, sheet_name: str) -> str:
    workbook, relationships = map(ElementTree.fromstring, map(archive.read, [WORKBOOK_PART, RELATIONSHIPS_PART]))
    sheet = {sheet.get("name"): sheet for sheet in workbook.iterfind("{*}sheets/{*}sheet")}[sheet_name]
    relationship_id = {name.rpartition("}")[2]: value for name, value in sheet.items()}["id"]
    target = {element.get("Id"): element.attrib["Target"] for element in relationships}[relationship_id]
    return posixpath.normpath(posixpath.join("/xl", target)).removeprefix("/")


def _request_recalculation(workbook_xml: bytes) -> bytes:
    """Return `workbook_xml` with the flag that updates formulas on opening, since they may depend on the labels."""
    return re.sub(rb"<(\w+:)?calcPr\b(?![^>]*fullCalcOnLoad)", rb'\g<0> fullCalcOnLoad="1"', workbook_xml)


def _edit_sheet(xml: bytes, edit: ColumnEdit) -> bytes:
    cells = edit.cells | ({edit.table.first_row_index: edit.name} if edit.adds_column else {})
    spans, pieces, position = _locate_cells(xml, set(cells), edit.index), [], 0
    for row_number in sorted(cells):
        span, reference = spans[row_number], xl_rowcol_to_cell(row_number - 1, edit.index)
        if span.has_formula:
            raise InputError(
                f"{edit.table.file.path}, cell {reference}: the label would replace a formula. Change it there."
            )
        pieces += [xml[position : span.start], _format_cell_element(cells[row_number], reference, span)]
        position = span.end or position
    xml = b"".join([*pieces, xml[position:]])
    # The optional used range would exclude the new column.
    return re.sub(rb"<(\w+:)?dimension\b[^>]*/>", b"", xml, count=1) if edit.adds_column else xml


def _locate_cells(xml: bytes, row_numbers: set[int], column_index: int) -> dict[int, CellSpan]:
    """Return the span of the cell at `column_index` in each of the non-empty `row_numbers` of a sheet's `xml`."""
    parser, spans = expat.ParserCreate(), {}
    row_number, current_index = 0, -1
    span: CellSpan | None = None

    def close_span() -> None:
        nonlocal span
        if span:
            span.start, span.end = span.start or parser.CurrentByteIndex, parser.CurrentByteIndex
        span = None

    def start_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal row_number, current_index, span
        tag = name.rpartition(":")[2]
        # A row or cell without the attribute `r` follows the previous one.
        if tag == "row":
            row_number, current_index = int(attributes.get("r", row_number + 1)), -1
            if row_number in row_numbers:
                span = spans[row_number] = CellSpan(namespace_prefix=name.removesuffix(tag))
        elif span and tag == "c":
            current_index = xl_cell_to_rowcol(attributes["r"])[1] if "r" in attributes else current_index + 1
            if current_index == column_index:
                span.start, span.attributes = parser.CurrentByteIndex, attributes
            elif current_index > column_index:
                close_span()
        elif span and span.start and tag == "f":
            span.has_formula = True

    def end_element(name: str) -> None:
        if span and name == f"{span.namespace_prefix}row":
            close_span()

    parser.StartElementHandler, parser.EndElementHandler = start_element, end_element
    parser.Parse(xml, True)
    return spans


def _format_cell_element(cell: Any, reference: str, span: CellSpan) -> bytes:
    """Return the element of `cell` at `reference`, with the style of the one in `span`. A string is never a formula."""
    prefix, text = span.namespace_prefix, format_cell(cell)
    if INVALID_XML_CHARACTER.search(text):
        raise InputError(f"The label {text!r} has a control character, which a workbook cannot hold.")
    if isinstance(cell, bool):
        cell_type, content = "b", f"<{prefix}v>{cell:d}</{prefix}v>"
    elif isinstance(cell, int | float) and abs(cell) < MAX_EXACT_NUMBER:
        cell_type, content = "n", f"<{prefix}v>{text}</{prefix}v>"
    else:
        cell_type, content = "inlineStr", f"<{prefix}is><{prefix}t>{escape(text)}</{prefix}t></{prefix}is>"
    style = f" s={quoteattr(span.attributes['s'])}" if "s" in span.attributes else ""
    element = f'<{prefix}c r="{reference}"{style} t="{cell_type}">{content}</{prefix}c>'
    return element.encode("ascii", "xmlcharrefreplace")
