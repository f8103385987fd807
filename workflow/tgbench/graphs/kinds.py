"""The kinds of graph and their parameters. The planner imports this module, so it must not import torch."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple


class GraphSpec(NamedTuple):
    """What determines a graph, apart from its texts. A parameter that `kind` does not use is None."""

    kind: str
    window: int | None = None
    neighbours: int | None = None
    max_words: int | None = None


DOCUMENT_GRAPHS = ("window", "dependency")
CORPUS_GRAPHS = ("word_document", "knn", "heterogeneous")
GRAPH_KINDS = (*DOCUMENT_GRAPHS, *CORPUS_GRAPHS)
DEFAULT_WINDOWS = {"window": 3, "word_document": 20, "heterogeneous": 20}
DEFAULT_NEIGHBOURS = {"knn": 15, "heterogeneous": 20}


def create_graph_spec(kind: str, window: int | None, neighbours: int | None, max_words: int) -> GraphSpec:
    """Return the parameters that `kind` uses, with its own default for a `window` or `neighbours` of None."""
    return GraphSpec(
        kind,
        window=(window or DEFAULT_WINDOWS[kind]) if kind in DEFAULT_WINDOWS else None,
        neighbours=(neighbours or DEFAULT_NEIGHBOURS[kind]) if kind in DEFAULT_NEIGHBOURS else None,
        max_words=max_words if kind in DOCUMENT_GRAPHS else None,
    )


def list_builder_parameters(builder: Callable[..., Any]) -> list[str]:
    """Return the names of the parameters of a model's own graph `builder`, after the documents."""
    return list(inspect.signature(builder).parameters)[1:]
