"""Works out each random number once for all the runs that share its stream, as the cells of one repeat do."""

from dataclasses import dataclass, replace

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.runs.kernel import DRAWS, StepKernel
from triadyn_symbolic.algebra.tape import Tape

_NUMBERS_AT_ONCE = 1 << 17
_WIDTH = 16


@dataclass(frozen=True)
class SharedDraws:
    counter: int
    """The row of a table that counts the numbers drawn."""
    stream: int
    """The row of the streams, from the end."""
    per_step: int

    def advanced(self, kernel: StepKernel, table: Floats, steps: int) -> Floats | None:
        """What the compiled kernel gives, to the last bit; or None if too few runs share each stream."""
        streams, groups, counts = np.unique(table[self.stream], return_inverse=True, return_counts=True)
        padded = -(-counts // kernel.width) * kernel.width
        if padded.sum() > 2 * table.shape[1] or np.ptp(table[self.counter]) != 0:
            return None
        order = np.argsort(groups, kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order)) + np.repeat(np.cumsum(padded - counts) - (padded - counts), counts)
        blocks = table.take(np.repeat(order[np.cumsum(counts) - 1], padded), axis=1)
        blocks[:, places] = table
        size = len(kernel.tape.outputs)
        used = {name for name, _ in kernel.tape.operations}
        while steps:
            stretch = min(steps, max(1, _NUMBERS_AT_ONCE // (len(streams) * self.per_step)))
            length = -(-stretch * self.per_step // _WIDTH) * _WIDTH
            first = blocks[self.counter, 0]
            wanted = np.array([np.repeat(streams, length), np.tile(first + np.arange(length), len(streams))])
            draws = [_drawn(name, wanted) if name in used else np.zeros(1) for name in DRAWS]
            blocks[self.stream] = np.repeat(np.arange(len(streams)) * length - first, padded)
            blocks[:size] = replace(kernel, looks_up=True).run(Engine.NUMBA, blocks, stretch, draws=draws)
            steps -= stretch
        return blocks[:size].take(places, axis=1)


def _drawn(name: str, wanted: Floats) -> Floats:
    kernel = StepKernel(Tape((), ((name, (0, 1)),), (2,)), 2, 1, _WIDTH)
    return np.asarray(kernel.run(Engine.NUMBA, wanted, 1)[0])
