"""The radius kernel: from a cell's number to its certified margin."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, groupby
from math import inf, nan
from typing import Any

from triadyn_symbolic.algebra.tape import Tape

from triadyn_numeric.lanes.base import Carry, Lanes, Memory, Value
from triadyn_numeric.maps.arithmetic import BoundedArithmetic, Double, Single
from triadyn_numeric.maps.enclosure import Factor, RootFinder

UNDEFINED_MARGIN = inf
Monomials = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class RadiusKernel:
    """Holds only the form of the polynomials. Their numbers arrive in a table, so new values need no compiling.

    The polynomials' variables are the axes, then irrational constants, then the first outputs of `tape`.
    """

    axes: int
    irrationals: int
    factors: tuple[tuple[Monomials, ...], ...]
    mirrored: tuple[bool, ...]
    tape: Tape
    """From the axes to the functions of them that the polynomials use, and then to the guards."""
    guards_need_sign: tuple[bool, ...]
    safe_size: float
    """Variables within this factor of 1, or zero, cannot make a monomial overflow or underflow."""
    precise: bool = False
    estimates: bool = False
    """Whether a margin that cannot be certified is still given, as a search needs."""
    width: int = 8

    def __call__(self, lanes: Lanes, memories: Sequence[Memory]) -> None:
        """`layout` is the number of visits, an offset to `cells`, 1 to start each cell afresh, and each axis's
        stride and length."""
        layout, cells, places, margins, *tables = memories
        numbers = (Double if self.precise else Single)(lanes)
        constants, *axis_tables = (tables[i : i + numbers.parts] for i in range(0, len(tables), numbers.parts))

        def visit(carry: Carry) -> tuple[Carry, Value]:
            position, roots, earlier = carry[0], carry[1 : 1 + parts], carry[1 + parts :]
            cell, axes = lanes.load(cells, position) + lanes.uniform(layout, 1), []
            for axis, table_parts in enumerate(axis_tables):
                stride, length = lanes.uniform(layout, 3 + 2 * axis), lanes.uniform(layout, 4 + 2 * axis)
                passed = lanes.floor(cell / stride)
                index = passed - length * lanes.floor(passed / length)
                axes.append(numbers.join([lanes.gather(part, index) for part in table_parts]))
            table = (numbers.join([lanes.uniform(part, index) for part in constants]) for index in count())
            factors, is_defined, is_undefined = self._factors(lanes, numbers, axes, table)
            is_afresh = lanes.uniform(layout, 2) > 0 if self.precise else None
            margin, found = RootFinder(lanes, numbers, factors, is_afresh).margin(roots, earlier, self.estimates)
            margin = lanes.where(is_undefined, UNDEFINED_MARGIN, lanes.where(is_defined, margin, nan))
            lanes.scatter(margins, lanes.load(places, position), margin)
            position = position + lanes.width
            return [position, *found, *roots], position < lanes.uniform(layout, 0)

        parts = 2 * numbers.parts * sum(len(factor) - 1 for factor in self.factors)
        lanes.loop(visit, [lanes.lane, *[lanes.full(nan)] * 2 * parts])

    def _factors(
        self, lanes: Lanes, numbers: Single, axes: list[Any], table: Iterator[Any]
    ) -> tuple[list[Factor], Value, Value]:
        """The factors in these cells, where the guards surely hold, and where one surely fails."""
        variables = [*axes, *(next(table) for _ in range(self.irrationals))]
        bounded = BoundedArithmetic(lanes, [numbers.lead(next(table)) for _ in self.tape.constants])
        outputs = self.tape.bind(bounded)([bounded.rounded(numbers.lead(axis)) for axis in axes])
        split = len(outputs) - len(self.guards_need_sign)
        functions, guards = outputs[:split], outputs[split:]
        variables += [numbers.lift(function.value) for function in functions]
        sizes = [lanes.abs(numbers.lead(variable)) for variable in variables]
        is_defined, is_undefined, inherited = lanes.full(0) < 1, lanes.full(0) > 1, lanes.full(0)
        for size in sizes:
            is_defined = is_defined & (size < self.safe_size) & ((size > 1 / self.safe_size) | (size <= 0))
        for function in functions:
            inherited = inherited + function.error / lanes.abs(function.value)
        is_defined = is_defined & (inherited < 1e-6)
        for guard, needs_sign in zip(guards, self.guards_need_sign):
            is_defined = is_defined & ((guard.value if needs_sign else lanes.abs(guard.value)) > guard.error)
            if needs_sign:
                is_undefined = is_undefined | (guard.value < -guard.error)

        factors = []
        for factor, is_mirrored in zip(self.factors, self.mirrored):
            terms = [[(monomial, next(table)) for monomial in monomials] for monomials in factor]
            positive = [[(monomial, lanes.abs(numbers.lead(c))) for monomial, c in row] for row in terms]
            degree = max(sum(monomial) for monomials in factor for monomial in monomials)
            # Each power costs the rounding of its variable, of a product and of a sum.
            error = 1.01 * ((3 * degree + len(variables) + 2) * numbers.rounding + degree * inherited)
            coefficients = [
                _horner(row, variables, numbers.muladd) if row else numbers.lift(lanes.full(0)) for row in terms
            ]
            bounds = [_horner(row, sizes, lanes.muladd) if row else lanes.full(0) for row in positive]
            factors.append(Factor(coefficients, bounds, error, is_mirrored))
        return factors, is_defined, is_undefined


def _horner(terms: list[tuple[tuple[int, ...], Any]], variables: list[Any], muladd: Callable[..., Any]) -> Any:
    """The sum of `terms`, which are sorted with the highest powers first."""
    if not variables:
        return terms[0][1]
    variable, total, power = variables[0], None, 0
    for next_power, group in groupby(terms, key=lambda term: term[0][0]):
        inner = _horner([(monomial[1:], coefficient) for monomial, coefficient in group], variables[1:], muladd)
        for _ in range(power - next_power - 1):
            total = total * variable
        total, power = inner if total is None else muladd(total, variable, inner), next_power
    for _ in range(power):
        total = total * variable
    return total
