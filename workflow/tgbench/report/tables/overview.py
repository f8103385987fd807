"""Selected models as a compact table: one cell for each measured accuracy and the published one."""

import pandas as pd

from tgbench.report.overview import Overview, describe_runs
from tgbench.report.tables.table import NOT_RUN, Block, Table

CAPTION = "Test accuracy (%) measured here, with the paper's figure in brackets."


def build_overview_table(overviews: list[Overview]) -> Table:
    """Return a block for each of `overviews`, which must not be empty."""
    blocks = []
    for overview in overviews:
        header = [overview.title, "Role", *(dataset.heading for dataset in overview.datasets)]
        rows = [[row.label, row.role.value, *map(_format_cell, row.measured, row.published)] for row in overview.rows]
        blocks.append(Block("overview", "", header, rows, 2, CAPTION))
    return Table("Overview", blocks, describe_runs([row for overview in overviews for row in overview.rows]))


def _format_cell(measured: float, published: float) -> str:
    text = NOT_RUN if pd.isna(measured) else f"{measured:.1f}"
    return text if pd.isna(published) else f"{text} ({published:.1f})"
