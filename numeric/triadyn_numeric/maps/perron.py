"""Finds and certifies the radius of second moments, which is the largest real root of their polynomials in μ = λ − 1.

No root has a larger real part, so Newton's method falls to it steadily from the right. It is below u if every p(u + s)
has positive coefficients, and above l if some p(l) is negative.
"""

from functools import reduce
from itertools import accumulate
from math import nan
from operator import and_, or_

from triadyn_numeric.lanes.base import Carry, Lanes, Value
from triadyn_numeric.maps.arithmetic import ROUNDING, Single
from triadyn_numeric.maps.coefficients import CellPolynomial
from triadyn_numeric.maps.enclosure import MARGIN_TOLERANCE, RADIUS_TOLERANCE, margin_per_round

_WARM_STEPS = 6
_COLD_STEPS = 2000


class PerronFinder:
    def __init__(self, lanes: Lanes, numbers: Single, factors: list[CellPolynomial], rounds: int) -> None:
        self.lanes = lanes
        self.numbers = numbers
        self.factors = factors
        self.rounds = rounds
        self.signs = [lanes.where(numbers.lead(factor.coefficients[-1]) < 0, -1.0, 1.0) for factor in factors]

    def margin(self, previous: Carry, earlier: Carry, estimates: bool) -> tuple[Value, Carry]:
        """As that of a `RootFinder`."""
        lanes = self.lanes
        if not self.factors:
            return lanes.full(1), previous
        is_at_one = self._is_at_one()
        bound = self._bound()

        def attempt(carry: Carry) -> tuple[Carry, Value]:
            most, certified, guess = carry
            root = lanes.where(certified > 0, guess, self._by_newton(guess, most, (certified > 0) | is_at_one))
            is_done = (certified > 0) | is_at_one | self._is_enclosed(root)
            again = ~is_done & (most < _COLD_STEPS)
            return [lanes.full(_COLD_STEPS), lanes.where(is_done, 1.0, 0.0), lanes.where(again, bound, root)], again

        guess = 2 * previous[0] - earlier[0]
        guess = lanes.where(lanes.abs(guess) < 1e100, guess, previous[0])
        _, certified, root = lanes.loop(attempt, [lanes.full(_WARM_STEPS), lanes.full(0), guess])
        root = lanes.where(is_at_one, 0.0, root)
        excess = lanes.where(certified > 0, root, root + self._uncertainty(root) if estimates else nan)
        return margin_per_round(lanes, excess, self.rounds), [root]

    def _bound(self) -> Value:
        """A place that is nearly always to the right of the roots. Where it is not, nothing is certified."""
        lanes = self.lanes
        largest = lanes.full(0)
        for factor in self.factors:
            scale = 1 / lanes.abs(self.numbers.lead(factor.coefficients[-1]))
            for gap, coefficient in enumerate(factor.coefficients[-2::-1][:2], 1):
                size = lanes.abs(self.numbers.lead(coefficient)) * scale
                largest = lanes.maximum(largest, size if gap == 1 else lanes.sqrt(2 * size))
        return 2 * largest + 1

    def _value_and_slope(self, factor: CellPolynomial, x: Value) -> tuple[Value, Value]:
        numbers = self.numbers
        point = numbers.lift(x)
        *lower, value = factor.coefficients
        slope = None
        for coefficient in reversed(lower):
            slope = value if slope is None else numbers.muladd(slope, point, value)
            value = numbers.muladd(value, point, coefficient)
        return numbers.lead(value), numbers.lead(slope)

    def _noise(self, factor: CellPolynomial, x: Value) -> Value:
        size = self.lanes.abs(x)
        return reduce(lambda total, term: self.lanes.muladd(total, size, term), reversed(factor.errors)) + 1e-280

    def _uncertainty(self, x: Value) -> Value:
        pairs = ((self._value_and_slope(factor, x), self._noise(factor, x)) for factor in self.factors)
        steps = (((self.lanes.abs(value) + noise) / self.lanes.abs(slope)) for (value, slope), noise in pairs)
        return reduce(self.lanes.minimum, steps)

    def _by_newton(self, start: Value, most: Value, is_done: Value) -> Value:
        """On the product of the factors. A lane that has arrived stays, so that it does not depend on the others."""
        lanes = self.lanes

        def step(carry: Carry) -> tuple[Carry, Value]:
            count, is_moving, x = carry
            value, slope = self._value_and_slope(self.factors[0], x)
            for factor in self.factors[1:]:
                own, own_slope = self._value_and_slope(factor, x)
                value, slope = value * own, lanes.muladd(slope, own, value * own_slope)
            change = lanes.where(is_moving > 0, value / slope, 0.0)
            # From the right, a step back is rounding noise.
            goes_on = (lanes.where(most > _WARM_STEPS, change, lanes.abs(change)) > self._reach(x)) & (count < most)
            return [count + 1, lanes.where(goes_on, 1.0, 0.0), x - change], goes_on

        return lanes.loop(step, [lanes.full(1), lanes.where(is_done, 0.0, 1.0), start])[2]

    def _reach(self, x: Value) -> Value:
        """How far from x the root may be."""
        lanes = self.lanes
        size = lanes.abs(1 + x)
        scale = lanes.sqrt(size) if self.rounds == 2 else lanes.minimum(size, lanes.sqrt(size))
        return lanes.maximum(
            lanes.minimum(RADIUS_TOLERANCE * scale, lanes.abs(x) * MARGIN_TOLERANCE / 2), lanes.abs(x) * (16 * ROUNDING)
        )

    def _is_enclosed(self, x: Value) -> Value:
        lanes = self.lanes
        numbers = self.numbers
        reach = self._reach(x)
        low = x - reach
        high = x + reach
        point = numbers.lift(high)
        size = lanes.abs(high)
        is_above = []
        is_below = [(lanes.abs(1 + x) > 1e-7) & (lanes.abs(x) < 1e100)]
        for factor, sign in zip(self.factors, self.signs):
            is_above.append(sign * self._value_and_slope(factor, low)[0] < -1.01 * self._noise(factor, low))
            coefficients = factor.coefficients[::-1]
            errors = factor.errors[::-1]
            while coefficients:
                *coefficients, value = accumulate(coefficients, lambda total, c: numbers.muladd(total, point, c))
                *errors, error = accumulate(errors, lambda total, e: lanes.muladd(total, size, e))
                is_below.append(sign * numbers.lead(value) > lanes.muladd(error, 1.01, 1e-280))
        return reduce(or_, is_above) & reduce(and_, is_below)

    def _is_at_one(self) -> Value:
        """A root is exactly 1, as for a step of 0, and no coefficient is negative."""
        has_it = reduce(or_, (factor.errors[0] <= 0 for factor in self.factors))
        for factor, sign in zip(self.factors, self.signs):
            has_it = has_it & (factor.errors[-1] > 0)
            for coefficient, error in zip(factor.coefficients, factor.errors):
                has_it = has_it & (sign * self.numbers.lead(coefficient) >= 1.01 * error)
        return has_it
