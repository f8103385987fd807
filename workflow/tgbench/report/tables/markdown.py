"""Tables as Markdown, with every special character of a cell escaped."""

import re

from tgbench.report.tables.table import Block, Bold, Table, group_blocks

SPECIAL_CHARACTERS = re.compile(r"[\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w)")
MIN_COLUMN_WIDTH = 3


def format_markdown(table: Table, figures: str = "") -> str:
    """Return `table` as a page. `figures` is Markdown to insert under the title."""
    parts = [f"# {escape_markdown(table.title)}", figures, format_blocks(table.blocks, with_headings=True)]
    parts.append("\n".join(f"- {escape_markdown(note)}" for note in table.notes))
    return "\n\n".join(filter(None, parts)) + "\n"


def format_blocks(blocks: list[Block], with_headings: bool) -> str:
    """Return `blocks` as Markdown. Consecutive blocks of one name share a heading and a caption."""
    parts = []
    for group in group_blocks(blocks):
        if with_headings and group[0].heading:
            parts.append(f"## {escape_markdown(group[0].heading)}")
        parts += [*map(_format_grid, group), escape_markdown(group[0].caption)]
    return "\n\n".join(filter(None, parts))


def escape_markdown(text: str) -> str:
    """Return `text` on one line, so that Markdown prints it literally."""
    escaped = SPECIAL_CHARACTERS.sub(r"\\\g<0>", " ".join(text.splitlines()))
    return f"**{escaped}**" if isinstance(text, Bold) else escaped


def _format_grid(block: Block) -> str:
    columns = []
    for index, column in enumerate(zip(block.header, *block.rows, strict=True)):
        heading, *cells = map(escape_markdown, column)
        width = max(MIN_COLUMN_WIDTH, *map(len, [heading, *cells]))
        is_label = index < block.label_column_count
        rule = "-" * width if is_label else "-" * (width - 1) + ":"
        columns.append([cell.ljust(width) if is_label else cell.rjust(width) for cell in [heading, rule, *cells]])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
