"""The figures printed in the papers, kept apart from everything measured."""

import csv
from functools import cache
from typing import NamedTuple

from tgbench.files import get_resource_path

KEY_COLUMNS = ("study", "dataset", "model", "variant", "metric")
CITATIONS = {"A": "Zhao et al. 2021", "B": "Perin et al. 2025"}
PUBLISHED_VECTORS, PUBLISHED_SEED_COUNT = "GloVe 6B 300d", 10
COMPARABLE_DATASETS = {"supervised": {"r8", "r52", "mr"}, "few_label": {"r8", "agnews", "searchsnippets", "dblp"}}
"""By split, where a measured and a published accuracy estimate the same quantity.

Zhao et al. 2021 use one split of each corpus, and only these have known test rows. Perin et al. 2025 average over
random draws, as we do, but their Ohsumed baselines are probably on titles alone.
"""


class PublishedValue(NamedTuple):
    """A value and its standard deviation as printed, and their citation."""

    value: str = ""
    sd: str = ""
    source: str = ""


def get_published_value(
    study: str, metric: str, dataset: str = "", model: str = "", variant: str = ""
) -> PublishedValue:
    """Look up a row of `resources/published.csv`. Every field of the result is empty if there is none."""
    return _load_published().get((study, dataset, model, variant, metric), PublishedValue())


@cache
def _load_published() -> dict[tuple[str, ...], PublishedValue]:
    lines = get_resource_path("resources/published.csv").read_text(encoding="utf-8").splitlines()
    return {
        tuple(row[column] for column in KEY_COLUMNS): PublishedValue(
            row["value"], row["sd"], f"{CITATIONS[row['paper']]}, Table {row['table']}"
        )
        for row in csv.DictReader(line for line in lines if not line.startswith("#"))
    }
