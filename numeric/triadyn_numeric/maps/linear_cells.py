"""The cells of a nonlinear system's map in which the values make it linear, as a step size of 0 does."""

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices, Mask
from triadyn_numeric.maps.roots_in_cells import parameter_values
from triadyn_numeric.maps.special import values_first
from triadyn_numeric.support.grid import Grid
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.analysis.linearise import is_linear
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.system import System
from triadyn_symbolic.solving.floats import Arrays

_SPANS = ((0.1, 0.9), (-3, 3), (1, 30), (-30, 30), (-1e3, 1e3), (-1e3, 1e3), (-1e6, 1e6), (-1e6, 1e6))


def are_linear(system: System, grid: Grid, cells: Indices) -> Mask:
    def of_grid(part: Grid) -> Floats:
        if is_linear(system, system.bind(part.fixed, free=part.axes)):
            return np.ones((1, part.size))
        return are_linear(system, part, np.arange(part.size))[None].astype(float)

    found = _look_linear(system, grid, cells)
    if found.any():
        symbols = list(map(sp.Symbol, grid.axes))
        found[found] = (
            values_first(grid, cells[found], symbols, of_grid, lambda v: [is_linear(system, system.bind(v))])[0] > 0
        )
    return found


def _look_linear(system: System, grid: Grid, cells: Indices) -> Mask:
    """False where a second difference of the step map plainly is not zero."""
    step_map = system.step_map
    if system.noise:
        return np.ones(len(cells), bool)
    symbols = list(map(sp.Symbol, grid.axes))
    binding = system.bind(grid.fixed, free=grid.axes)
    given = [substitute(parameter, binding) for parameter in step_map.parameters]
    unset = dict.fromkeys(sp.Tuple(*given).free_symbols.difference(symbols), sp.Rational(3, 7))
    with np.errstate(all="ignore"):
        parameters = record(symbols, [p.xreplace(unset) for p in given]).bind(Arrays())(
            list(parameter_values(grid, symbols, cells))
        )
        step = step_map.tape.bind(Arrays())
        is_bent = np.zeros(len(cells), bool)
        lows, highs = np.transpose(_SPANS)[:, :, None, None]
        for ends in np.random.default_rng(0).uniform(lows, highs, (len(_SPANS), 2, len(step_map.state))):
            for first, middle, last in zip(
                *(step([*state, *parameters]) for state in (ends[0], ends.mean(axis=0), ends[1]))
            ):
                is_bent |= np.abs(first + last - 2 * middle) > 1e-9 * (np.abs(first) + np.abs(last) + 1)
    return ~is_bent
