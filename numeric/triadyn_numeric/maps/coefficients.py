"""A factor's coefficients in each cell, with bounds on their errors. docs/error-bounds.md derives those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import groupby
from math import inf
from operator import and_, mul

from triadyn_numeric.lanes.base import Buffer, Carry, Value
from triadyn_numeric.maps.arithmetic import ROUNDING, Bounded, Single
from triadyn_numeric.maps.centres import Pattern
from triadyn_numeric.maps.tables import SAFE_EXPONENT

_UNDERFLOW = 1e-170
"""What a product with a tiny function may lose, once it is multiplied by the largest safe monomial."""
_MOST_UNROLLED = 120
_LOW_TOTAL_DEGREE = 10
Monomial = tuple[int, ...]
_Terms = list[tuple[Monomial, Value]]


@dataclass(frozen=True)
class Rows:
    """Some polynomials without their numbers, which arrive in a table."""

    monomials: tuple[tuple[Monomial, ...], ...]
    """Each one's, the highest first."""

    @property
    def degree(self) -> int:
        return max((sum(monomial) for row in self.monomials for monomial in row), default=0)

    @property
    def terms(self) -> int:
        return sum(map(len, self.monomials))

    @cached_property
    def shelved(self) -> dict[Monomial, int]:
        """Long ones are summed in loops, which compile quickly. This numbers their monomials."""
        distinct = (
            sorted({monomial for row in self.monomials for monomial in row}) if self.terms > _MOST_UNROLLED else ()
        )
        return {monomial: place for place, monomial in enumerate(distinct)}

    @property
    def places(self) -> list[int]:
        """Those of the terms' monomials. In the table they follow the numbers."""
        return [self.shelved[monomial] for row in self.monomials for monomial in row] if self.shelved else []


@dataclass(frozen=True)
class FactorForm:
    rows: Rows
    """Its coefficients in Newton's form."""
    is_mirrored: bool
    """Whether 1/λ is a root whenever λ is."""
    pattern: Pattern
    offset: Rows
    """With two centres, 1 minus the second."""

    @property
    def degree(self) -> int:
        return len(self.rows.monomials) - 1


@dataclass(frozen=True)
class CellPolynomial:
    form: FactorForm
    coefficients: list[Value]
    """Lowest power first."""
    sizes: list[Value]
    """Each coefficient evaluated with every sign made positive."""
    errors: list[Value]
    """How far each may be from the truth, with what evaluating the polynomial adds to that."""
    offset: Bounded | None
    """With two centres, 1 minus the second."""

    @property
    def degree(self) -> int:
        return self.form.degree


class Coefficients:
    """The variables are the `exact` ones, and then the functions. Each call takes the table's next numbers."""

    def __init__(
        self, numbers: Single, table: Sequence[Buffer], first: int, exact: list[Value], functions: list[Bounded]
    ) -> None:
        self.lanes = lanes = numbers.lanes
        self.numbers = numbers
        self.table = table
        self.first = first
        self.exact = len(exact)
        self.variables = [*exact, *(numbers.lift(function.value) for function in functions)]
        self.sizes = [lanes.abs(numbers.lead(variable)) for variable in self.variables]
        self.largest = [*self.sizes[: len(exact)], *(lanes.abs(f.value) + f.error for f in functions)]

    def are_in_range(self, forms: Sequence[FactorForm]) -> Value:
        """Whether no monomial can overflow or underflow."""
        lanes = self.lanes
        every = [rows for form in forms for rows in (form.rows, form.offset)]
        degree = max([1, *(rows.degree for rows in every)])
        smallest = [lanes.where(size <= 0, 1.0, size) for size in self.largest[: self.exact]]
        safe_size = 10.0 ** (SAFE_EXPONENT / degree)
        tests = [*(size < safe_size for size in self.largest), *(size > 1 / safe_size for size in smallest)]
        is_safe = reduce(and_, tests, lanes.full(0) < 1)
        if degree <= _LOW_TOTAL_DEGREE:
            return is_safe
        # A small step has a small share of a high degree.
        highest = tuple(map(max, zip(*(monomial for rows in every for row in rows.monomials for monomial in row))))
        most, least = (
            reduce(mul, (bound(size, 1.0) for size, power in zip(sizes, highest) for _ in range(power)), lanes.full(1))
            for bound, sizes in ((lanes.maximum, self.largest), (lanes.minimum, smallest))
        )
        is_finite = sum(self.largest, lanes.full(0)) < inf
        return is_safe | (is_finite & (most < 10.0**SAFE_EXPONENT) & (least > 10.0**-SAFE_EXPONENT))

    def of(self, form: FactorForm) -> CellPolynomial:
        per_term = self.numbers.roundings_of_term
        if form.pattern is not Pattern.BOTH:
            shifts = form.pattern is Pattern.ZERO
            return CellPolynomial(form, *self._evaluated(form.rows, lambda k: per_term(k) + k * shifts), None)
        coefficients = self._evaluated(form.rows, lambda k: per_term(k // 2) + 5 * (k // 2) + 4)
        (offset,), _, (error,) = self._evaluated(form.offset, lambda _: 0)
        return CellPolynomial(form, *coefficients, Bounded(offset, error))

    def _evaluated(self, rows: Rows, in_use: Callable[[int], int]) -> tuple[Carry, Carry, Carry]:
        """`in_use` gives the further roundings that each will suffer."""
        sums = self._in_loops(rows, self.first) if rows.shelved else self._unrolled(rows, self.first)
        self.first += rows.terms + len(rows.places)
        # Each power costs the rounding of its variable, of a product and of a sum.
        roundings = 3 * rows.degree + len(self.variables) + 2
        errors = []
        for power, (monomials, (_, size, inexact)) in enumerate(zip(rows.monomials, sums)):
            own = roundings + len(monomials) * bool(rows.shelved)
            errors.append(size * (1.01 * (own + in_use(power)) * self.numbers.rounding))
            if inexact:
                # With all signs positive, the functions' errors change a sum by no less than they really do.
                least, most = inexact
                errors[-1] = errors[-1] + self.lanes.muladd(most, 1 + 2.1 * own * ROUNDING, -least) + _UNDERFLOW
        return [own[0] for own in sums], [own[1] for own in sums], errors

    def _unrolled(self, rows: Rows, first: int) -> list[tuple[Value, Value, Carry]]:
        """Each coefficient, its size, and the size of its terms with functions, without and with their errors."""
        lanes = self.lanes
        numbers = self.numbers

        def summed(terms: _Terms, sizes: list[Value]) -> Value:
            return _horner(terms, sizes, lanes.muladd) if terms else lanes.full(0)

        found = []
        for monomials in rows.monomials:
            row = [
                (m, numbers.join([lanes.uniform(part, k) for part in self.table]))
                for k, m in enumerate(monomials, first)
            ]
            first += len(row)
            positive = [(monomial, lanes.abs(numbers.lead(c))) for monomial, c in row]
            inexact = [term for term in positive if any(term[0][self.exact :])]
            size = summed([term for term in positive if not any(term[0][self.exact :])], self.sizes)
            ends = [summed(inexact, self.sizes), summed(inexact, self.largest)] if inexact else []
            value = _horner(row, self.variables, numbers.muladd) if row else numbers.lift(lanes.full(0))
            found.append((value, size + ends[1] if ends else size, ends))
        return found

    def _in_loops(self, rows: Rows, first: int) -> list[tuple[Value, Value, Carry]]:
        lanes = self.lanes
        numbers = self.numbers
        zero = lanes.full(0)
        has_functions = any(any(monomial[self.exact :]) for monomial in rows.shelved)
        products = _monomials(rows, self.variables, numbers.lift(lanes.full(1)))
        shelves = [lanes.shelf(list(parts)) for parts in zip(*map(numbers.split, products))]
        largest = lanes.shelf(_monomials(rows, self.largest, lanes.full(1))) if has_functions else None

        def add(carry: Carry) -> Carry:
            position, least, most, *total = carry
            number = numbers.join([lanes.broadcast(part, position) for part in self.table])
            place = lanes.broadcast(self.table[0], position + rows.terms)
            monomial = numbers.join([lanes.take(shelf, place) for shelf in shelves])
            weight = lanes.abs(numbers.lead(number))
            least = lanes.muladd(weight, lanes.abs(numbers.lead(monomial)), least)
            most = lanes.muladd(weight, lanes.take(largest, place), most) if has_functions else most
            return [position + 1, least, most, *numbers.split(numbers.muladd(number, monomial, numbers.join(total)))]

        found = []
        position = lanes.full(first)
        for row in rows.monomials:
            position, least, most, *total = lanes.repeat(
                lanes.full(len(row)), add, [position, *[zero] * (2 + numbers.parts)]
            )
            found.append(
                (numbers.join(total), most, [least, most]) if has_functions else (numbers.join(total), least, [])
            )
        return found


def _monomials(rows: Rows, variables: list[Value], one: Value) -> list[Value]:
    @cache
    def product(monomial: Monomial) -> Value:
        place = max((place for place, power in enumerate(monomial) if power), default=None)
        if place is None:
            return one
        return product((*monomial[:place], monomial[place] - 1, *monomial[place + 1 :])) * variables[place]

    return list(map(product, rows.shelved))


def _horner(terms: _Terms, variables: list[Value], muladd: Callable[..., Value]) -> Value:
    """The sum of `terms`, which are sorted with the highest powers first."""
    if not variables:
        return terms[0][1]
    variable = variables[0]
    total = None
    power = 0
    for next_power, group in groupby(terms, key=lambda term: term[0][0]):
        inner = _horner([(monomial[1:], coefficient) for monomial, coefficient in group], variables[1:], muladd)
        for _ in range(power - next_power - 1):
            total = total * variable
        total = inner if total is None else muladd(total, variable, inner)
        power = next_power
    for _ in range(power):
        total = total * variable
    return total
