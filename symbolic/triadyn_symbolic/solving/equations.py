"""A square system of equations, prepared for numerical work."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import sympy as sp

from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.guards import Guard, guards
from triadyn_symbolic.algebra.tape import Tape, record


class xlogx(sp.Function):  # type: ignore[misc]
    """x·log(x). As one function it is small near 0, where the intervals of its factors give 0·∞."""


def _with_entropies(expression: sp.Expr) -> sp.Expr:
    def joined(product: sp.Expr) -> sp.Expr:
        powers = product.as_powers_dict()
        for factor in product.args:
            if isinstance(factor, sp.log) and (times := powers.get(factor.args[0], sp.S.Zero)).is_Integer and times > 0:
                return product / factor / factor.args[0] * xlogx(factor.args[0])
        return product

    return expression.replace(lambda part: part.is_Mul, joined) if expression.has(sp.log) else expression


@dataclass(frozen=True)
class SquareSystem:
    """The inputs of each tape are the unknowns, and then the parameters."""

    unknowns: tuple[sp.Symbol, ...]
    residuals: tuple[sp.Expr, ...]
    conditions: tuple[Guard, ...] = ()
    """Solutions that break one of these are not wanted."""
    known: tuple[tuple[sp.Rational, ...], ...] = ()
    """Solutions for all values of the parameters, which are listed elsewhere and so not wanted either."""
    faces: tuple[tuple[int, int], ...] = ()
    """Pairs of an equation and an unknown at whose 0 it always holds. Solutions there are listed elsewhere too."""

    @cached_property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        used = sp.Tuple(*self.residuals, *(guard.expression for guard in self.conditions)).free_symbols
        return tuple(sorted(used.difference(self.unknowns), key=str))

    @cached_property
    def jacobian(self) -> list[list[sp.Expr]]:
        return [[self._nested(derivative(residual, u)) for u in self.unknowns] for residual in self.residuals]

    def _nested(self, expression: sp.Expr) -> sp.Expr:
        """A polynomial in Horner's form, whose interval far from 0 keeps the sign of the leading term."""
        if len(self.unknowns) > 1 or not expression.is_Add or not expression.is_polynomial(*self.unknowns):
            return expression
        (unknown,) = self.unknowns
        terms = [term.as_coeff_exponent(self.unknowns[0]) for term in expression.args]
        if any(coefficient.has(unknown) for coefficient, _ in terms):
            return expression
        coefficients = [sp.Add(*(c for c, k in terms if k == power)) for power in range(max(k for _, k in terms) + 1)]
        return reduce(lambda total, coefficient: total * unknown + coefficient, reversed(coefficients))

    @cached_property
    def _residuals(self) -> list[sp.Expr]:
        return list(map(self._nested, self.residuals))

    @cached_property
    def smoothness(self) -> tuple[Guard, ...]:
        """Where these hold strictly, the residuals are smooth in the unknowns."""
        found = (guard for residual in self.residuals for guard in guards(residual, self.unknowns))
        return tuple(dict.fromkeys(guard for guard in found if guard.expression.has(*self.unknowns)))

    @cached_property
    def limits(self) -> tuple[Guard, ...]:
        """The conditions, and those without which the residuals are not real."""
        domain = (guard for residual in self.residuals for guard in guards(residual))
        return tuple(dict.fromkeys(guard for guard in (*domain, *self.conditions) if guard.expression.free_symbols))

    @cached_property
    def is_algebraic(self) -> bool:
        return all(residual.is_rational_function(*self.unknowns) for residual in self.residuals)

    def _tape(self, outputs: Sequence[sp.Expr]) -> Tape:
        return record([*self.unknowns, *self.parameters], outputs)

    @cached_property
    def residual_tape(self) -> Tape:
        return self._tape(self._residuals)

    @cached_property
    def tape(self) -> Tape:
        """The residuals, the Jacobian by rows, and then `smoothness`."""
        return self._with_slopes(self._residuals)

    @cached_property
    def interval_tape(self) -> Tape:
        """The same, in the form that suits wide boxes."""
        residuals = list(map(_with_entropies, self._residuals))
        return self.tape if residuals == self._residuals else self._with_slopes(residuals)

    def _with_slopes(self, residuals: list[sp.Expr]) -> Tape:
        entries = [entry for row in self.jacobian for entry in row]
        return self._tape([*residuals, *entries, *(guard.expression for guard in self.smoothness)])

    @cached_property
    def newton_tape(self) -> Tape:
        return self._tape([*self._residuals, *(entry for row in self.jacobian for entry in row)])

    @cached_property
    def limit_tape(self) -> Tape:
        return self._tape([guard.expression for guard in self.limits])
