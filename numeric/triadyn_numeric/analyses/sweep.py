"""Many runs at once, over a grid of parameters and starting points."""

import json
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Literal

import numpy as np
import sympy as sp
import xarray as xr

from triadyn_core.errors import InputError, LimitError, shorten
from triadyn_core.vocabulary import Outcome
from triadyn_numeric.lanes.engine import GPU_THREADS, Engine
from triadyn_numeric.maps.branches import branches_over
from triadyn_numeric.runs.attractors import attractor_numbers
from triadyn_numeric.runs.batches import Batch, SweepJob
from triadyn_numeric.runs.driven import RATE, WATCHED_STEPS, almost_sure_rates, driven_outcomes, rate_tape, shared_draws
from triadyn_numeric.runs.kernel import StepKernel, best_width
from triadyn_numeric.runs.lyapunov import kaplan_yorke
from triadyn_numeric.runs.outcome import outcomes_at_rest
from triadyn_numeric.runs.setup import Draws, RunGrid, Start
from triadyn_numeric.runs.target import Target
from triadyn_numeric.storage.datasets import attributes, on_grid, unclashed
from triadyn_numeric.storage.files import as_path
from triadyn_numeric.support.arguments import whole
from triadyn_numeric.support.grid import Window
from triadyn_numeric.support.workers import EXECUTOR_TASKS, Progress, check_helpers, cores, in_turns
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.system import System

PATH_FIELDS = ("distance", "outcome", "diverged_at", "lyapunov", "step", "tail")
_FIELDS = (
    *PATH_FIELDS,
    "period",
    "attractor",
    "lyapunov_spectrum",
    "exponent",
    "kaplan_yorke",
    "branch",
    "branch_margin",
    RATE,
)
_LARGEST_SPECTRUM = 24
_MOST_BRANCH_CELLS = 10**5
_FEWEST_RUNS = 32
_CACHED_RUNS = 8192
_TASK_STEPS = 10**9
_MANY_TASKS = 16
_CHUNK_TASKS = 8
_CHUNK_BYTES = 1 << 27
_COMPARED_RUNS = 1 << 22
_COMPARED_STEPS = 10**11
_PROGRESS_SECONDS = 1.0
_STORE_PROGRESS = 10_000


def sweep(
    system: System,
    values: Values | None = None,
    *,
    start: Start,
    steps: int,
    target: Start | None = None,
    seed: int = 0,
    repeats: int | None = None,
    lyapunov: bool | Literal["all"] = False,
    tail: int = 0,
    branches: bool = False,
    engine: str | None = None,
    executor: Executor | None = None,
    store: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """Many runs in float64, each from rest, over a grid of parameters and starts.

    Args:
        system: `Dynamics` or a `Recurrence`.
        values: One for each parameter. Each span, list or array among them is an axis.
        start: One for each variable, which may be an axis too.
        steps: How many rounds.
        target: Where distances are measured from: by default the system's `equilibrium`, or else the origin.
        seed: With noise, it sets the random numbers, which are the same in every cell and on every engine.
        repeats: With noise, how many independent runs each cell gets, along the axis `repeat`.
        lyapunov: Whether to add the largest Lyapunov exponent, over the second half of each run. With
            "all" come the `lyapunov_spectrum` too, and the `kaplan_yorke` dimension.
        tail: How many last points to keep as `<variable>_tail`, for a bifurcation diagram.
        branches: Whether to add the equilibria for that diagram, as `<variable>_branch` with their `branch_margin`.
        engine: "numpy", "numba" or "cuda". The default suits the size of the job.
        executor: A `concurrent.futures.Executor` to spread the work over.
        store: A name such as "result.zarr". The result streams to the disk, and the same call resumes it.
        progress: Called with the work done and the work in all.

    Returns:
        A dataset with `distance`, `outcome`, `diverged_at`, `period`, `attractor`, and the end point under the
        variables' names. With noise, the `almost_sure_rate` takes the place of periods and attractors: the factor by
        which a round brings nearby runs together when they see the same samples, measured over the second half.

    >>> runs = td.sweep(td.Recurrence("x[t+1] = a*x[t]"), {"a": [0.5, -1]}, start=[1], steps=100)
    >>> (runs.outcome == "settled").values.tolist()
    [True, False]
    """
    check_helpers(executor, progress)
    runs = RunGrid.of(system, values, start, target, Draws.of(system, seed, repeats))
    step_map = system.running
    _check_wishes(system, runs, lyapunov, branches, store is not None)
    steps = whole(steps, "steps", least=2 if lyapunov or system.drivers else 0)
    size = len(system.positions)
    tail = min(whole(tail, "tail"), steps)
    chosen = Engine.choose(engine, steps > 100 or runs.grid.size * steps > 1e6, executor is None)
    tape = step_map.spectrum_tape if lyapunov == "all" else step_map.lyapunov_tape if lyapunov else step_map.tape
    tape = rate_tape(system) if system.drivers and lyapunov != "all" else tape
    kernel, plain = (
        StepKernel(t, len(t.outputs) + len(step_map.parameters), size, best_width(t)) for t in (tape, step_map.tape)
    )
    kernel = replace(kernel, rescales=tape is not step_map.tape and lyapunov != "all")
    watch = WATCHED_STEPS + len(system.drivers.phases) if system.drivers else 1
    job = SweepJob(
        kernel, plain, chosen, len(step_map.state), step_map.positions, steps, tail, shared_draws(step_map), watch
    )
    if store is not None and target is None and system.equilibrium and _was_begun_from_the_origin(store):
        runs = replace(runs, target=Target.fixed([sp.S.Zero] * size))
    settings = runs.settings() | {"steps": steps, "lyapunov": lyapunov, "tail": tail, "variables": _names(system)}
    attrs = attributes("sweep", system, runs.parameters.description(), **settings)
    if system.equilibrium:
        attrs["distance_from"] = "equilibrium" if target is None else "target"
    bytes_per_run = 8 * (size * (1 + tail) + 2 + job.vectors + 2 * (lyapunov == "all")) + 6
    # Attractors are numbered among all the starts of a cell, which must then fit in one chunk of a store.
    starts = runs.start.size
    is_comparable = store is None or starts <= max(1, min(_COMPARED_RUNS, _COMPARED_STEPS // max(1, steps)))
    has_attractors = is_comparable and not system.noise
    swept = partial(_swept, system, job, lyapunov, has_attractors, executor)
    if store is None:
        runs.grid.check_fits(bytes_per_run + 8 * (3 * size + job.state + 2))
        added = _branches(system, runs) if branches else {}
        result = swept(runs, progress).assign_attrs(attrs)
        return result.assign({name: ((*result["distance"].dims, "branch"), rows) for name, rows in added.items()})
    from triadyn_numeric.storage.stores import ChunkedJob, streamed  # Zarr is slow to load.

    def compute(window: Window, _: Progress) -> xr.Dataset:
        part = runs.part(window)
        before = sum(piece.start * runs.grid.stride(i) for i, piece in enumerate(window))

        def report(done: int, total: int) -> None:
            if progress:  # In fractions of a run, since there may be only a few.
                unit = -(-_STORE_PROGRESS // runs.grid.size)
                progress(unit * before + unit * part.grid.size * done // total, unit * runs.grid.size)

        return swept(part, report)

    # A few seconds of work for every worker, within a bound on the memory.
    per_task = GPU_THREADS if chosen is Engine.CUDA else max(_FEWEST_RUNS, _TASK_STEPS // max(1, steps))
    per_chunk = max(
        starts if has_attractors else 1,
        min(_CHUNK_TASKS * _workers(executor) * per_task, _CHUNK_BYTES // bytes_per_run),
    )
    return streamed(ChunkedJob(system, runs.grid, attrs, bytes_per_run, per_chunk, compute), store, None)


def _check_wishes(system: System, runs: RunGrid, lyapunov: object, branches: bool, is_stored: bool) -> None:
    if not system.step_map.region.is_bounded:
        raise InputError(
            "A flow has no rounds to sweep. Simulate single paths, or sweep the dynamics that it stands for."
        )
    if lyapunov not in (False, True, "all"):
        raise InputError(f'lyapunov must be True, False or "all", not {shorten(lyapunov)}.')
    if lyapunov == "all" and len(system.step_map.state) > _LARGEST_SPECTRUM:
        raise LimitError(f"A whole spectrum may have {_LARGEST_SPECTRUM} exponents. Ask for the largest alone.")
    if branches and system.drivers:
        raise InputError("Noise and schedules have no branches of equilibria to draw. Leave them out.")
    if branches and (is_stored or runs.start.size > 1 or runs.grid.size > _MOST_BRANCH_CELLS):
        raise InputError(f"Branches need one start, at most {_MOST_BRANCH_CELLS:,} runs, and no store. Leave them out.")


def _branches(system: System, runs: RunGrid) -> dict[str, np.ndarray]:
    names = ["branch_margin", *(f"{name}_branch" for name in _names(system))]
    return {
        name: rows.reshape(*runs.grid.shape, -1) for name, rows in zip(names, branches_over(system, runs.parameters))
    }


def _was_begun_from_the_origin(store: str | PathLike[str]) -> bool:
    """Release 0.1.0 ignored the equilibrium, and its stores must be finished as they were begun."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        attrs = json.loads((as_path(store) / "zarr.json").read_bytes())["attributes"]
        return "distance_from" not in attrs and set(json.loads(attrs["settings"])["target"]) == {"0"}
    return False


def _names(system: System) -> list[str]:
    return [unclashed(name, _FIELDS) for name in system.positions]


def _workers(executor: Executor | None) -> int:
    return EXECUTOR_TASKS if executor else cores()


def _swept(
    system: System,
    job: SweepJob,
    lyapunov: bool | Literal["all"],
    has_attractors: bool,
    executor: Executor | None,
    runs: RunGrid,
    progress: Progress | None,
) -> xr.Dataset:
    count = runs.grid.size
    names = _names(system)
    tail = job.tail
    # Dealing the runs out in turn gives every task its share of those that end early. Many tasks even that out anyway,
    # and neighbours are quicker to gather and end at about the same time.
    tasks = _task_count(count, job, _workers(executor))
    compares_starts = has_attractors and runs.start.size > 1 and count == runs.parameters.size * runs.start.size
    states = np.empty((job.state if compares_starts else len(names), count))
    ends = states[: len(names)]
    periods = np.empty(count, np.int8)
    points = np.empty((len(names) * compares_starts, count))
    farthest = np.empty((len(names), count))
    tails = np.full((tail, len(names), count), np.nan)
    diverged_at = np.empty(count)
    is_stopped = np.empty(count, bool)
    exponents = np.empty((job.vectors, count))
    # A long task reports its progress in parts.
    parts = 1 + int(job.steps * job.seconds_per_step(count // tasks) / _PROGRESS_SECONDS)
    reported = [0] * tasks
    parts_done = 0
    is_dealt = tasks < _MANY_TASKS * _workers(executor)
    hands = [
        slice(i, count, tasks) if is_dealt else slice(i * count // tasks, (i + 1) * count // tasks)
        for i in range(tasks)
    ]
    batches = (Batch(job, i, runs.table(np.arange(hand.start, hand.stop, hand.step))) for i, hand in enumerate(hands))
    for batch in in_turns(Batch.advance, batches, lambda batch: batch.finish is not None, executor):
        hand = hands[batch.number]
        while batch.tail:
            place, positions = batch.tail.pop()
            tails[place : place + len(positions), :, hand] = positions
        if found := batch.finish:
            states[:, hand] = found.states[: len(states)]
            periods[hand] = found.cycles[0]
            points[:, hand] = found.cycles[1 : 1 + len(points)]
            farthest[:, hand] = found.farthest
            diverged_at[hand] = found.diverged_at
            is_stopped[hand] = found.is_stopped
            exponents[:, hand] = found.exponents
        reached = parts if found else min(parts - 1, parts * batch.done // job.steps)
        parts_done = parts_done + reached - reported[batch.number]
        reported[batch.number] = reached
        if progress:
            progress(parts_done, parts * tasks)

    outcome = np.where(np.isnan(diverged_at), Outcome.MOVING, Outcome.DIVERGED).astype(np.int8)
    stopped = np.flatnonzero(is_stopped)
    if system.drivers:
        outcome[stopped] = driven_outcomes(system, runs, stopped, ends, farthest, exponents[0], job.engine.on_cpu)
    else:
        outcome[stopped] = outcomes_at_rest(system, runs, stopped, ends, farthest, job.engine.on_cpu)
    fields: dict[str, np.ndarray] = {"distance": runs.distance(ends), "outcome": outcome, "diverged_at": diverged_at}
    periods[stopped] = outcome[stopped] != Outcome.MOVING
    if system.noise:
        fields[RATE] = almost_sure_rates(system, runs, exponents[0], diverged_at)
    else:
        fields["period"] = periods
    if compares_starts:
        fields["attractor"] = attractor_numbers(job, runs, periods.astype(np.int64), states, points)
    elif runs.start.size == 1 and not system.noise:
        fields["attractor"] = (outcome != Outcome.DIVERGED).astype(np.int32)
    has_spectrum = lyapunov == "all"
    fields |= {"lyapunov": exponents[0]} if lyapunov else {}
    fields |= {"kaplan_yorke": kaplan_yorke(exponents)} if has_spectrum else {}
    result = on_grid(runs.grid, fields | dict(zip(names, ends)), {}, _FIELDS)
    if has_spectrum:
        result["lyapunov_spectrum"] = (*result["distance"].dims, "exponent"), exponents.T.reshape(*runs.grid.shape, -1)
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
