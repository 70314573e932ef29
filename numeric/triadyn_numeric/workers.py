"""Spreads independent tasks over threads, or over the user's executor."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import chain, islice
from typing import Any, TypeVar

from triadyn_symbolic.errors import InputError

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Called with the work done and the work in all."""
EXECUTOR_TASKS = 64
"""An executor does not say how many workers it has, so a job has at least this many tasks, if they are worth it."""


def check_helpers(executor: object, progress: object) -> None:
    if executor is not None and not isinstance(executor, Executor):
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
                if len(pending) > (2 * EXECUTOR_TASKS if executor else 4 * cores()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
