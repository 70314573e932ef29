"""The worst radius over a set of parameters, in each cell of a map: found by a scan, and then proved if it can be."""

from collections.abc import Sequence
from math import prod

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices
from triadyn_core.errors import InputError, LimitError
from triadyn_core.vocabulary import Verdict
from triadyn_numeric.linearisations.choice import linearisation_of
from triadyn_numeric.maps.cells import Runner
from triadyn_numeric.maps.fields import FIELDS, FieldMaker, Fields
from triadyn_numeric.maps.throughout import Throughout
from triadyn_numeric.runs.setup import evaluate
from triadyn_numeric.support.grid import Axis, Grid, Listed, Picked, Points, Span, chunk_shape, windows
from triadyn_numeric.support.workers import Progress
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.model.ranges import Interval, share_names
from triadyn_symbolic.model.system import System

_SCANNED = {1: 33, 2: 17, 3: 9, 4: 5}
"""How many values each parameter takes in the first scan, by the number of them."""
_HALVINGS = 14
_SAMPLES_AT_ONCE = 1 << 21


class WorstCases:
    def __init__(self, system: System, grid: Grid, shapes: Sequence[Interval]) -> None:
        symbols = [symbol for shape in shapes for symbol in shape.symbols]
        if len(symbols) > len(_SCANNED):
            raise LimitError(f"A map takes the worst case over {len(_SCANNED)} parameters at most. Fix some.")
        if twice := {*map(str, symbols)} & {*grid.axes, *grid.fixed}:
            raise InputError(f"{min(twice)} has both a value and a worst case. Keep one.")
        names = share_names([*system.parameters, *system.variables, *grid.axes, *grid.fixed])
        self._shares = [next(names) for _ in symbols]
        shares = iter(self._shares)
        swept = {symbol.name: value for shape in shapes for symbol, value in shape.swept_by(shares).items()}
        self._system = system
        self._scan: dict[str, Axis] = {s.name: Span(sp.S.Zero, sp.S.One, _SCANNED[len(symbols)]) for s in self._shares}
        self.grid = Grid(grid.axes | self._scan, grid.fixed | swept)
        self.linearisation = linearisation_of(system, self.grid.fixed, self.grid.axes)
        binding = system.bind(self.grid.fixed, self.grid.axes, needed=symbols)
        self._places = record(list(map(sp.Symbol, self.grid.axes)), [binding[symbol] for symbol in symbols])
        self._names = [f"worst_{symbol}" for symbol in symbols]
        self._throughout = Throughout(system, binding, list(grid.axes), self._shares)

    def over(self, runner: Runner) -> FieldMaker:
        self._sampled = self.linearisation.over(self.grid, runner)
        return self._fields

    def _fields(self, grid: Grid, progress: Progress | None) -> Fields:
        """Over any part of the grid that it was made for."""
        samples = prod(map(len, self._scan.values()))
        parts: list[Fields] = []
        for window in windows(grid.shape, chunk_shape(grid.shape, _SAMPLES_AT_ONCE // samples)):
            parts.append(self._of_part(grid.part(window)))
            if progress:
                progress(sum(len(part["margin"]) for part in parts), grid.size)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _of_part(self, grid: Grid) -> Fields:
        scanned = self._sampled(Grid(grid.axes | self._scan, self.grid.fixed), None)
        worst = _badness(scanned).reshape(grid.size, -1).argmax(axis=1)
        cells = np.arange(grid.size)
        found = {name: scanned[name].reshape(grid.size, -1)[cells, worst] for name in FIELDS if name in scanned}
        scan = Grid(self._scan, {})
        shares = np.array(scan.indices(worst)) / (scan.shape[0] - 1)
        is_proved = np.zeros(grid.size, bool)
        if self._system.has_formulas:
            self._climb(grid, cells, shares, found)
            stable = np.flatnonzero(found["verdict"] == Verdict.STABLE)
            is_proved[stable], suspects = self._throughout.proved(grid, stable)
            is_suspect = ~np.isnan(suspects[:, 0])
            self._try(grid, stable[is_suspect], suspects[is_suspect].T, shares, found)
            self._climb(grid, stable[is_suspect], shares, found)
        is_proved |= (found["verdict"] == Verdict.UNSTABLE) | (found["verdict"] == Verdict.UNDEFINED)
        axes = [axis.floats[index] for axis, index in zip(grid.axes.values(), grid.indices(cells))]
        return (
            found
            | {"is_proved": is_proved}
            | dict(zip(self._names, evaluate(self._places, [*axes, *shares], grid.size)))
        )

    def _climb(self, grid: Grid, cells: Indices, shares: Floats, found: Fields) -> None:
        """To the nearest worst place, by ever shorter steps."""
        step = 1 / (_SCANNED[len(shares)] - 1)
        for halving in range(1, _HALVINGS + 1):
            for move in np.concatenate([np.eye(len(shares)), -np.eye(len(shares))]) * step / 2**halving:
                moved = shares[:, cells] + move[:, None]
                is_inside = ((moved >= 0) & (moved <= 1)).all(axis=0) & ~np.isnan(found["margin"][cells])
                self._try(grid, cells[is_inside], moved[:, is_inside], shares, found)

    def _try(self, grid: Grid, cells: Indices, places: Floats, shares: Floats, found: Fields) -> None:
        if len(cells):
            axes: dict[str, Axis] = {n: Picked(a, i) for (n, a), i in zip(grid.axes.items(), grid.indices(cells))}
            tried = self._sampled(
                Points(axes | dict(zip(self._scan, map(Listed, places))), self.grid.fixed, len(cells)), None
            )
            # Within the error of a radius, the simpler place stands.
            before = _badness(found)[cells]
            is_worse = _badness(tried) > before + 1e-12 * np.abs(before)
            shares[:, cells[is_worse]] = places[:, is_worse]
            for name, field in found.items():
                field[cells[is_worse]] = tried[name][is_worse]


def _badness(fields: Fields) -> Floats:
    return np.asarray(np.nan_to_num(-fields["margin"], nan=np.inf))
