"""Reads what a simulation or a sweep is to run: parameters, starts, steps and target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices
from triadyn_core.errors import InputError, UndefinedError, unknown
from triadyn_core.names import canonical_keys, fresh
from triadyn_numeric.lanes.arrays import ArrayLanes
from triadyn_numeric.runs.target import Target
from triadyn_numeric.support.arguments import whole
from triadyn_numeric.support.grid import MOST_POINTS, Grid, Span, Window
from triadyn_symbolic.algebra.overflow import record_without_overflow
from triadyn_symbolic.algebra.tape import Tape
from triadyn_symbolic.expressions.building import checked, substitute
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.fixed_points.problem import open_guards
from triadyn_symbolic.model.distributions import draw
from triadyn_symbolic.model.domains import CROSSED
from triadyn_symbolic.model.drivers import STREAM
from triadyn_symbolic.model.driving import steady_round
from triadyn_symbolic.model.parameters import Binding, Values
from triadyn_symbolic.model.system import System, check_system, check_whole_step
from triadyn_symbolic.typed.notation import source
from triadyn_symbolic.typed.reader import read_number

_PIECE = 1 << 15
Start = Sequence[object] | Mapping[str, object]


REPEAT = "repeat"
_REMAINDER = object()
_SEED = sp.Symbol("_seed")


class Draws(NamedTuple):
    """Which random numbers the runs of a noisy system draw."""

    seed: int
    repeats: int | None

    @staticmethod
    def of(system: System, seed: object, repeats: object) -> "Draws | None":
        check_system(system)
        seed = whole(seed, "seed", most=2**52 - 1)
        if repeats is not None and not system.drivers.noise:
            raise InputError("Without noise or a random order, every repeat would be the same. Leave repeats out.")
        repeats = None if repeats is None else whole(repeats, "repeats", 1, MOST_POINTS)
        return Draws(seed, repeats) if system.drivers.noise else None


def by_variable(system: System, given: Start, what: str) -> dict[str, object]:
    """One entry for each variable, from a list in the variables' order or from a dictionary."""
    names = system.positions
    given = cast(Start, system.spelled_out(given))
    if isinstance(given, Mapping):
        entries = canonical_keys(given, what)
        for name in entries.keys() - set(names):
            raise unknown(f"variable in the {what}:", name, names)
        for simplex in system.simplices:
            if len(left := [name for name in simplex if name not in entries]) == 1:
                entries[left[0]] = _REMAINDER
        if missing := [name for name in names if name not in entries]:
            raise InputError(f"The {what} has no value for {', '.join(missing)}. Give one for each variable.")
        return {name: entries[name] for name in names}
    listed = list(given) if isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0 else [given]
    if len(listed) != len(names):
        raise InputError(
            f"The {what} has {len(listed)} values, but needs {len(names)}: one each for {', '.join(names)}."
        )
    return dict(zip(names, listed))


def _on_simplices(system: System, given: dict[str, sp.Expr], grid: Grid, what: str) -> list[sp.Expr]:
    """Each position. A strategy's entries are weights, unless one is left out to take what the others leave."""
    entries = dict(given)
    ends = [
        {sp.Symbol(name): axis[int(pick(axis.floats))] for name, axis in grid.axes.items()}
        for pick in ((np.argmin, np.argmax) if system.simplices else ())
    ]
    for simplex in system.simplices:
        rest = 1 - sum(given.get(name, 0) for name in simplex)
        weights = [given.get(name, rest) for name in simplex]
        if any(min(own := [w.xreplace(end) for w in weights]) < 0 or max(own) == 0 for end in ends):
            raise InputError(
                f"The {what} gives {', '.join(simplex)} a negative probability, or none at all. Give them weights "
                "that are not negative; those need not add up to 1."
            )
        entries |= {name: weight / sp.Add(*weights) for name, weight in zip(simplex, weights)}
    return [entries[name] for name in system.positions]


@dataclass(frozen=True)
class RunGrid:
    """A grid whose axes are the parameters' and then the starts', the latter named `start_<variable>`.

    With noise, the last may be the repeats. Runs of the same repeat draw the same numbers.
    """

    grid: Grid
    parameters: Grid
    start: Grid
    inputs: tuple[sp.Expr, ...]
    """The start and the step map's parameters, in terms of the axes."""
    target: Target
    setup: Tape
    """From the axes to the state at rest and the parameters."""
    draws: Draws | None = None
    steady: "RunGrid | None" = None
    """With noise or a schedule, the same runs for `steady_round`."""

    @staticmethod
    def of(
        system: System, values: Values | None, start: Start, target: Start | None, draws: Draws | None = None
    ) -> "RunGrid":
        check_whole_step(system)
        step_map = system.running
        needed = [symbol for symbol in step_map.parameters if symbol != STREAM]
        parameters = Grid.of(values or {})
        entries = by_variable(system, start, "start")
        starts = Grid.of({name: value for name, value in entries.items() if value is not _REMAINDER})
        binding = system.bind(parameters.fixed, free=parameters.axes, needed=needed)
        _refuse_undefined(system, binding)
        names = {v: fresh(f"start_{v}", [*system.parameters, *system.variables]) for v in starts.axes}
        grid = Grid(parameters.axes | {names[v]: axis for v, axis in starts.axes.items()}, {})
        repeat = sp.S.Zero
        if draws and draws.repeats:
            repeat = sp.Symbol(fresh(REPEAT, [*grid.axes, *system.parameters, *system.variables]))
            grid = Grid(grid.axes | {repeat.name: Span(sp.S.Zero, sp.Integer(draws.repeats - 1), draws.repeats)}, {})
        known = {v: read_number(value, f"The start of {v}") for v, value in starts.fixed.items()}
        first = _on_simplices(system, known | {v: sp.Symbol(name) for v, name in names.items()}, grid, "start")
        if any(
            not v.free_symbols and not np.isfinite(approximate(v))
            for v in (*first, *(binding.get(s, s) for s in needed))
        ):
            raise InputError(
                "A start or a parameter is beyond 1e308 or not real, so it cannot be simulated. Change it."
            )
        stream = {STREAM: draw(draw(sp.S.Zero, _SEED), repeat)}
        inputs = (*first, *((binding | stream).get(symbol, symbol) for symbol in step_map.parameters))
        given = dict(zip((*step_map.variables, *step_map.parameters), inputs))
        outputs = [*(substitute(value, given) for value in step_map.rest), *inputs[len(first) :]]
        axes = list(map(sp.Symbol, grid.axes))
        if target is None:
            centre = Target.default(system, binding, axes)
        else:
            goal = by_variable(system, target, "target")
            known = {v: read_number(x, f"The target of {v}") for v, x in goal.items() if x is not _REMAINDER}
            centre = Target.fixed(_on_simplices(system, known, grid, "target"))
        setup = record_without_overflow(axes, outputs, [(_SEED, sp.Integer(draws.seed if draws else 0))])
        steady = RunGrid.of(steady_round(system), values, start, None, draws) if system.drivers else None
        return RunGrid(grid, parameters, starts, inputs, centre, setup, draws, steady)

    def part(self, window: Window) -> "RunGrid":
        return replace(
            self,
            grid=self.grid.part(window),
            parameters=self.parameters.part(window),
            steady=self.steady and self.steady.part(window),
        )

    def table(self, cells: Indices) -> Floats:
        """A column for each of `cells`, as the kernel wants it."""
        return evaluate(self.setup, self._axes_at(cells), len(cells))

    def _axes_at(self, cells: Indices) -> list[Floats]:
        return [axis.floats[index] for axis, index in zip(self.grid.axes.values(), self.grid.indices(cells))]

    def distance(self, points: Floats) -> Floats:
        """Of a path's points, or of each cell's end; NaN where the target does not exist.

        It works on a piece at a time, which stays in the processor's cache.
        """
        result = np.empty(points.shape[1])
        fixed = None if self.target.varies else evaluate(self.target.tape, [], 1)
        for first in range(0, len(result), _PIECE):
            piece = points[:, first : first + _PIECE]
            target = fixed
            if target is None:
                axes = self._axes_at(np.arange(first, first + piece.shape[1]))
                target = evaluate(self.target.tape, [*piece, *axes], piece.shape[1])
            with np.errstate(all="ignore"):
                found = distances(np.subtract(piece, target, order="C") if target.any() else piece)
            if self.target.varies:
                found[np.isfinite(piece).all(axis=0) & ~np.isfinite(target).all(axis=0)] = np.nan
            result[first : first + _PIECE] = found
        return result

    def settings(self) -> dict[str, object]:
        start = self.start.description()
        return {"start": start, "target": list(map(source, self.target.point))} | (
            self.draws._asdict() if self.draws else {}
        )


def distances(offsets: Floats) -> Floats:
    """The length of each column; infinite where an entry is not finite."""
    with np.errstate(all="ignore"):
        distance: Floats = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
        if not (distance.min(initial=1) > 1e-150 and distance.max(initial=1) < 1e150):
            extreme = np.flatnonzero(~((distance > 1e-150) & (distance < 1e150)))
            exact = np.hypot.reduce(offsets[:, extreme], axis=0, initial=0)
            distance[extreme] = np.where(np.isnan(exact), np.inf, exact)
    return distance


def evaluate(tape: Tape, inputs: Sequence[object], columns: int) -> Floats:
    """A row for each of the tape's outputs."""
    table = np.empty((len(tape.outputs), columns))
    with np.errstate(all="ignore"):
        for row, value in zip(table, tape.bind(ArrayLanes(1))(inputs)):
            row[:] = value
    return table


def _refuse_undefined(system: System, binding: Binding) -> None:
    for guard in (guard for part in system.drivers.noise.parts for guard in part.guards):
        open_guards([guard], binding)
    open_guards((guard for guard in system.requirements if guard.problem == CROSSED), binding)
    for expression in system.one_round.expressions:
        if expression.atoms(sp.Pow, sp.log):
            try:
                checked(substitute(expression, binding))
            except InputError:
                raise UndefinedError(
                    "At these values the updates divide by zero or are not real. Choose other values."
                ) from None
