"""Radius − 1 as a quick function of the parameters, for a search to minimise."""

from functools import singledispatch
from typing import Any

import numpy as np
from triadyn_symbolic.model.system import Values

from triadyn_numeric.grid import Grid, Listed
from triadyn_numeric.lanes.base import Floats
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.maps.cells import margins_of
from triadyn_numeric.maps.plan import Plan
from triadyn_numeric.tuning.search import Excess

HOPELESS = 1e100
FULL_EFFORT = 4096


def open_grid(names: list[str], fixed: Values) -> Grid:
    """Axes whose values a search supplies later."""
    return Grid(dict.fromkeys(names, Listed([0.0])), dict(fixed))


@singledispatch
def excess_of(system: Any, fixed: Values, names: list[str]) -> tuple[Excess, int]:
    """Radius − 1 as a function of `names`, and how many points a search can afford to begin with."""
    return excess_by(Plan.of(system, open_grid(names, fixed))), FULL_EFFORT


def excess_by(plan: Plan) -> Excess:
    def margins(points: Floats, precise: bool) -> Floats:
        return margins_of(plan.job_at(points, precise), Engine.NUMBA, np.arange(points.shape[1]))

    def excess(points: Floats) -> Floats:
        found = margins(points, precise=False)
        if (unsure := np.isnan(found)).any():
            found[unsure] = margins(points[:, unsure], precise=True)
        return np.where(np.isfinite(found), -found, HOPELESS)

    return excess
