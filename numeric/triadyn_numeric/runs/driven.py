"""What differs for runs under noise or a schedule: how fast they contract, and what becomes of them."""

from contextlib import suppress

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from triadyn_core.arrays import Floats, Indices
from triadyn_core.errors import InputError
from triadyn_core.vocabulary import Outcome
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.runs.outcome import outcomes_at_rest
from triadyn_numeric.runs.setup import RunGrid
from triadyn_numeric.runs.shared_draws import SharedDraws
from triadyn_symbolic.algebra.matrices import without_denominators
from triadyn_symbolic.algebra.ring import Ring
from triadyn_symbolic.algebra.tape import Tape
from triadyn_symbolic.analysis.mean_square import flat_directions
from triadyn_symbolic.model.drivers import DRAWN, STREAM
from triadyn_symbolic.model.driving import steady_round
from triadyn_symbolic.model.step_map import StepMap
from triadyn_symbolic.model.system import System, once_per_system

RATE = "almost_sure_rate"
WATCHED_STEPS = 64
_LARGEST = float(np.finfo(float).max)
_GROWTH = 1e-9


@once_per_system
def rate_tape(system: System) -> Tape:
    """In a linear system, the directions along the equilibria would hide the rate."""
    flat: list[list[sp.Expr]] = []
    if system.step_map.is_linear and not system.no_analysis and not system.memory_at_rest:
        with suppress(InputError):
            flat = flat_directions(system, {}, {})[0]
    ring = Ring(entry for direction in flat for entry in direction)
    whole = (without_denominators(dict(enumerate(map(ring.ratio, direction)))) for direction in flat)
    zero = ring.zero.numerator
    ignored = [[ring.expression(row.get(index, zero)) for index in range(len(flat[0]))] for row in whole]
    return system.running.growth_tape(0, ignored)


def shared_draws(running: StepMap) -> SharedDraws | None:
    if STREAM not in running.parameters:
        return None
    counter = running.state.index(DRAWN)
    stream = running.parameters.index(STREAM) - len(running.parameters)
    return SharedDraws(counter, stream, int(running.outputs[counter] - DRAWN))


def almost_sure_rates(system: System, runs: RunGrid, exponents: Floats, diverged_at: Floats) -> Floats:
    """A linear run that overflowed shows its rate by when it did."""
    exponents = exponents.copy()
    if system.one_round.is_linear and len(lost := np.flatnonzero(~np.isnan(diverged_at))):
        sizes = np.abs(runs.table(lost)[: len(system.positions)]).max(axis=0)
        exponents[lost] = (np.log(_LARGEST) - np.log(np.where(sizes > 0, sizes, 1))) / diverged_at[lost]
    return np.exp(exponents)


def driven_outcomes(
    system: System, runs: RunGrid, cells: Indices, ends: Floats, farthest: Floats, exponents: Floats, engine: Engine
) -> NDArray[np.int8]:
    """For `cells` that have stayed put. Whether they are held on an unstable point is measured, not derived."""
    assert runs.steady is not None
    found = outcomes_at_rest(steady_round(system), runs.steady, cells, ends, farthest, engine)
    resting = np.where(exponents[cells] > _GROWTH, Outcome.STALLED, Outcome.SETTLED)
    return np.where(found == Outcome.MOVING, found, resting).astype(np.int8)
