"""A run's path coloured by time, and its distance against time."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d import Axes3D

from triadyn_numeric.runs.setup import REPEAT
from triadyn_numeric.storage.datasets import settings_of
from triadyn_reports.figures import canvas
from triadyn_reports.figures.sheets import Sheet
from triadyn_reports.figures.strategies import strategies_figure, strategies_of
from triadyn_reports.figures.trails import MOST_POINTS, draw_trail, time_scale

_FEWEST_DOTS = 200
_MOST_REPEATS = 50
_FRAME = 30
"""A run that grows without bound is drawn until it is this many times as far out as it began."""


def path_figure(sheet: Sheet, result: xr.Dataset, kind: str | None) -> Figure:
    """By default the path beside the distance; a path that keeps jumping about is drawn as its attractor.

    Of more than three variables, the first three are drawn. Mixed strategies are drawn on their simplices.
    """
    first = result.isel({REPEAT: 0}, drop=True, missing_dims="ignore")
    figure = (
        strategies_figure(sheet, first)
        if kind in (None, "path") and strategies_of(first)
        else _figure(sheet, first, result, kind)
    )
    clock, unit = _clock(first)
    ending = f"{result.attrs['outcome']} at {clock} {float(result['step'][-1]) * unit:,.12g}"
    figure.suptitle(";  ".join(filter(None, [canvas.caption(first), ending])), fontsize="medium")
    return figure


def _figure(sheet: Sheet, result: xr.Dataset, repeats: xr.Dataset, kind: str | None) -> Figure:
    figure = sheet.figure(9.6 if kind is None else 5.8, 4.4)
    columns = 2 if kind is None else 1
    if kind != "distance":
        axes = figure.add_subplot(1, columns, 1, projection="3d" if len(variables(result)) > 2 else None)
        if kind == "attractor" or (kind is None and _keeps_jumping(result)):
            _draw_attractor(axes, result)
        else:
            last = draw_path(axes, result) * _clock(result)[1]
            bar = ScalarMappable(time_scale(last), "viridis")
            figure.colorbar(bar, ax=axes, label=_clock(result)[0], shrink=0.75, pad=0.1)
    if kind in (None, "distance"):
        draw_distance(figure.add_subplot(1, columns, columns), repeats)
    return figure


def _clock(result: xr.Dataset) -> tuple[str, float]:
    """What is counted along the path, and how much of it a step is."""
    settings = settings_of(result)
    return ("time", settings["time"] / max(1, settings["steps"])) if "time" in settings else ("step", 1)


def _rows(result: xr.Dataset) -> tuple[list[np.ndarray], list[str]]:
    names = variables(result)[:3]
    rows = [result[name].values.reshape(result.sizes["step"], -1)[:, 0].astype(float) for name in names]
    return rows, [canvas.label(name if result[name].ndim == 1 else f"{name}_1") for name in names]


def _keeps_jumping(result: xr.Dataset) -> bool:
    if result.attrs["outcome"] != "moving" or result.sizes["step"] < _FEWEST_DOTS:
        return False
    points = np.array(_rows(result)[0])[:, result.sizes["step"] // 2 :]
    early, late = (np.ptp(half, axis=1).max() for half in np.array_split(points, 2, axis=1))
    return bool(early / 2 < late < 2 * early and np.median(np.abs(np.diff(points)).max(axis=0)) > late / 6)


def _draw_attractor(axes: Axes3D, result: xr.Dataset) -> None:
    """The second half of the run, as dots. One variable is drawn against its next kept value."""
    rows, labels = _rows(result)
    points = [row[len(row) // 2 :][-10 * MOST_POINTS :] for row in rows]
    if len(points) == 1:
        points = [points[0][:-1], points[0][1:]]
        labels = [labels[0], f"the next {labels[0]}"]
    distinct = np.unique(np.array(points)[:, -5000:].astype(np.float32), axis=1).shape[1]
    size = 5 if distinct <= 64 else 2 if len(points[0]) < 2000 else 0.8
    axes.plot(*points, "o", color=canvas.BLUE, markersize=size, markeredgewidth=0, rasterized=len(points[0]) > 5000)
    _label(axes, labels)


def variables(result: xr.Dataset) -> list[str]:
    return [name for name in settings_of(result)["variables"] if name in result]


def draw_path(axes: Axes3D, result: xr.Dataset) -> int:
    """Returns the last step drawn."""
    rows, labels = _rows(result)
    distance = result["distance"].values
    reach = distance[:2][np.isfinite(distance[:2])].max(initial=1e-300)
    count = int(np.argmax(distance > _FRAME * reach)) if distance[-1] > 1e3 * reach else len(distance)
    shown = slice(0, max(1, count), -(-max(1, count) // MOST_POINTS))
    steps = result["step"].values[shown]
    points = [row[shown] for row in rows]
    if len(points) == 1:
        points = [steps * _clock(result)[1], *points]
        labels = [_clock(result)[0], *labels]
    draw_trail(axes, steps, points)
    _label(axes, labels)
    return int(steps[-1])


def _label(axes: Axes3D, labels: list[str]) -> None:
    for letter, name in zip("xyz", labels):
        axis = getattr(axes, f"{letter}axis")
        axis.set_label_text(name)
        axis.set_major_locator(MaxNLocator(3, prune="both" if len(labels) == 3 else None, min_n_ticks=3))
        if len(labels) == 3:
            axis.set_tick_params(labelsize="small", pad=-2)
            axis.labelpad = -1
    if len(labels) == 3:
        axes.set_box_aspect(None, zoom=0.82)


def draw_distance(axes: Axes, result: xr.Dataset) -> None:
    clock, unit = _clock(result)
    steps = result["step"].values * unit
    distance = result["distance"].values
    if distance.ndim > 1:
        each = np.where((distance > 1e-150) & (distance < 1e150), distance, np.nan)
        axes.plot(steps, each[:, :_MOST_REPEATS], color=canvas.GREY, linewidth=0.4, alpha=0.5, rasterized=True)
        distance = np.hypot.reduce(distance, axis=1) / np.sqrt(distance.shape[1])
        axes.legend([Line2D([], [], color=canvas.BLUE)], ["root mean square"], frameon=False)
    shown = np.flatnonzero((distance > 1e-150) & (distance < 1e150))  # A logarithmic axis overflows beyond these.
    axes.plot(steps[shown], distance[shown], color=canvas.BLUE, linewidth=1, marker="." if len(shown) < 50 else "")
    axes.set(xlabel=clock, ylabel="distance from the target", yscale="log" if len(shown) else "linear")
    axes.xaxis.set_major_locator(MaxNLocator(5))
