"""One run of a system's updates, a stretch at a time: in compiled floats, or in mpmath."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import mpmath
import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats
from triadyn_core.json_types import JsonObject
from triadyn_core.vocabulary import Outcome
from triadyn_numeric.lanes.arrays import ArrayLanes
from triadyn_numeric.lanes.engine import Engine
from triadyn_numeric.runs.kernel import StepKernel
from triadyn_numeric.runs.outcome import outcomes_at_rest
from triadyn_numeric.runs.pace import Pace
from triadyn_numeric.runs.rest import farthest_positions, has_stopped
from triadyn_numeric.runs.setup import RunGrid, evaluate
from triadyn_numeric.support.workers import interruptibly
from triadyn_symbolic.expressions.constants import accurate, as_mpf
from triadyn_symbolic.model.system import System

_LARGEST = float(np.finfo(float).max)


class Stretch(NamedTuple):
    points: np.ndarray
    """A row for each record."""
    diverged_at: int | None = None
    """Counted within the stretch. That step is then the last record."""


class Run(ABC):
    settings: JsonObject
    """The start and the target, as a result records them."""
    places: dict[str, int | slice]
    """Where in a point each variable is."""
    pace: Pace
    time_per_step: float | None = None
    """Only a flow has one."""

    @abstractmethod
    def point(self) -> np.ndarray:
        """As one row."""

    @abstractmethod
    def advance(self, length: int, records: int) -> Stretch:
        """With `length` steps before each record."""

    @abstractmethod
    def distances(self, points: Floats) -> Floats:
        """From the target, of each column."""

    @abstractmethod
    def outcome(self, start: Floats) -> Outcome:
        """If it has not diverged."""


class FormulaRun(Run):
    def __init__(self, system: System, runs: RunGrid) -> None:
        self._system = system
        self._runs = runs
        self.settings = runs.settings()
        self.places = {name: place for place, name in enumerate(system.positions)}

    @abstractmethod
    def _inputs(self) -> Floats:
        """The state and the parameters, as a column."""

    def distances(self, points: Floats) -> Floats:
        return self._runs.distance(points)

    def outcome(self, start: Floats) -> Outcome:
        step_map = self._system.running
        table = self._inputs()
        end = table[: len(start)]
        farthest = farthest_positions(table, evaluate(step_map.tape, list(table), 1), step_map.positions)
        if self._system.drivers or not has_stopped(start, end, farthest)[0]:
            return Outcome.MOVING
        return Outcome(
            outcomes_at_rest(self._system, self._runs, np.zeros(1, np.int64), end, farthest, Engine.NUMPY)[0]
        )


class CompiledRun(FormulaRun):
    def __init__(self, system: System, runs: RunGrid) -> None:
        super().__init__(system, runs)
        self.pace = Pace.guessed(1e-8 * (len(system.running.tape.operations) + 1))
        self._table = runs.table(np.zeros(1, np.int64))
        self._kernel = StepKernel(system.running.tape, len(self._table), len(system.positions), 1, "record")
        interruptibly(self._kernel.run, Engine.NUMBA, self._table, 0)  # This compiles it.

    @classmethod
    def each_of(cls, system: System, runs: RunGrid) -> Iterator["CompiledRun"]:
        """One for each repeat."""
        first = cls(system, runs)
        for column in runs.table(np.arange(runs.grid.size)).T:
            run = copy(first)
            run._table = column[:, None].copy()
            yield run

    def _inputs(self) -> Floats:
        return self._table

    def point(self) -> np.ndarray:
        return self._table[: self._kernel.variables].T.copy()

    def advance(self, length: int, records: int) -> Stretch:
        before = self._table.copy()
        found = self._kernel.run(Engine.NUMBA, self._table, length, records)[..., 0].T
        if np.isfinite(found).all():
            return Stretch(found)
        lost_at = int(interruptibly(replace(self._kernel, task="count").run, Engine.NUMBA, before, length * records)[0])
        last = self._kernel.run(Engine.NUMBA, before, lost_at, 1)[..., 0].T
        return Stretch(np.concatenate([found[: (lost_at - 1) // length], last]), lost_at)


class PreciseRun(FormulaRun):
    """Also serves as the tape's numbers. It has its own mpmath context, so the global precision is untouched."""

    maximum = max
    minimum = min
    abs = abs

    def __init__(self, system: System, runs: RunGrid, repeat: int, digits: int) -> None:
        super().__init__(system, runs)
        self.pace = Pace(1)
        self._context = mpmath.mp.clone()
        self._context.dps = digits
        self._size = len(system.positions)
        self._step = system.running.tape.bind(self)
        self._values = runs.setup.bind(self)([self._context.mpf(repeat)] * len(runs.grid.axes))

    def __getattr__(self, name: str) -> Callable[..., mpmath.mpf]:
        return getattr(self._context, name)  # type: ignore[no-any-return]

    def draw(self, stream: mpmath.mpf, number: mpmath.mpf) -> mpmath.mpf:
        with np.errstate(all="ignore"):
            return self._context.mpf(float(ArrayLanes(1).draw(float(stream), float(number))))

    def draw_normal(self, stream: mpmath.mpf, number: mpmath.mpf) -> mpmath.mpf:
        with np.errstate(all="ignore"):
            return self._context.mpf(float(ArrayLanes(1).draw_normal(float(stream), float(number))))

    def constant(self, number: sp.Expr) -> mpmath.mpf:
        return +self._context.convert(as_mpf(accurate(number, self._context.prec + 8)))

    def _inputs(self) -> Floats:
        return np.array(self._values, dtype=float)[:, None]

    def point(self) -> np.ndarray:
        return np.array([[mpmath.mp.make_mpf(value._mpf_) for value in self._values[: self._size]]], dtype=object)

    def advance(self, length: int, records: int) -> Stretch:
        found: list[np.ndarray] = []
        for taken in range(1, length * records + 1):
            if not self._moved():
                return Stretch(np.concatenate([*found, np.full((1, self._size), mpmath.nan)]), taken)
            if taken % length == 0:
                found.append(self.point())
        return Stretch(np.concatenate(found))

    def _moved(self) -> bool:
        try:
            state = self._step(self._values)
        except (ZeroDivisionError, OverflowError, TypeError):  # The last is from comparing complex numbers.
            return False
        self._values[: len(state)] = state
        return all(isinstance(value, self._context.mpf) and abs(value) <= _LARGEST for value in state)
