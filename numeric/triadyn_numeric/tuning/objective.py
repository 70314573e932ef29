"""Radius − 1 as a quick function of the parameters, for a search to minimise."""

from functools import cache

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.maps.cells import Runner, margins_of
from triadyn_numeric.maps.chosen import Chooser
from triadyn_numeric.maps.plan import Plan
from triadyn_numeric.support.grid import Grid, Listed, Points
from triadyn_numeric.tuning.companion import CompanionRadii
from triadyn_numeric.tuning.search import HOPELESS, Box, Objective
from triadyn_symbolic.analysis.linearise import Setting
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.system import System

FULL_EFFORT = 4096
_SURVEYED_CELLS = 1 << 16
_SHORT_DEGREE = 8
_LONG_DEGREE = 24
"""The kernel expands about 1, which costs digits as the degree grows: none to speak of up to the first of these, and
all that it has beyond the second."""


def open_grid(names: list[str], fixed: Values) -> Grid:
    """Axes whose values a search supplies later."""
    return Grid(dict.fromkeys(names, Listed([0.0])), dict(fixed))


def objective_of(system: System, fixed: Values, names: list[str], bounds: Box) -> tuple[Objective, int]:
    """Radius − 1 as a function of `names` within their bounds, and how many points a search can begin with."""
    across = min(256, max(2, round(_SURVEYED_CELLS ** (1 / len(names)))))
    grid = Grid({name: Listed(np.linspace(low, high, across)) for name, (low, high) in zip(names, bounds)}, dict(fixed))
    chooser = Chooser(
        Setting(system, system.bind(fixed, free=names)), grid, Runner(Engine.NUMBA, None, is_exact=False), False
    )
    if chooser.closed_plan:
        return objective_by(chooser.closed_plan), FULL_EFFORT

    def objective(points: Floats) -> Floats:
        margins = chooser.table(Points(dict(zip(names, map(Listed, points))), grid.fixed, points.shape[1]))[0]
        return np.where(np.isfinite(margins), -margins, HOPELESS)

    return objective, FULL_EFFORT // 2


def objective_by(plan: Plan) -> Objective:
    companion = cache(lambda: CompanionRadii(plan))
    degree = companion().degree if len(plan.reduced.coefficients) - 1 > _SHORT_DEGREE else _SHORT_DEGREE

    def margins(points: Floats, precise: bool) -> Floats:
        return margins_of(plan.job_at(points, precise), Engine.NUMBA, np.arange(points.shape[1]))

    def estimates(points: Floats) -> Floats:
        if degree > _LONG_DEGREE:
            return 1 - companion()(points)
        found = margins(points, precise=True)
        if degree > _SHORT_DEGREE:  # Both err towards a larger radius, so the smaller is the better.
            return np.fmax(found, 1 - companion()(points))
        # The kernel gives up on a pole, and on numbers beyond its range. Only the latter lasts through a nudge.
        if len(lost := np.flatnonzero(np.isnan(found) & points[plan.positions].all(axis=0))):
            nudges = 1 + 1e-6 * np.sqrt(np.arange(1, len(points) + 1))[:, None]
            lost = lost[np.isnan(margins(points[:, lost] * nudges, precise=True))]
        if len(lost):
            found[lost] = 1 - companion()(points[:, lost])
        return found

    def objective(points: Floats) -> Floats:
        found = margins(points, precise=False)
        if (unsure := np.isnan(found)).any():
            found[unsure] = estimates(points[:, unsure])
        return np.where(np.isfinite(found), -found, HOPELESS)

    return objective
