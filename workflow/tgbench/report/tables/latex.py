"""Tables as LaTeX, with every special character of a cell escaped."""

import re
from dataclasses import replace
from itertools import groupby, zip_longest
from textwrap import wrap

from tgbench.report.tables.table import Block, Bold, Table, group_blocks

GREEK_LETTERS = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho - sigma tau"
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {chr(ord("α") + index): f"$\\{name}$" for index, name in enumerate(GREEK_LETTERS.split()) if name != "-"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # \textquotedbl is an error in LaTeX's default font encoding.
        '"': r"\texttt{\char34}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "≈": r"$\approx$",
        "†": r"$\dagger$",
        "‡": r"$\ddagger$",
        "\n": " ",
        "\r": " ",
    }
)
PREAMBLE_COMMENT = [
    r"% Needs \usepackage{booktabs,graphicx}.",
    r"% For other scripts than Latin, use LuaLaTeX with fontspec.",
]
# In characters. A wider table spans both columns of a two-column page, and a longer label is wrapped.
MAX_SINGLE_COLUMN_WIDTH, MAX_LABEL_WIDTH, COLUMN_PADDING = 64, 48, 3
# A longer block continues in another float, because a float cannot break across pages.
MAX_FLOAT_LINE_COUNT = 48
# As in `≈ 61.60* ± 1.25 (3)`.
DECIMAL_CELL = re.compile(
    r"(?P<integer>(?:≈ )?[+-]?[\d,]+)(?P<fraction>\.\d+\*?)(?: ± (?P<sd>[\d.]+))?(?P<marks> [(†‡].*)?"
)
# A column of such cells is three of LaTeX's: up to the decimal point, the rest of the mean, and what follows it.
DECIMAL_COLUMN, DECIMAL_COLUMN_SPAN = "r@{}l@{}l", 3


def format_tabular(blocks: list[Block]) -> str:
    """Return one bare `tabular` that stacks `blocks`, each under its own header. It needs only booktabs."""
    column_count, label_count = max(len(block.header) for block in blocks), blocks[0].label_column_count

    rows = [row for block in blocks for row in block.rows]
    # The length of the longest standard deviation, by the index of each column of decimal numbers.
    sd_lengths = {
        index: max(len(match["sd"] or "") for match in matches)
        for index, column in enumerate(zip_longest(*rows, fillvalue=""))
        if index >= label_count and (matches := list(filter(None, map(DECIMAL_CELL.fullmatch, column))))
    }

    def format_row(cells: list[str]) -> str:
        return (
            " & ".join(
                _format_decimal_cell(cell, sd_lengths[index]) if index in sd_lengths else _format_cell(cell)
                for index, cell in enumerate([*cells, *[""] * (column_count - len(cells))])
            )
            + r" \\"
        )

    alignments = ["l" if i < label_count else DECIMAL_COLUMN if i in sd_lengths else "r" for i in range(column_count)]
    spans = [DECIMAL_COLUMN_SPAN if index in sd_lengths else 1 for index in range(column_count)]
    lines = [rf"\begin{{tabular}}{{{''.join(alignments)}}}"]
    for block in blocks:
        lines.append(r"\toprule" if block is blocks[0] else r"\midrule")
        lines += _format_column_groups(block.column_groups, spans)
        lines += [format_row(block.header), r"\midrule", *map(format_row, block.rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"]) + "\n"


def format_latex(name: str, table: Table) -> str:
    """Return a float for each group of blocks, labelled `tab:NAME-BLOCK`, with the table's notes under the last."""
    lines = [*PREAMBLE_COMMENT]
    floats = [
        (index, part) for group in group_blocks(table.blocks) for index, part in enumerate(_paginate_blocks(group))
    ]
    for index, blocks in floats:
        notes = table.notes if blocks is floats[-1][1] else []
        label = f"{name}-{blocks[0].name}{f'-{index + 1}' if index else ''}"
        lines += _format_float(label, replace(table, blocks=blocks, notes=notes), is_continued=index > 0)
    return "\n".join(lines) + "\n"


def format_single_float(name: str, table: Table) -> str:
    """Return all the blocks of `table` as one float, labelled `tab:NAME`, and scaled down if it exceeds the page."""
    return "\n".join([*PREAMBLE_COMMENT, *_format_float(name, table)]) + "\n"


def _format_float(label: str, table: Table, is_continued: bool = False) -> list[str]:
    first, notes = table.blocks[0], escape_latex(" ".join(table.notes))
    environment = "table*" if max(map(_measure_width, table.blocks)) > MAX_SINGLE_COLUMN_WIDTH else "table"
    title = ". ".join(filter(None, [table.title, first.heading])) + (" (continued)." if is_continued else ".")
    return [
        rf"\begin{{{environment}}}[tp]",
        r"\centering\small\setlength{\belowcaptionskip}{4pt}\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escape_latex(f'{title} {first.caption}'.strip())}}}",
        rf"\label{{tab:{label}}}",
        r"\resizebox*{!}{\ifdim\totalheight>0.85\textheight 0.85\textheight\else\totalheight\fi}{%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        format_tabular(table.blocks) + r"\unskip}}",
        *([rf"\par\smallskip{{\footnotesize\raggedright {notes}\par}}"] if notes else []),
        rf"\end{{{environment}}}",
    ]


def _format_column_groups(groups: list[str], spans: list[int]) -> list[str]:
    """Return a header row of `groups` and its rules. `spans` has the number of LaTeX columns of each column."""
    cells, rules, start = [], [], 1
    for heading, members in groupby(zip(groups, spans, strict=False), key=lambda member: member[0]):
        span = sum(member_span for _, member_span in members)
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{escape_latex(heading)}}}")
        rules += [rf"\cmidrule(lr){{{start}-{start + span - 1}}}"] if heading else []
        start += span
    return [" & ".join(cells) + r" \\", "".join(rules)] if groups else []


def _format_decimal_cell(cell: str, sd_length: int) -> str:
    """Return `cell` as `DECIMAL_COLUMN_SPAN` cells, with its standard deviation padded to `sd_length` characters."""
    if not (match := DECIMAL_CELL.fullmatch(cell)):
        return rf"\multicolumn{{{DECIMAL_COLUMN_SPAN}}}{{c}}{{{_format_cell(cell)}}}"
    mean = [_format_cell(type(cell)(match[part])) for part in ("integer", "fraction")]
    sd = r"\,$\pm$\," + r"\phantom{0}" * (sd_length - len(match["sd"])) + match["sd"] if match["sd"] else ""
    return " & ".join([*mean, sd + escape_latex(match["marks"] or "").replace(" ", "~")])


def escape_latex(text: str) -> str:
    """Return `text` so that LaTeX prints it literally."""
    return text.translate(ESCAPES)


def _format_cell(cell: str) -> str:
    lines = [escape_latex(line) for line in _wrap_cell(cell)]
    lines = [rf"\textbf{{{line}}}" for line in lines] if isinstance(cell, Bold) else lines
    if len(lines) == 1:
        return lines[0]
    return r"\begin{tabular}[t]{@{}l@{}}" + r" \\ ".join(lines) + r"\end{tabular}"


def _wrap_cell(cell: str) -> list[str]:
    return wrap(cell, MAX_LABEL_WIDTH, break_long_words=False, break_on_hyphens=False) or [""]


def _measure_width(block: Block) -> int:
    columns = zip(block.header, *block.rows, strict=True)
    return sum(min(MAX_LABEL_WIDTH, max(map(len, column))) + COLUMN_PADDING for column in columns)


def _paginate_blocks(blocks: list[Block]) -> list[list[Block]]:
    """Distribute the rows of `blocks` over floats. A block starts a new float rather than being split."""
    pages: list[list[Block]] = [[]]
    line_count = 0
    for block in blocks:
        row_height = sum(max(len(_wrap_cell(cell)) for cell in row) for row in block.rows) / max(1, len(block.rows))
        chunk_size = max(1, int(MAX_FLOAT_LINE_COUNT / max(1, row_height)))
        for start in range(0, max(1, len(block.rows)), chunk_size):
            rows = block.rows[start : start + chunk_size]
            if pages[-1] and line_count + len(rows) * row_height > MAX_FLOAT_LINE_COUNT:
                pages.append([])
                line_count = 0
            pages[-1].append(replace(block, rows=rows))
            line_count += round(len(rows) * row_height)
    return pages
