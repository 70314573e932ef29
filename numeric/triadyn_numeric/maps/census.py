"""All the equilibria in each cell of a grid, from every branch of the system's solutions."""

from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import product
from math import prod
from typing import NamedTuple, cast

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices, Mask
from triadyn_core.errors import FamilyError, NoEquilibriumError
from triadyn_numeric.maps.cells import Runner
from triadyn_numeric.maps.continuation import Continuation
from triadyn_numeric.maps.kernel import UNDEFINED_MARGIN
from triadyn_numeric.maps.plan import Plan
from triadyn_numeric.maps.roots_in_cells import Effort, RootsInCells
from triadyn_numeric.maps.survey import Survey, tiles_for
from triadyn_numeric.support.grid import Grid
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.signs import Signs
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.linearise import Setting
from triadyn_symbolic.fixed_points.equilibrium import Equilibrium
from triadyn_symbolic.fixed_points.problem import split_assumption
from triadyn_symbolic.fixed_points.search import all_equilibria, moving_guards
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.system import System, derived_once, once_per_system
from triadyn_symbolic.solving.floats import repeats

_SAMPLED = 2500
_MOST_CORNERED = 4
_SEARCHED_AT_ONCE = 1 << 13
_MOST_AT_ONCE = 1 << 18
_THOROUGH = 100
"""Counting searches every cell of an open tile, so it pays to survey this much harder."""


def setting_over(system: System, grid: Grid, binding: Binding, within: sp.Basic = sp.true) -> Setting:
    """It assumes only what holds in every cell, so that no formula is used where its assumptions fail."""
    if system.step_map.is_linear and not system.assumption.has(*system.step_map.variables) and within is sp.true:
        return _remembered(system, binding, frozenset(), within)
    used = {s for symbol in _bearing(system) for s in binding.get(symbol, symbol).free_symbols}
    axes = ((sp.Symbol(name), axis) for name, axis in grid.axes.items())
    ends = {symbol: own for symbol, axis in axes if symbol in used and (own := axis.ends)}
    signs = [sp.Gt(s, 0, evaluate=False) for s, (low, _) in ends.items() if low.is_positive]
    signs += [sp.Lt(s, 0, evaluate=False) for s, (_, high) in ends.items() if high.is_negative]
    parts = (part for part in split_assumption(system, binding)[1] if part not in signs and part.free_symbols)
    kept = [p for p in parts if p.free_symbols.isdisjoint(map(sp.Symbol, grid.axes)) or _holds_throughout(p, ends)]
    return _remembered(system, binding, frozenset([*signs, *kept]), within)


@once_per_system
def _bearing(system: System) -> set[sp.Symbol]:
    """The symbols on which the equilibrium may depend."""
    given = (system.equilibrium or {}).values()
    parts = sp.Tuple(*system.sources, *system.rest_equations, *given, system.assumption, *system.noise.constants)
    return set(parts.free_symbols)


def _remembered(system: System, binding: Binding, assumed: frozenset[sp.Basic], within: sp.Basic) -> Setting:
    """So the algebra is not done again for other ranges, or for a finer grid."""
    settings = cast(dict[object, object], system.derived.setdefault("settings", {}))
    key = (tuple(binding.items()), assumed, within)
    return derived_once(settings, key, lambda: Setting(system, binding, sp.And(*assumed), within))


def _holds_throughout(part: sp.Basic, ends: dict[sp.Symbol, tuple[sp.Expr, sp.Expr]]) -> bool:
    def box() -> Signs:
        return Signs(sp.And(*(sp.And(symbol >= low, symbol <= high) for symbol, (low, high) in ends.items())))

    if not isinstance(part, sp.Rel):
        return box().refutes([sp.Not(part)])
    guard = Guard.of(part)
    symbols = sorted(part.free_symbols, key=str)
    if len(symbols) <= _MOST_CORNERED and part.free_symbols <= ends.keys() and guard.expression.is_polynomial():
        is_affine = not any(guard.expression.diff(symbol).free_symbols for symbol in symbols)
        if is_affine and guard.needs != "nonzero":
            corners = product(*(ends[symbol] for symbol in symbols))
            return all(Signs(sp.true).decides(guard.given(dict(zip(symbols, corner)))) for corner in corners)
    return guard.expression.is_polynomial() and bool(box().decides(guard))


class Sightings(NamedTuple):
    """A column for each equilibrium, with the place of its cell among those asked about."""

    owners: Indices
    margins: Floats
    """NaN for one that has no linearisation."""
    points: Floats
    is_doubtful: Mask
    """For each cell, whether its values must be put in before the equations are solved."""
    is_complete: Mask


class Census:
    def __init__(self, setting: Setting, counted: list[Jacobian] | None, grid: Grid, runner: Runner) -> None:
        """Of the equilibria that could be chosen, or of the `counted` ones. With those, an equilibrium that sits on a
        kink in some cell makes that cell doubtful, and not empty."""
        self.setting = setting
        self.grid = grid
        self.runner = runner
        self.counts = counted is not None
        self.forms = setting.every_linearisation if counted is None else counted
        self.generic = (
            setting.every_generic_guard
            if counted is None
            else setting.generic_guards(counted) + moving_guards(setting.system, setting.binding, setting.problem)
        )
        self.survey = cache(self._survey)
        self.continuation = cache(self._continuation)
        self._sampled = cache(self._search_sample)

    @cached_property
    def plans(self) -> list[Plan]:
        return [Plan(form, self.grid, self.generic, has_outputs=True, defers_edges=self.counts) for form in self.forms]

    @cached_property
    def sample(self) -> Indices:
        """Without cells that differ from another only in a step size."""
        cells = self.grid.sample(_SAMPLED)
        indices = self.grid.indices(cells)
        keys = sum((indices[p] * self.grid.stride(p) for p in self._resting_positions), np.zeros_like(cells))
        return cells[np.sort(np.unique(keys, return_index=True)[1])]

    @cached_property
    def _resting_positions(self) -> set[int]:
        return {position for plan in self.plans for position in plan.resting_positions}

    @property
    def cells_at_once(self) -> int:
        """As many as take a moment."""
        if not any(plan.unknowns for plan in self.plans):
            return _MOST_AT_ONCE // 4
        lengths = (len(axis) for p, axis in enumerate(self.grid.axes.values()) if p not in self._resting_positions)
        return min(_MOST_AT_ONCE, _SEARCHED_AT_ONCE * prod(lengths))

    def _survey(self, index: int, is_quick: bool = False) -> Survey:
        equations = self.forms[index].equilibrium.branch.numerical
        axes = [self.grid.axes[symbol.name].floats for symbol in equations.parameters]
        tiles = 0 if is_quick else tiles_for(self.grid.size * (_THOROUGH if self.counts else 1))
        # What is proved of a box holds for any grid within it.
        box = tuple((axis.min(), axis.max(), 0 if is_quick else len(axis)) for axis in axes)
        return derived_once(self.forms[index].derived, (box, tiles), lambda: Survey(equations, axes, tiles))

    def _search_sample(self, index: int) -> RootsInCells:
        glance = partial(self.survey, index, is_quick=True)
        return RootsInCells(self.plans[index], self.runner, self.sample, Effort.SCATTERED, glance)

    def _continuation(self, index: int) -> Continuation | None:
        plan = self.plans[index]
        roots = self._sampled(index)
        solved = self.sample[np.concatenate(roots.places)]
        table = np.concatenate(roots.tables, axis=1)
        if not len(solved):
            return None
        return Continuation(plan, self.runner.reproducible, self.sample, solved, table[plan.rows_of_unknowns])

    def _roots(self, index: int, plan: Plan, cells: Indices, effort: Effort) -> RootsInCells:
        if effort is Effort.SCATTERED:
            return self._sampled(index)
        continuation = self.continuation(index) if effort is Effort.FIRST else None
        hints = partial(continuation.starts, plan.grid) if continuation else None
        return RootsInCells(plan, self.runner, cells, effort, partial(self.survey, index), hints)

    def sightings(self, grid: Grid, cells: Indices, effort: Effort) -> Sightings:
        """In cells of a grid that lies within the census's own. Scattered starts are for the `sample` alone."""
        size = len(self.setting.problem.variables)
        is_doubtful = np.zeros(len(cells), bool)
        is_complete = np.ones(len(cells), bool)
        owners = [np.zeros(0, np.int64)]
        tables = [np.empty((1 + size, 0))]
        for index, plan in enumerate(plan.over(grid) for plan in self.plans):
            if plan.unknowns:
                roots = self._roots(index, plan, cells, effort)
                places = np.concatenate(roots.places)
                table = np.concatenate(roots.tables, axis=1)
                is_complete &= roots.is_complete
            else:
                places = np.arange(len(cells))
                table = self.runner.through_kernel(plan.job(), cells)
            if effort is not Effort.SCATTERED:
                table[0] = self.runner.refined(plan, cells[places], table)
            exists = table[0] != UNDEFINED_MARGIN
            is_doubtful[places[exists & np.isnan(table[: 1 + size]).any(axis=0)]] = True
            table[0] = np.nan if plan.linearisation.equilibrium.obstacle else table[0]
            owners.append(places[exists])
            tables.append(table[: 1 + size, exists])
        if self.generic:
            is_doubtful |= np.isnan(self.runner.through_kernel(self._generic_plan.over(grid).job(), cells)[0])
        found = np.concatenate(owners)
        table = np.concatenate(tables, axis=1)
        order, is_repeat = repeats(found, table[1:])
        is_doubtful[found[order[is_repeat]]] = True  # Two branches meet there, or nearly.
        return Sightings(found[order], table[0, order], table[1:, order], is_doubtful, is_complete)

    @cached_property
    def _generic_plan(self) -> Plan:
        """Tries the generic conditions alone, since a cell in which no branch has a solution may be special too."""
        return Plan(Jacobian.blank(self.setting.system.step_map), self.grid, self.generic)


def full_census(system: System, grid: Grid, runner: Runner, within: sp.Basic = sp.true) -> Census:
    """Of every equilibrium, whichever one the system has chosen."""
    setting = setting_over(system, grid, system.bind(grid.fixed, free=grid.axes), within)
    on_axes = list(map(sp.Symbol, grid.axes))
    found = all_equilibria(setting.problem)
    system.require(setting.problem.parameters.difference(on_axes))
    if any(e.along or not e.branch.is_square for e in found.equilibria):
        raise FamilyError("These equilibria form families, so they cannot be counted. List them with equilibria.")
    forms = [_linearised(setting, equilibrium) for equilibrium in found.equilibria]
    system.require({symbol for form in forms for symbol in form.parameters}.difference(on_axes))
    return Census(setting, forms, grid, runner)


def _linearised(setting: Setting, equilibrium: Equilibrium) -> Jacobian:
    """An equilibrium without a linearisation still counts, but never as stable."""
    with suppress(NoEquilibriumError):
        if not equilibrium.obstacle:
            return setting.at(equilibrium)
    return Jacobian.blank(setting.system.step_map, equilibrium)
