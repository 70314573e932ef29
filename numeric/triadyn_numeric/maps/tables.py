"""Exact numbers as a kernel's tables hold them: a float, and for twice the digits what that leaves over."""

from collections.abc import Sequence
from math import isfinite, prod

import flint
import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats
from triadyn_numeric.support.grid import Axis
from triadyn_symbolic.algebra.ring import Polynomial, Ring
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.expressions.constants import Balls, accurate, approximate, ball, from_rational, precision

SAFE_EXPONENT = 130
"""Constants, and monomials without them, each stay within ten to plus or minus this."""


def numbers_gathered(ring: Ring, polynomial: Polynomial, places: list[int | None]) -> dict[tuple[int, ...], sp.Expr]:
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


def safe_float(constant: sp.Expr) -> float:
    """NaN for a number too large or too small for the error bounds, which sends every cell to the exact test."""
    value = approximate(constant)
    return value if 10.0**-SAFE_EXPONENT < abs(value) < 10.0**SAFE_EXPONENT or constant == 0 else np.nan


def safe_floats(axis: Axis) -> Floats:
    tiny = np.flatnonzero((axis.floats < 1e-300) & (axis.floats > -1e-300)).tolist()
    floats = axis.floats.copy() if tiny else np.ascontiguousarray(axis.floats)
    for index in tiny:
        floats[index] = safe_float(axis[index])
    return floats


def remainders_of(exact: Sequence[sp.Expr] | Axis, floats: Floats, needed: Sequence[int]) -> Floats:
    result = np.zeros(len(floats))
    for index in (index for index in needed if isfinite(floats[index])):
        value = exact[index]
        (numerator, denominator) = float(floats[index]).as_integer_ratio()
        if not value.is_Rational:
            value = from_rational(accurate(value, 120).mid().fmpq())
        result[index] = (value.p * denominator - numerator * value.q) / (value.q * denominator)
    return result


def tabulated(function: sp.Expr, symbol: sp.Symbol, axis: Axis, needed: Sequence[int]) -> Floats:
    """Both parts of its value at the needed places of the axis. NaN where it is not real, or may be 0."""
    parts = np.full((2, len(axis)), np.nan)
    with precision(192):
        evaluate = record([symbol], [function]).bind(Balls())
        for index in needed:
            (value,) = evaluate([ball(axis[index])])
            if value.is_zero() or (value.rel_accuracy_bits() > 120 and abs(value) > 10.0**-SAFE_EXPONENT):
                parts[:, index] = float(value), float(value - float(value))
    return parts
