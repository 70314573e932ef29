"""A worker's share of a sweep: runs that advance in legs, dropping those that have diverged or come to rest."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from triadyn_numeric.lanes.base import Floats
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.runs.kernel import StepKernel
from triadyn_numeric.runs.outcome import has_stopped, rest_slack

_SHORTEST_LEG, _LONGEST_LEG, _GPU_LEG = 256, 1 << 16, 1 << 20
_LEAST_WORK = 1 << 21


@dataclass(frozen=True)
class SweepJob:
    kernel: StepKernel
    engine: Engine
    state: int
    watched: dict[int, int]
    steps: int
    tail: int

    @property
    def follows_a_tangent(self) -> bool:
        return len(self.kernel.tape.outputs) > self.state

    def leg(self, runs: int, done: int) -> int:
        """Long enough to outweigh the Python between legs, during which other threads must wait.

        Legs grow with the run, so a diverged run wastes a small share of its steps and few calls are needed.
        """
        if self.engine is Engine.CUDA:
            return _GPU_LEG
        least = _SHORTEST_LEG if self.engine is Engine.NUMPY else max(_SHORTEST_LEG, _LEAST_WORK // runs)
        return min(max(least, done // 6), _LONGEST_LEG)

    def run(self, table: Floats, steps: int, kernel: StepKernel | None = None) -> Floats:
        runs = table.shape[1]
        if spare := -runs % self.engine.width(self.kernel, runs):
            table = np.concatenate([table, table[:, -1:].repeat(spare, axis=1)], axis=1)
        return (kernel or self.kernel).run(self.engine, np.ascontiguousarray(table), steps)[..., :runs]


@dataclass(frozen=True)
class Finish:
    ends: Floats
    tail: Floats
    diverged_at: Floats
    is_stopped: NDArray[np.bool_]
    exponents: Floats


def finish(job: SweepJob, table: Floats) -> Finish:
    size, state, count = job.kernel.variables, len(job.kernel.tape.outputs), table.shape[1]
    starts = table[:size].copy()
    if job.follows_a_tangent:
        direction = np.random.default_rng(0).normal(size=job.state)
        tangent = np.repeat([*direction / np.linalg.norm(direction), 0], count).reshape(-1, count)
        table = np.concatenate([table[: job.state], tangent, table[job.state :]])
    tail, diverged_at = np.full((job.tail, size, count), np.nan), np.full(count, np.nan)
    alive, current, done = np.arange(count), table.copy(), 0
    halfway, last_steps = job.steps // 2 if job.follows_a_tangent else 0, job.steps - job.tail
    while done < job.steps and len(alive):
        leg = min(job.leg(len(alive), done), max(1, last_steps - done))
        leg = min(leg, halfway - done) if done < halfway else leg
        moved = job.run(current, leg)
        is_finite = np.isfinite(moved[:size]).all(axis=0)
        if len(lost := np.flatnonzero(~is_finite)):
            diverged_at[alive[lost]] = done + job.run(current[:, lost], leg, replace(job.kernel, task="count"))
            table[:state, alive[lost]] = np.nan
        current[:state], done = moved, done + leg
        if done == halfway:
            current[state - 1] = 0
        if done > last_steps:
            tail[done - last_steps - 1][:, alive[is_finite]] = moved[:size, is_finite]
        elif done < job.steps and not job.tail and not job.follows_a_tangent:
            is_fixed = is_finite & (job.run(current, 1) == moved).all(axis=0)
            table[:, alive[is_fixed]] = current[:, is_fixed]
            is_finite &= ~is_fixed
        if not is_finite.all():
            alive, current = alive[is_finite], current.compress(is_finite, axis=1)
    table[:, alive] = current
    is_stopped = has_stopped(job.run(table, 1), table, job.watched, rest_slack(starts, table[:size]))
    return Finish(table[:size], tail, diverged_at, is_stopped, table[state - 1] / max(1, job.steps - halfway))
