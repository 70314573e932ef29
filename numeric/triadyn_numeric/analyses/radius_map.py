"""The spectral radius and the exact verdict over a grid of parameters."""

from concurrent.futures import Executor
from os import PathLike

import xarray as xr

from triadyn_numeric.analyses.worst_case import WorstCases
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.linearisations.choice import linearisation_of
from triadyn_numeric.maps.cells import Runner
from triadyn_numeric.storage.datasets import attributes, on_grid
from triadyn_numeric.support.grid import Grid, Window
from triadyn_numeric.support.workers import Progress, check_helpers
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.ranges import WorstCase, described, read_worst_case
from triadyn_symbolic.model.system import System

_COMPILE_FROM = 2_000
_PLAIN_STATE = 6
_BYTES_PER_CELL = 17
_STORE_CHUNK = 1 << 22
_STORE_CHUNKS = 32
"""The most cells in a chunk, and the fewest chunks."""


def radius_map(
    system: System,
    values: Values,
    *,
    worst_case: WorstCase | None = None,
    engine: str | None = None,
    executor: Executor | None = None,
    store: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """The spectral radius and the exact verdict in each cell of a grid.

    The radius is within 1e-9 (relative, above 1) and the margin within 0.4%, on every engine. The equilibrium is
    found and certified in each cell. One that has none to linearise about, or in which the dynamics divide by zero,
    is `Verdict.UNDEFINED`.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: One for each parameter. Each span, list or array among them is an axis.
        worst_case: `(low, high)` for a parameter, or a `disc` or an `ellipse` for two. Each cell then has the largest
            radius that a scan finds there.
        engine: "numpy", "numba" or "cuda". The default suits the size of the job.
        executor: A `concurrent.futures.Executor` to spread the work over.
        store: A name such as "result.zarr". The result streams to the disk, and the same call resumes it.
        progress: Called with the work done and the work in all.

    Returns:
        A dataset with `radius`, `margin` and `verdict`. The equilibrium's coordinates are under the variables' names,
        unless the system is linear and they never change. A worst case has `worst_<name>` instead, and `is_proved`
        says where the verdict is proved for the whole set.

    >>> region = td.radius_map(td.Recurrence("x[t+1] = a*x[t]"), {"a": td.span(0, 2, 5)})
    >>> (region.verdict == "stable").values.tolist()
    [True, True, False, False, False]
    """
    check_helpers(executor, progress)
    grid = Grid.of(values)
    shapes = read_worst_case(worst_case)
    worst = WorstCases(system, grid, shapes) if shapes else None
    linearisation = worst.linearisation if worst else linearisation_of(system, grid.fixed, grid.axes)
    # Without compiling, a high degree is slow however few the cells are.
    effort = max(1, (len(system.step_map.state) / _PLAIN_STATE) ** 3) if system.has_formulas else 1
    is_large = grid.size * linearisation.polynomials_per_cell * effort >= _COMPILE_FROM
    runner = Runner(Engine.choose(engine, is_large or bool(worst), executor is None), executor)
    bytes_per_cell = _BYTES_PER_CELL + 8 * max(linearisation.stored_coordinates, 2 * len(shapes))
    if store is None:
        grid.check_fits(bytes_per_cell)
    fields_over = worst.over(runner) if worst else linearisation.over(grid, runner)
    attrs = attributes("map", system, grid.description(), **({"worst_case": described(shapes)} if worst else {}))
    if store is None:
        return on_grid(grid, fields_over(grid, progress), attrs)
    from triadyn_numeric.storage.stores import ChunkedJob, streamed  # Zarr is slow to load.

    def compute(window: Window, report: Progress) -> xr.Dataset:
        part = grid.part(window)
        return on_grid(part, fields_over(part, report), {})

    cells = min(_STORE_CHUNK, -(-grid.size // _STORE_CHUNKS))
    return streamed(ChunkedJob(system, grid, attrs, bytes_per_cell, cells, compute), store, progress)
