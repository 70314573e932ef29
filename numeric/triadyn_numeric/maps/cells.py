"""Runs a plan over cells: by the kernel, then by ever more exact means for those that remain.

Results are tables with a column for each cell. The first row is the margin, and the others are the plan's outputs.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from math import prod
from typing import TypeVar

import numpy as np

from triadyn_core.arrays import Floats, Indices
from triadyn_numeric.lanes.engine import VECTOR, Engine
from triadyn_numeric.maps.exact import are_on_boundary, enclosed_margins, exact_margins
from triadyn_numeric.maps.plan import CELLS_IN_A_BLOCK, Job, Plan
from triadyn_numeric.maps.planes import fullest_plane
from triadyn_numeric.support.grid import Grid, Points, chunk_shape, windows
from triadyn_numeric.support.workers import EXECUTOR_TASKS, cores, results

T = TypeVar("T")
_CHUNK = {Engine.NUMBA: CELLS_IN_A_BLOCK, Engine.NUMPY: 1 << 12, Engine.CUDA: 1 << 20}
_LONG_LINE = 200
_EXECUTOR_TASK = 1 << 19
_PRECISE_FROM = {Engine.NUMBA: 12, Engine.NUMPY: 500}
_PLANE_FROM = {Engine.NUMBA: 40, Engine.NUMPY: 150}


@dataclass(frozen=True)
class CellRange:
    """Consecutive cells that form whole lines."""

    first: int
    count: int
    stride: int
    length: int
    """That of a line, whose cells are `stride` apart."""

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
        self, plan: Plan, use: Callable[[CellRange, Floats], T], start: Floats | None = None, is_warm: bool = False
    ) -> Iterator[T]:
        """`use` of each block of the grid and its table, perhaps on several threads at once.

        Newton's method, if the plan has it, begins at the column `start`.
        """
        job = replace(self._suited(plan.job()), is_warm=is_warm)
        blocks = list(_blocks(plan, _CHUNK[self.engine]))
        if self.executor is None:

            def used(block: CellRange) -> T:
                return use(block, table_of(job, self.engine, block, start))

            # Other threads pay only with other cores, or where Ctrl-C would have to wait for a long kernel.
            is_plain = job.kernel.width > VECTOR and min(cores(), len(blocks)) == 1
            return map(used, blocks) if is_plain else results(used, zip(blocks), None)
        # Another process must get more at a time, but the blocks stay the same so that the roundings do.
        together = max(1, min(_EXECUTOR_TASK // blocks[0].count, len(blocks) // EXECUTOR_TASKS))
        tasks = ((job, self.engine, blocks[k : k + together], start) for k in range(0, len(blocks), together))
        return map(use, blocks, chain.from_iterable(results(_tables_of_blocks, tasks, self.executor)))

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


def _blocks(plan: Plan, cells: int) -> Iterator[CellRange]:
    grid = plan.grid
    moving = plan.positions[0] if plan.positions and not isinstance(grid, Points) else None
    first = 0
    for window in windows(grid.shape, chunk_shape(grid.shape, cells)):
        shape = [piece.stop - piece.start for piece in window]
        yield CellRange(first, prod(shape), *((1, 1) if moving is None else (grid.stride(moving), shape[moving])))
        first += prod(shape)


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
    block = cells if isinstance(cells, CellRange) else CellRange(0, len(cells), 1, 1)
    pieces = engine.pieces(job.kernel, block.count // block.length, block.length)
    width = engine.width(job.kernel, block.count // block.length * pieces)
    # On a long line, lanes that take turns read and write side by side. Only cheap cells feel that.
    takes_turns = job.kernel.width > VECTOR and block.length >= _LONG_LINE * pieces and not block.length % pieces
    skip = pieces if takes_turns else 1
    places = _first_cells(block.count, block.stride * skip, block.length // skip, pieces // skip, width)
    numbers = places if isinstance(cells, CellRange) else cells[places.astype(np.intp)].astype(float)
    table = engine.empty(1 + job.kernel.outputs, block.count)
    starts = np.zeros((1, 1)) if starts is None else starts
    lines = (len(places), -(-block.length // pieces), block.stride * skip, skip)
    layout = np.array([*lines, block.first, job.is_warm, block.count, starts.shape[1], *job.layout], dtype=float)
    engine.run(job.kernel, width, [layout, numbers, places, table.reshape(-1), starts.flatten(), *job.tables])
    return table


@lru_cache(maxsize=8)
def _first_cells(count: int, stride: int, length: int, pieces: int, width: int) -> Floats:
    """Where the lanes begin each walk, with every line cut into equal `pieces`, which may overlap."""
    if length == 1:  # Each lane takes a stretch of neighbours.
        return np.minimum(np.arange(-(-count // width) * width), count - 1).reshape(width, -1).T.astype(float).ravel()
    steps = -(-length // pieces)
    lines = (np.arange(0, count, stride * length)[:, None] + np.arange(stride)).ravel()
    firsts = (stride * np.minimum(steps * np.arange(pieces), length - steps)[:, None] + lines).ravel()
    walks = np.pad(firsts, (0, -len(firsts) % width), mode="edge").reshape(-1, width)
    walks[1::2] += stride * (steps - 1)
    return walks.astype(float).ravel()
