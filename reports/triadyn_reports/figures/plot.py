"""One entry point for every figure."""

from collections.abc import Sequence
from importlib import import_module
from typing import cast

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from triadyn_core.display import Shown, Tabular
from triadyn_core.errors import InputError, unknown
from triadyn_numeric.storage.datasets import kind_of
from triadyn_numeric.support.arguments import real
from triadyn_reports.figures import sweeps
from triadyn_reports.figures.boundaries import check_drawable, draw_boundaries, draw_rates
from triadyn_reports.figures.sheets import COLUMN, PAGE, Sheet
from triadyn_symbolic.closed_form.conditions import Conditions

_FIGURES = {
    "stability": "points.roots_figure",
    "tuning": "points.tuning_figure",
    "comparison": "points.comparison_figure",
    "check": "points.check_figure",
    "map": "maps.map_figure",
    "overlay": "overlays.overlay_figure",
    "equilibria": "counts.counts_figure",
    "path": "paths.path_figure",
    "sweep": "sweeps.sweep_figure",
    "model": "gans.model_figure",
    "exploitability": "gans.exploitability_figure",
}
"""For each `result_kind`, what draws it. Each loads on first use, since those of GANs need JAX."""
_SIZES = {None: None, "column": COLUMN, "page": PAGE}
_KINDS = {
    "tuning": ("roots", "landscape"),
    "path": ("path", "distance", "attractor"),
    "sweep": tuple(sweeps.KINDS),
    "model": ("samples", "curves"),
}


def plot(
    result: object,
    kind: str | None = None,
    *,
    ax: Axes | Sequence[Axes] | None = None,
    size: str | None = None,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    boundaries: Conditions | None = None,
    rates: float | Sequence[float] = (),
) -> Figure:
    """Draws a result in the current matplotlib style, without pyplot and without a window.

    Args:
        result: A verdict, a map, a check, a path, a sweep, a tuning, a comparison, a trained model or an attack. A
            dictionary from labels to maps overlays their regions.
        kind: For a path, "path", "distance" or "attractor". For a sweep, "bifurcation", "slices", "basins", "periods",
            "cube", "lyapunov" or "rate". For a tuning, "roots" or "landscape". For a model, "samples" or "curves".
            The default suits the result.
        ax: Your own axes, to draw the main panel into; or a list of them, for more of its panels.
        size: "column" for 3.4 inches and the main panel, or "page" for 7. Both have 8-point type and no caption, and
            hatch an unstable region so that it shows in grey.
        title: In place of the caption.
        xlabel: In place of the main panel's own.
        ylabel: Likewise.
        boundaries: The system's `conditions`. A region's edges are then drawn from them, each with its name.
        rates: The radii whose contours to draw on a region.

    Returns:
        The matplotlib figure.

    >>> td.plot(td.stability(td.Recurrence("x[t+1] = x[t]/2")), size="column").savefig("roots.pdf")
    """
    sheet = _sheet(ax, size)
    result_kind = "overlay" if isinstance(result, dict) else getattr(type(result), "result_kind", None)
    if result_kind is None and isinstance(result, Shown | Tabular):
        raise InputError("This has no figure. Write it with report, or plot a stability or a map of the same system.")
    result_kind = result_kind or kind_of(result)
    check_kind(result_kind, kind)
    levels = [real(rate, "Each rate", 0) for rate in np.ravel(np.array(rates, dtype=object))]
    if (boundaries is not None or levels) and result_kind != "map":
        raise InputError("boundaries and rates are drawn on a single radius map. Leave them out.")
    if boundaries is not None:
        check_drawable(boundaries)
    module, name = _FIGURES[result_kind].split(".")
    draw = getattr(import_module(f"triadyn_reports.figures.{module}"), name)
    figure, (main, *_) = sheet.placed(draw(sheet, result, kind) if result_kind in _KINDS else draw(sheet, result))
    if boundaries is not None:
        draw_boundaries(main, cast(xr.Dataset, result), boundaries)
    if levels:
        draw_rates(main, cast(xr.Dataset, result), levels)
    main.set(**{name: text for name, text in (("xlabel", xlabel), ("ylabel", ylabel)) if text is not None})
    if title is not None:
        (main.set_title if ax is not None else figure.suptitle)(title)
    sheet.set_type(figure, has_title=title is not None)
    return figure


def _sheet(ax: object, size: str | None) -> Sheet:
    axes = [] if ax is None else list(np.ravel(np.array(ax, dtype=object)))
    if ax is not None and not (axes and all(isinstance(one, Axes) for one in axes)):
        raise InputError("ax must be matplotlib axes, such as those from plt.subplots(), or a list of them.")
    if size not in _SIZES:
        raise unknown("size", str(size), ["column", "page"])
    return Sheet(axes, _SIZES[size])


def check_kind(result_kind: str, kind: str | None) -> None:
    if result_kind not in _FIGURES:
        raise unknown("kind of result", result_kind, _FIGURES)
    if kind is not None and kind not in _KINDS.get(result_kind, ()):
        raise unknown(f"kind of figure for a {result_kind}:", kind, _KINDS.get(result_kind, ()))
