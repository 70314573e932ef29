"""An equation as a polynomial in the unknowns and in functions of them."""

from functools import cached_property

import sympy as sp

from triadyn_core.errors import LimitError, UndefinedError
from triadyn_symbolic.algebra.guards import is_finite
from triadyn_symbolic.algebra.ring import Polynomial, Ring, without_factors
from triadyn_symbolic.algebra.signs import Signs
from triadyn_symbolic.algebra.simplifying import simplified

_MOST_TERMS = 250
_SHORT_DEGREE = 8
HIGHEST_DEGREE = 64


class StuckError(Exception):
    """A line of attack has grown too long, or has ended in something that numerical methods cannot finish."""


class Factored:
    """One equation, as the factors of its numerator that can vanish."""

    def __init__(self, typed: sp.Expr, unknowns: tuple[sp.Symbol, ...], signs: Signs) -> None:
        self.typed = simplified(typed, signs, splits=False)
        self.unknowns = unknowns
        split = simplified(self.typed, signs)
        if not is_finite(split):
            raise UndefinedError
        ring = Ring([split])
        ratio = ring.ratio(split)
        if len(ratio.numerator) > 4 * _MOST_TERMS:
            raise StuckError
        try:
            self.is_trivial = ring.vanishes(ratio.numerator)
        except LimitError:
            if not split.has(*unknowns):
                raise
            self.is_trivial = False
        found = [] if self.is_trivial else ring.factors(ratio.numerator)[1]
        possible = [factor for factor, _ in found if factor.free_symbols and 0 in signs.of(factor)]
        self.factors = [factor for factor in possible if factor.has(*unknowns)]
        self.special = [factor for factor in possible if not factor.has(*unknowns)]
        # As typed, it is kinder to interval arithmetic than multiplied out. But a short quotient of polynomials is
        # ∞/∞ far out, where its numerator alone keeps a sign.
        poles = [p.base for p in self.typed.atoms(sp.Pow) if p.exp.is_negative and p.base.has(*unknowns)]
        is_quotient = len(unknowns) == len(self.factors) == 1 and poles and self.factors[0].is_polynomial(*unknowns)
        self.is_as_typed = (
            len(self.factors) == 1
            and not self.special
            and not (is_quotient and self.degree(*unknowns) <= _SHORT_DEGREE)
            and all(times == 1 and (factor in self.factors or not factor.has(*unknowns)) for factor, times in found)
            and all(0 not in signs.by_form(pole) for pole in poles)
        )
        if self.is_as_typed and any(factor.free_symbols and not factor.has(*unknowns) for factor, _ in found):
            self.typed = without_factors(self.typed, self.typed.free_symbols.difference(unknowns))

    @cached_property
    def expanded(self) -> sp.Expr:
        return sp.Mul(*self.factors)

    @property
    def form(self) -> sp.Expr:
        return self.typed if self.is_as_typed else self.expanded

    @cached_property
    def ring(self) -> Ring:
        return Ring([self.expanded])

    @cached_property
    def polynomial(self) -> Polynomial:
        return self.ring.ratio(self.expanded).numerator

    @cached_property
    def moving(self) -> list[sp.Expr]:
        """The unknowns, and the functions of them, in which it is a polynomial."""
        degrees = zip(self.ring.generators, self.polynomial.degrees())
        return [generator for generator, degree in degrees if degree > 0 and generator.has(*self.unknowns)]

    def coefficients(self, generator: sp.Expr) -> list[sp.Expr]:
        return [self.ring.factored(c) for c in self.ring.coefficients(self.polynomial, generator)]

    def degree(self, generator: sp.Expr) -> int:
        return int(self.polynomial.degrees()[self.ring.index(generator)])

    def is_linear_in(self, unknown: sp.Symbol) -> bool:
        holders = [generator for generator in self.moving if generator.has(unknown)]
        return holders == [unknown] and self.degree(unknown) == 1

    def monomials(self) -> dict[tuple[int, ...], sp.Expr]:
        """From powers of `moving` to their coefficients."""
        found: dict[tuple[int, ...], sp.Expr] = {}
        for term in sp.Add.make_args(self.expanded):
            (powers,) = self.ring.ratio(term).numerator.monoms()
            key = tuple(int(powers[self.ring.index(generator)]) for generator in self.moving)
            found[key] = found.get(key, 0) + term.as_independent(*self.unknowns, as_Add=False)[0]
        return found


def pseudo_remainder(dividend: Factored, divisor: Factored, part: sp.Expr) -> sp.Expr | None:
    """None if it grows too long."""
    ring = Ring([dividend.expanded, divisor.expanded])
    rest, by, generator = (ring.ratio(e).numerator for e in (dividend.expanded, divisor.expanded, part))
    *lower, lead = ring.coefficients(by, part)
    while len(coefficients := ring.coefficients(rest, part)) > len(lower):
        rest = lead * rest - coefficients[-1] * by * generator ** (len(coefficients) - 1 - len(lower))
        if len(rest) > _MOST_TERMS or rest.total_degree() > HIGHEST_DEGREE:
            return None
    return ring.expression(rest)
