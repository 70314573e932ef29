"""Tells what became of runs that did not diverge."""

from dataclasses import dataclass

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from triadyn_core.arrays import Floats, Indices, Mask
from triadyn_core.errors import InputError
from triadyn_core.vocabulary import Outcome, Verdict
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.maps.cells import Runner
from triadyn_numeric.maps.fields import field_maker
from triadyn_numeric.runs.growth import grows_slowly, update_matrices
from triadyn_numeric.runs.rest import OWN_TOLERANCE, is_on_own_scale, rest_slack, rounding_level
from triadyn_numeric.runs.setup import RunGrid, evaluate
from triadyn_numeric.runs.target import matching_member
from triadyn_numeric.support.grid import Axis, Listed, Picked, Points
from triadyn_symbolic.algebra.guards import guards
from triadyn_symbolic.algebra.overflow import record_without_overflow
from triadyn_symbolic.algebra.tape import Tape, record
from triadyn_symbolic.analysis.linearise import linearise
from triadyn_symbolic.fixed_points.problem import rest_jacobian
from triadyn_symbolic.listing import equilibria
from triadyn_symbolic.model.system import System, once_per_system

_RADIUS_ERROR = 1e-7
"""Of a double root, in floats."""
_RANK_TOLERANCE = 1e-12
_JUDGED_AT_ONCE = 1 << 17
_ENTRIES_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class _Stopped:
    """Runs that have all but stopped. Each table has a column for each of `cells`."""

    cells: Indices
    starts: Floats
    ends: Floats
    farthest: Floats
    parameters: Floats

    def __getitem__(self, places: Indices) -> "_Stopped":
        tables = (self.starts, self.ends, self.farthest, self.parameters)
        return _Stopped(self.cells[places], *(table.take(places, axis=1) for table in tables))


def outcomes_at_rest(
    system: System, runs: RunGrid, cells: Indices, ends: Floats, farthest: Floats, engine: Engine
) -> NDArray[np.int8]:
    """For those `cells` that have all but stopped; `ends` and `farthest` have a column for every cell."""
    outcomes = np.empty(len(cells), np.int8)
    state = len(system.step_map.state)
    for piece in _pieces(len(cells), _JUDGED_AT_ONCE):
        some = cells[piece]
        table = runs.table(some)
        stopped = _Stopped(
            some, table[: len(ends)], ends.take(some, axis=1), farthest.take(some, axis=1), table[state:]
        )
        found = _by_closed_form(system, runs, stopped, engine)
        others = np.flatnonzero(found == Outcome.MOVING)
        for part in _pieces(len(others), max(1, _ENTRIES_AT_ONCE // state**2)):
            found[others[part]] = _by_newton(system, runs, stopped[others[part]])
        is_outside = (evaluate(_domain_tape(system), [*stopped.ends, *stopped.parameters], len(some)) < 0).any(axis=0)
        outcomes[piece] = np.where(is_outside & (found == Outcome.SETTLED), Outcome.STALLED, found)
    return outcomes


def _pieces(count: int, length: int) -> list[slice]:
    return [slice(first, first + length) for first in range(0, count, length)]


@once_per_system
def _domain_tape(system: System) -> Tape:
    """Numbers that are negative where a loss is not real, though its gradient may be, as that of log(x) is."""
    names = [*system.step_map.variables, *system.step_map.parameters]
    signed = (guard.expression for loss in system.sources for guard in guards(loss) if guard.needs != "nonzero")
    return record_without_overflow(names, [e for e in dict.fromkeys(signed) if e.free_symbols <= set(names)])


class _Family:
    """A known equilibrium or set of them, and how to find its point that matches a run's end."""

    def __init__(self, system: System, point: dict[str, sp.Expr]) -> None:
        step_map = system.step_map
        self.system = system.at(point)
        linearise(self.system)
        self.along = sorted(
            {s for value in point.values() for s in value.free_symbols} - set(step_map.parameters), key=str
        )
        solved = matching_member({v: point[v.name] for v in step_map.variables}, self.along)
        self.is_matched = len(solved) == len(self.along)
        outputs = [*solved.values(), *(value.xreplace(solved) for value in point.values())]
        self.tape = record([*step_map.variables, *step_map.parameters], outputs if self.is_matched else [])


@once_per_system
def _families(system: System) -> list[_Family]:
    try:
        smooth = (point for point in equilibria(system) if not point.obstacle)
        return [family for point in smooth if (family := _Family(system, point)).is_matched]
    except InputError:
        return []


def _by_closed_form(system: System, runs: RunGrid, stopped: _Stopped, engine: Engine) -> NDArray[np.int8]:
    """With the exact verdict, for runs at an equilibrium that is known in closed form. The others count as moving."""
    ends = stopped.ends
    slack = rest_slack(stopped.starts, stopped.ends)
    outcomes = np.full(len(stopped.cells), Outcome.MOVING, np.int8)
    families = _families(system)
    matches = [evaluate(family.tape, [*ends, *stopped.parameters], len(outcomes)) for family in families]
    with np.errstate(all="ignore"):
        shares = [(np.abs(match[-len(ends) :] - ends) / (slack + 1e-300)).max(axis=0) for match in matches]
    gaps = np.nan_to_num(shares, nan=np.inf)
    least = gaps.min(axis=0, initial=1)
    for family, match, gap in zip(families, matches, gaps):
        if len(near := np.flatnonzero(gap <= least)):
            least[near] = -1
            places = runs.grid.indices(stopped.cells[near])
            axes: dict[str, Axis] = {name: Picked(a, p) for (name, a), p in zip(runs.parameters.axes.items(), places)}
            axes |= {symbol.name: Listed(row[near]) for symbol, row in zip(family.along, match)}
            try:
                points = Points(axes, runs.parameters.fixed, len(near))
                binding = family.system.bind(points.fixed, free=axes)
                verdicts = field_maker(family.system, binding, points, Runner(engine, None))(points, None)["verdict"]
            except InputError:
                continue
            is_decided = (verdicts == Verdict.STABLE) | (verdicts == Verdict.UNSTABLE)
            is_resting = _is_resting(system, stopped[near], match[-len(ends) :].take(near, axis=1), is_decided)
            kinds = np.where(verdicts == Verdict.UNSTABLE, Outcome.STALLED, Outcome.SETTLED)
            outcomes[near] = np.where(is_resting & (verdicts != Verdict.UNDEFINED), kinds, Outcome.MOVING)
    return outcomes


def _is_resting(system: System, stopped: _Stopped, centres: Floats, is_hyperbolic: Mask) -> Mask:
    """Whether runs that are near `centres`, as their starts measure it, are so by the dynamics' own scales too."""
    with np.errstate(all="ignore"):
        present = stopped.ends - centres
        other = stopped.farthest - centres
        offsets = np.where(np.abs(present) >= np.abs(other), present, other)
        noise = rounding_level(stopped.starts, stopped.ends)
        is_resting = is_on_own_scale(centres, offsets, noise, is_hyperbolic)
        doubtful = np.flatnonzero(is_resting & (np.abs(offsets) > noise).any(axis=0))
        for piece in _pieces(len(doubtful), max(1, _ENTRIES_AT_ONCE // len(centres) ** 2)):
            some = doubtful[piece]
            is_resting[some] = _is_linear(
                system, centres[:, some], offsets[:, some], stopped.parameters[:, some], noise[some]
            )
    return is_resting


def _is_linear(system: System, centres: Floats, offsets: Floats, parameters: Floats, noise: Floats) -> Mask:
    """Whether the residuals shrink in proportion to `offsets`. Unlike a test against the Jacobian, it allows kinks."""
    outer, inner = (_newton_rows(system, centres + share * offsets, parameters) for share in (1, 0.25))
    derivatives = np.abs(outer[:, :, :-1])
    defects = np.abs(outer[:, :, -1] - 4 * inner[:, :, -1])
    sizes = (derivatives * np.abs(offsets.T)[:, None]).sum(axis=2).max(axis=1, keepdims=True)
    return np.asarray((defects <= OWN_TOLERANCE * sizes + derivatives.sum(axis=2) * noise[:, None]).all(axis=1))


@once_per_system
def _newton_tape(system: System) -> Tape:
    rows = [[*row, equation] for row, equation in zip(rest_jacobian(system), system.rest_equations)]
    names = [*system.step_map.variables, *system.step_map.parameters]
    return record_without_overflow(names, [entry for row in rows for entry in row])


def _newton_rows(system: System, points: Floats, parameters: Floats) -> Floats:
    """For each run, the Jacobian of the rest equations, with their residuals as a last column."""
    size, count = points.shape
    return evaluate(_newton_tape(system), [*points, *parameters], count).T.reshape(count, size, size + 1)


def _scaled(rows: Floats) -> tuple[Floats, Floats]:
    """Each row divided by its largest entry, and those entries. A run with one that is not finite gets zeros."""
    scales = np.abs(rows).max(axis=2, keepdims=True)
    is_finite = np.isfinite(scales).all(axis=1, keepdims=True)
    return np.where(is_finite, rows, 0) / np.where(is_finite & (scales > 0), scales, 1), scales[:, :, 0]


def _pseudo_inverses(matrices: Floats) -> Floats:
    """Their entries are at most 1, so one with a large determinant has full rank and needs no singular values."""
    size = matrices.shape[1]
    is_regular = np.abs(np.linalg.det(matrices)) > 1e3 * _RANK_TOLERANCE * float(size) ** min(size, 100)
    inverses = np.empty_like(matrices)
    inverses[is_regular] = np.linalg.inv(matrices[is_regular])
    inverses[~is_regular] = np.linalg.pinv(matrices[~is_regular], _RANK_TOLERANCE)
    return inverses


def _can_saturate(equation: sp.Expr) -> bool:
    exponentials = (power for power in equation.atoms(sp.Pow) if power.base.is_number and power.free_symbols)
    return bool(equation.has(sp.exp, sp.tanh, sp.cosh, sp.sinh, *exponentials))


def _by_newton(system: System, runs: RunGrid, stopped: _Stopped) -> NDArray[np.int8]:
    """Newton's step measures the distance to an equilibrium, however small the step size is."""
    slack = rest_slack(stopped.starts, stopped.ends)
    rows, scales = _scaled(_newton_rows(system, stopped.ends, stopped.parameters))
    # A gradient that has saturated or underflowed to zero is no sign of an equilibrium.
    can_saturate = np.array(list(map(_can_saturate, system.rest_equations)))
    is_usable = np.isfinite(scales).all(axis=1) & ~((scales == 0) & can_saturate).any(axis=1)
    jacobians = rows[:, :, :-1]
    residuals = rows[:, :, -1:]
    inverses = _pseudo_inverses(jacobians)
    steps = inverses @ residuals
    unexplained = np.abs(jacobians @ steps - residuals).max(axis=(1, 2))
    is_near = is_usable & (np.abs(steps[:, :, 0].T) <= slack).all(axis=0) & (unexplained <= 1e-6 * slack.max(axis=0))

    outcomes = np.full(len(is_near), Outcome.MOVING, np.int8)
    if not len(near := np.flatnonzero(is_near)):
        return outcomes
    stopped = stopped[near]
    centres = stopped.ends - steps[near, :, 0].T
    roots = np.linalg.eigvals(update_matrices(system.step_map, centres, stopped.parameters))
    sizes = system.step_map.region.size(roots)
    is_unstable = sizes.max(axis=1) > 1 + _RADIUS_ERROR
    on_circle = (np.abs(sizes - 1) <= _RADIUS_ERROR).sum(axis=1) * ~is_unstable
    if len(edge := np.flatnonzero(on_circle)):
        # A family of equilibria has a root at 1 for each of its dimensions.
        there = _scaled(_newton_rows(system, centres[:, edge], stopped.parameters[:, edge]))[0][:, :, :-1]
        on_circle[edge] -= len(centres) - np.linalg.matrix_rank(there, _RANK_TOLERANCE)
    is_resting = _is_resting(system, stopped, centres, on_circle <= 0)
    for place in np.flatnonzero(is_resting & (on_circle > 0)):
        inverse = inverses[near[place]] / np.where(scales[near[place]] > 0, scales[near[place]], 1)
        is_unstable[place] = grows_slowly(system, runs, stopped.cells[place], centres[:, place], inverse)
    outcomes[near] = np.where(is_resting, np.where(is_unstable, Outcome.STALLED, Outcome.SETTLED), Outcome.MOVING)
    return outcomes
