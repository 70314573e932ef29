"""The kernel that runs a step map, with one run in each lane."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import inf, nan
from typing import Literal

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_numeric.lanes.base import Buffer, Carry, Lanes, Value
from triadyn_numeric.lanes.engine import HAS_FEW_REGISTERS, Engine
from triadyn_symbolic.algebra.tape import Tape

DRAWS = ("draw", "draw_normal")
_RESCALED_EVERY = 8.0
_LONG_TAPE = 500


@dataclass(frozen=True)
class StepKernel:
    """Works on a table with a column for each run: the rows are the state, and then the parameters."""

    tape: Tape
    rows: int
    variables: int
    width: int
    task: Literal["advance", "count", "record"] = "advance"
    """`count` gives the number of steps until a variable is not finite; `record` gives the variables along the way."""
    rescales: bool = False
    """Whether the state's second half is a tangent vector, kept near length 1, and then its binary exponent."""
    looks_up: bool = False
    """Whether random numbers come from tables, in which each stream is an offset that a block of runs shares."""

    def run(self, engine: Engine, table: Floats, steps: int, records: int = 0, draws: Sequence[Floats] = ()) -> Floats:
        """`table` has a whole number of `width` columns. Only `record` changes it."""
        runs = table.shape[1]
        shape = {"advance": (len(self.tape.outputs),), "count": (), "record": (self.variables, records)}
        result = engine.empty(*shape[self.task], runs)
        layout = np.array([runs, steps, records], dtype=float)
        engine.run(self, engine.width(self, runs), [layout, table.reshape(-1), result.reshape(-1), *draws])
        return result

    def __call__(self, lanes: Lanes, buffers: Sequence[Buffer]) -> None:
        layout, table, result, *draws = buffers
        runs, steps, records = (lanes.uniform(layout, index) for index in range(3))
        tape = self.tape.bind(_LookingUp(lanes, dict(zip(DRAWS, draws))) if self.looks_up else lanes)
        size = len(self.tape.outputs)

        def block(carry: Carry) -> tuple[Carry, Value]:
            (column,) = carry
            rows = [lanes.load(table, column + runs * row) for row in range(self.rows)]

            def step(state: Carry) -> Carry:
                return tape([*state, *rows[size:]])

            def repeated(times: Value, state: Carry) -> Carry:
                # Two steps a pass let a variable and its previous value swap registers, not be copied.
                pairs = lanes.floor(times * 0.5)
                return lanes.repeat(times - 2 * pairs, step, lanes.repeat(pairs, lambda s: step(step(s)), state))

            def stretch(carry: Carry) -> tuple[Carry, Value]:
                left, *state = carry
                state = _rescaled(lanes, repeated(lanes.minimum(left, _RESCALED_EVERY), state))
                return [left - _RESCALED_EVERY, *state], left > _RESCALED_EVERY

            def advance(state: Carry) -> Carry:
                return lanes.loop(stretch, [steps, *state])[1:] if self.rescales else repeated(steps, state)

            def count(carry: Carry) -> tuple[Carry, Value]:
                taken, alive, *state = carry
                state = step(state)
                taken = taken + alive
                finite = reduce(lambda a, b: a & b, [lanes.abs(value) < inf for value in state[: self.variables]])
                alive = lanes.where(finite & (taken < steps), alive, 0.0)
                return [taken, alive, *state], alive > 0

            def record(carry: Carry) -> Carry:
                place, *state = carry
                state = advance(state)
                for index in range(self.variables):
                    lanes.store(result, place + runs * records * index, state[index])
                return [place + runs, *state]

            if self.task == "count":
                lanes.store(result, column, lanes.loop(count, [lanes.full(0), lanes.full(1), *rows[:size]])[0])
            else:
                final = (
                    advance(rows[:size])
                    if self.task == "advance"
                    else lanes.repeat(records, record, [column, *rows[:size]])[1:]
                )
                for row, value in enumerate(final):
                    lanes.store(result if self.task == "advance" else table, column + runs * row, value)
            return [column + lanes.width], column + lanes.width < runs

        lanes.loop(block, [lanes.lane])


def _rescaled(lanes: Lanes, carry: Carry) -> Carry:
    """By a power of two, which rounds nothing, so that it does not matter at which steps this is done."""
    size = len(carry) // 2
    *vector, doublings = carry[size:]
    largest = reduce(lanes.maximum, map(lanes.abs, vector))
    exponent, power = lanes.exponent(largest)
    scale = lanes.where(power > 0, 1 / power, 0.0)
    exponent = lanes.where(power > 0, lanes.where(power < inf, exponent, nan), -inf)
    return [*carry[:size], *(entry * scale for entry in vector), doublings + exponent]


class _LookingUp:
    def __init__(self, lanes: Lanes, tables: dict[str, Buffer]) -> None:
        self._lanes = lanes
        self._tables = tables

    def __getattr__(self, name: str) -> object:
        if name in self._tables:
            return lambda stream, number: self._lanes.broadcast(self._tables[name], stream + number)
        return getattr(self._lanes, name)


def best_width(tape: Tape) -> int:
    """Several vectors at once hide each other's latency, until the state no longer fits in the registers."""
    size = len(tape.outputs)
    if HAS_FEW_REGISTERS:  # They hardly ever hold the state, so there is little to lose.
        return 32 if size <= 2 else 16 if len(tape.operations) <= _LONG_TAPE else 8
    return 32 if size <= 8 else 16 if size <= 24 else 8
