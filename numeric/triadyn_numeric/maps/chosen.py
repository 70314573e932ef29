"""The margin and the coordinates of the chosen equilibrium in each cell: the only one, or the one that `near` picks."""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import nan
from typing import NamedTuple

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices
from triadyn_core.errors import EquilibriumError, FamilyError, UndefinedError
from triadyn_numeric.maps.cells import CellRange, Runner
from triadyn_numeric.maps.census import Census, setting_over
from triadyn_numeric.maps.exact import margin_of
from triadyn_numeric.maps.kernel import ASTRAY_MARGIN, UNDEFINED_MARGIN
from triadyn_numeric.maps.plan import Plan
from triadyn_numeric.maps.roots_in_cells import Effort, is_wanted, parameter_values
from triadyn_numeric.maps.special import values_first
from triadyn_numeric.support.grid import Grid
from triadyn_numeric.support.workers import Progress
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.linearise import Setting, at_values
from triadyn_symbolic.analysis.spectrum import spectrum_of
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.fixed_points.choice import as_implicit
from triadyn_symbolic.fixed_points.problem import describe
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.system import derived_once
from triadyn_symbolic.solving.floats import Arrays

_MOST_PENDING = 1 << 20
_GLANCED = 64
_LONG = 150
"""Operations in an entry of the Jacobian."""
_TIE = 1e-6
_RARELY = 0.001
_EMPTY_SAMPLED = 4
"""Of the cells that seem empty without a proof, so many get the full search. If it finds anything, all of them do."""
Cells = slice | Indices


class _Pass(NamedTuple):
    plan: Plan
    start: Floats | None = None
    """Where Newton's method begins."""
    is_warm: bool = False
    """Whether it may begin at a neighbour's solution instead, because no cell has another to end at."""


def _unsolved(setting: Setting, form: Jacobian) -> list[Jacobian]:
    """The linearisation in the variables themselves, if the closed form has long radicals and that can replace it."""
    entries = sp.Tuple(*form.entries)
    has_radicals = any(power.free_symbols and not power.exp.is_Integer for power in entries.atoms(sp.Pow))
    if not has_radicals or form.equilibrium.along or sp.count_ops(entries) <= _LONG * len(entries):
        return []
    whole = as_implicit(setting.problem)
    is_plain = (
        len(whole) == 1 and not whole[0].obstacle and set(whole[0].branch.unknowns) == set(form.equilibrium.point)
    )
    return [setting.at(whole[0])] if is_plain else []


class Chooser:
    """Its tables have a column for each cell: the margin, and then the coordinates if `has_coordinates`.

    Every route gives the equilibrium that `stability` would choose, so they differ only in speed.
    """

    def __init__(self, setting: Setting, grid: Grid, runner: Runner, has_coordinates: bool | None = None) -> None:
        self.setting = setting
        self.system = setting.system
        self.grid = grid
        self.runner = runner
        self.forms = setting.every_linearisation
        on_axes = set(map(sp.Symbol, grid.axes))
        self.system.require({symbol for form in self.forms for symbol in form.parameters} - on_axes)
        self.census = Census(setting, None, grid, runner)
        self.census.generic = tuple(g for g in self.census.generic if g.expression.free_symbols <= on_axes)
        used = sp.Tuple(*(value for form in self.forms for value in form.equilibrium.point.values())).free_symbols
        self.is_placed = used <= on_axes.union(*(form.equilibrium.branch.unknowns for form in self.forms))
        """False if the equilibrium depends on a parameter that has no value, which the verdict does not need."""
        self.is_moving = self.is_placed and (bool(used) or len(self.forms) != 1)
        self.has_coordinates = self.is_moving if has_coordinates is None else has_coordinates
        self.rows = 1 + len(self.system.variables) * self.has_coordinates
        self.is_linear = setting.is_linear

    @cached_property
    def _direct(self) -> _Pass | None:
        """One pass of the kernel that settles nearly all cells, if there is one."""
        census = self.census
        guess = self.system.guess
        if len(self.forms) == 1 and not self.forms[0].equilibrium.is_implicit:
            has_outputs = self.has_coordinates and self.is_placed
            return self._instead_of_radicals() or _Pass(Plan(self.forms[0], self.grid, census.generic, has_outputs))
        if len(self.forms) == 1 and (glance := census.survey(0, is_quick=True)).is_single_throughout:
            return _Pass(census.plans[0], glance.typical_start(), is_warm=True)
        if guess is not None:
            return self._from_guess(np.array([[approximate(value)] for value in guess.values()]))
        if not self._is_closed:
            if len(self.forms) == 1 and (survey := census.survey(0)).is_single_throughout:
                return _Pass(census.plans[0], survey.typical_start(), is_warm=True)
            # Where intervals do not prove that there is only one, a sample of the cells is searched for a second.
            self._from_census(self.grid, census.sample, Effort.SCATTERED)
            if len(self.forms) == 1 and (continuation := census.continuation(0)) and continuation.solved_share > 0.5:
                return _Pass(census.plans[0], continuation.typical_root)
        return None

    @property
    def _is_closed(self) -> bool:
        """Whether only closed forms can exist in the grid."""
        implicit = (index for index, form in enumerate(self.forms) if form.equilibrium.is_implicit)
        return all(self.census.survey(index).is_empty_throughout for index in implicit)

    def _instead_of_radicals(self) -> _Pass | None:
        """A long closed form cancels away its digits. It shows that Newton's method has only one solution to find."""
        (form,) = self.forms
        if not self.is_moving or self.system.equilibrium is not None:
            return None
        if not (unsolved := derived_once(form.derived, _unsolved, lambda: _unsolved(self.setting, form))):
            return None
        plan = Plan(unsolved[0], self.grid, self.census.generic, has_outputs=True)
        symbols = list(map(sp.Symbol, self.grid.axes))
        sample = self.grid.sample(_GLANCED)
        points = record(symbols, form.equilibrium.point.values()).bind(Arrays())
        with np.errstate(all="ignore"):
            starts = np.array(np.broadcast_arrays(*points(list(parameter_values(self.grid, symbols, sample)))))
        starts = starts[[list(form.equilibrium.point).index(unknown) for unknown in plan.unknowns]]
        is_decided = np.isfinite(self.runner.through_kernel(plan.job(), sample, starts)[0])
        if is_decided.mean() < 0.5:
            return None
        return _Pass(plan, starts[:, is_decided][:, [is_decided.sum() // 2]], is_warm=True)

    def _from_guess(self, start: Floats) -> _Pass | None:
        """Plain steps from it, unless they often go astray and a proof that there is only one allows any start."""
        census = self.census
        whole = as_implicit(self.setting.problem)
        steady = None
        if len(whole) == 1 and not whole[0].obstacle:
            plan = Plan(self.setting.at(whole[0]), self.grid, census.generic, has_outputs=True, is_steady=True)
            steady = _Pass(plan, start)
            starts = start.repeat(len(census.sample), axis=1)
            if np.isinf(self.runner.through_kernel(plan.job(), census.sample, starts)[0]).mean() < _RARELY:
                return steady
        if len(self.forms) == 1 and (survey := census.survey(0)).is_single_throughout:
            return _Pass(census.plans[0], survey.typical_start(), is_warm=True)
        return steady

    @property
    def closed_plan(self) -> Plan | None:
        """The plan, if the equilibrium is one closed form."""
        return self._direct.plan if self._direct and not self._direct.plan.unknowns else None

    def fill(self, grid: Grid, keep: Callable[[Cells, Floats], None], progress: Progress | None = None) -> None:
        """Hands `keep` some cells of a grid within its own, and their table, until it has had them all.

        It may be called on several threads at once, for different cells. A cell that comes again has a better column.
        """
        for done in self._filled(grid, keep):
            if progress:
                progress(done, grid.size)

    def table(self, grid: Grid) -> Floats:
        table = np.full((self.rows, grid.size), np.nan)

        def keep(cells: Cells, found: Floats) -> None:
            table[: len(found), cells] = found

        self.fill(grid, keep)
        return table

    def _filled(self, grid: Grid, keep: Callable[[Cells, Floats], None]) -> Iterator[int]:
        """How many cells are finished, from time to time."""
        if self._direct is None:
            step = self.census.cells_at_once
            left = self._left_by_cases(grid, keep) if self._is_closed else np.arange(grid.size)
            for first in range(0, len(left), step):
                cells = left[first : first + step]
                keep(cells, self._from_census(grid, cells))
                yield grid.size - len(left) + first + len(cells)
            if not len(left):
                yield grid.size
            return
        plan = self._direct.plan.over(grid)
        (_, start, is_warm) = self._direct
        is_open = plan.unknowns and not is_warm and not plan.is_steady
        runner = self.runner.reproducible if is_open else self.runner

        def sift(block: CellRange, table: Floats) -> tuple[CellRange, Indices, Floats]:
            # The sum is not finite if any entry is not.
            unusual = np.flatnonzero(~np.isfinite(table.sum(axis=0) if len(table) > 1 else table[0]))
            unusual = unusual if plan.unknowns else unusual[table[0, unusual] != UNDEFINED_MARGIN]
            left = table[:, unusual]
            keep(block.cells, table[: self.rows])
            return block, unusual + block.first, left

        pending: list[tuple[Indices, Floats]] = []
        done = 0
        for block, cells, table in runner.blocks(plan, sift, start, is_warm):
            if len(cells):
                pending.append((cells, table))
            done += block.count - len(cells)
            yield done
            is_last = block.first + block.count == grid.size
            if pending and (is_last or sum(len(cells) for cells, _ in pending) > _MOST_PENDING):
                cells, table = (np.concatenate(parts, axis=-1) for parts in zip(*pending))
                step = self.census.cells_at_once if plan.unknowns else len(cells)
                pending = []
                for first in range(0, len(cells), step):
                    part = slice(first, first + step)
                    done += len(cells[part])
                    keep(cells[part], self._settled(plan, cells[part], table[:, part]))
                    yield done

    def _left_by_cases(self, grid: Grid, keep: Callable[[Cells, Floats], None]) -> Indices:
        """Keeps the cells in which just one of several closed forms surely exists, and gives the others."""
        counts = np.zeros(grid.size, np.int16)

        def note(block: CellRange, table: Floats) -> None:
            if (exists := table[0] != UNDEFINED_MARGIN).any():
                is_sure = np.isfinite(table.sum(axis=0))
                counts[block.cells] += 2 * exists.view(np.int8) - is_sure
                keep(np.flatnonzero(is_sure) + block.first, table[: self.rows].compress(is_sure, axis=1))

        for plan in (plan for plan in self.census.plans if not plan.unknowns):
            list(self.runner.blocks(plan.over(grid), note))
        return np.flatnonzero(counts != 1)

    def _settled(self, plan: Plan, cells: Indices, table: Floats) -> Floats:
        """The cells that the direct plan's kernel left open."""
        is_lost = np.zeros(len(cells), bool)
        if plan.is_steady:
            is_lost = (table[0] == ASTRAY_MARGIN) | (table[0] == UNDEFINED_MARGIN)
        elif plan.unknowns:
            is_lost = ~is_wanted(plan, table)
        table[0, ~is_lost] = self.runner.refined(plan, cells[~is_lost], table[:, ~is_lost])
        is_lost |= (table[0] == UNDEFINED_MARGIN) & bool(plan.unknowns)
        table = table[: self.rows]
        is_open = ~is_lost & (table[0] != UNDEFINED_MARGIN) & np.isnan(table).any(axis=0)
        if is_lost.any():
            table[:, is_lost] = self._from_census(plan.grid, cells[is_lost])
        if is_open.any() and self.runner.is_exact:
            table[:, is_open] = self._with_values_first(plan.grid, cells[is_open])
        return table

    def _from_census(self, grid: Grid, cells: Indices, effort: Effort | None = None) -> Floats:
        effort = effort or (Effort.FIRST if self.system.guess is None else Effort.PROOF)
        owners, margins, points, is_doubtful, is_complete = self.census.sightings(grid, cells, effort)
        guess = self.system.guess
        table = np.full((1 + len(points), len(cells)), np.nan)
        table[0] = UNDEFINED_MARGIN
        counts = np.bincount(owners, minlength=len(cells))
        distances = np.zeros(len(owners))
        if guess is not None:
            distances = np.linalg.norm(points - np.array([[approximate(value)] for value in guess.values()]), axis=0)
        order = np.lexsort((distances, owners))
        owners = owners[order]
        distances = distances[order]
        is_first = np.ones(len(order), bool)
        is_first[1:] = owners[1:] != owners[:-1]
        table[:, owners[is_first]] = np.concatenate([margins[None], points])[:, order[is_first]]
        is_tied = ~is_first[1:] & is_first[:-1] & (distances[1:] <= distances[:-1] * (1 + _TIE))
        if guess is None and len(crowded := np.flatnonzero((counts > 1) & ~is_doubtful)):
            self._with_values_first(grid, cells[crowded[:1]])  # It raises the error that lists them.
        is_doubtful[owners[1:][is_tied]] = True
        if guess is not None and not (self._direct and self._direct.plan.is_steady):
            is_doubtful |= counts > 1
        table = table[: self.rows]
        unproved = np.flatnonzero((counts == 0) & ~is_complete & ~is_doubtful)
        if len(unproved) and effort is Effort.LAST:
            sample = unproved[:: -(-len(unproved) // _EMPTY_SAMPLED)]
            is_doubtful[unproved] = (self._with_values_first(grid, cells[sample])[0] != UNDEFINED_MARGIN).any()
        elif len(unproved) and effort is not Effort.SCATTERED and self.runner.is_exact:
            table[:, unproved] = self._from_census(grid, cells[unproved], Effort.LAST)
        if is_doubtful.any() and effort is not Effort.SCATTERED:
            table[:, is_doubtful] = (
                self._with_values_first(grid, cells[is_doubtful]) if self.runner.is_exact else np.nan
            )
        return table

    def _with_values_first(self, grid: Grid, cells: Indices) -> Floats:
        def of_grid(part: Grid) -> Floats:
            table = np.full((self.rows, part.size), np.nan)
            table[0] = UNDEFINED_MARGIN
            try:
                setting = setting_over(self.system, part, self.system.bind(part.fixed, free=part.axes))
                chooser = Chooser(setting, part, self.runner, self.has_coordinates)
            except (UndefinedError, FamilyError):
                return table
            return chooser.table(part)

        # An equilibrium that exists only at special values may depend on parameters that no generic one does.
        binding = self.setting.binding
        used = sp.Tuple(*(binding.get(s, s) for s in map(sp.Symbol, self.system.parameters))).free_symbols
        return values_first(grid, cells, [s for s in map(sp.Symbol, grid.axes) if s in used], of_grid, self._at_point)

    def _at_point(self, values: Values) -> list[float]:
        try:
            local = at_values(self.system, binding := self.system.bind(values))
        except (UndefinedError, FamilyError):
            return [UNDEFINED_MARGIN, *[nan] * (self.rows - 1)]
        except EquilibriumError as error:
            place = describe({symbol: value for symbol, value in binding.items() if symbol.name in self.grid.axes})
            raise EquilibriumError(f"In the cell {place}: {error}") from None
        point = [approximate(value) if value.is_number else nan for value in local.equilibrium.point.values()]
        return [margin_of(spectrum_of(local)), *point][: self.rows]
