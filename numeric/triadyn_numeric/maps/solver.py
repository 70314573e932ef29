"""The part of a kernel that finds a cell's equilibrium by Newton's method, and proves bounds on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import inf, nan
from typing import NamedTuple

import sympy as sp

from triadyn_numeric.lanes.base import Carry, Lanes, Value
from triadyn_numeric.maps.arithmetic import ROUNDING, Bounded, BoundedArithmetic
from triadyn_symbolic.algebra.tape import Tape
from triadyn_symbolic.solving.branch import Branch
from triadyn_symbolic.solving.equations import SquareSystem
from triadyn_symbolic.solving.newton import STEADY, Iterate, Newton, as_system, interval_newton, inverse, total

_MOST_STEPS = 40
_DOUBT = 1e-6
"""A ratio of steps this near to the limit may fall on either side of it, depending on the engine's rounding."""


class CellRoot(NamedTuple):
    unknowns: list[Bounded]
    """NaN unless the root is proved to exist, and Newton's method to have reached it as it should."""
    is_astray: Value
    """Where Newton's steps surely did not shrink steadily."""
    end: Carry


@dataclass(frozen=True)
class CellSolver:
    """Holds only the form of the equations. Their constants arrive in a table."""

    size: int
    tape: Tape
    """From the unknowns and the parameters to the residuals, the Jacobian, and what keeps them smooth."""
    needs_sign: tuple[bool, ...]
    parameters: tuple[int, ...]
    """The places of the parameters among the axes."""
    is_steady: bool
    """Whether it takes plain steps that must shrink steadily, as `near` does, and not damped ones."""

    @staticmethod
    def of(branch: Branch, axes: Sequence[sp.Symbol], is_steady: bool) -> tuple["CellSolver", list[sp.Expr]]:
        """With the constants for its table."""
        plain = SquareSystem(branch.unknowns, branch.equations)
        form = replace(plain.tape, constants=(sp.S.Zero,) * len(plain.tape.constants))
        needs_sign = tuple(guard.needs != "nonzero" for guard in plain.smoothness)
        places = tuple(map(axes.index, plain.parameters))
        return CellSolver(len(plain.unknowns), form, needs_sign, places, is_steady), list(plain.tape.constants)

    def solve(self, lanes: Lanes, axes: list[Value], constants: list[Value], start: Carry) -> CellRoot:
        parameters = [axes[place] for place in self.parameters]
        plain = self.tape.bind(_Tabled(lanes, iter(constants)))
        newton = Newton(lanes, lambda point: plain([*point, *parameters]), not self.is_steady)

        def step(carry: Carry) -> tuple[Carry, Value]:
            count, *flat = carry
            state = newton.advance(Iterate.from_flat(flat))
            return [count + 1, *state.flat()], (state.moving > 0) & (count < _MOST_STEPS)

        state = Iterate.from_flat(lanes.loop(step, [lanes.full(1), *Iterate.starting(start, lanes.full).flat()])[1:])
        unknowns, is_proved = self._certified(lanes, parameters, constants, state.point)
        is_proved = is_proved & (state.moving <= 0) & (state.ratio < STEADY - _DOUBT)
        is_astray = ~(state.ratio < STEADY + _DOUBT) | ~(total(map(lanes.abs, state.point)) < inf)
        kept = [Bounded(lanes.where(is_proved, unknown.value, nan), unknown.error) for unknown in unknowns]
        return CellRoot(kept, is_astray, [unknown.value for unknown in kept])

    def _certified(
        self, lanes: Lanes, parameters: list[Value], constants: list[Value], point: Carry
    ) -> tuple[list[Bounded], Value]:
        """Interval Newton on a box a few times as wide as the next step could be."""

        def evaluated(radii: Sequence[Value]) -> tuple[list[Bounded], BoundedArithmetic]:
            bounded = BoundedArithmetic(lanes, constants)
            return self.tape.bind(bounded)([*map(Bounded, point, radii), *map(bounded.rounded, parameters)]), bounded

        zero = lanes.full(0)
        residuals, jacobian = as_system(evaluated([zero] * self.size)[0], self.size)
        weights = inverse(lanes, [[entry.value for entry in row] for row in jacobian])
        reach = [lanes.abs(residual.value) + residual.error for residual in residuals]
        radii = [
            4 * total(lanes.abs(weight) * size for weight, size in zip(row, reach))
            + 4 * ROUNDING * lanes.abs(x)
            + 1e-290
            for row, x in zip(weights, point)
        ]
        outputs, bounded = evaluated(radii)
        offsets = interval_newton(
            bounded,
            [[Bounded(weight, zero) for weight in row] for row in weights],
            residuals,
            as_system(outputs, self.size)[1],
            [Bounded(zero, radius) for radius in radii],
        )
        tests = [lanes.abs(offset.value) + offset.error < 0.99 * radius for offset, radius in zip(offsets, radii)]
        for guard, needs_sign in zip(outputs[self.size * (self.size + 1) :], self.needs_sign):
            tests.append((guard.value if needs_sign else lanes.abs(guard.value)) > guard.error)
        roots = [bounded.add(Bounded(x, zero), offset) for x, offset in zip(point, offsets)]
        return roots, reduce(lambda a, b: a & b, tests)


class _Tabled:
    """The lanes' own arithmetic, with each constant taken from a table in turn."""

    def __init__(self, lanes: Lanes, table: Iterator[Value]) -> None:
        self._lanes = lanes
        self._table = table

    def __getattr__(self, name: str) -> object:
        return getattr(self._lanes, name)

    def constant(self, _: object) -> Value:
        return next(self._table)
