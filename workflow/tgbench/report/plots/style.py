"""Shared colours, panels, legends and saving functions of the figures."""

import colorsys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from PIL import Image

from tgbench.files import write_atomically
from tgbench.studies.dataset import Dataset

# Okabe and Ito's palette, without its yellow, which is faint on white.
CLASS_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#000000", "#D55E00", "#56B4E9"]
# Models that share a sweep have colours of that palette. Markers also distinguish them.
MODEL_COLOURS = {
    "esgnn": "#0072B2",
    "sgnn": "#E69F00",
    "texting": "#009E73",
    "s-lstm": "#CC79A7",
    "textgcn": "#000000",
    "dyngraph-bert": "#D55E00",
    "knn-smooth": "#56B4E9",
    "textcnn": "#882255",
    "hgt": "#999933",
    "hgat": "#44AA99",
    "sthgn-style": "#332288",
    "tfidf-svm": "#777777",
    "bert": "#AA4499",
    "c-bert": "#117733",
    "tensorgcn": "#8C510A",
    "bilstm": "#EE3377",
    "fasttext": "#7CB518",
    "swem": "#9467BD",
    "hetegcn": "#B2182B",
    "bertgcn": "#6666FF",
    "induct-gcn": "#C49C6B",
    "widemlp": "#17BECF",
    "linear-probe": "#01665E",
    "setfit": "#FA8072",
    "ensemble": "#34495E",
    "knn-distill": "#004488",
}
MARKERS = "os^DvPX<>p*"
LINE_STYLES = ["-", ":", "-.", (0, (6, 1.5))]
RC_PARAMS: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "pdf.fonttype": 42,
    # Titles come from users, and a dollar sign is not mathematics.
    "text.parse_math": False,
}
PANEL_WIDTH_INCHES, MAX_PANELS_PER_ROW = 3.5, 3
CHARACTER_WIDTH_INCHES, ROW_HEIGHT_INCHES = 0.068, 0.2
DPI, COMPACT_DPI = 170, 130


@dataclass(frozen=True)
class Plot:
    """A figure, and the caption to print beside it."""

    figure: Figure
    caption: str


def get_model_style(model: str) -> dict[str, Any]:
    """Return the colour and marker that `model` has in every figure. Those of other models come from their names."""
    if model in MODEL_COLOURS:
        return {"color": MODEL_COLOURS[model], "marker": MARKERS[list(MODEL_COLOURS).index(model) % len(MARKERS)]}
    checksum = zlib.crc32(model.encode())
    colour = mpl.colors.to_hex(colorsys.hsv_to_rgb(checksum / 2**32, 0.8, 0.75))
    return {"color": colour, "marker": MARKERS[checksum % len(MARKERS)]}


@mpl.rc_context(RC_PARAMS)
def create_placeholder(message: str) -> Plot:
    """Return a plot that shows only `message`, in place of one without data."""
    figure = Figure(figsize=(4, 0.6))
    figure.text(0.5, 0.5, message, ha="center", va="center", color="0.3")
    return Plot(figure, message)


def create_panels(datasets: list[Dataset]) -> tuple[Figure, dict[str, Axes]]:
    """Return a figure with a titled panel for each of `datasets`, and the panels by dataset name."""
    column_count = min(len(datasets), MAX_PANELS_PER_ROW)
    row_count = ceil(len(datasets) / column_count)
    figure = Figure(figsize=(max(5.0, PANEL_WIDTH_INCHES * column_count), 2.7 * row_count + 0.6), layout="constrained")
    return figure, {
        dataset.name: figure.add_subplot(row_count, column_count, number, title=dataset.heading)
        for number, dataset in enumerate(datasets, 1)
    }


def create_dot_panels(
    figure: Figure | SubFigure, datasets: list[Dataset], labels: Sequence[str], column_count: int
) -> list[Axes]:
    """Add a panel for each of `datasets`, in which y = i is the line of `labels[i]`, counted from the top."""
    row_count, panels = ceil(len(datasets) / column_count), []
    for index, dataset in enumerate(datasets):
        panel = figure.add_subplot(row_count, column_count, index + 1, title=dataset.heading)
        # Ticks are slow to draw, so only the first column has them.
        if index % column_count == 0:
            panel.set_yticks(range(len(labels)), labels)
        else:
            panel.set_yticks([])
        panel.tick_params(axis="y", length=0)
        panel.grid(axis="y", visible=False)
        panel.hlines(range(len(labels)), 0, 1, transform=panel.get_yaxis_transform(), color="0.92", lw=0.8, zorder=0)
        panel.set_ylim(len(labels) - 0.5, -0.5)
        panel.locator_params(axis="x", nbins=4)
        panels.append(panel)
    return panels


def set_log_x_axis(panel: Axes) -> None:
    """Give `panel` a logarithmic x axis with plain numbers. Call it after plotting."""
    panel.set_xscale("log")
    low, high = panel.get_xlim()
    locator = LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,))
    panel.xaxis.set(major_locator=locator, major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())


def add_legend(figure: Figure) -> None:
    """Add one legend above the panels, with an entry for each label that any of them has."""
    lines = {str(line.get_label()): line for panel in figure.axes for line in panel.get_legend_handles_labels()[0]}
    column_count = max(1, int(figure.get_figwidth() / (0.6 + CHARACTER_WIDTH_INCHES * max(map(len, lines)))))
    figure.legend(handles=lines.values(), loc="outside upper center", ncols=column_count, frameon=False)
    figure.set_figheight(figure.get_figheight() + ROW_HEIGHT_INCHES * (ceil(len(lines) / column_count) - 1))


@mpl.rc_context(RC_PARAMS)
def save_figure(figure: Figure, paths: list[Path]) -> None:
    """Save `figure` to each of `paths`, in the format of its suffix."""
    for path in paths:
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path, dpi=DPI)
        # The layout is the slowest part, and is the same in every format.
        figure.set_layout_engine(None)


@mpl.rc_context(RC_PARAMS)
def save_compact_png(figure: Figure, path: Path) -> None:
    """Save `figure` for committing: a palette halves the file, and it has no metadata that could change its bytes."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=COMPACT_DPI)
    # This method keeps the colour of a single marker, which the default would merge with a more frequent one.
    image = Image.open(buffer).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    with write_atomically(path) as temporary_path:
        image.save(temporary_path, optimize=True)
