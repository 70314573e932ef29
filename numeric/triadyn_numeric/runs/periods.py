"""The kernel that finds the cycle on which a run has ended, by letting it go on a little."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import inf
from operator import add

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_numeric.lanes.base import Buffer, Carry, Lanes, Value
from triadyn_numeric.lanes.engine import Engine
from triadyn_symbolic.algebra.tape import Tape

LONGEST_PERIOD = 64
_CLOSE = 1e-4
"""How near its cycle a run must be, relative to the least gap between the cycle's points."""
_AT_REST = 1e-9
_ROUNDING = 1e-11
_SHRINKS = 0.999
_NEGLIGIBLE = 1e-6
"""A variable that has fallen to this share of its start is no longer measured against its own size."""
_SLANT = 0.6180339887


def with_floors(table: Floats, first_states: Floats) -> Floats:
    """The kernel's table: below the state and the parameters, the least scale of each entry of the state."""
    sizes = np.abs(first_states)
    return np.concatenate([table, _NEGLIGIBLE * np.where(sizes > 0, sizes, sizes.max(axis=0) + 1e-200)])


@dataclass(frozen=True)
class PeriodKernel:
    """Gives each run's period from 2 up, or else 0; and below it, a point of the cycle that every run on it shares.

    A close return is not enough, since a slow spiral makes those too. The returns must also converge, and Aitken's
    estimate of the way that they have left must be short.
    """

    tape: Tape
    parameters: int
    variables: int
    width: int

    def run(self, engine: Engine, table: Floats, steps: int) -> Floats:
        runs = table.shape[1]
        result = engine.empty(1 + self.variables, runs)
        layout = np.array([runs, steps], dtype=float)
        engine.run(self, engine.width(self, runs), [layout, table.reshape(-1), result.reshape(-1)])
        return result

    def __call__(self, lanes: Lanes, buffers: Sequence[Buffer]) -> None:
        layout, table, result = buffers
        runs, longest = (lanes.uniform(layout, index) for index in range(2))

        def block(carry: Carry) -> tuple[Carry, Value]:
            (column,) = carry
            count = 2 * len(self.tape.outputs) + self.parameters
            orbit = _Orbit(lanes, self, [lanes.load(table, column + runs * row) for row in range(count)])
            for row, value in enumerate(orbit.confirmed(*orbit.first_return(longest))):
                lanes.store(result, column + runs * row, value)
            return [column + lanes.width], column + lanes.width < runs

        lanes.loop(block, [lanes.lane])


class _Orbit:
    def __init__(self, lanes: Lanes, kernel: PeriodKernel, rows: Carry) -> None:
        size = len(kernel.tape.outputs)
        self.lanes = lanes
        self.variables = kernel.variables
        self.end = rows[:size]
        self._tape = kernel.tape.bind(lanes)
        self._parameters = rows[size:-size]
        # Two steps set the scales, since a variable may just be passing through 0.
        sizes = zip(self.end, self.step(self.end), rows[-size:])
        self._weights = [1 / (lanes.abs(now) + lanes.abs(following) + floor) for now, following, floor in sizes]

    def step(self, state: Carry) -> Carry:
        return self._tape([*state, *self._parameters])

    def gap(self, first: Carry, second: Carry) -> Value:
        return reduce(add, (self.lanes.abs(a - b) * weight for a, b, weight in zip(first, second, self._weights)))

    def first_return(self, longest: Value) -> Carry:
        """The first step that comes far closer to the end than any before it, or 0; and the least gap before it."""
        lanes = self.lanes

        def look(carry: Carry) -> tuple[Carry, Value]:
            taken, period, closest, *state = carry
            state = self.step(state)
            gap = self.gap(state, self.end)
            is_open = (period < 1) & (closest > _AT_REST)
            is_back = is_open & (gap <= _CLOSE * closest) & (closest < inf)
            goes_on = is_open & ~is_back
            closest = lanes.where(goes_on & (gap < closest), gap, closest)
            return [taken + 1, lanes.where(is_back, taken, period), closest, *state], goes_on & (taken < longest)

        return lanes.loop(look, [lanes.full(1), lanes.full(0), lanes.full(inf), *self.end])[1:3]

    def confirmed(self, period: Value, spread: Value) -> Carry:
        lanes = self.lanes
        size = len(self.end)

        def height(state: Carry) -> Value:
            return reduce(add, (_SLANT**index * x for index, x in enumerate(state[: self.variables])))

        def go_on(carry: Carry) -> tuple[Carry, Value]:
            taken, *rest = carry
            state = [lanes.where(taken < period, new, old) for new, old in zip(self.step(rest[:size]), rest)]
            is_lower = height(state) < height(rest[size:])
            lowest = [lanes.where(is_lower, new, old) for new, old in zip(state, rest[size:])]
            return [taken + 1, *state, *lowest], taken + 1 < period

        def go_round(carry: Carry) -> Carry:
            state = carry[size : 2 * size]
            return [*state, *lanes.loop(go_on, [lanes.full(0), *state, *state[: self.variables]])[1:]]

        found = lanes.repeat(lanes.full(2), go_round, [*self.end, *self.end, *self.end[: self.variables]])
        once = found[:size]
        twice = found[size : 2 * size]
        first = self.gap(once, self.end)
        bend = self.gap([a - b for a, b in zip(twice, once)], [a - b for a, b in zip(once, self.end)])
        converges = (self.gap(twice, once) <= _SHRINKS * first) & (first * first <= _CLOSE * spread * bend)
        return [lanes.where(converges | (first <= _ROUNDING * spread), period, 0.0), *found[2 * size :]]
