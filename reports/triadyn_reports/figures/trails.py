"""A line that is coloured by time."""

from itertools import pairwise

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from triadyn_reports.figures import canvas

MOST_POINTS = 60_000
_PIECES = 64
_GAMMA = 0.4


def time_scale(last: float) -> PowerNorm:
    """Stretches the early steps, where most of the motion is."""
    return PowerNorm(_GAMMA, 0, last or 1)


def draw_trail(axes: Axes, steps: np.ndarray, points: list[np.ndarray]) -> None:
    """From a ring at the start to a red dot at the end."""
    borders = np.unique((np.linspace(0, 1, _PIECES + 1) ** (1 / _GAMMA) * (len(steps) - 1)).astype(int))
    for first, last in pairwise(borders):
        colour = colormaps["viridis"](time_scale(steps[-1])(steps[first]))
        axes.plot(*(row[first : last + 1] for row in points), color=colour, linewidth=0.7, rasterized=len(steps) > 5000)
    axes.plot(*(row[:1] for row in points), "o", color="black", fillstyle="none", markersize=6, zorder=10)
    axes.plot(*(row[-1:] for row in points), "o", color=canvas.RED, markersize=4, zorder=10)
