"""Many runs at once, over a grid of parameters and starting points."""

from concurrent.futures import Executor
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from triadyn_symbolic.model.system import System, Values

from triadyn_numeric.arguments import whole
from triadyn_numeric.datasets import attributes, on_grid, unclashed
from triadyn_numeric.grid import Region
from triadyn_numeric.lanes.engine import GPU_THREADS, Engine
from triadyn_numeric.runs.kernel import StepKernel, best_width
from triadyn_numeric.runs.legs import SweepJob, finish
from triadyn_numeric.runs.outcome import Outcome, outcomes_at_rest
from triadyn_numeric.runs.setup import Runs, Start
from triadyn_numeric.workers import EXECUTOR_TASKS, Progress, check_helpers, cores, results

FIELDS = ("distance", "outcome", "diverged_at", "lyapunov", "step", "tail")
_JUDGED_AT_ONCE = 1 << 17
_FEWEST_RUNS, _CACHED_RUNS, _TASK_STEPS = 32, 8192, 10**9
_CHUNK_TASKS, _CHUNK_BYTES = 8, 1 << 27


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
    store: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """Run `steps` rounds in float64 from rest, over a grid. Any entry of `values` or `start` may be an axis.

    The result has `distance` from `target` (the origin by default), `outcome`, `diverged_at`, and the end point under
    the variables' names. `lyapunov` adds the largest Lyapunov exponent over the second half of each run, and `tail`
    keeps that many last points as `<variable>_tail`, for a bifurcation diagram. With a `store` such as "sweep.zarr",
    the result streams to the disk, and the same call resumes it.
    """
    check_helpers(executor, progress)
    runs, step_map = Runs.of(system, values, start, target), system.step_map
    steps, size = whole(steps, "steps", least=2 if lyapunov else 0), len(system.variables)
    tail = min(whole(tail, "tail"), steps)
    chosen = Engine.choose(engine, steps > 100 or runs.grid.size * steps > 1e6, executor is None)
    tape = step_map.lyapunov_tape if lyapunov else step_map.tape
    kernel = StepKernel(tape, len(tape.outputs) + len(step_map.parameters), size, best_width(tape))
    job = SweepJob(kernel, chosen, len(step_map.state), step_map.positions, steps, tail)
    settings = runs.settings() | {"steps": steps, "lyapunov": lyapunov, "tail": tail, "variables": _names(system)}
    attrs = attributes("sweep", system, runs.parameters.description(), **settings)
    bytes_per_run = 8 * (size * (1 + tail) + 2 + lyapunov) + 1
    if store is None:
        runs.grid.check_fits(bytes_per_run + 8 * (size + 2))
        return _swept(system, runs, job, executor, progress).assign_attrs(attrs)
    from triadyn_numeric.stores import ChunkedJob, streamed  # Zarr is slow to load.

    def compute(region: Region, report: Progress) -> xr.Dataset:
        return _swept(system, runs.part(region), job, executor, report)

    # A few seconds of work for every worker, within a bound on the memory.
    per_task = GPU_THREADS if chosen is Engine.CUDA else max(_FEWEST_RUNS, _TASK_STEPS // max(1, steps))
    per_chunk = max(1, min(_CHUNK_TASKS * _workers(executor) * per_task, _CHUNK_BYTES // bytes_per_run))
    return streamed(ChunkedJob(system, runs.grid, attrs, bytes_per_run, per_chunk, compute), store, progress)


def _names(system: System) -> list[str]:
    return [unclashed(name, FIELDS) for name in system.variables]


def _workers(executor: Executor | None) -> int:
    return EXECUTOR_TASKS if executor else cores()


def _swept(
    system: System, runs: Runs, job: SweepJob, executor: Executor | None, progress: Progress | None
) -> xr.Dataset:
    count, names, tail = runs.grid.size, _names(system), job.tail
    # Dealing the runs out in turn gives every task its share of those that diverge early.
    tasks = _task_count(count, job, _workers(executor))
    ends, tails = np.empty((len(names), count)), np.empty((tail, len(names), count))
    diverged_at, is_stopped, exponents = np.empty(count), np.empty(count, bool), np.empty(count * job.follows_a_tangent)
    work = ((job, runs.table(np.arange(first, count, tasks))) for first in range(tasks))
    for first, found in enumerate(results(finish, work, executor)):
        hand = slice(first, count, tasks)
        ends[:, hand], tails[:, :, hand] = found.ends, found.tail
        diverged_at[hand], is_stopped[hand] = found.diverged_at, found.is_stopped
        if job.follows_a_tangent:
            exponents[hand] = found.exponents
        if progress:
            progress(first + 1, tasks)

    outcome = np.where(np.isnan(diverged_at), Outcome.MOVING, Outcome.DIVERGED).astype(np.int8)
    stopped = np.flatnonzero(is_stopped)
    for first in range(0, len(stopped), _JUDGED_AT_ONCE):
        cells = stopped[first : first + _JUDGED_AT_ONCE]
        outcome[cells] = outcomes_at_rest(system, runs, cells, ends[:, cells], job.engine.on_cpu)
    fields: dict[str, NDArray[Any]] = {"distance": runs.distance(ends), "outcome": outcome, "diverged_at": diverged_at}
    fields |= {"lyapunov": exponents} if job.follows_a_tangent else {}
    result = on_grid(runs.grid, fields | dict(zip(names, ends)), {}, FIELDS)
    for index, name in enumerate(names if tail else ()):
        result[f"{name}_tail"] = (*result["distance"].dims, "tail"), tails[:, index].T.reshape(*runs.grid.shape, tail)
    return result.assign_coords(tail=np.arange(job.steps - tail + 1, job.steps + 1, dtype=float)) if tail else result


def _task_count(runs: int, job: SweepJob, workers: int) -> int:
    """Enough tasks to stay in the cache, to report progress and to occupy the workers, but none too small to pay."""
    if job.engine is Engine.CUDA:
        return -(-runs // GPU_THREADS)
    wanted = max(runs / _CACHED_RUNS, runs * job.steps / _TASK_STEPS, 1)
    if runs * job.steps > 1e7:
        wanted = -(-wanted // workers) * workers
    return max(1, min(int(np.ceil(wanted)), -(-runs // _FEWEST_RUNS)))
