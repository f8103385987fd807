"""Tables as LaTeX, with every special character of a cell escaped."""

from dataclasses import replace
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
        "\n": " ",
        "\r": " ",
    }
)
PREAMBLE_COMMENT = [
    r"% Needs \usepackage{booktabs,adjustbox}.",
    r"% For other scripts than Latin, use LuaLaTeX with fontspec.",
]
# In characters. A wider table spans both columns of a two-column page, and a longer label is wrapped.
MAX_SINGLE_COLUMN_WIDTH, MAX_LABEL_WIDTH, COLUMN_PADDING = 64, 48, 3
# A longer block continues in another float, because a float cannot break across pages.
MAX_FLOAT_LINE_COUNT = 48


def format_tabular(blocks: list[Block]) -> str:
    """Return one bare `tabular` that stacks `blocks`, each under its own header. It needs only booktabs."""
    column_count, label_count = max(len(block.header) for block in blocks), blocks[0].label_column_count

    def format_row(cells: list[str]) -> str:
        return " & ".join([*map(_format_cell, cells), *[""] * (column_count - len(cells))]) + r" \\"

    lines = [rf"\begin{{tabular}}{{{'l' * label_count}{'r' * (column_count - label_count)}}}"]
    for block in blocks:
        lines += [r"\toprule" if block is blocks[0] else r"\midrule", format_row(block.header), r"\midrule"]
        lines += map(format_row, block.rows)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"]) + "\n"


def format_latex(name: str, table: Table) -> str:
    """Return a float for each group of blocks, labelled `tab:NAME-BLOCK`, with the table's notes under the last."""
    lines = [*PREAMBLE_COMMENT]
    floats = [
        (index, part) for group in group_blocks(table.blocks) for index, part in enumerate(_paginate_blocks(group))
    ]
    for index, blocks in floats:
        first = blocks[0]
        notes = " ".join(table.notes) if blocks is floats[-1][1] else ""
        environment = "table*" if max(map(_measure_width, blocks)) > MAX_SINGLE_COLUMN_WIDTH else "table"
        title = ". ".join(filter(None, [table.title, first.heading])) + (" (continued)." if index else ".")
        lines += [
            rf"\begin{{{environment}}}[tp]",
            r"\centering\small\setlength{\belowcaptionskip}{4pt}\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{escape_latex(f'{title} {first.caption}'.strip())}}}",
            rf"\label{{tab:{name}-{first.name}{f'-{index + 1}' if index else ''}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            format_tabular(blocks).rstrip(),
            r"\end{adjustbox}",
            *([rf"\par\smallskip{{\footnotesize\raggedright {escape_latex(notes)}\par}}"] if notes else []),
            rf"\end{{{environment}}}",
        ]
    return "\n".join(lines) + "\n"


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
