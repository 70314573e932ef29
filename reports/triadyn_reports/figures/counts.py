"""Maps of how many equilibria there are, and how many of them are stable."""

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from triadyn_reports.figures import canvas
from triadyn_reports.figures.sheets import Sheet

_HUES = ("Oranges", "Blues", "Greens", "Purples", "Reds", "YlOrBr", "RdPu")
"""One for each number of stable equilibria. The more equilibria in all, the darker."""


def counts_figure(sheet: Sheet, result: xr.Dataset) -> Figure:
    result = canvas.drawable(result, "equilibria")
    figure, handles = _curves(sheet, result) if result["equilibria"].ndim == 1 else _regions(sheet, result)
    if not (is_complete := result["is_complete"].values.astype(bool)).all():
        share = "" if not is_complete.any() else f" in {np.count_nonzero(~is_complete):,} of {is_complete.size:,} cells"
        figure.supxlabel(
            f"There may be further equilibria{share}.", fontsize="small", x=0.01, horizontalalignment="left"
        )
    figure.legend(handles=handles, loc="outside right center", frameon=False, fontsize="small")
    return figure


def _curves(sheet: Sheet, result: xr.Dataset) -> tuple[Figure, list[Artist]]:
    figure = sheet.figure(6.6, 3.4)
    axes = figure.subplots()
    (name,) = result["equilibria"].dims
    borders = canvas.edges(result[name].values)
    total = np.where(np.isfinite(result["equilibria"].values), result["equilibria"].values, np.nan)
    handles: list[Artist] = [
        axes.stairs(total, borders, baseline=None, color="black", linewidth=1.3, label="equilibria", zorder=3),
        axes.stairs(result["stable"].values, borders, fill=True, color=canvas.SKY, label="stable"),
    ]
    for value in result[name].values[np.isnan(total)][:1]:
        handles.append(axes.axvline(value, color=canvas.GREY, linestyle=":", label="infinitely many"))
    axes.set(xlabel=canvas.label(name), ylabel="number", xlim=(borders[0], borders[-1]))
    axes.set(xscale="log" if canvas.is_geometric(result[name].values) else "linear", ylim=(-0.05, None))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    figure.suptitle(canvas.caption(result), fontsize="medium")
    return figure, handles


def _regions(sheet: Sheet, result: xr.Dataset) -> tuple[Figure, list[Artist]]:
    pairs = np.stack([result["equilibria"].values.ravel(), result["stable"].values.ravel()], axis=1)
    kinds, numbers = np.unique(pairs, axis=0, return_inverse=True)
    colours = np.array([_colour(total, stable, kinds) for total, stable in kinds])
    field = result["equilibria"]
    figure, panels = sheet.panels(result.assign(_kind=(field.dims, numbers.reshape(field.shape))), "equilibria")
    figure.set_figwidth(figure.get_figwidth() + 1)
    for axes, panel in panels:
        canvas.paint(axes, panel["equilibria"], colours[panel["_kind"].values])
    return figure, [Patch(facecolor=c, edgecolor=canvas.GREY, label=_label(*kind)) for c, kind in zip(colours, kinds)]


def _colour(total: float, stable: float, kinds: np.ndarray) -> tuple[float, ...]:
    if total == 0 or np.isinf(total):
        return to_rgba(canvas.PALE if total == 0 else "black")
    totals = [other for other, count in kinds if count == stable and 0 < other < np.inf]
    return colormaps[_HUES[int(stable) % len(_HUES)]](0.15 + 0.8 * (totals.index(total) + 1) / (len(totals) + 1))


def _label(total: float, stable: float) -> str:
    if total == 0 or np.isinf(total):
        return "no equilibrium" if total == 0 else "infinitely many"
    if total == 1:
        return f"1 equilibrium, {'stable' if stable else 'not stable'}"
    return f"{total:.0f} equilibria, {stable:.0f} stable"
