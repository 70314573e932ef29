"""The fields of a radius map, from tables of margins."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from triadyn_core.arrays import Floats
from triadyn_core.vocabulary import Verdict
from triadyn_numeric.maps.cells import Runner
from triadyn_numeric.maps.census import setting_over
from triadyn_numeric.maps.chosen import Cells, Chooser
from triadyn_numeric.maps.kernel import UNDEFINED_MARGIN
from triadyn_numeric.maps.linear_cells import are_linear
from triadyn_numeric.maps.plan import Plan
from triadyn_numeric.storage.datasets import unclashed
from triadyn_numeric.support.grid import Grid
from triadyn_numeric.support.workers import Progress
from triadyn_symbolic.algebra.roots import RootLocation
from triadyn_symbolic.analysis.stability import verdict_of
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.system import System

FIELDS = ("radius", "margin", "verdict", "abscissa")
Fields = dict[str, np.ndarray]
FieldMaker = Callable[[Grid, Progress | None], Fields]
"""The fields, as flat arrays, over any part of the grid that it was prepared for."""


def field_maker(system: System, binding: Binding, grid: Grid, runner: Runner) -> FieldMaker:
    return partial(_fields, Chooser(setting_over(system, grid, binding), grid, runner))


def _fields(chooser: Chooser, grid: Grid, progress: Progress | None) -> Fields:
    """The equilibrium's coordinates are among them unless the system is linear and they never change."""
    system = chooser.system
    numbers = np.empty((1 + chooser.rows, grid.size))  # One large array gets large pages, which are quicker to fill.
    radius, margin, *coordinates = numbers
    verdict = np.empty(grid.size, np.int8)
    on_boundary = verdict_of(RootLocation.ON_BOUNDARY, chooser.is_linear)

    def keep(cells: Cells, table: Floats) -> None:
        verdict[cells] = _verdicts(table, on_boundary)
        numbers[1:, cells] = table
        if isinstance(cells, slice):
            np.subtract(1, table[0], out=radius[cells])
        else:
            radius[cells] = 1 - table[0]

    chooser.fill(grid, keep, progress)
    if not chooser.is_linear and len(undecided := np.flatnonzero(verdict == Verdict.INCONCLUSIVE)):
        verdict[undecided[are_linear(system, grid, undecided)]] = Verdict.MARGINAL
    fields: Fields = {"radius": radius, "margin": margin, "verdict": verdict}
    if not system.region.is_bounded:
        with np.errstate(all="ignore"):
            fields |= {"radius": np.exp(0 - margin), "margin": 0 - np.expm1(0 - margin), "abscissa": 0 - margin}
    rows: Iterable[Floats] = coordinates
    if not chooser.is_moving and chooser.is_placed and not system.step_map.is_linear:
        is_undefined = verdict == Verdict.UNDEFINED
        constants = map(approximate, chooser.forms[0].equilibrium.point.values())
        has_gaps = is_undefined.any()
        rows = (np.where(is_undefined, np.nan, c) if has_gaps else np.broadcast_to(c, grid.size) for c in constants)
    return fields | {unclashed(name, FIELDS): row for name, row in zip(system.variables, rows)}


def plan_margins(plan: Plan, runner: Runner) -> Floats:
    """For a plan whose formulas apply in every cell; NaN where it is undefined."""
    table = np.concatenate(list(runner.blocks(plan, lambda _, table: table)), axis=1)
    margins = runner.refined(plan, np.arange(plan.grid.size), table)
    return np.where(margins == UNDEFINED_MARGIN, np.nan, margins)


def _verdicts(table: Floats, on_boundary: Verdict) -> NDArray[np.int8]:
    """It also blanks the undefined columns of `table`."""
    margins = table[0]
    verdicts = (margins < 0).view(np.int8)
    unusual = np.flatnonzero((margins == UNDEFINED_MARGIN) | (margins == 0))
    undefined = unusual[margins[unusual] != 0]
    verdicts[unusual] = on_boundary
    verdicts[undefined] = Verdict.UNDEFINED
    table[:, undefined] = np.nan
    return np.asarray(verdicts)
