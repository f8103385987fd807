"""The table of statistics that `snakemake graphs` writes."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from tgbench.graphs.statistics import measure_graph
from tgbench.report.tables.table import Block, Table
from tgbench.steps.base import Workspace
from tgbench.steps.corpus import read_column
from tgbench.studies.config import Config
from tgbench.studies.graph_plan import PlannedGraph

HEADINGS = {
    "graphs": "Graphs",
    "nodes": "Nodes",
    "edges": "Edges",
    "mean_degree": "Mean degree",
    "max_degree": "Max degree",
    "homophily": "Homophily (%)",
    "chance_homophily": "By chance (%)",
}
NOTES = [
    "Nodes and edges are totals over a dataset's graphs. An undirected edge counts once in each direction.",
    "Homophily is the share of links between two training rows that join equal labels. A link is an edge in knn, a "
    "shared neighbour in word_document and heterogeneous, and an edge between the same two words in window and "
    "dependency. By chance is that share among all pairs of training rows.",
]


def build_graph_table(planned_graphs: Iterable[PlannedGraph], config: Config, workspace: Workspace) -> Table:
    """Return one row of statistics for each of `planned_graphs`, which must have been built."""
    records, table_rows = [], []
    for dataset, step, split in planned_graphs:
        corpus_rows, kind = step.select_rows(workspace), step.graph_spec[0]
        train_indices = np.flatnonzero(np.array(read_column(workspace.get_path(split), "role"))[corpus_rows] == "train")
        labels = split.corpus.read(workspace)["label"].to_numpy()[corpus_rows[train_indices]]
        statistics = measure_graph(step.read(workspace), train_indices, np.unique(labels, return_inverse=True)[1])
        records.append({"dataset": dataset, "graph": kind, "seed": split.seed, **statistics, "file": str(step.path)})
        cells = [_format_statistic(statistics[name]) for name in HEADINGS]
        table_rows.append([config.known_datasets[dataset].heading, kind, *cells])
    block = Block("statistics", "", ["Dataset", "Graph", *HEADINGS.values()], table_rows, 2)
    return Table("Graphs", [block], NOTES, pd.DataFrame(records))


def _format_statistic(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.1f}" if isinstance(value, float) else f"{value:,}"
