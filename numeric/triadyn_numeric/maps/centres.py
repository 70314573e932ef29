"""About which points to write a polynomial, so that rounding does not blur its roots.

Small steps leave a cluster of roots near 1 and another near the momentum, and a long delay spreads them round 0. In
Newton's form, c₀ + (λ − x₀)·(c₁ + (λ − x₁)·(…)), each kind is sharp if the centres x lie among the roots.
"""

from collections import Counter
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import flint
import numpy as np

from triadyn_core.arrays import Floats
from triadyn_symbolic.algebra.ring import Polynomial, Ring
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.expressions.constants import precision

LOW_DEGREE = 6
"""Up to here the centre 1 is always good enough."""
_MOST_ENTRIES = 3
_MOST_BLUR = 12.3


class Pattern(Enum):
    """For each centre in turn, whether it is the other one and not 1."""

    ONE = (False,)
    ZERO = (True,)
    BOTH = (False, True)

    def is_other(self, place: int) -> bool:
        return bool(self.value[place % len(self.value)])


class Centres(NamedTuple):
    pattern: Pattern
    other: Polynomial
    needs_digits: bool = False
    """Whether float64 is likely to leave many cells open."""


def newton_form(coefficients: list[Polynomial], centres: Centres) -> list[Polynomial]:
    """From the coefficients of the powers of λ, lowest first."""
    found = list(coefficients)
    for place in range(0 if centres.pattern is Pattern.ZERO else len(found) - 1):
        is_other = centres.pattern.is_other(place)
        for power in range(len(found) - 2, place - 1, -1):
            found[power] = found[power] + (found[power + 1] * centres.other if is_other else found[power + 1])
    return found


def best_centres(
    coefficients: list[Polynomial], ring: Ring, local: Jacobian, points: Sequence[list[flint.fmpq]]
) -> Centres:
    """As judged at a few points. A momentum shows as an entry of the linearisation that many players share."""
    zero = 0 * ring.one
    entries = (
        ring.ratio(entry)
        for entry, times in Counter(local.entries).most_common()
        if times > 2 and entry not in (0, 1, -1)
    )
    momenta = [own.numerator / own.denominator for own in entries if own.denominator.is_constant()]
    momenta = [own for own in momenta if any(abs(own(*point)) < 1 for point in points)]
    momenta = sorted(momenta, key=lambda own: (own.is_constant(), len(own)))[:_MOST_ENTRIES]
    others = [zero, *momenta, *(-own for own in momenta)]
    choices = [
        Centres(Pattern.ONE, zero),
        Centres(Pattern.ZERO, zero),
        *(Centres(Pattern.BOTH, own) for own in others),
    ]
    samples = [(flint.fmpq_poly([coefficient(*point) for coefficient in coefficients]), point) for point in points]
    samples = [(own, point) for own, point in samples if own.degree() == len(coefficients) - 1]
    totals = [2.0 * (choice.pattern is Pattern.BOTH) for choice in choices]
    for polynomial, point in samples[:2]:
        roots = np.array([complex(root) for root in _roots(polynomial)])
        for place, choice in enumerate(choices):
            totals[place] += _blur(*_in_floats(polynomial, choice, point), roots)
    best = choices[int(np.argmin(totals))]
    forms = (_in_floats(polynomial, best, point) for polynomial, point in samples)
    delicate = sum(_blur(*form, _rough_roots(*form)) > _MOST_BLUR for form in forms)
    return best._replace(needs_digits=delicate > 0.4 * len(samples))


def _roots(polynomial: flint.fmpq_poly) -> list[flint.acb]:
    with precision(30):
        return [root for root, times in polynomial.complex_roots() for _ in range(times)]


def _in_floats(polynomial: flint.fmpq_poly, choice: Centres, point: list[flint.fmpq]) -> tuple[Floats, Floats]:
    """Its coefficients in Newton's form, but for the leading 1, and its centres."""
    other = choice.other(*point)
    centres = [other if choice.pattern.is_other(place) else flint.fmpq(1) for place in range(polynomial.degree())]
    rest = polynomial / polynomial.leading_coefficient()
    remainders = []
    for centre in centres:
        rest, remainder = divmod(rest, flint.fmpq_poly([-centre, 1]))
        remainders.append(remainder[0])
    form, places = (np.clip([float(flint.arb(x)) for x in own], -1e100, 1e100) for own in (remainders, centres))
    return form, places


def _rough_roots(form: Floats, centres: Floats) -> np.ndarray:
    companion = np.diag(centres) + np.eye(len(centres), k=1)
    companion[-1] -= form
    return np.linalg.eigvals(companion)


def _blur(form: Floats, centres: Floats, roots: np.ndarray) -> float:
    """The logarithm of how far rounding moves the worst root, against its room to move."""
    with np.errstate(all="ignore"):
        sizes = abs(form[0]) + np.cumprod(abs(roots[:, None] - centres), axis=1) @ np.append(abs(form[1:]), 1)
        slopes = np.prod(abs(roots[:, None] - roots) + np.eye(len(roots)) + 1e-12, axis=1)
        worst = np.max(sizes / slopes / (abs(roots).max() - abs(roots) + 1e-9))
        return float(np.nan_to_num(np.log10(worst + 1), nan=400, posinf=400))
