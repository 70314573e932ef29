"""What may be drawn over a region: the exact boundaries, each by its name, and contours of the rate."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import cycle, pairwise

import numpy as np
import sympy as sp
import xarray as xr
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from triadyn_core import limits
from triadyn_core.errors import InputError
from triadyn_core.vocabulary import Verdict
from triadyn_numeric.runs.setup import evaluate
from triadyn_numeric.storage.datasets import values_of
from triadyn_numeric.support.grid import Grid
from triadyn_reports.figures import canvas
from triadyn_reports.figures.maps import EDGE, drawable_map
from triadyn_reports.figures.sheets import legend_under
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.closed_form.conditions import Conditions
from triadyn_symbolic.closed_form.criterion import Boundary
from triadyn_symbolic.closed_form.critical import zeros
from triadyn_symbolic.closed_form.normal_form import normal_form
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.parameters import Values

_CELLS_ACROSS = 700
_SAMPLES = 7
_PURPLE = "#4b0082"
_HAS_CRITICALITY = (Boundary.FLIP, Boundary.NEIMARK_SACKER, Boundary.HOPF, Boundary.PITCHFORK)


def _plane(result: xr.Dataset) -> tuple[xr.Dataset, list[np.ndarray]]:
    result = drawable_map(result)
    if result["margin"].ndim != 2:
        raise InputError("Boundaries and contours are drawn on a map over two axes. Pick a slice with .sel(…).")
    return result, [result[name].values for name in result["margin"].dims]


def draw_rates(axes: Axes, result: xr.Dataset, rates: Sequence[float]) -> None:
    result, places = _plane(result)
    lines = axes.contour(*places, result["radius"].values.T, sorted(set(rates)), colors="black", linewidths=0.5)
    axes.clabel(lines, fontsize="x-small", fmt="%g")


def check_drawable(found: object) -> None:
    if not isinstance(found, Conditions) or found.equations or Boundary.CASES in found.boundaries or found.rate != 1:
        raise InputError(
            "boundaries needs conditions for stability that are one list of inequalities in the parameters. Leave it "
            "out, and the edge is drawn from the cells."
        )


def draw_boundaries(axes: Axes, result: xr.Dataset, found: Conditions) -> None:
    """Each inequality's edge, where all the others hold."""
    plane, places = _plane(result)
    symbols = [sp.Symbol(str(name)) for name in plane["margin"].dims]
    fixed = Grid.of(values_of(result)).fixed
    binding = found.system.bind(fixed, free=map(str, symbols))
    conditional = found.inequalities if found.summary == "conditional" else ()
    guards = [Guard.of(relation) for relation in conditional]
    gaps = [substitute(guard.expression, binding) for guard in guards]
    if missing := sp.Tuple(*gaps).free_symbols - set(symbols):
        raise InputError(f"The conditions depend on {min(map(str, missing))}, and the map does not. Give it a value.")
    tape = record(symbols, gaps)

    def over(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = evaluate(tape, [np.tile(x, len(y)), y.repeat(len(x))], len(x) * len(y)).reshape(-1, len(y), len(x))
        holds = [abs(row) > 0 if guard.needs == "nonzero" else row > 0 for guard, row in zip(guards, values)]
        return values, np.reshape(holds, values.shape)

    is_clear = np.abs(plane["margin"].values.T) > 1e-6
    is_stable = plane["verdict"].values.T == Verdict.STABLE
    if guards and (over(*places)[1].all(axis=0) != is_stable)[is_clear].any():
        raise InputError(
            "These conditions disagree with the map. Derive them for the same system, with assumptions that hold on it."
        )
    x, y = ((np.geomspace if canvas.is_geometric(p) else np.linspace)(p[0], p[-1], _CELLS_ACROSS) for p in places)
    values, holds = over(x, y)
    drawn = {}
    dashes = dict(zip(dict.fromkeys(found.boundaries), cycle(canvas.DASHES)))
    for index, way in enumerate(found.boundaries[: len(guards)]):
        own = np.ma.masked_where(~np.delete(holds, index, 0).all(axis=0) | np.isnan(values[index]), values[index])
        for curve in contour_generator(x, y, own).lines(0):
            for criticality, stretch in _stretches(
                np.asarray(curve), way, partial(_criticality, found, fixed, symbols, gaps[index])
            ):
                colour = _PURPLE if criticality == "subcritical" else "black"
                width = 3.0 if criticality == "subcritical" else 1.3
                (line,) = axes.plot(
                    *stretch.T, color=colour, linestyle=dashes[way], linewidth=width, scalex=False, scaley=False
                )
                drawn[f"{criticality} {way}".strip()] = line
    if drawn:
        for edge in [artist for artist in axes.collections if artist.get_gid() == EDGE]:
            edge.remove()
        _add_to_legend(axes, drawn)


def _stretches(
    curve: np.ndarray, way: Boundary, criticality_at: Callable[[np.ndarray], str]
) -> Iterator[tuple[str, np.ndarray]]:
    """The criticality is found at some points along the curve, and each change between two of them by bisection."""
    if way not in _HAS_CRITICALITY or len(curve) < 2 * _SAMPLES:
        yield "", curve
        return
    kind = cache(lambda place: criticality_at(curve[place]))
    samples = np.linspace(0, len(curve) - 1, 2 * _SAMPLES + 1).astype(int)[1::2].tolist()
    first = 0
    for low, high in pairwise(samples):
        if (before := kind(low)) != kind(high):
            while high - low > len(curve) // 100 + 1:
                low, high = (middle, high) if kind(middle := (low + high) // 2) == before else (low, middle)
            yield before, curve[first : high + 1]
            first = high
    yield kind(samples[-1]), curve[first:]


def _criticality(found: Conditions, fixed: Values, symbols: list[sp.Symbol], gap: sp.Expr, point: np.ndarray) -> str:
    """That of the exact point of the boundary nearest to this one along an axis; empty if it has none."""
    if not found.is_local:
        return ""
    for moving, held in sorted(((0, 1), (1, 0)), key=lambda pair: sp.count_ops(sp.diff(gap, symbols[pair[0]], 2))):
        value = sp.Rational(f"{point[held]:.4g}")
        with suppress(InputError), limits.deadline("", 3):
            roots = zeros(substitute(gap, {symbols[held]: value}), symbols[moving], ())
            for root in roots:
                if np.isclose(float(root), point[moving], rtol=0.01, atol=1e-3):
                    values = {**fixed, symbols[held].name: value, symbols[moving].name: root}
                    word = str(normal_form(found.system, values).criticality)
                    return word if word.endswith("critical") else ""
    return ""


def _add_to_legend(axes: Axes, drawn: dict[str, Line2D]) -> None:
    figure = axes.figure
    older = axes.get_legend() or next(iter(figure.legends if isinstance(figure, canvas.NotebookFigure) else ()), None)
    listed = zip(older.get_texts(), older.legend_handles) if older else ()
    entries = {text.get_text(): handle for text, handle in listed if handle} | drawn
    if older and older is not axes.get_legend():
        older.remove()
        figure.legend(
            entries.values(), list(entries), loc="outside lower center", ncols=3, frameon=False, fontsize="small"
        )
    else:
        legend_under(axes, list(entries.values()), list(entries))
