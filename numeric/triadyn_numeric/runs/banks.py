"""Advances short steps on a processor with few registers, where a wide kernel would spill its state at every turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_numeric.lanes.base import Buffer, Carry, Lanes, Value
from triadyn_numeric.lanes.engine import HAS_FEW_REGISTERS, VECTOR, Engine
from triadyn_numeric.runs.kernel import StepKernel
from triadyn_symbolic.algebra.tape import Tape

_BANKS = 8
_LONGEST_TAPE = 30
_QUICK = {"add", "subtract", "negate", "multiply", "muladd"}
RUNS_IN_BANKS = _BANKS * VECTOR


@dataclass(frozen=True)
class BankedKernel:
    """Several vectors of runs wait on a shelf. Each in turn takes two steps in the registers, and they overlap."""

    tape: Tape
    rows: int
    width: int = VECTOR

    @staticmethod
    def instead_of(kernel: StepKernel) -> "BankedKernel | None":
        """It gives the same bits."""
        operations = kernel.tape.operations
        is_short = len(operations) <= _LONGEST_TAPE and all(name in _QUICK for name, _ in operations)
        pays = HAS_FEW_REGISTERS and is_short and len(kernel.tape.outputs) > 1 and not kernel.rescales
        return BankedKernel(kernel.tape, kernel.rows) if pays else None

    def run(self, table: Floats, steps: int) -> Floats:
        """The number of columns is a multiple of `RUNS_IN_BANKS`."""
        result = np.empty((len(self.tape.outputs), table.shape[1]))
        layout = np.array([table.shape[1], *divmod(steps, 2)], dtype=float)
        Engine.NUMBA.run(self, self.width, [layout, table.reshape(-1), result.reshape(-1)])
        return result

    def __call__(self, lanes: Lanes, buffers: Sequence[Buffer]) -> None:
        layout, table, result = buffers
        runs, pairs, odd = (lanes.uniform(layout, index) for index in range(3))
        tape = self.tape.bind(lanes)
        size = len(self.tape.outputs)

        def block(carry: Carry) -> tuple[Carry, Value]:
            columns = [carry[0] + bank * self.width for bank in range(_BANKS)]
            banks = [lanes.shelf([lanes.load(table, c + runs * row) for row in range(self.rows)]) for c in columns]

            def advance(steps: int, _: Carry) -> Carry:
                for bank in banks:
                    rows = [lanes.take(bank, row) for row in range(self.rows)]
                    for _step in range(steps):
                        rows[:size] = tape(rows)
                    for row in range(size):
                        lanes.put(bank, row, 0, rows[row])
                return []

            lanes.repeat(pairs, partial(advance, 2), [])
            lanes.repeat(odd, partial(advance, 1), [])
            for column, bank in zip(columns, banks):
                for row in range(size):
                    lanes.store(result, column + runs * row, lanes.take(bank, row))
            following = carry[0] + _BANKS * self.width
            return [following], following < runs

        lanes.loop(block, [lanes.lane])
