"""Where the roots of a polynomial with exact real coefficients lie, relative to the unit circle."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any

import flint
import sympy as sp
from sympy.polys.constructor import construct_domain
from sympy.polys.matrices import DomainMatrix

from triadyn_symbolic.algebra.constants import ball, precision, rational, sign
from triadyn_symbolic.errors import LimitError

_MOST_BITS = 1 << 17


class Reach(IntEnum):
    """Where the root of largest modulus lies."""

    INSIDE = -1
    ON_CIRCLE = 0
    OUTSIDE = 1


def reach(coefficients: Sequence[Any], sign_of: Callable[[Any], int | None]) -> Reach | None:
    """The Schur–Cohn recursion with Miller's rule for roots on the circle; None if a sign is not known.

    The coefficients come lowest power first, from any ordered field.
    """
    found = Reach.INSIDE
    while len(coefficients) > 1:
        ratio = coefficients[0] / coefficients[-1]
        shorter = [high - ratio * low for high, low in zip(coefficients[1:], coefficients[-2::-1])]
        room = sign_of(shorter[-1] / coefficients[-1])
        if room is None:
            return None
        if room < 0 or (room == 0 and any(sign_of(value) for value in shorter)):
            return Reach.OUTSIDE
        if room == 0:  # The polynomial is its own mirror image; its derivative decides.
            found, shorter = Reach.ON_CIRCLE, [power * value for power, value in enumerate(coefficients)][1:]
        coefficients = shorter
    return found


class Spectrum:
    """The roots of one polynomial, from its coefficients: lowest power first, all FLINT rationals or all SymPy constants."""

    def __init__(self, coefficients: Sequence[Any]) -> None:
        if all(getattr(value, "is_Rational", False) for value in coefficients):
            coefficients = [rational(value) for value in coefficients]
        self.coefficients = coefficients
        self.is_rational = isinstance(coefficients[0], flint.fmpq)

    @cached_property
    def reach(self) -> Reach:
        if self.is_rational:
            found = reach(self.coefficients, lambda value: (value > 0) - (value < 0))
        else:
            with precision(256):
                found = reach(list(map(ball, self.coefficients)), lambda v: 1 if v > 0 else -1 if v < 0 else None)
            if found is None:
                field, elements = _in_field(self.coefficients)
                found = reach(elements, lambda value: sign(field.to_sympy(value)) if value else 0)
        assert found is not None
        return found

    def roots(self, bits: int) -> list[tuple[flint.acb, int]]:
        """Certified enclosures of the distinct roots, each with its multiplicity."""
        if self.is_rational:
            with precision(bits):
                return list(flint.fmpq_poly(list(self.coefficients)).complex_roots())
        return [(root, times) for factor, times in self._simple_factors for root in _simple_roots(factor, bits)]

    @cached_property
    def _simple_factors(self) -> list[tuple[list[sp.Expr], int]]:
        zeros = next(power for power, value in enumerate(self.coefficients) if sign(value))
        rest = list(self.coefficients[zeros:])
        with precision(256):
            is_simple = _isolated(rest, 64) is not None
        factors = [(rest, 1)]
        if not is_simple:
            field, elements = _in_field(rest)
            parts = sp.Poly.from_list(elements[::-1], sp.Dummy(), domain=field).sqf_list()[1]
            factors = [(part.all_coeffs()[::-1], times) for part, times in parts]
        return [*factors, ([sp.S.Zero, sp.S.One], zeros)] if zeros else factors

    def radius_and_margin(self, bits: int) -> tuple[flint.arb, flint.arb]:
        """The largest modulus and one minus it, each with `bits` correct leading bits."""
        if self.reach is Reach.ON_CIRCLE:
            return flint.arb(1), flint.arb(0)
        working = bits + 24
        while True:
            roots = self.roots(working)
            with precision(working):
                radius = flint.arb(0)
                for root, _ in roots:
                    radius = radius.max(abs(root))
                margin = 1 - radius
            if min(radius.rel_accuracy_bits(), margin.rel_accuracy_bits()) >= bits:
                return radius, margin
            working *= 2


def largest_block_on_circle(matrix: sp.Matrix, coefficients: Sequence[sp.Expr]) -> int:
    """The size of the largest Jordan block on the unit circle, given a characteristic polynomial with no root outside."""
    size = matrix.rows
    field, elements = _in_field([*matrix, *coefficients])
    exact = DomainMatrix.from_list_flat(elements[: size * size], (size, size), field)
    highest_first, variable = elements[size * size :][::-1], sp.Dummy()
    polynomial, mirror = (sp.Poly.from_list(c, variable, domain=field) for c in (highest_first, highest_first[::-1]))
    on_circle = exact.eval_poly(polynomial.gcd(mirror).sqf_part().rep.to_list())
    block, power = 1, on_circle
    while (higher := power * on_circle).rank() < power.rank():
        block, power = block + 1, higher
    return block


def _in_field(constants: Sequence[sp.Expr]) -> tuple[Any, list[Any]]:
    field, elements = construct_domain([sp.expand(constant) for constant in constants], extension=True, field=True)
    return field, list(elements)


def _isolated(coefficients: Sequence[sp.Expr], bits: int) -> list[flint.acb] | None:
    try:
        polynomial = flint.acb_poly([ball(value) for value in coefficients])
        return list(polynomial.roots(tol=flint.arb(2) ** -bits, maxprec=flint.ctx.prec))
    except ValueError:
        return None


def _simple_roots(coefficients: Sequence[sp.Expr], bits: int) -> list[flint.acb]:
    if len(coefficients) == 2:
        with precision(bits):
            return [flint.acb(-ball(coefficients[0]) / ball(coefficients[1]))]
    working = 2 * bits + 128
    while working <= max(_MOST_BITS, 8 * bits):
        with precision(working):
            if (roots := _isolated(coefficients, bits)) is not None:
                return roots
        working *= 4
    raise LimitError("Cannot separate the roots at these irrational values. Use rational values.")
