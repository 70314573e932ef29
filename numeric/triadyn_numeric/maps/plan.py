"""Turns a linearisation over some axes into a kernel and its tables."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from math import isfinite, prod

import flint
import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices
from triadyn_core.errors import InputError, UndefinedError
from triadyn_numeric.maps.kernel import UNDEFINED_MARGIN, RadiusKernel
from triadyn_numeric.maps.solver import CellSolver
from triadyn_numeric.support.grid import Axis, Grid
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.ring import Polynomial, Ring
from triadyn_symbolic.algebra.tape import Tape, record
from triadyn_symbolic.analysis.jacobian import ROOT, Jacobian
from triadyn_symbolic.expressions.constants import accurate, approximate, ball, from_rational, precision
from triadyn_symbolic.fixed_points.problem import open_guards
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.solving.equations import SquareSystem

_SAFE_EXPONENT = 130
"""Constants, and monomials without them, each stay within ten to plus or minus this."""


@dataclass(frozen=True)
class Job:
    """All that a worker needs, in a form that can be pickled."""

    kernel: RadiusKernel
    layout: tuple[int, ...]
    tables: tuple[Floats, ...]
    is_afresh: bool = False
    """Whether a precise kernel ignores the neighbours' roots, which is slower but copes with clusters."""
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
        self._constant_tables  # noqa: B018  (It is worked out once, for all the copies.)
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
    def _form(self) -> tuple[RadiusKernel, list[sp.Expr]]:
        ring = self.ring
        guards = self.linearisation.guards
        functions = [*(atom for atom in ring.atoms if atom.free_symbols), *self._derivatives]
        places = [ring.index(v) if v in ring.generators else None for v in (*self.symbols, *functions)]
        conditions = (guard.expression for guard in (*guards, *self.generic))
        tape = record(
            [*self.symbols, *self.unknowns], [*functions, *conditions, *self.outputs], self._derivatives.items()
        )
        solver, own = CellSolver.of(self.equations, self.symbols, self.is_steady) if self.unknowns else (None, [])
        constants = [*own, *tape.constants]
        forms = []
        mirrored = []
        shift = [g + 1 if generator == ROOT else g for g, generator in zip(ring.context.gens(), ring.generators)]
        for factor in self._factors:
            plain = ring.coefficients(factor, ROOT)
            mirrored.append(self.region.mirrored(plain) in (plain, [-c for c in plain]))
            scale = plain[-1].leading_coefficient()
            form = []
            for coefficient in ring.coefficients(factor.compose(*shift) / scale, ROOT):
                terms = _numbers_gathered(ring, coefficient, places)
                form.append(tuple(sorted(terms, reverse=True)))
                constants += [terms[monomial] for monomial in form[-1]]
            forms.append(tuple(form))
        degree = max([1, *(sum(monomial) for form in forms for monomials in form for monomial in monomials)])
        kernel = RadiusKernel(
            len(self.axes),
            tuple(forms),
            tuple(mirrored),
            replace(tape, constants=(sp.S.Zero,) * len(tape.constants)),
            tuple(guard.needs for guard in guards),
            len(self.generic),
            len(self.outputs),
            solver,
            10.0 ** (_SAFE_EXPONENT / degree),
            self.region,
        )
        return kernel, constants

    def job(self, cells: Indices | None = None) -> Job:
        """A job in float64 for any cells, or with twice the digits for the given ones."""
        kernel = self._form[0]
        (leading, rest) = self._constant_tables
        tables = [leading, *map(_safe_floats, self.axes)]
        if cells is not None:
            indices = self.grid.indices(cells)
            needed = (np.unique(indices[position]).tolist() for position in self.positions)
            remainders = [rest, *map(_remainders, self.axes, tables[1:], needed)]
            tables = [part for pair in zip(tables, remainders) for part in pair]
        layout = tuple(n for p, axis in zip(self.positions, self.axes) for n in (self.grid.stride(p), len(axis)))
        if cells is not None and kernel.solver:  # It is given each cell's solution, which it only certifies again.
            kernel = replace(kernel, solver=replace(kernel.solver, is_steady=False))
        return Job(replace(kernel, precise=cells is not None), layout, tuple(tables))

    def job_at(self, points: Floats, precise: bool) -> Job:
        """A job whose cells are the columns of `points`, which has a row for each of the grid's axes."""
        leading, remainders = self._constant_tables
        rows = [np.ascontiguousarray(points[position]) for position in self.positions]
        tables = [leading, *rows]
        if precise:
            tables = [leading, remainders, *(part for row in rows for part in (row, np.zeros(len(row))))]
        return Job(self._search_kernels[precise], (1, points.shape[1]) * len(rows), tuple(tables))

    @cached_property
    def _search_kernels(self) -> tuple[RadiusKernel, RadiusKernel]:
        return self._form[0], replace(self._form[0], precise=True, estimates=True)

    @cached_property
    def _constant_tables(self) -> tuple[Floats, Floats]:
        constants = self._form[1]
        leading = np.array([_safe_float(constant) for constant in constants])
        return leading, _remainders(constants, leading, range(len(constants)))


def _numbers_gathered(ring: Ring, polynomial: Polynomial, places: list[int | None]) -> dict[tuple[int, ...], sp.Expr]:
    """From powers of the generators at `places` to their coefficients. Irrational ones are rounded to 200 bits."""
    irrationals = [place for place, atom in enumerate(ring.atoms) if not atom.free_symbols]
    gathered: dict[tuple[int, ...], list[tuple[tuple[int, ...], flint.fmpq]]] = {}
    for powers, coefficient in polynomial.terms():
        gathered.setdefault(tuple(0 if p is None else int(powers[p]) for p in places), []).append((powers, coefficient))
    if not irrationals:
        return {monomial: from_rational(terms[0][1]) for monomial, terms in gathered.items()}
    found: dict[tuple[int, ...], sp.Expr] = {}
    # A sum that 2,048 bits cannot tell from 0 is far below what the kernel's error bounds allow for.
    for bits in (320, 2048):
        with precision(bits):
            balls = {place: ball(ring.atoms[place]) for place in irrationals}
            for monomial in gathered.keys() - found.keys():
                terms = gathered[monomial]
                total: flint.arb = sum(
                    prod((balls[p] for p in balls for _ in range(powers[p])), start=flint.arb(c)) for powers, c in terms
                )
                if total.rel_accuracy_bits() >= 200:
                    with precision(200):
                        found[monomial] = from_rational((+total).mid().fmpq())
                elif bits == 2048 and not abs(total) < flint.arb(10) ** -500:
                    found[monomial] = sp.Rational(
                        1, 10**400
                    )  # Outside the kernel's range, so no cell is decided there.
    return found


def _safe_float(constant: sp.Expr) -> float:
    """NaN for a number too large or too small for the error bounds, which sends every cell to the exact test."""
    value = approximate(constant)
    return value if constant == 0 or 10.0**-_SAFE_EXPONENT < abs(value) < 10.0**_SAFE_EXPONENT else np.nan


def _safe_floats(axis: Axis) -> Floats:
    floats = axis.floats.copy()
    for index in np.flatnonzero(np.abs(floats) < 1e-300).tolist():
        floats[index] = _safe_float(axis[index])
    return floats


def _remainders(exact: Sequence[sp.Expr] | Axis, floats: Floats, needed: Sequence[int]) -> Floats:
    result = np.zeros(len(floats))
    for index in (index for index in needed if isfinite(floats[index])):
        value = exact[index]
        (numerator, denominator) = float(floats[index]).as_integer_ratio()
        if not value.is_Rational:
            value = from_rational(accurate(value, 120).mid().fmpq())
        result[index] = (value.p * denominator - numerator * value.q) / (value.q * denominator)
    return result
