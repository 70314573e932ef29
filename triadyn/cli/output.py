"""Results go to stdout and to files; progress and notices go to stderr."""

import json
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import typer

from triadyn_core.json_types import JsonObject
from triadyn_numeric.storage.files import (
    DATA_SUFFIXES,
    FIGURE_SUFFIXES,
    STORE_SUFFIX,
    check_capacity,
    check_output,
    write_each,
)

DOCUMENT_SUFFIXES = (".txt", ".md", ".tex", ".html")
_QUIET_SECONDS = 1.5
_LOG_SECONDS = 10
_TEXT_OVERHEAD = 16
"""The sign, the point, the spare digits and the exponent of a number."""


def checked(paths: list[Path] | None, *suffixes: Collection[str]) -> list[Path]:
    for path in paths or ():
        check_output(path, [suffix for some in suffixes for suffix in some])
    return paths or []


def check_grid(paths: list[Path], values: JsonObject) -> None:
    """Refuse a map that one of the outputs could not hold, before it is computed."""
    from triadyn_numeric.support.grid import Grid

    grid = Grid.of(values)
    check_size(paths, grid.size)
    if wants_figure(paths):
        from triadyn_reports.figures.canvas import check_drawable

        check_drawable(grid.shape)


def wants_figure(paths: list[Path]) -> bool:
    return any(path.suffix.lower() in FIGURE_SUFFIXES for path in paths)


def check_size(paths: list[Path], values: int, digits: int | None = None) -> None:
    """Before the job: every format must hold a field of this many `values`, which are text if they have `digits`."""
    for path in paths:
        check_capacity(path, values, digits + _TEXT_OVERHEAD if digits else 8)


def write(result: Any, paths: list[Path], kind: str | None = None, standalone: bool = True) -> None:
    """Data first, since drawing is the likeliest to be interrupted."""
    ordered = sorted(paths, key=lambda path: path.suffix.lower() in FIGURE_SUFFIXES)
    write_each({path: partial(_write_one, result, path, kind, standalone) for path in ordered})


def _write_one(result: Any, path: Path, kind: str | None, standalone: bool) -> None:
    import triadyn

    if path.suffix.lower() in DATA_SUFFIXES:
        triadyn.save(result, path)
    elif path.suffix.lower() in FIGURE_SUFFIXES:
        from triadyn_reports.figures.canvas import save_figure

        save_figure(triadyn.plot(result, kind), path)
    elif path.suffix.lower() != STORE_SUFFIX:  # A store fills as its job runs.
        triadyn.report(result).save(path, standalone)
    typer.echo(f"{'Stored in' if path.suffix.lower() == STORE_SUFFIX else 'Wrote'} {path}", err=True)


def show(text: object, facts: JsonObject, as_json: bool) -> None:
    """In JSON, anything exact is text, and a number that is not finite is null."""
    if as_json:
        text = json.dumps(json.loads(json.dumps(facts, default=_exact), parse_constant=lambda _: None))
    typer.echo(str(text))


def _exact(value: object) -> str:
    from triadyn_symbolic.typed.notation import source

    return source(value) if type(value).__module__.startswith("sympy") else str(value)


def tally(field: Any, codes: Any) -> dict[str, int]:
    from triadyn_numeric.storage import datasets

    return {str(code): count for code, count in datasets.tally(field, codes).items()}


def tally_text(counts: dict[str, int], unit: str) -> str:
    return f"{sum(counts.values()):,} {unit}: " + ", ".join(
        f"{count:,} {name}" for name, count in counts.items() if count
    )


@contextmanager
def progress(task: str) -> Iterator[Callable[[int, int], None]]:
    """A bar that appears once a job proves to be long; in a log, a line now and then."""
    began = time.monotonic()
    bar = None
    logged = 0.0
    first: tuple[float, int] | None = None  # The pace is measured from here, since compiling comes before.

    def update(done: int, total: int) -> None:
        nonlocal bar, logged, first
        elapsed = time.monotonic() - began
        first = first or (elapsed, done)
        if elapsed < _QUIET_SECONDS or (elapsed - first[0] < 0.5 and not sys.stderr.isatty()):
            return
        if sys.stderr.isatty():
            if bar is None:
                from rich.console import Console
                from rich.progress import Progress

                bar = Progress(console=Console(stderr=True), transient=True)
                bar.add_task(task)
                bar.start()
            bar.update(bar.task_ids[0], completed=done, total=total)
        elif done < total and (not logged or elapsed - logged > _LOG_SECONDS):
            logged = elapsed
            typer.echo(
                f"{task}: {done / total:.0%}, about "
                f"{(elapsed - first[0]) * (total - done) / max(done - first[1], 1):.0f} s left",
                err=True,
            )

    try:
        yield update
    finally:
        if bar is not None:
            bar.stop()
