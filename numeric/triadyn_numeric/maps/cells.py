"""Decides every cell of a plan: by the kernel, then by ever more exact means for those that remain."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from triadyn_symbolic.algebra.roots import Reach
from triadyn_symbolic.analysis.stability import Verdict
from triadyn_symbolic.errors import UndefinedError
from triadyn_symbolic.model.system import System

from triadyn_numeric.grid import Grid, Indices
from triadyn_numeric.lanes.base import Floats
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.maps.exact import are_on_circle, exact_margins
from triadyn_numeric.maps.kernel import UNDEFINED_MARGIN
from triadyn_numeric.maps.plan import Job, Plan
from triadyn_numeric.maps.planes import fullest_plane
from triadyn_numeric.workers import EXECUTOR_TASKS, Progress, results

_CHUNK = {Engine.NUMBA: 1 << 15, Engine.NUMPY: 1 << 12, Engine.CUDA: 1 << 22}
_EXECUTOR_TASK = 1 << 19
_PRECISE_FROM = {Engine.NUMBA: 12, Engine.NUMPY: 500}
_PLANE_FROM = {Engine.NUMBA: 40, Engine.NUMPY: 150}
_MOST_PENDING = 1 << 20


def judge_plan(
    system: System, plan: Plan, engine: Engine, executor: Executor | None, progress: Progress | None
) -> dict[str, NDArray[Any]]:
    grid = plan.grid
    cells = _Cells(engine, executor, grid.size, Verdict.of(Reach.ON_CIRCLE, system.step_map.is_linear))
    cells.fill(plan, progress or (lambda done, total: None))
    return {"radius": cells.radius, "margin": cells.margin, "verdict": cells.verdict}


class _Cells:
    def __init__(self, engine: Engine, executor: Executor | None, size: int, on_circle: Verdict) -> None:
        self.engine, self.executor, self.on_circle = engine, executor, on_circle
        self.radius, self.margin, self.verdict = np.empty(size), np.empty(size), np.empty(size, np.int8)

    def fill(self, plan: Plan, progress: Progress) -> None:
        job, size, shape = plan.job(), plan.grid.size, plan.grid.shape
        rows = (prod(shape[axis:]) for axis in reversed(range(1, len(shape))))
        row = next((row for row in rows if job.kernel.width <= row <= _CHUNK[self.engine] // 8), 1)
        step = _CHUNK[self.engine] // row * row
        blocks = [_Block(first, min(step, size - first), row) for first in range(0, size, step)]
        pending: list[Indices] = []
        # Another process must get more at a time, but the blocks stay the same so that the roundings do.
        together = max(1, min(_EXECUTOR_TASK // step, len(blocks) // EXECUTOR_TASKS)) if self.executor else 1
        tasks = ((job, self.engine, blocks[first : first + together]) for first in range(0, len(blocks), together))
        for block, margins in zip(blocks, chain.from_iterable(results(_margins_of_blocks, tasks, self.executor))):
            if len(undecided := self._store(slice(block.first, block.first + block.count), margins)):
                pending.append(undecided + block.first)
            if pending and (block is blocks[-1] or sum(map(len, pending)) > _MOST_PENDING):
                self._refine(plan, np.concatenate(pending))
                pending = []
            progress(block.first + block.count, size)

    def _store(self, cells: slice | Indices, margins: Floats) -> Indices:
        """Keep `margins`, and return the places among them that are still undecided."""
        verdicts = (margins < 0).view(np.int8)
        unusual = np.flatnonzero(~np.isfinite(margins) | (margins == 0))
        undecided = unusual[np.isnan(margins[unusual])]
        undefined = unusual[margins[unusual] == UNDEFINED_MARGIN]
        verdicts[unusual[margins[unusual] == 0]] = self.on_circle
        verdicts[undefined], margins[undefined] = Verdict.UNDEFINED, np.nan
        self.margin[cells], self.radius[cells], self.verdict[cells] = margins, 1 - margins, verdicts
        return undecided

    def _through_kernel(self, job: Job, cells: Indices) -> Indices:
        parts = np.array_split(cells, -(-len(cells) // (_CHUNK[self.engine.on_cpu] // 4)))
        found = results(margins_of, ((job, self.engine.on_cpu, part) for part in parts), self.executor)
        return np.concatenate([part[self._store(part, margins)] for part, margins in zip(parts, found)])

    def _refine(self, plan: Plan, cells: Indices) -> None:
        """Decide `cells` by more digits, then by algebra on planes, and what remains one by one."""
        if len(cells) and (is_on_circle := are_on_circle(plan, cells)).any():
            self._store(cells[is_on_circle], np.zeros(is_on_circle.sum()))
            cells = cells[~is_on_circle]
        if len(cells) >= _PRECISE_FROM[self.engine.on_cpu]:
            cells = self._through_kernel(job := plan.job(cells), _back_and_forth(cells, plan.grid))
            cells = self._through_kernel(replace(job, is_afresh=True), cells) if len(cells) else cells
        while len(cells) >= _PLANE_FROM[self.engine.on_cpu]:
            plane, places = fullest_plane(plan, cells)
            if len(places) < _PLANE_FROM[self.engine.on_cpu]:
                break
            try:
                flatter = plan.on(plane)
            except UndefinedError:
                self._store(cells[places], np.full(len(places), UNDEFINED_MARGIN))
            else:
                self._refine(flatter, self._through_kernel(flatter.job(), cells[places]))
            cells = np.delete(cells, places)
        if len(cells):
            self._store(cells, exact_margins(plan, cells))


@dataclass(frozen=True)
class _Block:
    """Consecutive cells that form whole rows of the given length."""

    first: int
    count: int
    row: int


def _back_and_forth(cells: Indices, grid: Grid) -> Indices:
    """Every second row reversed, so that each cell's roots lie near those of the one before."""
    rows, columns = np.divmod(cells, grid.shape[-1])
    return cells[np.lexsort((np.where(rows % 2, -columns, columns), rows))]


def _margins_of_blocks(job: Job, engine: Engine, blocks: list[_Block]) -> list[Floats]:
    return [margins_of(job, engine, block) for block in blocks]


def margins_of(job: Job, engine: Engine, cells: _Block | Indices) -> Floats:
    count = cells.count if isinstance(cells, _Block) else len(cells)
    width = engine.width(job.kernel, count)
    if isinstance(cells, _Block):
        places = _visiting_order(count, cells.row, width)
        numbers, offset = places, cells.first
    else:
        places = _visiting_order(count, 1, width)
        numbers, offset = cells[places.astype(np.intp)].astype(float), 0
    margins = np.empty(count)
    layout = np.array([len(places), offset, job.is_afresh, *job.layout], dtype=float)
    engine.run(job.kernel, width, [layout, numbers, places, margins, *job.tables])
    return margins


@lru_cache(maxsize=8)
def _visiting_order(count: int, row: int, width: int) -> Floats:
    """An order in which each lane always moves to a neighbouring cell, whose roots are a good first guess."""
    if row < width:
        return np.minimum(np.arange(-(-count // width) * width), count - 1).reshape(width, -1).T.astype(float).ravel()
    columns = np.minimum(np.arange(0, row, width), row - width)
    firsts = columns[:, None] + np.arange(0, count, row)
    firsts[1::2] = firsts[1::2, ::-1].copy()
    return (firsts[:, :, None] + np.arange(width)).astype(float).ravel()
