"""The moments of a random matrix A. Its second ones are the map S ↦ E[A·S·Aᵀ], on the entries of S with i ≤ j."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, product

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import LimitError
from triadyn_symbolic.algebra.matrices import common_denominator
from triadyn_symbolic.algebra.ring import Polynomial, Ratio, Ring, bounded_product
from triadyn_symbolic.analysis.jacobian import TOO_SLOW, composed
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.cases import Cases
from triadyn_symbolic.model.distributions import Distribution
from triadyn_symbolic.model.noise import Noise
from triadyn_symbolic.model.parameters import Binding

Rows = Sequence[dict[int, sp.Expr]]
Ratios = list[dict[int, Ratio]]
LARGEST_STATE = 15


def pairs_of(size: int) -> list[tuple[int, int]]:
    return list(combinations_with_replacement(range(size), 2))


@dataclass(frozen=True)
class RandomMatrix:
    """`rows` are as a Jacobian's, for a state of `size`. The last `kept` are the matrix, with as many columns."""

    rows: Rows
    size: int
    kept: int
    noise: Noise

    def mean(self) -> list[dict[int, sp.Expr]]:
        return self._expected(lambda _, matrix, weight: ({j: e * weight for j, e in row.items()} for row in matrix))

    def second_moments(self) -> list[dict[int, sp.Expr]]:
        if self.kept > LARGEST_STATE:
            raise LimitError(
                f"The state has {self.kept} entries, and second moments are exact for {LARGEST_STATE}. Use a smaller "
                "model, or measure the almost-sure rate with sweep."
            )
        return self._expected(_squared)

    def _expected(
        self, weighted: Callable[[Ring, Ratios, Ratio], Iterable[dict[int, Ratio]]]
    ) -> list[dict[int, sp.Expr]]:
        entries = list({entry: 0 for row in self.rows for entry in row.values()})
        listed, by_moments = self.noise.split(entries)
        with limits.deadline(TOO_SLOW):
            outcomes = [(p, _sampled(entries, values)) for p, values in listed.outcomes()]
            parts = {part for p, values in outcomes for part in (p, *values.values())}
            ring = Ring({*parts, *by_moments.constants, *by_moments.symbols})
            totals: dict[int, dict[int, Ratio]] = {}
            for probability, values in outcomes:
                sampled = [{column: values[entry] for column, entry in row.items()} for row in self.rows]
                whole = composed(ring, sampled, self.size)[-self.kept :]
                matrix = [{j: entry for j, entry in row.items() if j < self.kept} for row in whole]
                for place, found in enumerate(weighted(ring, matrix, ring.ratio(probability))):
                    total = totals.setdefault(place, {})
                    for column, term in found.items():
                        total[column] = total[column] + term if column in total else term
            rows = list(totals.values())
            for part in by_moments.parts:
                mean = _Mean(ring, part)
                rows = [{column: mean(entry) for column, entry in row.items()} for row in rows]
            return [{j: ring.quotient(e) for j, e in sorted(row.items()) if not e.numerator.is_zero()} for row in rows]


def _sampled(entries: list[sp.Expr], values: Binding) -> Binding:
    """Gates are by far the commonest, and are quicker by hand."""

    def value(entry: sp.Expr) -> sp.Expr:
        if isinstance(entry, Cases) and entry.args[0] in values and all(case.is_Number for case in entry.args[1:]):
            test = values[entry.args[0]]
            return entry.args[1 if test > 0 else 2] if test.is_Number else substitute(entry, values)
        return substitute(entry, values)

    return {entry: value(entry) for entry in entries}


def _squared(ring: Ring, matrix: Ratios, weight: Ratio) -> Iterator[dict[int, Ratio]]:
    places = {pair: place for place, pair in enumerate(pairs_of(len(matrix)))}
    scale = common_denominator([ring.zero, *(entry for row in matrix for entry in row.values())])
    plain = [{j: entry.numerator * (scale / entry.denominator) for j, entry in row.items()} for row in matrix]
    factor = Ratio.of(weight.numerator, scale * scale * weight.denominator)
    for first, second in places:
        sums: dict[int, Polynomial] = {}
        for (j, left), (k, right) in product(plain[first].items(), plain[second].items()):
            place = places[(j, k) if j < k else (k, j)]
            sums[place] = sums.get(place, 0) + bounded_product(left, right)
        yield {place: Ratio.of(total * factor.numerator, factor.denominator) for place, total in sums.items()}


class _Mean:
    """Over one distribution, whose quantities are in no denominator."""

    def __init__(self, ring: Ring, part: Distribution) -> None:
        self._ring = ring
        self._symbols = part.symbols
        self._moment = cache(lambda powers: part.moment(powers, ring.ratio))

    def __call__(self, ratio: Ratio) -> Ratio:
        terms: list[tuple[tuple[int, ...], Polynomial]] = [((), ratio.numerator)]
        for symbol in self._symbols:
            terms = [
                ((*powers, power), coefficient)
                for powers, whole in terms
                for power, coefficient in enumerate(self._ring.coefficients(whole, symbol))
                if not coefficient.is_zero()
            ]
        means = (self._moment(powers) * Ratio.of(coefficient, ratio.denominator) for powers, coefficient in terms)
        return sum(means, self._ring.zero)
