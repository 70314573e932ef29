"""Radius maps: a curve for one axis, a region for two, and slices for more."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from triadyn_core.errors import InputError
from triadyn_core.vocabulary import Verdict
from triadyn_numeric.storage.datasets import study_of
from triadyn_reports.figures import canvas
from triadyn_reports.figures.sheets import Sheet

_MARKS = {
    Verdict.MARGINAL: (canvas.GREEN, "o"),
    Verdict.INCONCLUSIVE: (canvas.PINK, "D"),
    Verdict.UNDEFINED: (canvas.GREY, "X"),
}
_MOST_MARKERS = 60
EDGE = "edge of the stable cells"
_HATCH = "///"
_FIELDS = ("radius", "margin", "verdict")


class MarginScale:
    """The logarithm of the distance from radius 1: −1 to 0 for stable cells, 0 to 1 for unstable ones.

    The colour jumps from blue to orange at 1, so that the nearest radii on either side never look alike.
    """

    def __init__(self, margins: np.ndarray, is_of_a_flow: bool = False) -> None:
        """A flow's margins are minus its abscissas."""
        self.is_of_a_flow = is_of_a_flow
        self.name = "largest real part" if is_of_a_flow else "spectral radius"
        sizes = np.log10(np.abs(margins[np.isfinite(margins) & (margins != 0)]))
        self.is_empty = not len(sizes)
        self.high = 0 if self.is_empty else min(2, int(np.ceil(sizes.max())))
        self.low = -2 if self.is_empty else min(self.high - 2, int(np.floor(np.quantile(sizes, 0.01))))
        shades = np.linspace(0.25, 0.95, 128)
        colours = np.concatenate([colormaps["Blues"](shades[::-1]), colormaps["Oranges"](shades)])
        self.style: dict[str, Any] = {"cmap": ListedColormap(colours), "norm": Normalize(-1, 1)}

    def __call__(self, margins: np.ndarray | float) -> np.ndarray:
        with np.errstate(all="ignore"):
            share = np.clip((np.log10(np.abs(margins)) - self.low) / (self.high - self.low), 0, 1)
        return np.asarray(-np.sign(margins) * (0.08 + 0.92 * share))

    def ticks(self) -> tuple[list[float], list[str]]:
        powers = list(range(self.high, self.low, -max(1, -(-(self.high - self.low) // 4))))
        if self.is_of_a_flow:
            signed = {float(self(s * 10.0**p)): f"${'-' * (s > 0)}10^{{{p}}}$" for s in (1, -1) for p in powers}
            return [*signed, 0.0], [*signed.values(), "$0$"]
        stable = {float(self(10.0**p)): f"$1-10^{{{p}}}$" if p else "$0$" for p in powers if p <= 0}
        unstable = {float(self(-(10.0**p))): f"$1+10^{{{p}}}$" if p < 0 else f"${1 + 10**p}$" for p in powers}
        ticks = stable | {0.0: "$1$"} | unstable
        return list(ticks), list(ticks.values())


def drawable_map(result: xr.Dataset) -> xr.Dataset:
    if missing := [name for name in _FIELDS if name not in result]:
        raise InputError(f"This map has lost its {missing[0]}. Plot it with all of {', '.join(_FIELDS)}.")
    result = canvas.drawable(result, "margin")
    _check_agreement(result)
    return (
        result.assign(margin=-result["abscissa"]) if "abscissa" in result else result
    )  # A flow's radius may overflow.


def map_figure(sheet: Sheet, result: xr.Dataset) -> Figure:
    result = drawable_map(result)
    scale = MarginScale(result["margin"].values, is_of_a_flow="abscissa" in result)
    figure = _curve(sheet, result, scale) if result["margin"].ndim == 1 else _regions(sheet, result, scale)
    verdicts = _without_edges(result)
    handles: list[Artist] = [
        Line2D([], [], linestyle="", color=colour, marker=marker, label=str(verdict))
        for verdict, (colour, marker) in _MARKS.items()
        if (verdicts == verdict).any()
    ]
    shades = {Verdict.STABLE: -0.35, Verdict.UNSTABLE: 0.35}
    patches = [
        Patch(color=scale.style["cmap"]((t + 1) / 2), label=str(v)) for v, t in shades.items() if (verdicts == v).any()
    ]
    if sheet.width and result["margin"].ndim > 1 and (verdicts == Verdict.UNSTABLE).any():
        patches[-1].set(hatch=_HATCH, edgecolor=canvas.GREY, linewidth=0)
    canvas.legend_below(figure, patches + handles)
    return figure


def _without_edges(result: xr.Dataset) -> np.ndarray:
    """The verdicts. A cell of radius 1 between a stable and an unstable one lies under the boundary's line."""
    verdicts = result["verdict"].values
    if verdicts.ndim < 2:
        return verdicts
    padded = np.pad(verdicts, [(1, 1), (1, 1), *[(0, 0)] * (verdicts.ndim - 2)], "edge")
    around = [padded[i : i + len(verdicts), j : j + verdicts.shape[1]] for i, j in np.ndindex(3, 3)]
    touches = [np.any([own == side for own in around], axis=0) for side in (Verdict.STABLE, Verdict.UNSTABLE)]
    is_level = (verdicts == Verdict.MARGINAL) | (verdicts == Verdict.INCONCLUSIVE)
    return np.where(is_level & touches[0] & touches[1] & (result["margin"].values == 0), Verdict.UNSTABLE, verdicts)


def _check_agreement(result: xr.Dataset) -> None:
    """xarray reduces each field by itself, so `.max()` pairs the worst radius with the best margin."""
    if all(result[name].dims == result["margin"].dims for name in _FIELDS):
        radius, margin, verdict = (result[name].values for name in _FIELDS)
        fits_verdict = np.select(
            [verdict == code for code in (Verdict.STABLE, Verdict.UNSTABLE, Verdict.MARGINAL, Verdict.INCONCLUSIVE)],
            [margin >= 0, margin <= 0, margin == 0, ~np.isnan(margin)],
            np.isnan(margin) & ((verdict == Verdict.UNDEFINED) | np.isnan(verdict)),
        )
        # A margin is good to 0.4%, and a radius to 1e-9 unless the user has rounded it to single precision.
        slack = 2e-9 + np.finfo(np.result_type(radius, np.float32)).eps
        if (fits_verdict & np.isclose(1 - radius, margin, rtol=0.005, atol=slack, equal_nan=True)).all():
            return
    raise InputError(
        "The radius, margin and verdict of this map disagree, as they do after .max(), .min() or .mean(). For the "
        'worst case over an axis k, pick whole cells: result.isel(k=result.margin.fillna(-np.inf).argmin("k")).'
    )


def _curve(sheet: Sheet, result: xr.Dataset, scale: MarginScale) -> Figure:
    figure = sheet.figure(6.2, 5.0)
    above, below = figure.subplots(2, sharex=True)
    (name,) = result["margin"].dims
    x = result[name].values
    verdicts = result["verdict"].values
    borders = canvas.edges(result[name].values)
    plain, edge = ("abscissa", 0) if scale.is_of_a_flow else ("radius", 1)
    for axes, values, level in ((above, result[plain].values, edge), (below, scale(result["margin"].values), 0)):
        for verdict, shade in ((Verdict.STABLE, 0.4), (Verdict.UNSTABLE, 0.6)):
            for first, last in canvas.runs_of(verdicts == verdict):
                axes.axvspan(borders[first], borders[last], color=scale.style["cmap"](shade), alpha=0.45, linewidth=0)
        axes.axhline(level, color=canvas.GREY, linewidth=0.8, linestyle="--")
        axes.plot(x, values, color="black", linewidth=1.3)
        for verdict, (colour, marker) in _MARKS.items():
            marked = x[verdicts == verdict]
            axes.plot(marked, np.full(len(marked), level), marker, color=colour, markersize=5)
    above.set_ylabel(scale.name)
    below.set_yticks(*scale.ticks(), fontsize="small")
    below.set(xlabel=canvas.label(name), ylabel=f"the same, magnified near {edge}", xlim=(borders[0], borders[-1]))
    below.set_xscale("log" if canvas.is_geometric(x) else "linear")
    figure.suptitle(canvas.caption(result), fontsize="medium")
    return figure


def _regions(sheet: Sheet, result: xr.Dataset, scale: MarginScale) -> Figure:
    figure, panels = sheet.panels(result, "margin")
    for axes, panel in panels:
        draw_region(axes, panel, scale)
        if sheet.width:  # In grey, the two sides are equally light.
            _hatch_unstable(axes, panel)
    if not scale.is_empty:
        add_scale(figure, [axes for axes, _ in panels], scale)
    return figure


def _hatch_unstable(axes: Axes, panel: xr.Dataset) -> None:
    x, y = (panel[name].values for name in panel["margin"].dims)
    if (panel["verdict"].values == Verdict.UNSTABLE).any():
        hatched = axes.contourf(x, y, panel["margin"].values.T, [-np.inf, -1e-300], colors="none", hatches=[_HATCH])
        hatched.set(edgecolor=canvas.GREY, linewidth=0)


def signed_margins(panel: xr.Dataset) -> np.ndarray:
    """Positive exactly in the stable cells."""
    margins = panel["margin"].values
    return np.where(panel["verdict"].values == Verdict.STABLE, margins, -np.abs(np.nan_to_num(margins)) - 1e-300)


def add_scale(figure: Figure, beside: list[Axes], scale: MarginScale) -> None:
    bar = figure.colorbar(ScalarMappable(**scale.style), ax=beside, label=scale.name, aspect=28)
    positions, labels = scale.ticks()
    bar.set_ticks(positions, labels=labels, fontsize="small")
    bar.ax.set_ylim(-1 if scale.is_of_a_flow else float(scale(1.0)), 1)  # No radius is below 0.
    bar.ax.axhline(0, color="black", linewidth=1.2)


def draw_region(axes: Axes, panel: xr.Dataset, scale: MarginScale) -> None:
    field = panel["margin"]
    verdicts = _without_edges(panel)
    x, y = (panel[name].values for name in field.dims)
    colours = scale.style["cmap"](scale.style["norm"](np.nan_to_num(scale(field.values))))
    for verdict, (colour, marker) in _MARKS.items():
        across, up = np.nonzero(verdicts == verdict)
        colours[across, up] = to_rgba(colour)
        if 0 < len(across) <= max(_MOST_MARKERS, 4 * max(verdicts.shape)):  # A thin line of cells would be missed.
            shown = slice(None, None, -(-len(across) // _MOST_MARKERS))
            axes.scatter(
                x[across[shown]],
                y[up[shown]],
                18,
                colour,
                marker=marker,
                edgecolors="white",
                linewidths=0.4,
                zorder=3,
                clip_on=False,
            )
    canvas.paint(axes, field, colours)
    if canvas.is_complex_plane(panel) and set(field.dims) <= set(study_of(panel)["game"].values()):
        axes.set_aspect("equal")
    is_stable = verdicts == Verdict.STABLE
    if is_stable.any() and not is_stable.all():
        axes.contour(x, y, signed_margins(panel).T, [0], colors="black", linewidths=1.1).set_gid(EDGE)
