"""One solution of a flow, by SciPy."""

import warnings

import numpy as np
from scipy.integrate import LSODA

from triadyn_core.arrays import Floats
from triadyn_numeric.lanes.arrays import ArrayLanes
from triadyn_numeric.runs.pace import Pace
from triadyn_numeric.runs.path import FormulaRun, Stretch
from triadyn_numeric.runs.setup import RunGrid
from triadyn_symbolic.algebra.overflow import record_without_overflow
from triadyn_symbolic.model.flow import Flow

_TOLERANCE = 1e-11
_FARTHEST = 1e150


class FlowRun(FormulaRun):
    """LSODA turns to an implicit method where the flow is stiff. Its own steps do not depend on what is recorded."""

    def __init__(self, flow: Flow, runs: RunGrid, steps: int, time: float) -> None:
        super().__init__(flow, runs)
        self.pace = Pace(1)
        self.settings |= {"time": time}
        self._interval = self.time_per_step = time / max(1, steps)
        self._table = runs.table(np.zeros(1, np.int64))
        self._size = len(flow.variables)
        self._done = 0
        names = [*flow.step_map.variables, *flow.step_map.parameters]
        rates = record_without_overflow(names, list(flow.equations.values())).bind(ArrayLanes(1))
        start = self._table[: self._size, 0].copy()
        parameters = list(self._table[self._size :, 0])
        floor = 1e-3 * _TOLERANCE * np.where(start == 0, np.abs(start).max() or 1, np.minimum(np.abs(start), 1))
        self._solver = LSODA(lambda _, x: rates([*x, *parameters]), 0, start, time, rtol=_TOLERANCE, atol=floor)

    def _inputs(self) -> Floats:
        return self._table

    def point(self) -> Floats:
        return self._table[: self._size].T.copy()

    def advance(self, length: int, records: int) -> Stretch:
        points: list[Floats] = []
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            for taken in range(length, length * records + 1, length):
                points.append(self._at(min((self._done + taken) * self._interval, self._solver.t_bound)))
                if not np.isfinite(points[-1]).all():
                    return Stretch(np.array(points), taken)
        self._done += length * records
        self._table[: self._size, 0] = points[-1]
        return Stretch(np.array(points))

    def _at(self, time: float) -> Floats:
        """NaN once the solution has blown up, or has left the domain."""
        solver = self._solver
        while solver.t < time:
            before = solver.t
            solver.step()
            if solver.status == "failed" or solver.t == before or not np.abs(solver.y).max() < _FARTHEST:
                return np.full(self._size, np.nan)
        return np.array(solver.dense_output()(time) if solver.t > time else solver.y)
