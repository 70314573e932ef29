"""A worker's share of a sweep: runs that advance in stretches, dropping those that diverge or repeat themselves."""

from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from triadyn_core.arrays import Floats, Mask
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.runs.banks import RUNS_IN_BANKS, BankedKernel
from triadyn_numeric.runs.kernel import StepKernel
from triadyn_numeric.runs.lyapunov import Tangents
from triadyn_numeric.runs.pace import Pace
from triadyn_numeric.runs.periods import LONGEST_PERIOD, PeriodKernel, with_floors
from triadyn_numeric.runs.rest import farthest_positions, has_stopped
from triadyn_numeric.runs.shared_draws import SharedDraws

_SHORTEST_STRETCH = 256
_SHORTEST_SHARED = 16
_LEAST_WORK = {Engine.NUMPY: 0, Engine.NUMBA: 1 << 21, Engine.CUDA: 1 << 32}
_LEAST_FLUSH_GAP = {Engine.NUMPY: 2048, Engine.NUMBA: 2048, Engine.CUDA: 1 << 20}
_RECORDED_AT_ONCE = 1 << 24
_LAP = 240
"""Most periods divide this. A run that repeats itself over a lap, whole laps before its end, is already there."""
_TURN_SECONDS = 0.3
_SMALLEST_NORMAL = float(np.finfo(float).tiny)


@dataclass(frozen=True)
class SweepJob:
    kernel: StepKernel
    plain_kernel: StepKernel
    """Without the tangent vectors."""
    engine: Engine
    state: int
    watched: dict[int, int]
    steps: int
    tail: int
    draws: SharedDraws | None = None
    watch: int = 1
    """For how many more steps a run must stay put to count as stopped."""

    @property
    def vectors(self) -> int:
        return (len(self.kernel.tape.outputs) - self.state) // (self.state + 1)

    def cycles(self, table: Floats, first_states: Floats) -> Floats:
        plain = self.plain_kernel
        kernel = PeriodKernel(plain.tape, plain.rows - self.state, plain.variables, plain.width)
        return self.run(with_floors(table, first_states), LONGEST_PERIOD, kernel)

    def stretch(self, runs: int, done: int) -> int:
        """Long enough to outweigh the Python between stretches, during which other threads must wait.

        Stretches grow with the run, so a diverged run wastes a small share of its steps and few calls are needed.
        """
        return max(_SHORTEST_STRETCH, done // 6, _LEAST_WORK[self.engine] // runs)

    def next_flush(self, done: int) -> int:
        """The step at which subnormal numbers next become 0. It is the same however the runs are shared out."""
        gap = max(_LEAST_FLUSH_GAP[self.engine], (1 << done.bit_length()) // 8)
        return min((done // gap + 1) * gap, self.steps)

    def seconds_per_step(self, runs: int) -> float:
        """A cautious guess."""
        lanes = {Engine.NUMBA: runs + 32, Engine.NUMPY: 3 * runs + 1000, Engine.CUDA: 4 + runs / 4000}
        return 1e-9 * lanes[self.engine] * (len(self.kernel.tape.operations) + 1)

    def run(self, table: Floats, steps: int, kernel: StepKernel | PeriodKernel | None = None) -> Floats:
        runs = table.shape[1]
        is_shared = self.draws and kernel is None and self.engine is Engine.NUMBA and steps >= _SHORTEST_SHARED
        if self.draws and is_shared and (found := self.draws.advanced(self.kernel, table, steps)) is not None:
            return found
        if kernel is None and self.engine is Engine.NUMBA and (banked := BankedKernel.instead_of(self.kernel)):
            return banked.run(_padded(table, RUNS_IN_BANKS), steps)[:, :runs]
        kernel = kernel or self.kernel
        return kernel.run(self.engine, _padded(table, self.engine.width(kernel, runs)), steps)[..., :runs]

    def recorded(self, table: Floats, steps: int) -> tuple[Floats, Floats]:
        """The last state, and the variables after each step."""
        runs = table.shape[1]
        table = _padded(table.copy(), self.engine.width(self.kernel, runs))
        points = replace(self.kernel, task="record").run(self.engine, table, 1, steps)
        return table[: len(self.kernel.tape.outputs), :runs], points[..., :runs].swapaxes(0, 1)


def _padded(table: Floats, width: int) -> Floats:
    if spare := -table.shape[1] % width:
        table = np.concatenate([table, table[:, -1:].repeat(spare, axis=1)], axis=1)
    return np.ascontiguousarray(table)


@dataclass(frozen=True)
class Finish:
    states: Floats
    cycles: Floats
    """What the `PeriodKernel` gives, or for a run that has stopped 0 and its end."""
    farthest: Floats
    diverged_at: Floats
    is_stopped: Mask
    exponents: Floats


class Batch:
    """Some runs, part of the way. It travels to a worker and back for each turn."""

    def __init__(self, job: SweepJob, number: int, table: Floats) -> None:
        self.job = job
        self.number = number
        self.done = 0
        self.finish: Finish | None = None
        self.tail: list[tuple[int, Floats]] = []
        """Pieces of the tail with the places in it where they begin, for the caller to take away."""
        count = table.shape[1]
        self._first_states = table[: job.state].copy()
        self._starts = self._first_states[: job.kernel.variables]
        self._tangents = (
            Tangents(job.state, job.vectors, count, job.steps, job.kernel.rescales) if job.vectors else None
        )
        if self._tangents:
            table = np.concatenate([table[: job.state], self._tangents.first_rows(), table[job.state :]])
        self._table = table
        self._current = table.copy()
        self._alive = np.arange(count)
        self._diverged_at = np.full(count, np.nan)
        self._pace = Pace.guessed(job.seconds_per_step(count))

    def advance(self) -> "Batch":
        """One turn, which lasts a fraction of a second."""
        until = perf_counter() + _TURN_SECONDS
        while self.done < self.job.steps and len(self._alive):
            self._run_stretch()
            if perf_counter() > until:
                return self
        self.done = self.job.steps
        self.finish = self._finished()
        return self

    def _run_stretch(self) -> None:
        job = self.job
        current = self._current
        alive = self._alive
        size = job.kernel.variables
        state = len(job.kernel.tape.outputs)
        flush = job.next_flush(self.done)
        last_steps = job.steps - job.tail
        wanted = job.stretch(len(alive), self.done)
        lap_end = job.steps - (job.steps - self.done - wanted + _LAP // 2) // _LAP * _LAP
        stop = flush if flush < self.done + 2 * wanted else lap_end
        is_tail = self.done >= last_steps
        most = self.done + max(1, _RECORDED_AT_ONCE // self._starts.size) if is_tail else last_steps
        stop = min(stop, self.done + self._pace.steps, most)
        stop = min(stop, self._tangents.next_check(self.done)) if self._tangents else stop
        stretch = stop - self.done
        may_drop = stop < job.steps and not job.tail and not self._tangents
        lap = stretch if not may_drop else _LAP if stretch >= _LAP and (job.steps - stop) % _LAP == 0 else 1
        with self._pace.timing(stretch):
            before = current if lap == stretch else np.concatenate([job.run(current, stretch - lap), current[state:]])
            moved, points = job.recorded(before, lap) if is_tail else (job.run(before, lap), None)
        repeats = (moved == before[:state]).all(axis=0) if may_drop else None
        is_kept = np.asarray(
            np.isfinite(moved[:size]).all(axis=0) if points is None else np.isfinite(points).all(axis=(0, 1))
        )
        if len(lost := np.flatnonzero(~is_kept)):
            counted = job.run(current.take(lost, axis=1), stretch, replace(job.kernel, task="count"))
            self._diverged_at[alive[lost]] = self.done + counted
            self._table[:state, alive[lost]] = np.nan
        if stop == flush:
            # Unless the processor flushes them, a run that tends to 0 circles among the subnormal numbers for ever.
            moved[_is_subnormal(moved)] = 0
        current[:state] = moved
        self.done = stop
        if self._tangents:
            self._tangents.check(current[job.state : state], stop)
        if points is not None:
            points[-1] = moved[:size]
            self._keep_tail(stop - stretch, points)
        elif repeats is not None and len(fixed := np.flatnonzero(is_kept & repeats)):
            # The next flush may move a subnormal number.
            fixed = fixed[~_is_subnormal(moved.take(fixed, axis=1)).any(axis=0)]
            for row, values in zip(self._table, moved):
                row[alive[fixed]] = values[fixed]
            is_kept[fixed] = False
        if not is_kept.all():
            self._alive = alive[is_kept]
            self._current = current.compress(is_kept, axis=1)
            if self._tangents:
                self._tangents.keep(is_kept)

    def _keep_tail(self, begin: int, points: Floats) -> None:
        """`points` are those of the living runs after step `begin`. A run is NaN from where it diverged."""
        if not np.isnan(self._diverged_at).all():
            living = points
            points = np.empty((len(living), *self._starts.shape))
            points[..., self._alive] = living
            steps = begin + 1 + np.arange(len(points))
            np.copyto(points, np.nan, where=steps[:, None, None] >= self._diverged_at)
        self.tail.append((begin - (self.job.steps - self.job.tail), points))

    def _finished(self) -> Finish:
        job = self.job
        table = self._table
        for row, values in zip(table, self._current[: len(job.kernel.tape.outputs)]):
            row[self._alive] = values
        size = len(job.kernel.tape.outputs)
        exponents = np.full((job.vectors, table.shape[1]), np.nan)
        if self._tangents:
            exponents[:, self._alive] = self._tangents.exponents(self._current[job.state : size])
            table = np.delete(table, slice(job.state, size), axis=0)
        ends = table[: job.kernel.variables]
        farthest = farthest_positions(table, job.run(table, 1, job.plain_kernel), job.watched)
        is_stopped = has_stopped(self._starts, ends, farthest)
        later = table.compress(is_stopped, axis=1) if job.watch > 1 else table[:, :0]
        for _ in range(job.watch if later.size else 0):
            later[: job.state] = job.run(later, 1, job.plain_kernel)
            stays = has_stopped(self._starts[:, is_stopped], ends[:, is_stopped], later[: len(ends)])
            is_stopped[is_stopped] = stays
            if not (later := later.compress(stays, axis=1)).size:
                break
        cycles = np.concatenate([np.zeros_like(ends[:1]), ends])
        if not job.draws and len(moving := np.flatnonzero(np.isnan(self._diverged_at) & ~is_stopped)):
            cycles[:, moving] = job.cycles(table.take(moving, axis=1), self._first_states.take(moving, axis=1))
        return Finish(table[: job.state], cycles, farthest, self._diverged_at, is_stopped, exponents)


def _is_subnormal(values: Floats) -> Mask:
    return np.asarray((np.abs(values) < _SMALLEST_NORMAL) & (values != 0))
