"""Calling a model's own graph builder, and validating its result."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tgbench.corpus.documents import Documents
from tgbench.errors import InputError, create_unknown_name_error
from tgbench.graphs.kinds import list_builder_parameters
from tgbench.graphs.text_graph import TextGraph


def run_graph_builder(
    builder: Callable[..., Any], documents: Documents, arguments: Mapping[str, Any], is_corpus_graph: bool
) -> TextGraph:
    """Return the graph of `documents` from `builder`, with float32 CSR matrices.

    Args:
        builder: It gets only those of `arguments` that it names, so nothing else can change a cached graph.
        documents: Its first argument.
        arguments: The available values, by parameter name.
        is_corpus_graph: Whether one graph of all `documents` is expected, and not one for each.

    Raises:
        InputError: A parameter is not in `arguments`, or the result is inconsistent.
    """
    parameters = list_builder_parameters(builder)
    for name in parameters:
        if name not in arguments:
            raise create_unknown_name_error(f"parameter of {builder.__name__}:", name, arguments)
    graph = builder(documents, **{name: arguments[name] for name in parameters})
    if not isinstance(graph, TextGraph):
        raise InputError(f"{builder.__name__} must return a TextGraph, got {type(graph).__name__}.")
    graph = replace(graph, contents=_convert_matrices(graph.contents), edges=_convert_matrices(graph.edges))
    if error := _find_inconsistency(graph, len(documents), is_corpus_graph):
        raise InputError(f"{builder.__name__} returned an invalid graph: {error}.")
    return graph


def _convert_matrices[Key](matrices: Mapping[Key, Any]) -> dict[Key, csr_array]:
    converted = {key: csr_array(matrix, dtype=np.float32) for key, matrix in matrices.items()}
    for matrix in converted.values():
        matrix.sum_duplicates()
    return converted


def _find_inconsistency(graph: TextGraph, document_count: int, is_corpus_graph: bool) -> str | None:
    counts = graph.node_counts
    if is_corpus_graph and list(counts.items())[:1] != [("document", document_count)]:
        return f"the first node type of contents must be 'document' with {document_count} rows, got {counts}"
    if not is_corpus_graph and (graph.offsets is None or len(graph.offsets) != document_count + 1):
        return f"expected the result of TextGraph.from_documents for {document_count} documents"
    for node_type, content in graph.contents.items():
        if content.shape[1] != len(graph.words):
            return f"contents[{node_type!r}] has {content.shape[1]} columns, expected {len(graph.words)} as in words"
    for key, block in graph.edges.items():
        if block.shape != (expected_shape := tuple(map(counts.get, key[:2]))):
            return f"edges[{key!r}] has the shape {block.shape}, expected (targets, sources) = {expected_shape}"
    if unknown_keys := [key for key in graph.fixed_edges if key not in graph.edges]:
        return f"fixed_edges has {unknown_keys}, which are not keys of edges"
    return None
