"""The kernel of a linearisation and its constants, which serve every grid over the same parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count

import flint
import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats
from triadyn_numeric.maps.centres import LOW_DEGREE, Centres, Pattern, best_centres, newton_form
from triadyn_numeric.maps.coefficients import FactorForm, Rows
from triadyn_numeric.maps.kernel import RadiusKernel
from triadyn_numeric.maps.solver import CellSolver
from triadyn_numeric.maps.tables import numbers_gathered, remainders_of, safe_float
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.ring import Polynomial
from triadyn_symbolic.algebra.stability_region import MomentDisc
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.analysis.jacobian import ROOT, Jacobian
from triadyn_symbolic.expressions.constants import ball, precision
from triadyn_symbolic.expressions.enclosed import Enclosed
from triadyn_symbolic.model.system import derived_once


class Factored:
    """The polynomial's factors, in which each derivative at a numerical equilibrium has a name."""

    def __init__(self, linearisation: Jacobian) -> None:
        names = (sp.Symbol(f"_derivative{index:04}") for index in count())
        is_implicit = linearisation.equilibrium.branch.unknowns
        self.named, self.derivatives = (
            linearisation.with_named_derivatives(names) if is_implicit else (linearisation, {})
        )
        self.reduced = self.named.reduced
        self.ring = self.reduced.ring
        self.region = linearisation.step_map.region

    @staticmethod
    def of(linearisation: Jacobian) -> "Factored":
        return derived_once(linearisation.derived, Factored, lambda: Factored(linearisation))

    def is_mirrored(self, factor: list[Polynomial]) -> bool:
        return self.region.mirrored(factor) in (factor, [-c for c in factor])

    @cached_property
    def factors(self) -> list[list[Polynomial]]:
        """Without repeats, which would slow the iteration, or a map's roots at 0, which cannot set the radius."""
        ring = self.ring
        root = ring.ratio(ROOT).numerator
        return [
            ring.coefficients(f / ring.coefficients(f, ROOT)[-1].leading_coefficient(), ROOT)
            for f, _ in self.reduced.polynomial.factor()[1]
            if f.degrees()[ring.index(ROOT)] > 0 and (f != root or not self.region.is_bounded)
        ]

    def needs_centres(self, factor: list[Polynomial]) -> bool:
        return len(factor) - 1 > LOW_DEGREE and not isinstance(self.region, MomentDisc)


def _is_negligible(constant: sp.Expr) -> bool:
    with precision(1100):
        return bool(constant.has(Enclosed) and abs(ball(constant)) < 1e-300)


class Recipe:
    """`samples` hold some values of the `symbols`, by which a high degree is given its form."""

    def __init__(
        self,
        linearisation: Jacobian,
        symbols: Sequence[sp.Symbol],
        generic: Sequence[Guard],
        outputs: Sequence[sp.Expr],
        is_steady: bool,
        samples: Sequence[Sequence[float]],
    ) -> None:
        self._factored = factored = Factored.of(linearisation)
        self._symbols = symbols
        self._samples = samples
        ring = factored.ring
        branch = linearisation.equilibrium.branch
        self.of_one_axis = {
            atom: place for atom in ring.atoms for place, s in enumerate(symbols) if atom.free_symbols == {s}
        }
        """The functions in the polynomial that depend on a single axis, each with its place."""
        others = [*(a for a in ring.atoms if a.free_symbols and a not in self.of_one_axis), *factored.derivatives]
        functions = [*self.of_one_axis, *others]
        self._places = [ring.index(v) if v in ring.generators else None for v in (*symbols, *functions)]
        conditions = (guard.expression for guard in (*linearisation.guards, *generic))
        tape = record([*symbols, *branch.unknowns], [*functions, *conditions, *outputs], factored.derivatives.items())
        solver, own = CellSolver.of(branch, symbols, is_steady) if branch.unknowns else (None, [])
        # A residual at a certified root may be 0 without proof. The tapes' bounds allow each constant 1e-300.
        self._constants = [sp.S.Zero if _is_negligible(constant) else constant for constant in (*own, *tape.constants)]
        centres = list(map(self._centres, factored.factors))
        self.kernel = RadiusKernel(
            tuple(range(len(symbols))),
            tuple(map(self._form, factored.factors, centres)),
            replace(tape, constants=(sp.S.Zero,) * len(tape.constants)),
            tuple(guard.needs for guard in linearisation.guards),
            len(generic),
            len(outputs),
            solver,
            factored.region,
            precise=any(own.needs_digits for own in centres) and not others,
        )
        self.floats = np.array([safe_float(constant) for constant in self._constants])

    @cached_property
    def remainders(self) -> Floats:
        return remainders_of(self._constants, self.floats, range(len(self._constants)))

    @cached_property
    def search_kernels(self) -> tuple[RadiusKernel, RadiusKernel]:
        return replace(self.kernel, precise=False), replace(self.kernel, precise=True, estimates=True)

    def _centres(self, factor: list[Polynomial]) -> Centres:
        ring = self._factored.ring
        if not self._factored.needs_centres(factor):
            return Centres(Pattern.ONE, ring.one)
        points = []
        for values in self._samples:
            typical = {symbol: flint.fmpq(*value.as_integer_ratio()) for symbol, value in zip(self._symbols, values)}
            points.append([typical.get(generator, flint.fmpq(3, 7)) for generator in ring.generators])
        return best_centres(factor, ring, self._factored.named, points)

    def _form(self, factor: list[Polynomial], centres: Centres) -> FactorForm:
        rows = self._tabled(newton_form(factor, centres))
        offset = self._tabled([1 - centres.other] if centres.pattern is Pattern.BOTH else [])
        return FactorForm(rows, self._factored.is_mirrored(factor), centres.pattern, offset)

    def _tabled(self, coefficients: list[Polynomial]) -> Rows:
        found = [numbers_gathered(self._factored.ring, coefficient, self._places) for coefficient in coefficients]
        rows = Rows(tuple(tuple(sorted(row, reverse=True)) for row in found))
        self._constants.extend(row[monomial] for row, own in zip(found, rows.monomials) for monomial in own)
        self._constants.extend(map(sp.Integer, rows.places))
        return rows
