"""The solutions, in each cell, of a branch that has equations left."""

from collections.abc import Callable, Sequence
from enum import Enum, auto

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices, Mask
from triadyn_numeric.maps.cells import Runner
from triadyn_numeric.maps.kernel import UNDEFINED_MARGIN
from triadyn_numeric.maps.plan import Plan
from triadyn_numeric.maps.survey import Survey, Tile
from triadyn_numeric.support.grid import Grid
from triadyn_symbolic.solving.floats import are_listed_elsewhere, are_same, distinct, scattered_starts
from triadyn_symbolic.solving.isolation import isolate

STARTS = 24
_MOST_STARTS = 240
_BUDGETS = {1: 2400, 2: 4800, 3: 4800}
"""How many boxes a cell's search may try, by the number of unknowns. With more, it only tries scattered starts."""
_SEARCHED_AT_ONCE = 2048


class Effort(Enum):
    """How hard to look in a tile that may have several solutions."""

    FIRST = auto()
    """Newton's method from one scattered start after another, until it reaches a solution; failing that, a proof."""
    SCATTERED = auto()
    """From all those starts."""
    LAST = auto()
    """From ten times as many, one after another, where a search has neither found a solution nor ruled one out."""
    PROOF = auto()
    """Branch and bound."""


class _Sharing:
    """Groups the columns of `values` that are equal. The first of each stands for it."""

    def __init__(self, values: Floats | Indices) -> None:
        self._order = np.lexsort(values) if len(values) else np.arange(values.shape[1])
        ordered = values[:, self._order]
        is_new = np.ones(len(self._order), bool)
        is_new[1:] = (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)
        self._begins = np.flatnonzero(is_new)
        self._sizes = np.diff(self._begins, append=len(is_new))
        self.firsts = self._order[self._begins]

    def members(self, groups: Indices) -> tuple[Indices, Indices]:
        """The place of each of `groups` once for every column in it, and those columns."""
        sizes = self._sizes[groups]
        copies = np.arange(len(groups)).repeat(sizes)
        offsets = np.arange(len(copies)) - (np.cumsum(sizes) - sizes)[copies]
        return copies, self._order[self._begins[groups][copies] + offsets]


class RootsInCells:
    """Collects a column of the kernel's table for each solution, with the place of its cell among `cells`."""

    def __init__(
        self,
        plan: Plan,
        runner: Runner,
        cells: Indices,
        effort: Effort,
        survey: Callable[[], Survey],
        hints: Callable[[Indices], Floats] | None = None,
    ) -> None:
        """`hints` gives a start for each of some cells. A cell that is solved from there needs no survey."""
        self._plan = plan
        self._runner = runner
        self._job = plan.job()
        self.is_complete: Mask
        self.places = [np.zeros(0, np.int64)]
        self.tables = [np.empty((1 + len(plan.outputs), 0))]
        sharing = _Sharing(plan.resting_indices(cells))
        is_shared = len(sharing.firsts) < len(cells)
        self._solve(cells[sharing.firsts] if is_shared else cells, effort, survey, hints)
        if is_shared:  # Cells that differ only in a step size have the same solutions.
            is_complete = np.empty(len(cells), bool)
            groups, places = sharing.members(np.arange(len(sharing.firsts)))
            is_complete[places] = self.is_complete[groups]
            self.is_complete = is_complete
            self._cells = cells
            copies, places = sharing.members(np.concatenate(self.places))
            roots = np.concatenate(self.tables, axis=1)[plan.rows_of_unknowns]
            self.places = [places]
            self.tables = [self._judged(places, roots[:, copies])]

    def _judged(self, places: Indices, roots: Floats) -> Floats:
        """The table at solutions that are known already."""
        table = self._runner.through_kernel(self._job, self._cells[places], roots)
        table[:, ~are_same(list(table[self._plan.rows_of_unknowns]), list(roots))] = np.nan
        return table

    def _solve(
        self, cells: Indices, effort: Effort, survey: Callable[[], Survey], hints: Callable[[Indices], Floats] | None
    ) -> None:
        plan = self._plan
        runner = self._runner
        self._cells = cells
        self.is_complete = np.zeros(len(cells), bool)
        left = np.arange(len(cells))
        if hints and not len(left := self._tried(left, hints(cells), runner.reproducible)):
            return
        self._survey = survey()
        self._values = parameter_values(plan.grid, self._survey.equations.parameters, cells)
        self._tiles = self._survey.tiles_of(self._values)
        status = self._survey.status[self._tiles[left]]
        self.is_complete[left] = status != Tile.OPEN
        single = left[status == Tile.SINGLE]
        undecided = left[status == Tile.OPEN]
        left = np.concatenate([self._tried(single, self._survey.starts(self._tiles[single]), runner), undecided])
        if effort is not Effort.PROOF or not runner.is_exact:
            left = self._from_scattered_starts(left, effort)
        if effort in (Effort.FIRST, Effort.PROOF) and runner.is_exact:
            self._searched(left, STARTS if effort is Effort.PROOF else 0)

    def _tried(self, places: Indices, starts: Floats, runner: Runner) -> Indices:
        """Gives the places at which Newton's method reached no wanted solution."""
        table = runner.through_kernel(self._job, self._cells[places], starts)
        wanted = np.flatnonzero(is_wanted(self._plan, table))
        wanted = wanted[distinct(places[wanted], table[self._plan.rows_of_unknowns][:, wanted])]
        self.places.append(places[wanted])
        self.tables.append(table[:, wanted])
        return np.setdiff1d(places, places[wanted])

    def _from_scattered_starts(self, places: Indices, effort: Effort) -> Indices:
        runner = self._runner.reproducible
        starts = scattered_starts(len(self._plan.unknowns), _MOST_STARTS if effort is Effort.LAST else STARTS)
        if effort not in (Effort.FIRST, Effort.LAST):
            return self._tried(np.tile(places, STARTS), starts.repeat(len(places), axis=1), runner)
        for start in starts.T:
            places = self._tried(places, start[:, None].repeat(len(places), axis=1), runner) if len(places) else places
        return places

    def _searched(self, places: Indices, starts: int) -> None:
        survey = self._survey
        sharing = _Sharing(self._values[:, places])
        firsts = places[sharing.firsts]

        def shared(groups: Indices) -> tuple[Indices, Indices]:
            copies, members = sharing.members(groups)
            return copies, places[members]

        for first in range(0, len(firsts), _SEARCHED_AT_ONCE):
            part = np.arange(first, min(first + _SEARCHED_AT_ONCE, len(firsts)))
            hulls = survey.hulls.where(self._tiles[firsts[part]])._replace(owners=np.arange(len(part)))
            budget = _BUDGETS.get(len(self._plan.unknowns), 0)
            found = isolate(survey.search(self._values[:, firsts[part]]), hulls, budget, starts)
            copies, owners = shared(part)
            self.is_complete[owners] = found.is_complete[copies]
            copies, owners = shared(part[found.owners])
            table = self._judged(owners, found.roots[:, copies])
            # A box that was given up may hide a multiple root, which exact algebra can still find.
            hidden = (
                shared(part[np.unique(found.unresolved.owners)])[1] if survey.equations.is_algebraic else owners[:0]
            )
            self.places += [owners, hidden]
            self.tables += [table, np.full((len(table), len(hidden)), np.nan)]


def is_wanted(plan: Plan, table: Floats) -> Mask:
    """Whether Newton's method ended at a solution that may meet the conditions, and that no other branch stands for."""
    roots = table[plan.rows_of_unknowns]
    is_known = are_listed_elsewhere(plan.linearisation.equilibrium.branch.numerical, roots)
    return np.asarray(np.isfinite(roots).all(axis=0) & (table[0] != UNDEFINED_MARGIN) & ~is_known)


def parameter_values(grid: Grid, symbols: Sequence[sp.Symbol], cells: Indices) -> Floats:
    indices = dict(zip(grid.axes, grid.indices(cells)))
    return np.array([grid.axes[s.name].floats[indices[s.name]] for s in symbols]).reshape(len(symbols), len(cells))
