"""Starts for Newton's method in any cell, from the solutions in a sample of the cells."""

from functools import cached_property

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices
from triadyn_numeric.maps.cells import Runner
from triadyn_numeric.maps.plan import Plan
from triadyn_numeric.maps.roots_in_cells import is_wanted, parameter_values
from triadyn_numeric.support.grid import Grid

_MOST_ROUNDS = 40


class Continuation:
    """The sample is fixed beforehand, so that a cell's start cannot depend on the order in which cells are solved."""

    def __init__(self, plan: Plan, runner: Runner, sample: Indices, solved: Indices, roots: Floats) -> None:
        """`roots` has a column for each of the `solved` cells. They are followed into the rest of the `sample`."""
        self._plan = plan
        names = [list(plan.grid.axes)[position] for position in plan.resting_positions]
        self._symbols = list(map(sp.Symbol, names))
        self._axes = [plan.grid.axes[name].floats for name in names]
        self._solved = solved
        self._roots = roots
        unsolved = np.setdiff1d(sample, solved)
        for _ in range(_MOST_ROUNDS if len(unsolved) else 0):
            table = runner.through_kernel(plan.job(), unsolved, self.starts(plan.grid, unsolved))
            if not (has_arrived := is_wanted(plan, table)).any():
                break
            self._solved = np.concatenate([self._solved, unsolved[has_arrived]])
            self._roots = np.concatenate([self._roots, table[plan.rows_of_unknowns][:, has_arrived]], axis=1)
            unsolved = unsolved[~has_arrived]
        self.solved_share = 1 - len(unsolved) / len(sample)

    @property
    def typical_root(self) -> Floats:
        """As one column."""
        gaps = np.abs(self._roots - np.median(self._roots, axis=1, keepdims=True)).sum(axis=0)
        return self._roots[:, [gaps.argmin()]]

    def starts(self, grid: Grid, cells: Indices) -> Floats:
        """For each cell, the solution of the nearest solved one."""
        from scipy.spatial import KDTree  # Slow to load, and most maps never get here.

        solved = KDTree(self._positions_of(self._plan.grid, self._solved))
        return self._roots[:, solved.query(self._positions_of(grid, cells))[1]]

    @cached_property
    def _sorted_axes(self) -> list[Floats]:
        return list(map(np.sort, self._axes))

    def _positions_of(self, grid: Grid, cells: Indices) -> Floats:
        """A row for each cell. Values count by their rank, which suits a logarithmic axis as well as an even one."""
        values = parameter_values(grid, self._symbols, cells)
        ranks = (np.searchsorted(axis, row) / len(axis) for axis, row in zip(self._sorted_axes, values))
        return np.column_stack([np.zeros(len(cells)), *ranks])
