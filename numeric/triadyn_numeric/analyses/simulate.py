"""One run, with its path."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from triadyn_core.arrays import Indices
from triadyn_core.errors import InputError, LimitError
from triadyn_core.json_types import JsonObject
from triadyn_core.vocabulary import Outcome
from triadyn_numeric.analyses.stability import stability
from triadyn_numeric.analyses.sweep import PATH_FIELDS, sweep
from triadyn_numeric.runs.driven import RATE
from triadyn_numeric.runs.pace import Pace
from triadyn_numeric.runs.path import CompiledRun, PreciseRun, Run
from triadyn_numeric.runs.setup import Draws, RunGrid, Start
from triadyn_numeric.storage.datasets import attributes, unclashed
from triadyn_numeric.support.arguments import real, whole
from triadyn_numeric.support.grid import Grid
from triadyn_numeric.support.workers import Progress
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.flow import Flow
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.system import System

_MOST_VALUES = {False: 5 * 10**8, True: 2 * 10**7}
_MOST_RECORDS = 1 << 14


def simulate(
    system: System,
    values: Values | None = None,
    *,
    start: Start,
    steps: int,
    time: float | None = None,
    every: int = 1,
    digits: int | None = None,
    target: Start | None = None,
    seed: int = 0,
    repeats: int | None = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """One run of the full updates, from rest. A run that overflows or turns NaN ends at that step.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: A number or a formula for each parameter.
        start: A value for each variable, in a list or a dictionary. A player of a finite game may have a list of
            weights for its actions, and one of a game of functions has its nested weights.
        steps: How many rounds. For a flow, into how many equal parts its time is cut.
        time: How long a flow runs; by default one unit for each step.
        every: Keeps only every so many steps, and always the first and the last.
        digits: Runs in mpmath with so many digits, and not in float64.
        target: Where distances are measured from: by default the system's `equilibrium`, or else the origin, or in a
            finite game uniform play.
        seed: With noise, it sets the random numbers, which are those of a `sweep`.
        repeats: With noise, how many independent runs to make, along the axis `repeat`.
        progress: Called with the work done and the work in all.

    Returns:
        A dataset with each variable and the `distance` along `step`. Its `outcome` says what became of the run.
        With noise it has the `almost_sure_rate` too, as in a `sweep`.

    >>> td.simulate(td.Recurrence("x[t+1] = x[t]/2"), start=[8], steps=3).x.values.tolist()
    [8.0, 4.0, 2.0, 1.0]
    """
    every = whole(every, "every", least=1)
    draws = Draws.of(system, seed, repeats)
    steps = whole(steps, "steps", least=2 if draws else 0)
    run, *others = _runs_of(system, values, start, target, digits, steps, time, draws, steps // every + 2)
    total = steps * (1 + len(others))

    def reported(before: int) -> Progress:
        return lambda done, _: progress(before + done, total) if progress else None

    paths = [_path(one, steps, every, reported(index * steps)) for index, one in enumerate((run, *others))]
    kept, path, diverged = paths[0] if repeats is None else _side_by_side(paths)
    floats = path.astype(float, copy=False)
    reserved = (*PATH_FIELDS, *(() if run.time_per_step is None else ["time"]), *([RATE] if draws else ()))
    rows = {unclashed(name, reserved): path[place].T for name, place in run.places.items()}
    settings = run.settings | {"steps": steps, "every": every, "digits": digits, "variables": list(rows)}
    attrs = attributes("path", system, Grid.of(values or {}).description(), **settings)
    rows["distance"] = run.distances(floats.reshape(len(floats), -1)).reshape(floats.shape[1:]).T
    rows |= {} if run.time_per_step is None else {"time": kept * run.time_per_step}
    if not (system.drivers and system.has_formulas and steps > 1):
        attrs["outcome"] = str(Outcome.DIVERGED if diverged else run.outcome(floats[:, :1]))
        further = {name: f"{name}_entry" for name in rows}
        return _dataset(rows, further, kept, attrs)
    ends = sweep(system, values, start=start, steps=steps, seed=seed, repeats=repeats)
    outcomes = {str(Outcome(code)) for code in ends["outcome"].values.ravel().tolist()}
    attrs["outcome"] = "diverged" if diverged and repeats is None else " or ".join(sorted(outcomes))
    further = {name: f"{name}_entry" if repeats is None else str(ends[RATE].dims[0]) for name in rows}
    added = {name: ends[name] for name in (RATE, "outcome")[: bool(draws) + bool(repeats)]}
    return _dataset(rows, further, kept, attrs).assign(added)


def _dataset(rows: dict[str, np.ndarray], further: dict[str, str], steps: Indices, attrs: JsonObject) -> xr.Dataset:
    """`further` names the second axis of each row that has one."""
    fields = {name: (("step", further[name])[: row.ndim], row) for name, row in rows.items()}
    return xr.Dataset(fields, {"step": steps}, attrs)


class _Path(NamedTuple):
    steps: Indices
    points: np.ndarray
    """A row for each variable. Its last axis is the steps."""
    diverged: bool


def _side_by_side(paths: list[_Path]) -> _Path:
    """A run that has diverged is NaN from then on."""
    longest = max(paths, key=lambda path: (not path.diverged, path.steps[-1]))
    points = np.full((len(longest.points), len(paths), len(longest.steps)), np.nan, longest.points.dtype)
    for index, path in enumerate(paths):
        count = len(path.steps) - path.diverged
        points[:, index, :count] = path.points[:, :count]
    return _Path(longest.steps, points, longest.diverged)


def _path(run: Run, steps: int, every: int, progress: Progress) -> _Path:
    first = run.point()
    kept = np.arange(0, steps + every, every)
    points = np.empty((len(kept), first.size), first.dtype, order="F")
    count = 1
    diverged = False
    points[0] = first
    for done, length, records in _stretches(steps, every, run.pace):
        with run.pace.timing(length * records):
            found, lost_at = run.advance(length, records)
        diverged = lost_at is not None
        reached = done + (lost_at or length * records)
        if diverged or reached % every == 0 or reached == steps:
            points[count : count + len(found)] = found
            count += len(found)
            kept[count - 1] = reached
        if diverged:
            break
        progress(reached, steps)
    return _Path(kept[:count], points[:count].T, diverged)


def _runs_of(
    system: System,
    values: Values | None,
    start: Start,
    target: Start | None,
    digits: int | None,
    steps: int,
    time: float | None,
    draws: Draws | None,
    records: int,
) -> list[Run]:
    if time is not None and not isinstance(system, Flow):
        raise InputError("Only a flow runs for a time. Give the number of steps alone.")
    if digits is not None and (isinstance(system, Flow) or not system.has_formulas):
        raise InputError("A flow or a matrix game runs in floating point only. Leave digits out.")
    repeats = (draws and draws.repeats) or 1
    size = getattr(getattr(system, "game", None), "size", len(system.positions))
    if records * repeats * (size + 2) > _MOST_VALUES[digits is not None]:
        raise LimitError(
            f"A path of {records * repeats:,} points is too long to hold. Thin it with every=…, or --every."
        )
    if isinstance(system, Dynamics) and not system.has_formulas:
        from triadyn_numeric.matrices.path import ArrayRun  # Formulas need not wait for SciPy to load.

        if draws and draws.repeats:
            raise InputError("Without formulas, a call makes one run. Leave repeats out, and change the seed.")
        seed = draws.seed if draws else 0
        return [ArrayRun(system, values, start, target, seed, lambda end: stability(system.near(end), values).verdict)]
    runs = RunGrid.of(system, values, start, target, draws)
    if many := [*runs.parameters.axes, *runs.start.axes]:
        raise InputError(f"{many[0]} has many values, but a path needs one. Use sweep for many.")
    if isinstance(system, Flow):
        from triadyn_numeric.runs.flow_path import FlowRun

        return [FlowRun(system, runs, steps, real(steps if time is None else time, "time", 0))]
    if digits is not None:
        return [PreciseRun(system, runs, repeat, whole(digits, "digits", 1, 100_000)) for repeat in range(repeats)]
    return list(CompiledRun.each_of(system, runs))


def _stretches(steps: int, every: int, pace: Pace) -> Iterator[tuple[int, int, int]]:
    """Pieces of the run: the steps done before each, the steps between its records, and how many records."""
    done = 0
    while done < steps:
        length = min(every - done % every, steps - done, pace.steps)
        records = min(_MOST_RECORDS, min(pace.steps, steps - done) // every) if length == every else 1
        yield done, length, records
        done += length * records
