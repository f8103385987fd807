"""Labels placed directly beside the points of a scatter plot, without overlaps."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

# Lengths are in typographic points.
FONT_SIZE, CHARACTER_WIDTH, LINE_HEIGHT, MARKER_RADIUS = 8, 4.8, 10, 4.5
DISTANCES = (6, 16, 28, 42, 58, 76, 96)
DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (0.8, 0.6), (0.8, -0.6), (-0.8, 0.6), (-0.8, -0.6))


def label_points(panel: Axes, points: np.ndarray, labels: Sequence[str], colours: Sequence[str]) -> None:
    """Put each label at the nearest free position, with a leader line if that is not adjacent to its point.

    Args:
        panel: Its limits and its position in the figure must be final.
        points: Data coordinates, shape [points, 2].
        labels: One for each point.
        colours: Of the leader lines, one for each point.
    """
    scale = 72 / panel.figure.dpi
    positions, bounds = panel.transData.transform(points) * scale, Bbox(panel.bbox.get_points() * scale)
    occupied_boxes = [Bbox([position - MARKER_RADIUS, position + MARKER_RADIUS]) for position in positions]
    for point, position, label, colour in zip(points, positions, labels, colours, strict=True):
        size = np.array([CHARACTER_WIDTH * len(label), LINE_HEIGHT])
        candidates = []
        for distance, direction in product(DISTANCES, np.array(DIRECTIONS)):
            corner = position + distance * direction + (np.sign(direction) - 1) * size / 2
            box = Bbox([corner, corner + size])
            is_outside = not (bounds.contains(*box.min) and bounds.contains(*box.max))
            candidates.append((box.count_overlaps(occupied_boxes) + 2 * is_outside, distance, direction, box))
        _, distance, direction, box = min(candidates, key=lambda candidate: candidate[:2])
        occupied_boxes.append(box)
        anchor = (1 - np.sign(direction)) / 2
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.6, "shrinkA": 0, "relpos": tuple(anchor)}
        panel.annotate(
            label,
            tuple(point),
            tuple(distance * direction),
            textcoords="offset points",
            fontsize=FONT_SIZE,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0},
            ha=("left", "center", "right")[int(2 * anchor[0])],
            va=("bottom", "center", "top")[int(2 * anchor[1])],
            arrowprops=leader if distance > DISTANCES[0] else None,
        )
