"""Sweeps: a bifurcation diagram for one axis, slices or basins for two and more, and the bubble cube for three."""

import warnings

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, LogNorm, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d import Axes3D

from triadyn_core.errors import InputError
from triadyn_core.vocabulary import Outcome
from triadyn_numeric.runs.driven import RATE
from triadyn_numeric.runs.setup import REPEAT
from triadyn_reports.figures import canvas
from triadyn_reports.figures.attractors import basins_figure, periods_figure
from triadyn_reports.figures.paths import variables
from triadyn_reports.figures.sheets import Sheet

KINDS = {
    "bifurcation": (1,),
    "rate": (1, 2, 3, 4),
    "cube": (3,),
    **dict.fromkeys(("slices", "basins", "periods", "lyapunov"), (2, 3, 4)),
}
"""The numbers of axes that each can show."""
_MOST_BUBBLES_ACROSS = 30


def sweep_kind(kind: str | None, dimensions: list[str]) -> str:
    if kind is None:
        if len(dimensions) > 1 and all(name.startswith("start_") for name in dimensions[:2]):
            return "basins"
        return {1: "bifurcation", 3: "cube"}.get(len(dimensions), "slices")
    if len(dimensions) not in KINDS[kind]:
        raise InputError(
            f"A {kind} figure needs {' or '.join(map(str, KINDS[kind]))} axes, and this sweep has {len(dimensions)}."
        )
    return kind


def sweep_figure(sheet: Sheet, result: xr.Dataset, kind: str | None) -> Figure:
    if RATE in result and kind in (None, "rate"):
        return _rates(sheet, result)
    if kind == "rate":
        raise InputError("This sweep has no noise, and so no almost-sure rate. Draw its Lyapunov exponents instead.")
    result = canvas.drawable(result.isel({REPEAT: 0}, drop=True, missing_dims="ignore"), "distance")
    kind = sweep_kind(kind, list(map(str, result["distance"].dims)))
    if kind == "lyapunov" and kind not in result:
        raise InputError("This sweep has no Lyapunov exponents. Run it with lyapunov=True, or --lyapunov.")
    if kind == "periods" and "period" not in result:
        raise InputError(
            "This sweep has no periods, since it has noise or an earlier release made it. Choose another kind."
        )
    return {
        "bifurcation": _bifurcation,
        "cube": _cube,
        "slices": _distances,
        "basins": basins_figure,
        "periods": periods_figure,
        "lyapunov": _exponents,
    }[kind](sheet, result)


def _bifurcation(sheet: Sheet, result: xr.Dataset) -> Figure:
    (name,) = result["distance"].dims
    names = variables(result)[:3]
    x = result[name].values
    rows = len(names) + ("lyapunov" in result)
    figure = sheet.figure(6.4, 2.4 + 1.5 * rows)
    panels = figure.subplots(rows, sharex=True, squeeze=False)[:, 0]
    handles: list[Artist] = []
    for axes, variable in zip(panels, names):
        points = result.get(f"{variable}_tail", result[variable]).values.reshape(len(x), -1)
        size = np.abs(points[np.isfinite(points)])
        points = np.where(np.abs(points) <= 1e3 * max(np.quantile(size, 0.25) if len(size) else 0, 1), points, np.nan)
        dots = {"markersize": 0.5 if points.size > 5000 else 2.5, "markeredgewidth": 0, "rasterized": True}
        axes.plot(np.repeat(x, points.shape[1]), points.ravel(), "o", color="black", **dots)
        axes.set_ylabel(f"{canvas.label(variable)} at the end")
        handles = _draw_branches(axes, x, result, variable) if f"{variable}_branch" in result else []
    if "lyapunov" in result:
        panels[-1].plot(x, result["lyapunov"].values, color=canvas.BLUE, linewidth=0.8)
        panels[-1].axhline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
        panels[-1].set_ylabel("Lyapunov exponent")
    borders = canvas.edges(x)
    for outcome, colour in ((Outcome.DIVERGED, canvas.PALE), (Outcome.STALLED, canvas.ORANGE + "55")):
        stretches = list(canvas.runs_of(result["outcome"].values == outcome))
        for axes, (first, last) in ((axes, stretch) for axes in panels for stretch in stretches):
            axes.axvspan(borders[first], borders[last], facecolor=colour, linewidth=0)
        handles += [Patch(facecolor=colour, label=str(outcome))] if stretches else []
    panels[-1].set(
        xlabel=canvas.label(name), xlim=(borders[0], borders[-1]), xscale="log" if canvas.is_geometric(x) else "linear"
    )
    figure.suptitle(canvas.caption(result), fontsize="medium")
    canvas.legend_below(figure, handles)
    return figure


def _draw_branches(axes: Axes, x: np.ndarray, result: xr.Dataset, variable: str) -> list[Artist]:
    """Dots, since which point continues which is not known. The frame grows by at most half for them."""
    points = result[f"{variable}_branch"].values
    margins = result["branch_margin"].values
    low, high = axes.get_ylim()
    points = np.where(np.abs(points - (low + high) / 2) <= high - low, points, np.nan)
    handles: list[Artist] = []
    for name, colour, size, is_drawn in (
        ("stable", canvas.BLUE, 2.2, margins > 0),
        ("unstable", canvas.RED, 1.4, margins < 0),
    ):
        cells, branch = np.nonzero(is_drawn & np.isfinite(points))
        axes.plot(x[cells], points[cells, branch], "o", color=colour, markersize=size, markeredgewidth=0)
        handles += [Line2D([], [], color=colour, linewidth=size, label=f"{name} equilibrium")] if is_drawn.any() else []
    return handles


def _cube(sheet: Sheet, result: xr.Dataset) -> Figure:
    figure = sheet.figure(6.4, 5.4)
    axes = figure.add_subplot(projection="3d")
    distance = result["distance"].values
    finite = distance[np.isfinite(distance)]
    cap = 1.0 if not len(finite) or finite.min() < 1 else float(min(np.median(finite), 1e3 * finite.min()))
    figure.colorbar(
        draw_cube(axes, result, cap), ax=axes, shrink=0.7, pad=0.08, label="final distance; farther runs are not drawn"
    )
    figure.suptitle(canvas.caption(result), fontsize="medium")
    return figure


def draw_cube(axes: Axes3D, result: xr.Dataset, cap: float) -> ScalarMappable:
    """A bubble for each run that ends nearer than `cap`: the nearer, the larger."""
    field = result["distance"]
    field = field.isel(
        {name: slice(None, None, -(-size // _MOST_BUBBLES_ACROSS)) for name, size in field.sizes.items()}
    )
    near = field.values < cap
    places = [field[name].values[index] for name, index in zip(field.dims, np.nonzero(near))]
    sizes = 3 + 70 * (1 - field.values[near] / cap) ** 2
    bubbles: ScalarMappable = axes.scatter(
        *places, s=sizes, c=field.values[near], cmap="viridis", norm=Normalize(0, cap), depthshade=False, linewidths=0
    )
    for letter, name in zip("xyz", field.dims):
        axes.set(**{f"{letter}label": canvas.label(name), f"{letter}lim": result[name].values[[0, -1]]})
        getattr(axes, f"{letter}axis").set_major_locator(MaxNLocator(2))
    axes.tick_params(labelsize="small", pad=0)
    axes.set_box_aspect(None, zoom=0.8)
    return bubbles


def _coloured(
    sheet: Sheet, result: xr.Dataset, field: str, title: str, cmap: str, norm: Normalize, marked: list[Outcome]
) -> Figure:
    figure, panels = sheet.panels(result, field)
    for axes, panel in panels:
        colours = colormaps[cmap](norm(np.clip(np.nan_to_num(panel[field].values), norm.vmin, norm.vmax).ravel()))
        colours = colours.reshape(*panel[field].shape, 4)
        colours[np.isnan(panel[field].values)] = to_rgba_array("white")
        for outcome in marked:
            colours[panel["outcome"].values == outcome] = to_rgba_array(_mark(outcome))
        canvas.paint(axes, panel[field], colours)
    figure.colorbar(ScalarMappable(norm, cmap), ax=[axes for axes, _ in panels], label=title, aspect=28, extend="both")
    present = [outcome for outcome in marked if (result["outcome"].values == outcome).any()]
    canvas.legend_below(figure, [Patch(facecolor=_mark(o), edgecolor=canvas.GREY, label=str(o)) for o in present])
    return figure


def _mark(outcome: Outcome) -> str:
    return canvas.RED if outcome is Outcome.STALLED else canvas.PALE


def _distances(sheet: Sheet, result: xr.Dataset) -> Figure:
    distance = result["distance"].values
    usable = np.clip(distance[np.isfinite(distance)], 1e-12, 1e6)
    low, high = np.quantile(usable, [0.01, 0.95]) if len(usable) else (1, 1)
    return _coloured(
        sheet,
        result,
        "distance",
        "final distance",
        "viridis",
        LogNorm(low, max(high, 2 * low)),
        [Outcome.STALLED, Outcome.DIVERGED],
    )


def _rates(sheet: Sheet, result: xr.Dataset) -> Figure:
    """The median over the repeats; along one axis, each repeat too."""
    each = result[RATE] if REPEAT in result[RATE].dims else result[RATE].expand_dims(REPEAT)
    with warnings.catch_warnings(action="ignore"):  # A cell may have no rate in any repeat.
        middle = each.median(REPEAT)
    first = result.isel({REPEAT: 0}, drop=True, missing_dims="ignore")
    shown = canvas.drawable(first.assign({RATE: middle}), RATE)
    if shown[RATE].ndim > 1:
        sizes = np.abs(shown[RATE].values[np.isfinite(shown[RATE].values)] - 1)
        norm = CenteredNorm(1, min(1, max(float(np.quantile(sizes, 0.6)) if len(sizes) else 1, 1e-12)))
        return _coloured(sheet, shown, RATE, "almost-sure rate", "RdBu_r", norm, [])
    figure = sheet.figure(6.2, 4.0)
    axes = figure.subplots()
    (name,) = shown[RATE].dims
    spread = each.sortby(name).squeeze().transpose(name, ...).values.reshape(each.sizes[name], -1)
    x = np.sort(each[name].values)
    axes.fill_between(x, spread.min(axis=1), spread.max(axis=1), color=canvas.SKY, linewidth=0)
    axes.plot(shown[name].values, shown[RATE].values, color="black", linewidth=1.2)
    axes.axhline(1, color=canvas.GREY, linewidth=0.8, linestyle="--")
    axes.set(xlabel=canvas.label(name), ylabel="almost-sure rate", xscale="log" if canvas.is_geometric(x) else "linear")
    figure.suptitle(canvas.caption(shown), fontsize="medium")
    return figure


def _exponents(sheet: Sheet, result: xr.Dataset) -> Figure:
    sizes = np.abs(result["lyapunov"].values[np.isfinite(result["lyapunov"].values)])
    norm = CenteredNorm(0, max(float(np.quantile(sizes, 0.9)) if len(sizes) else 1, 1e-12))
    return _coloured(sheet, result, "lyapunov", "largest Lyapunov exponent", "RdBu_r", norm, [Outcome.DIVERGED])
