"""Turns a linearisation over some axes into a kernel and its tables."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import flint
import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices
from triadyn_core.errors import InputError, UndefinedError
from triadyn_numeric.maps.centres import LOW_DEGREE, Centres, Pattern, best_centres, newton_form
from triadyn_numeric.maps.coefficients import FactorForm, Rows
from triadyn_numeric.maps.kernel import UNDEFINED_MARGIN, RadiusKernel
from triadyn_numeric.maps.solver import CellSolver
from triadyn_numeric.maps.tables import (
    numbers_gathered,
    remainders_of,
    safe_float,
    safe_floats,
    tabulated,
)
from triadyn_numeric.support.grid import Axis, Grid
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.ring import Polynomial
from triadyn_symbolic.algebra.stability_region import MomentDisc
from triadyn_symbolic.algebra.tape import Tape, record
from triadyn_symbolic.analysis.jacobian import ROOT, Jacobian
from triadyn_symbolic.fixed_points.problem import open_guards
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.solving.equations import SquareSystem

_SAMPLED_CELLS = 8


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
        self.equations = SquareSystem(branch.unknowns, branch.equations)
        self.outputs = (
            [*branch.point.values(), *(u for u in self.unknowns if u not in branch.point)] if has_outputs else []
        )
        self.rows_of_unknowns = [1 + self.outputs.index(unknown) for unknown in self.unknowns]
        names = (sp.Symbol(f"_derivative{index:04}") for index in count())
        named, self._derivatives = linearisation.with_named_derivatives(names) if self.unknowns else (linearisation, {})
        self._named = named
        self.reduced = named.reduced
        self.ring = named.reduced.ring
        used = linearisation.parameters | sp.Tuple(*self.outputs, *(guard.expression for guard in generic)).free_symbols
        self.positions = [i for i, name in enumerate(grid.axes) if sp.Symbol(name) in used]
        self.symbols = [sp.Symbol(list(grid.axes)[position]) for position in self.positions]

    @property
    def axes(self) -> list[Axis]:
        return [self.grid.axes[symbol.name] for symbol in self.symbols]

    def over(self, grid: Grid) -> "Plan":
        """The same plan, for other values on the same axes."""
        self._constant_floats  # noqa: B018  (It is worked out once, for all the copies.)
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
    def _factors(self) -> list[Polynomial]:
        """Without repeats, which would slow the iteration, or a map's roots at 0, which cannot set the radius."""
        root = self.ring.ratio(ROOT).numerator
        place = self.ring.index(ROOT)
        return [
            f
            for f, _ in self.reduced.polynomial.factor()[1]
            if f.degrees()[place] > 0 and (f != root or not self.region.is_bounded)
        ]

    @cached_property
    def _of_one_axis(self) -> dict[sp.Expr, int]:
        """The functions in the polynomial that depend on a single axis, each with its place."""
        return {
            atom: place for atom in self.ring.atoms for place, s in enumerate(self.symbols) if atom.free_symbols == {s}
        }

    @cached_property
    def _form(self) -> tuple[RadiusKernel, list[sp.Expr]]:
        ring = self.ring
        guards = self.linearisation.guards
        others = (atom for atom in ring.atoms if atom.free_symbols and atom not in self._of_one_axis)
        functions = [*self._of_one_axis, *others, *self._derivatives]
        places = [ring.index(v) if v in ring.generators else None for v in (*self.symbols, *functions)]
        conditions = (guard.expression for guard in (*guards, *self.generic))
        tape = record(
            [*self.symbols, *self.unknowns], [*functions, *conditions, *self.outputs], self._derivatives.items()
        )
        solver, own = CellSolver.of(self.equations, self.symbols, self.is_steady) if self.unknowns else (None, [])
        constants = [*own, *tape.constants]
        forms = []
        needs_digits = False

        def tabled(coefficients: list[Polynomial]) -> Rows:
            found = [numbers_gathered(ring, coefficient, places) for coefficient in coefficients]
            rows = Rows(tuple(tuple(sorted(row, reverse=True)) for row in found))
            constants.extend(row[monomial] for row, own in zip(found, rows.monomials) for monomial in own)
            constants.extend(map(sp.Integer, rows.places))
            return rows

        for factor in self._factors:
            plain = ring.coefficients(factor / ring.coefficients(factor, ROOT)[-1].leading_coefficient(), ROOT)
            pattern, other, is_delicate = centres = self._centres(plain)
            needs_digits |= is_delicate
            rows = tabled(newton_form(plain, centres))
            offset = tabled([1 - other] if pattern is Pattern.BOTH else [])
            forms.append(FactorForm(rows, self.region.mirrored(plain) in (plain, [-c for c in plain]), pattern, offset))
        kernel = RadiusKernel(
            len(self.axes),
            tuple(forms),
            replace(tape, constants=(sp.S.Zero,) * len(tape.constants)),
            tuple(guard.needs for guard in guards),
            len(self.generic),
            len(self.outputs),
            solver,
            self.region,
            precise=needs_digits and len(functions) == len(self._of_one_axis),
        )
        return kernel, constants

    def _centres(self, coefficients: list[Polynomial]) -> Centres:
        if len(coefficients) - 1 <= LOW_DEGREE or isinstance(self.region, MomentDisc):
            return Centres(Pattern.ONE, self.ring.one)
        points = []
        for shares in np.random.default_rng(0).random((_SAMPLED_CELLS, len(self.axes))):
            floats = (np.nan_to_num(axis.floats[int(share * len(axis))]) for axis, share in zip(self.axes, shares))
            typical = {
                symbol: flint.fmpq(*np.float32(value.clip(-1e30, 1e30)).as_integer_ratio())
                for symbol, value in zip(self.symbols, floats)
            }
            points.append([typical.get(generator, flint.fmpq(3, 7)) for generator in self.ring.generators])
        return best_centres(coefficients, self.ring, self._named, points)

    def job(self, cells: Indices | None = None) -> Job:
        """A job for any cells, which is mostly in float64; or with twice the digits for the given ones."""
        kernel = self._form[0]
        is_precise = kernel.precise or cells is not None
        tables = [self._constant_floats, *map(safe_floats, self.axes)]
        places = list(range(len(self.axes)))
        if is_precise:
            indices = None if cells is None else self.grid.indices(cells)
            needed = [
                range(len(axis)) if indices is None else np.unique(indices[position]).tolist()
                for position, axis in zip(self.positions, self.axes)
            ]
            remainders = [self._constant_remainders, *map(remainders_of, self.axes, tables[1:], needed)]
            tables = [part for pair in zip(tables, remainders) for part in pair]
            for function, place in self._of_one_axis.items():
                tables.extend(tabulated(function, self.symbols[place], self.axes[place], needed[place]))
                places.append(place)
        layout = tuple(n for place in places for n in (self.grid.stride(self.positions[place]), len(self.axes[place])))
        if cells is not None and kernel.solver:  # It is given each cell's solution, which it only certifies again.
            kernel = replace(kernel, solver=replace(kernel.solver, is_steady=False))
        return Job(replace(kernel, precise=is_precise), layout, tuple(tables))

    def job_at(self, points: Floats, precise: bool) -> Job:
        """A job whose cells are the columns of `points`, which has a row for each of the grid's axes."""
        leading = self._constant_floats
        rows = [np.ascontiguousarray(points[position]) for position in self.positions]
        tables = [leading, *rows]
        if precise:
            tables = [leading, self._constant_remainders, *(part for row in rows for part in (row, np.zeros(len(row))))]
        return Job(self._search_kernels[precise], (1, points.shape[1]) * len(rows), tuple(tables))

    @cached_property
    def _search_kernels(self) -> tuple[RadiusKernel, RadiusKernel]:
        return replace(self._form[0], precise=False), replace(self._form[0], precise=True, estimates=True)

    @cached_property
    def _constant_floats(self) -> Floats:
        return np.array([safe_float(constant) for constant in self._form[1]])

    @cached_property
    def _constant_remainders(self) -> Floats:
        return remainders_of(self._form[1], self._constant_floats, range(len(self._form[1])))
