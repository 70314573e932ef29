"""The limit of small step sizes: which conditions survive, and how fast training then converges."""

import sympy as sp

from triadyn_symbolic.algebra.constants import from_rational
from triadyn_symbolic.algebra.grouping import grouped
from triadyn_symbolic.algebra.hurwitz import hurwitz_minor
from triadyn_symbolic.algebra.ring import Polynomial, Ratio, Ring
from triadyn_symbolic.closed_form.criterion import Factor, Positive
from triadyn_symbolic.typed.building import real_twins


def lowest_term(ring: Ring, polynomial: Polynomial, step: sp.Symbol) -> tuple[float, Polynomial]:
    """The lowest power of `step` and its coefficient; the power is infinite for zero."""
    parts = ring.coefficients(polynomial, step)
    return next(((power, c) for power, c in enumerate(parts) if not ring.vanishes(c)), (float("inf"), polynomial * 0))


def in_the_limit(ring: Ring, positive: Positive, step: sp.Symbol) -> Positive:
    return Positive(tuple(lowest_term(ring, part, step)[1] for part in positive.parts), positive.boundary)


def leading_margin(ring: Ring, factors: list[Factor], step: sp.Symbol) -> sp.Expr | None:
    """The first term of 1 − radius, where training is stable. None if it has no short closed form."""
    terms = []
    for factor in factors:
        slow = next(k for k, c in enumerate(factor.half_plane) if lowest_term(ring, c, step)[0] == 0)
        fast = [ring.coefficients(c, step)[0] if not c.is_zero() else c for c in factor.half_plane[slow:]]
        rest = hurwitz_minor(fast, len(fast) - 2)
        if slow > 2 or ring.vanishes(fast[-1]) or ring.vanishes(rest):
            return None
        if slow:
            terms.append(_slow_margin(ring, factor, step, slow, fast[0], rest))
    if not terms:
        return None
    highest = max(power for power, _ in terms)
    if highest == float("inf"):
        return None
    return sp.Min(*(value for power, value in terms if power == highest), evaluate=False) * step ** sp.Rational(
        str(highest)
    )


def _slow_margin(
    ring: Ring, factor: Factor, step: sp.Symbol, slow: int, scale: Polynomial, rest: Polynomial
) -> tuple[float, sp.Expr]:
    """The roots that tend to λ = 1 solve s + Q = 0 or s² + P·s + Q = 0, and the margin tends to −2 Re s."""

    def leading(above: Polynomial, below: Polynomial) -> tuple[float, sp.Expr]:
        power, coefficient = lowest_term(ring, above, step)
        ratio = Ratio.of(coefficient, below)
        constant, factors = ring.reduced(ratio.above).factor()
        parts = [grouped(ring, part) ** int(times) for part, times in factors]
        return power, sp.Mul(from_rational(constant), *parts, 1 / ring.factored(ratio.below))

    q_power, q = leading(factor.half_plane[0], scale)
    if slow == 1:
        return q_power, 2 * q
    # Orlando's formula: the last Hurwitz minor is the product of the sums of all pairs of roots, P among them.
    p_power, p = leading(factor.crossing, scale if factor.degree == 2 else scale * scale * rest)
    if 2 * p_power > q_power:
        return p_power, p
    if 2 * p_power < q_power:
        return q_power - p_power, 2 * q / p
    discriminant = sp.factor(p**2 - 4 * q)
    if discriminant.xreplace(real_twins(discriminant)).is_nonpositive:
        return p_power, p
    return p_power, p - sp.sqrt(sp.Max(0, discriminant, evaluate=False))
