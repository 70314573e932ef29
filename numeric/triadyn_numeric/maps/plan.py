"""Turns a linearisation over some axes into a kernel and its tables."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices
from triadyn_core.errors import InputError, UndefinedError
from triadyn_numeric.maps.kernel import UNDEFINED_MARGIN, RadiusKernel
from triadyn_numeric.maps.recipe import Factored, Recipe
from triadyn_numeric.maps.tables import (
    remainders_of,
    safe_floats,
    tabulated,
)
from triadyn_numeric.support.grid import Axis, Grid, Points, chunk_shape
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.tape import Tape, record
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.fixed_points.problem import open_guards
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.system import derived_once
from triadyn_symbolic.solving.equations import SquareSystem

CELLS_IN_A_BLOCK = 32_000
"""No power of two, or the lanes' shares of it would compete for the same places in the cache."""
_SAMPLED_CELLS = 8
_SHORTEST_LINE = 16


@dataclass(frozen=True)
class Job:
    """All that a worker needs, in a form that can be pickled."""

    kernel: RadiusKernel
    layout: tuple[int, ...]
    tables: tuple[Floats, ...]
    is_warm: bool = False
    """Whether Newton's method starts from the neighbour's equilibrium, once it has one."""


class Plan:
    """One equilibrium over a grid. Its formulas apply where the `generic` guards hold.

    With `has_outputs`, the kernel gives the equilibrium's coordinates too, and then any further unknowns. `is_steady`
    is as for `CellSolver`. With `defers_edges`, a guard that only exact arithmetic finds to fail leaves its cell open.
    """

    def __init__(
        self,
        linearisation: Jacobian,
        grid: Grid,
        generic: tuple[Guard, ...] = (),
        has_outputs: bool = False,
        is_steady: bool = False,
        defers_edges: bool = False,
    ) -> None:
        self.linearisation = linearisation
        self.region = linearisation.step_map.region
        self.grid = grid
        self.generic = generic
        self.is_steady = is_steady
        self.defers_edges = defers_edges
        branch = linearisation.equilibrium.branch
        self.unknowns = branch.unknowns
        self.outputs = (
            [*branch.point.values(), *(u for u in self.unknowns if u not in branch.point)] if has_outputs else []
        )
        self.rows_of_unknowns = [1 + self.outputs.index(unknown) for unknown in self.unknowns]
        self.reduced = Factored.of(linearisation).reduced
        self.ring = self.reduced.ring
        used = linearisation.parameters | sp.Tuple(*self.outputs, *(guard.expression for guard in generic)).free_symbols
        on_axes = list(map(sp.Symbol, grid.axes))
        self.positions = [place for place, symbol in enumerate(on_axes) if symbol in used]
        self.positions.sort(key=lambda place: self._cost_of_moving(place, on_axes[place]))
        self.symbols = [on_axes[position] for position in self.positions]

    def _cost_of_moving(self, position: int, symbol: sp.Symbol) -> tuple[int, ...]:
        """The kernel walks along the first axis, so that should be long and should change as little as possible."""
        extent = 1 if isinstance(self.grid, Points) else chunk_shape(self.grid.shape, CELLS_IN_A_BLOCK)[position]
        parts = (self.linearisation.equilibrium.branch.equations, self.ring.atoms, self.outputs)
        return extent < _SHORTEST_LINE, *(any(symbol in e.free_symbols for e in part) for part in parts), -extent

    @cached_property
    def equations(self) -> SquareSystem:
        return SquareSystem(self.unknowns, self.linearisation.equilibrium.branch.equations)

    @property
    def axes(self) -> list[Axis]:
        return [self.grid.axes[symbol.name] for symbol in self.symbols]

    @cached_property
    def resting_positions(self) -> list[int]:
        """Those of the axes that decide where the equilibrium is, and whether it exists."""
        branch = self.linearisation.equilibrium.branch
        guards = (guard.expression for guard in self.linearisation.guards)
        used = sp.Tuple(*branch.equations, *branch.point.values(), *guards).free_symbols
        return [position for position, symbol in zip(self.positions, self.symbols) if symbol in used]

    def resting_indices(self, cells: Indices) -> Indices:
        """With a row for each of those axes."""
        return np.array(self.grid.indices(cells), np.int64).reshape(len(self.grid.axes), len(cells))[
            self.resting_positions
        ]

    def over(self, grid: Grid) -> "Plan":
        """The same plan, for other values on the same axes."""
        self._recipe  # noqa: B018  (It is worked out once, for all the copies.)
        moved = copy(self)
        moved.grid = grid
        return moved

    def on(self, binding: Binding) -> "Plan":
        """The plan for the cells in which `binding` holds, where the polynomial may factor further."""
        generic = open_guards(self.generic, binding)
        return Plan(self.linearisation.given(binding), self.grid, generic, defers_edges=self.defers_edges)

    def margin_without_roots(self, binding: Binding) -> float | None:
        """NaN if the formulas may not apply at these values, and infinite if the equilibrium does not exist there."""
        try:
            open_guards(self.generic, binding)
        except InputError:
            return np.nan
        try:
            open_guards(self.linearisation.guards, binding)
        except UndefinedError:
            return np.nan if self.defers_edges else UNDEFINED_MARGIN
        return None

    @cached_property
    def entry_tape(self) -> Tape:
        """From the axes and the unknowns to the guards, and then to the linearisation's entries."""
        outputs = [*(guard.expression for guard in self.linearisation.guards), *self.linearisation.entries]
        return record([*self.symbols, *self.unknowns], outputs)

    @cached_property
    def _recipe(self) -> Recipe:
        factored = Factored.of(self.linearisation)
        samples = self._samples() if any(map(factored.needs_centres, factored.factors)) else ()
        key = (tuple(self.symbols), self.generic, tuple(self.outputs), self.is_steady, samples)
        return derived_once(self.linearisation.derived, key, lambda: Recipe(self.linearisation, *key))

    def _samples(self) -> tuple[tuple[float, ...], ...]:
        shares = np.random.default_rng(0).random((_SAMPLED_CELLS, len(self.axes)))
        values = [[axis.floats[int(share * len(axis))] for axis, share in zip(self.axes, row)] for row in shares]
        return tuple(map(tuple, np.nan_to_num(values).clip(-1e30, 1e30).astype(np.float32).tolist()))

    def job(self, cells: Indices | None = None) -> Job:
        """A job for any cells, which is mostly in float64; or with twice the digits for the given ones."""
        recipe = self._recipe
        kernel = recipe.kernel
        tables = [recipe.floats, *map(safe_floats, self.axes)]
        if kernel.precise or cells is not None:
            indices = None if cells is None else self.grid.indices(cells)
            needed = [
                range(len(axis)) if indices is None else np.unique(indices[position]).tolist()
                for position, axis in zip(self.positions, self.axes)
            ]
            remainders = [recipe.remainders, *map(remainders_of, self.axes, tables[1:], needed)]
            tables = [part for pair in zip(tables, remainders) for part in pair]
            for function, place in recipe.of_one_axis.items():
                tables.extend(tabulated(function, self.symbols[place], self.axes[place], needed[place]))
            kernel = replace(kernel, precise=True, axes=(*kernel.axes, *recipe.of_one_axis.values()))
        layout = tuple(
            n for place, axis in zip(self.positions, self.axes) for n in (self.grid.stride(place), len(axis))
        )
        if cells is not None and kernel.solver:  # It is given each cell's solution, which it only certifies again.
            kernel = replace(kernel, solver=replace(kernel.solver, is_steady=False))
        return Job(kernel, layout, tuple(tables))

    def job_at(self, points: Floats, precise: bool) -> Job:
        """A job whose cells are the columns of `points`, which has a row for each of the grid's axes."""
        recipe = self._recipe
        rows = [np.ascontiguousarray(points[position]) for position in self.positions]
        tables = [recipe.floats, *rows]
        if precise:
            tables = [recipe.floats, recipe.remainders, *(part for row in rows for part in (row, np.zeros(len(row))))]
        return Job(recipe.search_kernels[precise], (1, points.shape[1]) * len(rows), tuple(tables))
