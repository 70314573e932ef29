"""Tells what became of runs that did not diverge."""

from enum import IntEnum

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from triadyn_symbolic.algebra.tape import Tape, record
from triadyn_symbolic.analysis.equilibrium import equilibria, rest_jacobian
from triadyn_symbolic.analysis.linearisation import linearise
from triadyn_symbolic.analysis.stability import Verdict
from triadyn_symbolic.errors import InputError
from triadyn_symbolic.model.system import System, once_per_system

from triadyn_numeric.grid import Axis, Indices, Listed, Picked, Points
from triadyn_numeric.lanes.base import Floats
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.maps.radius_map import judge
from triadyn_numeric.runs.setup import Runs, evaluate

REST_TOLERANCE = 1e-8
"""How near an equilibrium a run must be and stay, relative to the size of its start or its end."""
_ROUNDING = 1e-14
_GROWTH_TOLERANCE = 1e-7


class Outcome(IntEnum):
    SETTLED = 0
    """At rest on an equilibrium that the linearisation does not show to be unstable."""
    STALLED = 1
    """At rest on an unstable equilibrium, held there by a symmetry or by rounding."""
    MOVING = 2
    """Finite, but not at rest on an equilibrium: cycling, drifting, growing or still converging."""
    DIVERGED = 3
    """A variable overflowed or became NaN."""

    def __str__(self) -> str:
        return self.name.lower()


class _Family:
    """A known equilibrium or set of them, and how to find its point that matches a run's end."""

    def __init__(self, system: System, point: dict[str, sp.Expr]) -> None:
        step_map = system.step_map
        self.system = system.at(point)
        linearise(self.system)
        self.along = sorted(
            {s for value in point.values() for s in value.free_symbols} - set(step_map.parameters), key=str
        )
        # Each of a family's own names is one of the variables, give or take a constant.
        solved = {
            r: v - (point[v.name] - r)
            for r in self.along
            for v in step_map.variables
            if not (point[v.name] - r).has(*self.along)
        }
        outputs = [*(solved[r] for r in self.along), *(value.xreplace(solved) for value in point.values())]
        self.tape = record([*step_map.variables, *step_map.parameters], outputs)


@once_per_system
def _families(system: System) -> list[_Family]:
    try:
        return [_Family(system, point) for point in equilibria(system)]
    except InputError:
        return []


def outcomes_at_rest(system: System, runs: Runs, cells: Indices, ends: Floats, engine: Engine) -> NDArray[np.int8]:
    """For runs that have all but stopped. Where the equilibrium is known in closed form, its verdict is exact."""
    table = runs.table(cells)
    inputs, slack = [*ends, *table[len(system.step_map.state) :]], rest_slack(table[: len(ends)], ends)
    outcomes = np.full(len(cells), Outcome.MOVING, np.int8)
    is_judged = np.zeros(len(cells), bool)
    families = _families(system)
    matches = [evaluate(family.tape, inputs, len(cells)) for family in families]
    with np.errstate(all="ignore"):
        shares = [(np.abs(match[-len(ends) :] - ends) / (slack + 1e-300)).max(axis=0) for match in matches]
    gaps = np.nan_to_num(shares, nan=np.inf)
    for index, (family, match) in enumerate(zip(families, matches)):
        if len(near := np.flatnonzero((gaps.argmin(axis=0) == index) & (gaps[index] <= 1))):
            places = runs.grid.indices(cells[near])
            axes: dict[str, Axis] = {name: Picked(a, p) for (name, a), p in zip(runs.parameters.axes.items(), places)}
            axes |= {symbol.name: Listed(row[near]) for symbol, row in zip(family.along, match)}
            try:
                verdicts = judge(family.system, Points(axes, runs.parameters.fixed, len(near)), engine)["verdict"]
            except InputError:
                continue
            outcomes[near] = np.where(verdicts == Verdict.UNSTABLE, Outcome.STALLED, Outcome.SETTLED)
            is_judged[near] = verdicts != Verdict.UNDEFINED
    if len(others := np.flatnonzero(~is_judged)):
        outcomes[others] = _by_floats(system, [row[others] for row in inputs], slack[:, others])
    return outcomes


@once_per_system
def _newton_tape(system: System) -> Tape:
    rows = [[*row, equation] for row, equation in zip(rest_jacobian(system), system.rest_equations)]
    return record([*system.step_map.variables, *system.step_map.parameters], [entry for row in rows for entry in row])


def _by_floats(system: System, inputs: list[Floats], slack: Floats) -> NDArray[np.int8]:
    """Newton's step measures the distance to an equilibrium, however small the step size is."""
    step_map, count, size = system.step_map, slack.shape[1], len(system.variables)
    rows = evaluate(_newton_tape(system), inputs, count).T.reshape(count, size, size + 1)
    scales = np.abs(rows).max(axis=2, keepdims=True)
    # A gradient that has saturated or underflowed to zero is no sign of an equilibrium.
    can_saturate = np.array([equation.has(sp.exp, sp.tanh, sp.cosh) for equation in system.rest_equations])
    is_usable = np.isfinite(scales).all(axis=(1, 2)) & ~((scales[:, :, 0] == 0) & can_saturate).any(axis=1)
    rows = np.where(is_usable[:, None, None], rows, 0) / np.where(np.isfinite(scales) & (scales > 0), scales, 1)
    jacobians, residuals = rows[:, :, :-1], rows[:, :, -1:]
    correction = np.linalg.pinv(jacobians, 1e-12) @ residuals
    unexplained = np.abs(jacobians @ correction - residuals).max(axis=(1, 2))
    is_resting = (
        is_usable & (np.abs(correction[:, :, 0].T) <= slack).all(axis=0) & (unexplained <= 1e-6 * slack.max(axis=0))
    )

    inputs = [*(np.array(inputs[:size]) - correction[:, :, 0].T), *inputs[size:]]
    state = evaluate(step_map.rest_tape, inputs, count)
    columns = [
        evaluate(step_map.tangent_tape, [*state, *direction, *inputs[size:]], count)[len(state) :]
        for direction in np.eye(len(state))
    ]
    matrices = np.transpose(columns)
    matrices[~np.isfinite(matrices).all(axis=(1, 2))] = 0  # Without a linearisation, nothing shows instability.
    grows = np.abs(np.linalg.eigvals(matrices)).max(axis=1) > 1 + _GROWTH_TOLERANCE
    return np.where(is_resting, np.where(grows, Outcome.STALLED, Outcome.SETTLED), Outcome.MOVING).astype(np.int8)


def rest_slack(starts: Floats, ends: Floats) -> Floats:
    """How far each variable may be from rest, on its own scale. One that starts at 0 has none, and borrows it."""
    own = np.maximum(np.abs(starts), np.abs(ends))
    overall = own.max(axis=0)
    scale = np.where(starts == 0, np.maximum(own, np.minimum(overall, 1)), own)
    slack: Floats = np.maximum(REST_TOLERANCE * scale, _ROUNDING * overall)
    return slack


def has_stopped(moved: Floats, table: Floats, watched: dict[int, int], slack: Floats) -> NDArray[np.bool_]:
    """Whether the next step, which gives `moved`, keeps each `watched` row within the slack of its variable."""
    with np.errstate(all="ignore"):
        is_still = np.abs(moved[list(watched)] - table[list(watched)]) <= slack[list(watched.values())]
    return np.asarray(is_still.all(axis=0) & np.isfinite(slack).all(axis=0))
