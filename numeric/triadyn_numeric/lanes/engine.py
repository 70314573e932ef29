"""Chooses how kernels run, and spreads independent tasks over workers."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import nullcontext
from enum import StrEnum
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from triadyn_symbolic.errors import InputError, unknown

from triadyn_numeric.lanes.arrays import ArrayLanes
from triadyn_numeric.lanes.base import Floats, Kernel

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Called with the work done and the work in all."""


class Engine(StrEnum):
    NUMPY = "numpy"
    NUMBA = "numba"

    @staticmethod
    def choose(name: str | None, repays_compiling: bool) -> "Engine":
        if name is None:
            return Engine.NUMBA if repays_compiling else Engine.NUMPY
        if name == "cuda":
            raise InputError("This version has no cuda engine. Use numba, which runs on every CPU core.")
        if name not in list(Engine):
            raise unknown("engine", str(name), Engine)
        return Engine(name)

    def width(self, kernel: Kernel, items: int) -> int:
        """How many of `items` go through `kernel` side by side."""
        return items if self is Engine.NUMPY else kernel.width

    def run(self, kernel: Kernel, width: int, memories: Sequence[Floats]) -> None:
        if self is Engine.NUMPY:
            with np.errstate(all="ignore"):
                kernel(ArrayLanes(width), memories)
        else:
            from triadyn_numeric.lanes.native import native  # Small jobs never pay for loading LLVM.

            native(kernel, len(memories))(memories)


def check_helpers(executor: object, progress: object) -> None:
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError("executor must be a concurrent.futures.Executor, such as ThreadPoolExecutor(4).")
    if progress is not None and not callable(progress):
        raise InputError("progress must be a function, which is called with the work done and the work in all.")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def results(function: Callable[..., T], tasks: Iterable[tuple[Any, ...]], executor: Executor | None) -> Iterator[T]:
    """`function(*task)` for each task, in order. Only a few are under way at a time, which bounds the memory."""
    remaining = iter(tasks)
    first = list(islice(remaining, 2))
    if executor is None and (len(first) < 2 or cores() == 1):
        yield from (function(*task) for task in chain(first, remaining))
        return
    pending: deque[Future[T]] = deque()
    with nullcontext(executor) if executor else ThreadPoolExecutor(cores()) as workers:
        try:
            for task in chain(first, remaining):
                pending.append(workers.submit(function, *task))
                if len(pending) > (64 if executor else 4 * cores()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
