"""Names a boundary only where the stable region really ends at it, and in that way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.algebra.stability_region import MomentDisc
from triadyn_symbolic.closed_form.criterion import Boundary, Criterion
from triadyn_symbolic.closed_form.simplify import Condition

_EFFORT = 3_000_000
_QUESTION_EFFORT = 150_000


def confirmed(
    conditions: list[Condition], criterion: Criterion, main: Prover, domain: Sequence[sp.Basic]
) -> list[Condition]:
    prover = Prover(main.assumption, _EFFORT, _QUESTION_EFFORT)
    ring = criterion.ring
    ends = {
        boundary: sp.Mul(*(ring.factored(factor.half_plane[end]) for factor in criterion.factors))
        for boundary, end in ((Boundary.FOLD, 0), (Boundary.FLIP, -1))
    }
    at_one, at_minus_one = (sp.Eq(end, 0, evaluate=False) for end in ends.values())
    # At the edge of the stable region some root is on the circle, so one that is not real is a complex pair.
    ways = {
        Boundary.NEIMARK_SACKER: [at_one.negated, at_minus_one.negated],
        Boundary.FLIP: [at_minus_one],
        Boundary.FOLD: [at_one],
    }
    if not criterion.region.is_bounded:
        ways = {Boundary.HOPF: [at_one.negated], Boundary.FOLD: [at_one]}
    if isinstance(criterion.region, MomentDisc):
        ways = {Boundary.MEAN_SQUARE: [at_one]}
    named = []
    for condition in conditions:
        others = [other.relation for other in conditions if other is not condition]
        edge = [*domain, *others, sp.Eq(sp.Mul(*condition.factors), 0, evaluate=False)]
        boundary = Boundary.AUXILIARY
        for way in sorted(ways, key=lambda way: way is not condition.boundary) if condition.boundary in ways else ():
            is_met = _is_possible([*edge, *ways[way]], [*domain, *others], condition, prover)
            if is_met is not False:
                boundary = way if is_met else Boundary.UNDETERMINED
                break
        named.append(replace(condition, boundary=boundary))
    return named


def _is_possible(claims: list[sp.Basic], others: list[sp.Basic], condition: Condition, prover: Prover) -> bool | None:
    is_long = condition.size > 12
    if not is_long and (answer := prover.is_possible(claims)) is not None:
        return answer
    if any(prover.is_possible([*fixed, *claims]) for fixed in _lines(condition, others, prover)):
        return True
    return prover.is_possible(claims) if is_long else None


def _lines(condition: Condition, others: list[sp.Basic], prover: Prover) -> Iterator[list[sp.Basic]]:
    """Lines along one parameter, on which the question is quick."""
    symbols = sorted(sp.Tuple(condition.relation, *others).free_symbols, key=str)
    numbers = [sp.Rational(word) for word in ["1/10", "-1/2", "1/3", "-1/5", "1/2", "-1/10", "1", "2"]]
    for attempt in range(len(numbers)):
        for free in symbols:
            fixed = [s for s in symbols if s != free]
            yield [sp.Eq(s, numbers[(attempt + k * (attempt // 2)) % len(numbers)]) for k, s in enumerate(fixed)]
