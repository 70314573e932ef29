"""Many runs at once, over a grid of parameters and starting points."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from triadyn_symbolic.model.system import System, Values

from triadyn_numeric.arguments import whole
from triadyn_numeric.datasets import attributes, on_grid, unclashed
from triadyn_numeric.lanes.base import Floats
from triadyn_numeric.lanes.engine import Engine, Progress, check_helpers, cores, results
from triadyn_numeric.runs.kernel import StepKernel, best_width
from triadyn_numeric.runs.outcome import Outcome, has_stopped, outcomes_at_rest, rest_slack
from triadyn_numeric.runs.setup import Runs, Start

FIELDS = ("distance", "outcome", "diverged_at", "lyapunov", "step", "tail")
_SHORTEST_LEG = 256
_LEAST_WORK = 1 << 21
_LONGEST_LEG = 1 << 16
_JUDGED_AT_ONCE = 1 << 17


def sweep(
    system: System,
    values: Values | None = None,
    *,
    start: Start,
    steps: int,
    target: Start | None = None,
    lyapunov: bool = False,
    tail: int = 0,
    engine: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """Run `steps` rounds in float64 from rest, over a grid. Any entry of `values` or `start` may be an axis.

    The result has `distance` from `target` (the origin by default), `outcome`, `diverged_at`, and the end point under
    the variables' names. `lyapunov` adds the largest Lyapunov exponent over the second half of each run, and `tail`
    keeps that many last points as `<variable>_tail`, for a bifurcation diagram.
    """
    check_helpers(executor, progress)
    runs, step_map = Runs.of(system, values, start, target), system.step_map
    steps, size, count = whole(steps, "steps", least=2 if lyapunov else 0), len(system.variables), runs.grid.size
    tail = min(whole(tail, "tail"), steps)
    runs.grid.check_fits(bytes_per_cell=8 * (size * (1 + tail) + 5))
    chosen = Engine.choose(engine, steps > 100 or count * steps > 1e6)
    tape = step_map.lyapunov_tape if lyapunov else step_map.tape
    kernel = StepKernel(tape, len(tape.outputs) + len(step_map.parameters), size, best_width(tape))
    job = _Job(kernel, chosen, len(step_map.state), step_map.positions, steps, tail)

    # Dealing the runs out in turn gives every task its share of those that diverge early.
    tasks = _task_count(count, steps, 64 if executor else cores())
    hands = [slice(first, count, tasks) for first in range(tasks)]
    ends, tails, diverged_at = np.empty((size, count)), np.empty((tail, size, count)), np.empty(count)
    is_stopped, exponents = np.empty(count, bool), np.empty(count if lyapunov else 0)
    work = ((job, runs.table(np.arange(hand.start, count, tasks))) for hand in hands)
    for done, (hand, finish) in enumerate(zip(hands, results(_finish, work, executor)), 1):
        ends[:, hand], tails[:, :, hand], diverged_at[hand], is_stopped[hand] = (
            finish.ends,
            finish.tail,
            finish.diverged_at,
            finish.is_stopped,
        )
        if lyapunov:
            exponents[hand] = finish.exponents
        if progress:
            progress(done, tasks)

    outcome = np.where(np.isnan(diverged_at), Outcome.MOVING, Outcome.DIVERGED).astype(np.int8)
    stopped = np.flatnonzero(is_stopped)
    for first in range(0, len(stopped), _JUDGED_AT_ONCE):
        cells = stopped[first : first + _JUDGED_AT_ONCE]
        outcome[cells] = outcomes_at_rest(system, runs, cells, ends[:, cells], chosen)
    fields: dict[str, NDArray[Any]] = {"distance": runs.distance(ends), "outcome": outcome, "diverged_at": diverged_at}
    fields |= {"lyapunov": exponents} if lyapunov else {}
    names = [unclashed(name, FIELDS) for name in system.variables]
    settings = runs.settings() | {"steps": steps, "lyapunov": lyapunov, "tail": tail, "variables": names}
    attrs = attributes("sweep", system, runs.parameters.description(), **settings)
    result = on_grid(runs.grid, fields | dict(zip(names, ends)), attrs, FIELDS)
    for index, name in enumerate(names if tail else ()):
        result[f"{name}_tail"] = (*result["distance"].dims, "tail"), tails[:, index].T.reshape(*runs.grid.shape, tail)
    return result.assign_coords(tail=np.arange(steps - tail + 1, steps + 1, dtype=float)) if tail else result


def _task_count(runs: int, steps: int, workers: int) -> int:
    """Enough tasks to stay in the cache, to report progress and to occupy the workers, but none too small to pay."""
    wanted = max(runs / 8192, runs * steps / 1e9, 1)
    if runs * steps > 1e7:
        wanted = -(-wanted // workers) * workers
    return max(1, min(int(np.ceil(wanted)), -(-runs // 32)))


@dataclass(frozen=True)
class _Job:
    kernel: StepKernel
    engine: Engine
    state: int
    watched: dict[int, int]
    steps: int
    tail: int

    @property
    def follows_a_tangent(self) -> bool:
        return len(self.kernel.tape.outputs) > self.state

    def least_leg(self, runs: int) -> int:
        """Long enough to outweigh the Python between legs, during which other threads must wait."""
        return _SHORTEST_LEG if self.engine is Engine.NUMPY else max(_SHORTEST_LEG, _LEAST_WORK // runs)

    def run(self, table: Floats, steps: int, kernel: StepKernel | None = None) -> Floats:
        runs = table.shape[1]
        if spare := -runs % self.engine.width(self.kernel, runs):
            table = np.concatenate([table, table[:, -1:].repeat(spare, axis=1)], axis=1)
        return (kernel or self.kernel).run(self.engine, np.ascontiguousarray(table), steps)[..., :runs]


@dataclass(frozen=True)
class _Finish:
    ends: Floats
    tail: Floats
    diverged_at: Floats
    is_stopped: NDArray[np.bool_]
    exponents: Floats


def _finish(job: _Job, table: Floats) -> _Finish:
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
        # Legs grow with the run, so a diverged run wastes a small share of its steps and few calls are needed.
        leg = min(max(job.least_leg(len(alive)), done // 6), _LONGEST_LEG, max(1, last_steps - done))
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
    return _Finish(table[:size], tail, diverged_at, is_stopped, table[state - 1] / max(1, job.steps - halfway))
