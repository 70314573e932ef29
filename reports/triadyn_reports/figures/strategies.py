"""A run in a finite game: on the square or the triangles, beside each probability against time."""

from itertools import accumulate, pairwise

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from triadyn_numeric.storage.datasets import settings_of, study_of
from triadyn_reports.figures import canvas
from triadyn_reports.figures.sheets import Sheet
from triadyn_reports.figures.trails import MOST_POINTS, draw_trail, time_scale

_CORNERS = np.array([[0, 1, 0.5], [0, 0, 3**0.5 / 2]])
_MOST_TRIANGLES = 3


def strategies_of(result: xr.Dataset) -> list[list[str]]:
    """Each player's variables; empty unless the game is finite."""
    game = study_of(result).get("game", {})
    names = settings_of(result)["variables"]
    if game.get("name") != "finite" or not all(name in result for name in names):
        return []
    counts = np.shape(game["A"])[: len(game["players"])]
    return [names[first:last] for first, last in pairwise([0, *accumulate(counts)])]


def strategies_figure(sheet: Sheet, result: xr.Dataset) -> Figure:
    result = result.isel(step=slice(None, None, -(-result.sizes["step"] // MOST_POINTS)))
    strategies = strategies_of(result)
    pairs = [own[0] for own in strategies if len(own) == 2]
    panels = [own for own in strategies if len(own) == 3][:_MOST_TRIANGLES] + [pairs[:2]] * (len(pairs) > 1)
    figure = sheet.figure(3.3 * len(panels) + 5, 3.7)
    *planes, history = figure.subplots(1, len(panels) + 1, width_ratios=[*[1] * len(panels), 1.3], squeeze=False)[0]
    steps = result["step"].values
    for axes, names in zip(planes, panels):
        rows = np.array([result[name].values.astype(float) for name in names])
        draw_trail(axes, steps, list(_CORNERS @ rows if len(names) == 3 else rows))
        (_frame_triangle if len(names) == 3 else _frame_square)(axes, names)
    if planes:
        figure.colorbar(ScalarMappable(time_scale(steps[-1]), "viridis"), ax=planes[-1], label="step", shrink=0.7)
    for own, style in zip(strategies, ["-", "--", ":", "-."]):
        for action, name in enumerate(own[:1] if len(own) == 2 else own):
            colour = f"C{strategies.index(own) if len(own) == 2 else action}"
            history.plot(steps, result[name].values.astype(float), style, c=colour, lw=1, label=canvas.label(name))
    history.set(xlabel="step", ylabel="probability", ylim=(-0.02, 1.02))
    history.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    return figure


def _frame_triangle(axes: Axes, names: list[str]) -> None:
    axes.fill(*_CORNERS, facecolor="none", edgecolor="black", linewidth=0.8)
    for name, corner in zip(names, _CORNERS.T):
        offset = (0, 11 if corner[1] else -11)
        axes.annotate(f"{canvas.label(name)} = 1", corner, offset, textcoords="offset points", ha="center", va="center")
    axes.set(aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.1, 0.97))
    axes.set_axis_off()


def _frame_square(axes: Axes, names: list[str]) -> None:
    axes.set(aspect="equal", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    axes.set(xlabel=canvas.label(names[0]), ylabel=canvas.label(names[1]))
