"""Writes a polynomial in a short nested form."""

import sympy as sp

from triadyn_symbolic.algebra.constants import from_rational
from triadyn_symbolic.algebra.ring import Polynomial, Ring, unspread


def grouped(ring: Ring, polynomial: Polynomial, main: sp.Symbol | None = None) -> sp.Expr:
    """Collected by powers of whichever generator leaves the shortest factors. `main` leads the factors that hold it."""

    def cost(generator: sp.Expr) -> int:
        parts = ring.coefficients(polynomial, generator)
        return sum(len(factor) for part in parts if not part.is_zero() for factor, _ in part.factor()[1])

    if len(polynomial) <= 2:
        return ring.expression(polynomial)
    present = [generator for generator, degree in zip(ring.generators, polynomial.degrees()) if degree > 0]
    best = min(present, key=lambda generator: (cost(generator), generator == main))
    terms = []
    for power, part in enumerate(ring.coefficients(polynomial, best)):
        constant, factors = part.factor()
        pieces = []
        for factor, times in factors:
            if main and ring.coefficients(factor, main)[-1].leading_coefficient() < 0:  # λ − β, not β − λ.
                factor, constant = -factor, constant * (-1) ** int(times)
            pieces.append(grouped(ring, factor, main) ** int(times))
        terms.append(unspread([from_rational(constant), best**power, *pieces]))
    return sp.Add(*terms)
