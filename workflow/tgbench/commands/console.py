"""Terminal output that commands share."""

from collections.abc import Iterable


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    """Print `rows` under the column names in `header`. Cells are not parsed as markup."""
    from rich import box, print
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(Text, row))
    print(table)
