"""Layouts of graphs that the runs used. The page draws them as SVG, where a word in any script stays text."""

from dataclasses import dataclass

import numpy as np

from tgbench.analysis.results import Results
from tgbench.report.plots.style import CLASS_COLOURS
from tgbench.steps.corpus import read_column

MAX_WORD_COUNT = 12
MAX_EPOCH_COUNT = 4


@dataclass(frozen=True)
class WindowGraphLayout:
    caption: str
    words: list[str]
    edges: list[tuple[int, int]]


@dataclass(frozen=True)
class ContextGraphLayout:
    caption: str
    points: list[tuple[float, float, str]]
    """x and y within ±1, and a colour."""
    edges: list[tuple[int, int]]


def lay_out_window_graph(results: Results) -> WindowGraphLayout | None:
    """Lay out the window graph of one text. None if neither SGNN nor ESGNN has a finished run."""
    run = next((cell.run for cell in results.finished if cell.run.model in ("sgnn", "esgnn")), None)
    if not run:
        return None
    import torch

    from tgbench.graphs.window import build_window_adjacency

    words, positions = (
        read_column(results.workspace.ensure_output(run.words), name) for name in ("words", "positions")
    )
    row = min(range(len(words)), key=lambda row: abs(len(words[row]) - MAX_WORD_COUNT))
    word_positions, window = torch.tensor([positions[row][:MAX_WORD_COUNT]]), run.settings.model_dump()["window"]
    mask = torch.ones_like(word_positions, dtype=torch.bool)
    edges = build_window_adjacency(word_positions, mask, window)[0].triu(1).nonzero().tolist()
    dataset = results.plan.config.known_datasets[run.dataset].heading
    caption = f"One text of {dataset} as SGNN and ESGNN see it: words are joined if a window of {window} holds both."
    return WindowGraphLayout(caption, words[row][:MAX_WORD_COUNT], edges)


def lay_out_context_graphs(results: Results) -> tuple[str, list[ContextGraphLayout]] | None:
    """Return a caption, and DynGraph-BERT's graph after a few epochs of its first run. None if it has no run."""
    runs = (cell.run for cell in results.finished if cell.run.model == "dyngraph-bert")
    run = next((run for run in runs if any(epoch.links for epoch in results.load_metadata(run).history)), None)
    if not run:
        return None
    import networkx as nx

    predictions = results.load_predictions(run)
    history = predictions.metadata.history
    texts = np.unique([node for epoch in history for link in epoch.links for node in link])
    text_count = len(texts)
    labels = np.searchsorted(predictions.metadata.classes, predictions.labels[predictions.is_validation][texts])
    layouts, coordinates = [], None
    for index in np.unique(np.linspace(0, len(history) - 1, MAX_EPOCH_COUNT).round().astype(int)):
        graph = nx.empty_graph(text_count)
        graph.add_edges_from(np.searchsorted(texts, history[index].links).tolist())
        # Each layout starts from the previous one, so that a text can be followed across epochs.
        coordinates = nx.spring_layout(graph, pos=coordinates, seed=0)
        homophily = sum(labels[a] == labels[b] for a, b in graph.edges) / max(1, len(graph.edges))
        points = [
            (*coordinates[node].round(3).tolist(), CLASS_COLOURS[labels[node] % len(CLASS_COLOURS)]) for node in graph
        ]
        layouts.append(
            ContextGraphLayout(f"Epoch {index + 1}: {homophily:.0%} within a class", points, list(graph.edges))
        )
    dataset = results.plan.config.known_datasets[run.dataset].heading
    caption = (
        f"DynGraph-BERT's context graph on {dataset}, built over {text_count} validation texts after each epoch. "
        f"Colours are true classes, which the graph never sees; they repeat after {len(CLASS_COLOURS)}."
    )
    return caption, layouts
