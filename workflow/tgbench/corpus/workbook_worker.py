"""Parse a workbook under a memory limit: `python workbook_worker.py MAX_MEMORY_BYTES MAX_CELL_COUNT SHEET`.

The workbook is read from standard input. Standard output is a sequence of pickles: each sheet's name, followed by
`(row_index, cells)` for each of its non-empty rows. Calamine allocates a sheet's whole bounding box, and a copy of a
shared string for each cell, so a small file can exhaust memory; a failed allocation aborts the process.
"""

import pickle
import sys
from io import BytesIO

from python_calamine import CalamineError, CalamineWorkbook


def main(max_memory_bytes: int, max_cell_count: int, requested_sheet: str) -> None:
    """Write the rows of `requested_sheet`, or of every sheet if it is empty; exit with a message on bad input."""
    if sys.platform == "linux":
        import resource

        for limit, value in ((resource.RLIMIT_DATA, max_memory_bytes), (resource.RLIMIT_CORE, 0)):
            soft, hard = resource.getrlimit(limit)
            resource.setrlimit(limit, (value if soft == resource.RLIM_INFINITY else min(value, soft), hard))
    with CalamineWorkbook.from_filelike(BytesIO(sys.stdin.buffer.read())) as workbook:
        for name in workbook.sheet_names:
            pickle.dump(name, sys.stdout.buffer)
            if requested_sheet and name.casefold().split() != requested_sheet.casefold().split():
                continue
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.height * sheet.width > max_cell_count:
                sys.exit(f"sheet {name!r} spans {sheet.height * sheet.width:,} cells, over {max_cell_count:,}")
            if sheet.start:
                # `iter_rows` starts at the sheet's first row, but at its first non-empty column.
                padding, empty_row = [""] * sheet.start[1], [""] * sheet.width
                for row_index, row in enumerate(sheet.iter_rows()):
                    if row != empty_row:
                        pickle.dump((row_index, padding + row), sys.stdout.buffer)
            del sheet


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
    except CalamineError as error:
        sys.exit(str(error))
