"""Runs a plan over cells: by the kernel, then by ever more exact means for those that remain.

Results are tables with a column for each cell. The first row is the margin, and the others are the plan's outputs.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from math import prod

import numpy as np

from triadyn_core.arrays import Floats, Indices
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.maps.exact import are_on_boundary, enclosed_margins, exact_margins
from triadyn_numeric.maps.plan import Job, Plan
from triadyn_numeric.maps.planes import fullest_plane
from triadyn_numeric.support.grid import Grid
from triadyn_numeric.support.workers import EXECUTOR_TASKS, results

_CHUNK = {Engine.NUMBA: 1 << 15, Engine.NUMPY: 1 << 12, Engine.CUDA: 1 << 22}
_EXECUTOR_TASK = 1 << 19
_PRECISE_FROM = {Engine.NUMBA: 12, Engine.NUMPY: 500}
_PLANE_FROM = {Engine.NUMBA: 40, Engine.NUMPY: 150}


@dataclass(frozen=True)
class CellRange:
    """Consecutive cells that form whole rows of the given length."""

    first: int
    count: int
    row: int

    @property
    def cells(self) -> slice:
        return slice(self.first, self.first + self.count)


@dataclass(frozen=True)
class Runner:
    engine: Engine
    executor: Executor | None
    is_exact: bool = True
    """Otherwise the kernel alone is asked, and gives an upper bound on a radius that it cannot certify."""

    @property
    def reproducible(self) -> "Runner":
        """Always on one engine, since another's roundings could lead from the same start to another solution."""
        return replace(self, engine=Engine.NUMBA)

    def _suited(self, job: Job) -> Job:
        return job if self.is_exact else replace(job, kernel=replace(job.kernel, estimates=True))

    def blocks(
        self, plan: Plan, start: Floats | None = None, is_warm: bool = False
    ) -> Iterator[tuple[CellRange, Floats]]:
        """The whole grid through the kernel. Newton's method, if the plan has it, begins at the column `start`."""
        job = replace(self._suited(plan.job()), is_warm=is_warm)
        size = plan.grid.size
        shape = plan.grid.shape
        rows = (prod(shape[axis:]) for axis in reversed(range(1, len(shape))))
        row = next((row for row in rows if job.kernel.width <= row <= _CHUNK[self.engine] // 8), 1)
        step = _CHUNK[self.engine] // row * row
        blocks = [CellRange(first, min(step, size - first), row) for first in range(0, size, step)]
        # Another process must get more at a time, but the blocks stay the same so that the roundings do.
        together = max(1, min(_EXECUTOR_TASK // step, len(blocks) // EXECUTOR_TASKS)) if self.executor else 1
        tasks = ((job, self.engine, blocks[k : k + together], start) for k in range(0, len(blocks), together))
        return zip(blocks, chain.from_iterable(results(_tables_of_blocks, tasks, self.executor)))

    def through_kernel(self, job: Job, cells: Indices, starts: Floats | None = None) -> Floats:
        """`starts` has a column for each cell."""
        job = self._suited(job)
        step = _CHUNK[self.engine.on_cpu] // 4
        parts = (slice(first, first + step) for first in range(0, len(cells), step))
        tasks = ((job, self.engine.on_cpu, cells[part], None if starts is None else starts[:, part]) for part in parts)
        return np.concatenate([np.empty((1 + job.kernel.outputs, 0)), *results(table_of, tasks, self.executor)], axis=1)

    def refined(self, plan: Plan, cells: Indices, table: Floats) -> Floats:
        """The margins in `table`, with those that are NaN decided as far as the plan's own formulas allow."""
        margins = np.array(table[0], float)
        unsure = np.flatnonzero(np.isnan(table[0]))
        if not self.is_exact:
            return margins
        if not plan.unknowns:
            margins[unsure] = self._decided(plan, cells[unsure]) if len(unsure) else ()
        else:
            guesses = table[plan.rows_of_unknowns]
            unsure = unsure[np.isfinite(guesses[0, unsure])]
            if len(unsure) >= _PRECISE_FROM[self.engine.on_cpu] * 8:
                margins[unsure] = self.through_kernel(plan.job(cells[unsure]), cells[unsure], guesses[:, unsure])[0]
                unsure = unsure[np.isnan(margins[unsure])]
            margins[unsure] = enclosed_margins(plan, cells[unsure], guesses[:, unsure])
        return margins

    def _decided(self, plan: Plan, cells: Indices) -> Floats:
        """By more digits, then by algebra on planes, and what remains one by one."""
        margins = np.where(are_on_boundary(plan, cells), 0.0, np.nan)
        left = np.flatnonzero(np.isnan(margins))
        if len(left) >= _PRECISE_FROM[self.engine.on_cpu]:
            left = left[_back_and_forth(cells[left], plan.grid)]
            margins[left] = self.through_kernel(plan.job(cells[left]), cells[left])[0]
            left = left[np.isnan(margins[left])]
        while len(left) >= _PLANE_FROM[self.engine.on_cpu]:
            plane, places = fullest_plane(plan.grid, plan.symbols, cells[left])
            if len(places) < _PLANE_FROM[self.engine.on_cpu]:
                break
            on_plane = left[places]
            left = np.delete(left, places)
            if (margin := plan.margin_without_roots(plane)) is not None:
                margins[on_plane] = margin
            else:
                flatter = plan.on(plane)
                margins[on_plane] = self.refined(
                    flatter, cells[on_plane], self.through_kernel(flatter.job(), cells[on_plane])
                )
        margins[left] = exact_margins(plan, cells[left])
        return margins


def _back_and_forth(cells: Indices, grid: Grid) -> Indices:
    """An order with every second row reversed, so that each cell's roots lie near those of the one before."""
    rows, columns = np.divmod(cells, grid.shape[-1])
    return np.lexsort((np.where(rows % 2, -columns, columns), rows))


def _tables_of_blocks(job: Job, engine: Engine, blocks: list[CellRange], start: Floats | None) -> list[Floats]:
    return [table_of(job, engine, block, start) for block in blocks]


def margins_of(job: Job, engine: Engine, cells: Indices) -> Floats:
    margins: Floats = table_of(job, engine, cells)[0]
    return margins


def table_of(job: Job, engine: Engine, cells: CellRange | Indices, starts: Floats | None = None) -> Floats:
    """`starts` has a column for each cell, or one for all."""
    count = cells.count if isinstance(cells, CellRange) else len(cells)
    width = engine.width(job.kernel, count)
    if isinstance(cells, CellRange):
        places = _visiting_order(count, cells.row, width)
        numbers = places
        offset = cells.first
    else:
        places = _visiting_order(count, 1, width)
        numbers = cells[places.astype(np.intp)].astype(float)
        offset = 0
    table = np.empty((1 + job.kernel.outputs, count))
    starts = np.zeros((1, 1)) if starts is None else starts
    layout = np.array([len(places), offset, job.is_warm, count, starts.shape[1], *job.layout], dtype=float)
    engine.run(job.kernel, width, [layout, numbers, places, table.reshape(-1), starts.flatten(), *job.tables])
    return table


@lru_cache(maxsize=8)
def _visiting_order(count: int, row: int, width: int) -> Floats:
    """An order in which each lane always moves to a neighbouring cell, whose roots are a good first guess."""
    if row < width:
        return np.minimum(np.arange(-(-count // width) * width), count - 1).reshape(width, -1).T.astype(float).ravel()
    columns = np.minimum(np.arange(0, row, width), row - width)
    firsts = columns[:, None] + np.arange(0, count, row)
    firsts[1::2] = firsts[1::2, ::-1].copy()
    return (firsts[:, :, None] + np.arange(width)).astype(float).ravel()
