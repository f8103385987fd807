"""A table, independent of its output format. Every cell is plain text."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import groupby

import pandas as pd

NOT_RUN, FAILED = "not run", "failed"
REUSE_MARK = "†"
TIE_MARK = "≈"
SETTING_NAMES = {"unused": "inductive", "at_prediction": "batch-inductive", "in_training": "transductive"}


class Bold(str):
    """A cell that is printed in bold."""


@dataclass(frozen=True)
class Block:
    """One grid of cells.

    Attributes:
        name: Part of its LaTeX label. Consecutive blocks of one name continue each other, and share a `tabular`.
        label_column_count: This many leading columns are aligned left, and the others right.
        caption: The text needed to interpret the cells.
        column_groups: If not empty, a heading above each of `header`. LaTeX merges equal neighbours.
    """

    name: str
    heading: str
    header: list[str]
    rows: list[list[str]]
    label_column_count: int = 1
    caption: str = ""
    column_groups: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    """The content of tables/NAME.*. `data` is the same as plain numbers, for the CSV file."""

    title: str
    blocks: list[Block]
    notes: list[str]
    data: pd.DataFrame = field(default_factory=pd.DataFrame)


def drop_constant_columns(block: Block, headings: Collection[str] = ()) -> Block:
    """Drop every empty column, and those of `headings` that have a single value, which moves to the caption."""
    indices, sentences = [], [block.caption]
    for index, heading in enumerate(block.header):
        values = {row[index] for row in block.rows}
        if len(values) != 1 or (values != {""} and heading not in headings):
            indices.append(index)
        elif value := values.pop():
            sentences.append(f"{heading}: {value}.")
    return replace(
        block,
        header=[block.header[index] for index in indices],
        rows=[[row[index] for index in indices] for row in block.rows],
        column_groups=[group for index, group in enumerate(block.column_groups) if index in indices],
        label_column_count=sum(index < block.label_column_count for index in indices),
        caption=" ".join(filter(None, sentences)),
    )


def create_empty_table(title: str, columns: Collection[str]) -> Table:
    """Return a table that says "not run", whose CSV file has the header `columns`."""
    return Table(title, [Block("status", "", ["Status"], [[NOT_RUN]])], [], pd.DataFrame(columns=list(columns)))


def group_blocks(blocks: list[Block]) -> list[list[Block]]:
    """Group the consecutive `blocks` that have the same name."""
    return [list(group) for _, group in groupby(blocks, key=lambda block: block.name)]
