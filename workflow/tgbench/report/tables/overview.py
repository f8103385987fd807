"""Selected models as a compact table: one cell for each measured accuracy and the published one."""

import pandas as pd

from tgbench.analysis.rows import mark_outdated
from tgbench.report.overview import Overview, OverviewRow, describe_runs
from tgbench.report.tables.table import NOT_RUN, Block, Table

CAPTION = "Test accuracy (%) measured here, with the paper's figure in brackets. Splits may differ from the papers'."


def build_overview_table(overviews: list[Overview]) -> Table:
    """Return a block for each of `overviews`, which must not be empty."""
    blocks = []
    for overview in overviews:
        header = [overview.title, "Role", *(dataset.heading for dataset in overview.datasets)]
        rows = [
            [row.name, row.role.value, *(_format_cell(row, d.name) for d in overview.datasets)] for row in overview.rows
        ]
        blocks.append(Block("overview", "", header, rows, 2, CAPTION))
    return Table("Overview", blocks, describe_runs([row for overview in overviews for row in overview.rows]))


def _format_cell(row: OverviewRow, dataset_name: str) -> str:
    measured, published = row.measured[dataset_name], row.published[dataset_name]
    text = NOT_RUN if pd.isna(measured) else mark_outdated(f"{measured:.1f}", row.select_datasets([dataset_name]).runs)
    return text if pd.isna(published) else f"{text} ({published:.1f})"
