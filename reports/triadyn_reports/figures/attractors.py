"""Sweeps coloured by what each run reached: the basins of attractors, and the periods."""

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from triadyn_core.arrays import Mask
from triadyn_core.vocabulary import Outcome
from triadyn_reports.figures import canvas
from triadyn_reports.figures.paths import variables
from triadyn_reports.figures.sheets import Sheet

_FIRST = (canvas.BLUE, canvas.ORANGE, canvas.GREEN, canvas.PINK, canvas.SKY, canvas.YELLOW, canvas.RED, "#332288")
_COLOURS = (*_FIRST, *(to_hex(colormaps["tab20b"](index)) for index in (4, 12, 16, 8, 6, 14, 3, 19)))
_STALLED = "#000000"
_MOVING = "#999999"
_DIVERGED = "#F4F4F4"
_MOST_OF_A_KIND = 8
_CHAOTIC = 0.005
"""A smaller exponent may be a torus's 0, measured over a finite run."""

Area = tuple[str, Mask]


def _painted(sheet: Sheet, result: xr.Dataset, areas: list[tuple[str, str, Mask]], columns: int) -> Figure:
    """Each area has a label and a colour, and lies over those after it."""
    codes = np.select([cells for _, _, cells in areas], list(range(len(areas))), len(areas) - 1)
    palette = to_rgba_array([colour for _, colour, _ in areas])
    figure, panels = sheet.panels(result.assign(_area=(result["outcome"].dims, codes)), "outcome")
    for axes, panel in panels:
        canvas.paint(axes, panel["outcome"], palette[panel["_area"].values])
    shown = (areas[index] for index in np.unique(codes))
    canvas.legend_below(
        figure, [Patch(facecolor=c, edgecolor=canvas.GREY, label=name) for name, c, _ in shown], columns
    )
    return figure


def periods_figure(sheet: Sheet, result: xr.Dataset) -> Figure:
    periods = result["period"].values
    outcomes = result["outcome"].values
    shortest = np.unique(periods[periods > 0])
    counts = np.bincount(periods.ravel())
    named = sorted(sorted(shortest, key=lambda period: -counts[period])[: len(_COLOURS)])
    areas = [(f"period {k}", colour, periods == k) for k, colour in zip(named, _COLOURS)]
    areas += [("another period", "#444444", periods > 0), ("no period", "#BBBBBB", outcomes == Outcome.MOVING)]
    stalled = ("stalled", _STALLED, outcomes == Outcome.STALLED)
    return _painted(sheet, result, [stalled, *areas, ("diverged", _DIVERGED, outcomes == Outcome.DIVERGED)], 5)


def basins_figure(sheet: Sheet, result: xr.Dataset) -> Figure:
    outcomes = result["outcome"].values
    found = [*_points(result), *(_others(result) if "period" in result else ())]
    areas = [(name, colour, cells) for (name, cells), colour in zip(found, _COLOURS)]
    rest = {Outcome.STALLED: _STALLED, Outcome.MOVING: _MOVING, Outcome.DIVERGED: _DIVERGED}
    return _painted(sheet, result, [*areas, *((str(o), colour, outcomes == o) for o, colour in rest.items())], 3)


def _points(result: xr.Dataset) -> list[Area]:
    """Each named by the point itself, or for a continuum by its signs."""
    names = variables(result)
    is_settled = np.asarray(result["outcome"].values == Outcome.SETTLED)
    ends = np.stack([result[name].values[is_settled] for name in names], axis=1)
    scale = max(float(np.abs(ends).max(initial=0)), 1e-3)
    rounded = np.round(ends, 4 - int(np.floor(np.log10(scale)))) + 0.0
    points, numbers = np.unique(rounded, axis=0, return_inverse=True)
    labels = [f"settled at ({', '.join(f'{value:.3g}' for value in point)})" for point in points[:_MOST_OF_A_KIND]]
    if len(points) > _MOST_OF_A_KIND:
        signs, numbers = np.unique(np.sign(rounded), axis=0, return_inverse=True)
        if len(signs) > _MOST_OF_A_KIND:
            return [("settled", is_settled)]
        described = (
            [f"{canvas.label(name)} {'>' if sign > 0 else '<'} 0" for name, sign in zip(names, row) if sign]
            for row in signs
        )
        labels = [f"settled, {', '.join(parts) or 'at 0'}" for parts in described]
    basins = np.full(is_settled.shape, -1)
    basins[is_settled] = numbers.ravel()
    return [(label, basins == index) for index, label in enumerate(labels)]


def _others(result: xr.Dataset) -> list[Area]:
    """The cycles, and then what has no period. Attractors are numbered only within one cell of parameters."""
    periods = result["period"].values
    is_moving = np.asarray(result["outcome"].values == Outcome.MOVING)
    is_one_cell = "attractor" in result and all(str(name).startswith("start_") for name in result["outcome"].dims)
    areas = []
    for period in sorted(np.unique(periods[is_moving]), key=lambda period: period or np.inf):
        cells = is_moving & (periods == period)
        numbers = np.unique(result["attractor"].values[cells]) if is_one_cell else np.empty(0, int)
        is_split = 1 < len(numbers) <= _MOST_OF_A_KIND
        parts = [cells & (result["attractor"].values == number) for number in numbers] if is_split else [cells]
        for letter, part in zip("ABCDEFGH", parts):
            is_chaotic = "lyapunov" in result and np.median(result["lyapunov"].values[part]) > _CHAOTIC
            name = f"{period}-cycle" if period else "chaotic" if is_chaotic else "no period"
            areas.append((f"{name} {letter}" if is_split else name, part))
    return areas
