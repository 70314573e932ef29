"""Number types for kernels: plain floats, pairs of floats with twice the digits, and floats with an error bound."""

from dataclasses import dataclass
from math import inf
from typing import Any

from triadyn_numeric.lanes.base import Lanes, Value

ROUNDING = 2.0**-53


class Single:
    """float64, behind the same names as `Double`."""

    parts = 1
    rounding = ROUNDING

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes

    def join(self, parts: list[Value]) -> Value:
        return parts[0]

    def split(self, number: Value) -> list[Value]:
        return [number]

    def lift(self, value: Value) -> Value:
        return self.join([value, self.lanes.full(0)])

    def lead(self, number: Value) -> Value:
        return self.split(number)[0]

    def muladd(self, a: Value, b: Value, c: Value) -> Value:
        return self.lanes.muladd(a, b, c)

    def gap(self, a: Value, b: Value) -> Value:
        """a − b as a float."""
        return a - b

    def polynomial(self, coefficients: list[Value], x: Value, y: Value) -> tuple[Value, Value]:
        """Its real and imaginary parts at x + iy. The coefficients are real, and at least two."""
        *lower, next_highest, highest = coefficients
        real = self.muladd(highest, x, next_highest)
        imaginary = highest * y
        for coefficient in reversed(lower):
            real, imaginary = (
                self.muladd(real, x, self.muladd(-imaginary, y, coefficient)),
                self.muladd(real, y, imaginary * x),
            )
        return real, imaginary

    @staticmethod
    def roundings_of_term(power: int) -> int:
        """In `polynomial`."""
        return 4 * power + 2


class Double(Single):
    """The unevaluated sum of two floats.

    A sum errs by `rounding` times its operands, a product by that times itself.
    """

    parts = 2
    rounding = 2.0**-102

    def join(self, parts: list[Value]) -> Value:
        return Pair(self.lanes, *parts)

    def split(self, number: Value) -> list[Value]:
        return [number.high, number.low]

    def muladd(self, a: Value, b: Value, c: Value) -> Value:
        lanes = self.lanes
        product = a.high * b.high
        error = lanes.product_error(a.high, b.high, product)
        total, lost = _two_sum(product, c.high)
        low = lanes.muladd(a.high, b.low, lanes.muladd(a.low, b.high, error)) + (lost + c.low)
        high = total + low
        return Pair(lanes, high, low - (high - total))

    def gap(self, a: Value, b: Value) -> Value:
        return (a.high - b.high) + (a.low - b.low)

    def polynomial(self, coefficients: list[Value], x: Value, y: Value) -> tuple[Value, Value]:
        """From its remainder by the real quadratic with that root, which is half the work."""
        twice = Pair(self.lanes, 2 * x.high, 2 * x.low)
        square = -self.muladd(x, x, y * y)
        last = coefficients[-1]
        rest = coefficients[-2]
        for coefficient in reversed(coefficients[:-2]):
            last, rest = self.muladd(twice, last, rest), self.muladd(square, last, coefficient)
        return self.muladd(last, x, rest), last * y

    @staticmethod
    def roundings_of_term(power: int) -> int:
        return 5 * power**2 + 4


@dataclass(slots=True)
class Pair:
    lanes: Lanes
    high: Value
    low: Value

    def __add__(self, other: "Pair") -> "Pair":
        total, error = _two_sum(self.high, other.high)
        return Pair(self.lanes, *_two_sum(total, error + (self.low + other.low)))

    def __neg__(self) -> "Pair":
        return Pair(self.lanes, -self.high, -self.low)

    def __sub__(self, other: "Pair") -> "Pair":
        return self + -other

    def __mul__(self, other: "Pair") -> "Pair":
        lanes = self.lanes
        product = self.high * other.high
        error = lanes.product_error(self.high, other.high, product)
        error = lanes.muladd(self.high, other.low, lanes.muladd(self.low, other.high, error))
        high = product + error
        return Pair(lanes, high, error - (high - product))


def _two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    total = a + b
    taken = total - a
    return total, (a - (total - taken)) + (b - taken)


@dataclass(slots=True)
class Bounded:
    """The true value is within `error` of `value`. Either may be NaN, which fails every comparison."""

    value: Value
    error: Value


class BoundedArithmetic:
    """A tape's operations on `Bounded` numbers. Constants are taken from `table` in turn."""

    def __init__(self, lanes: Lanes, table: list[Value]) -> None:
        self.lanes: Any = lanes
        self.table = iter(table)

    def rounded(self, value: Value, error: Value = 0.0, roundings: int = 1) -> Bounded:
        return Bounded(value, error * 1.001 + self.lanes.abs(value) * (1.01 * roundings * ROUNDING) + 1e-300)

    def constant(self, _: object) -> Bounded:
        return self.rounded(next(self.table))

    def add(self, a: Bounded, b: Bounded) -> Bounded:
        return self.rounded(a.value + b.value, a.error + b.error)

    def negate(self, a: Bounded) -> Bounded:
        return Bounded(-a.value, a.error)

    def subtract(self, a: Bounded, b: Bounded) -> Bounded:
        return self.add(a, self.negate(b))

    def multiply(self, a: Bounded, b: Bounded) -> Bounded:
        size = self.lanes.abs
        return self.rounded(a.value * b.value, a.error * (size(b.value) + b.error) + b.error * size(a.value))

    def muladd(self, a: Bounded, b: Bounded, c: Bounded) -> Bounded:
        return self.add(self.multiply(a, b), c)

    def _clearance(self, value: Value, error: Value) -> Value:
        """A lower bound on a number that must be positive, or zero if it may not be."""
        return self.lanes.where(value > 2 * error, value - error, 0.0)

    def divide(self, a: Bounded, b: Bounded) -> Bounded:
        quotient = a.value / b.value
        size = self.lanes.abs
        return self.rounded(quotient, (a.error + size(quotient) * b.error) / self._clearance(size(b.value), b.error))

    def sqrt(self, a: Bounded) -> Bounded:
        return self.rounded(self.lanes.sqrt(a.value), a.error / self.lanes.sqrt(self._clearance(a.value, a.error)))

    def log(self, a: Bounded) -> Bounded:
        return self.rounded(self.lanes.log(a.value), a.error / self._clearance(a.value, a.error), 16)

    def _growing(self, value: Value, slope: Value, a: Bounded) -> Bounded:
        return self.rounded(value, self.lanes.where(a.error < 0.5, 2 * a.error * slope, inf), 16)

    def exp(self, a: Bounded) -> Bounded:
        value = self.lanes.exp(a.value)
        return self._growing(value, value, a)

    def sinh(self, a: Bounded) -> Bounded:
        return self._growing(self.lanes.sinh(a.value), self.lanes.cosh(a.value), a)

    def cosh(self, a: Bounded) -> Bounded:
        return self._growing(self.lanes.cosh(a.value), self.lanes.cosh(a.value), a)

    def power(self, a: Bounded, b: Bounded) -> Bounded:
        return self.exp(self.multiply(self.log(a), b))

    def sin(self, a: Bounded) -> Bounded:
        return self.rounded(self.lanes.sin(a.value), self.rounded(a.value, a.error, 4).error, 16)

    def cos(self, a: Bounded) -> Bounded:
        return self.rounded(self.lanes.cos(a.value), self.rounded(a.value, a.error, 4).error, 16)

    def tan(self, a: Bounded) -> Bounded:
        return self.divide(self.sin(a), self.cos(a))

    def tanh(self, a: Bounded) -> Bounded:
        return self.rounded(self.lanes.tanh(a.value), a.error, 16)

    def atan(self, a: Bounded) -> Bounded:
        return self.rounded(self.lanes.atan(a.value), a.error, 16)

    def asinh(self, a: Bounded) -> Bounded:
        return self.rounded(self.lanes.asinh(a.value), a.error, 16)

    def _inside(self, value: Value, room: Value, a: Bounded) -> Bounded:
        """For a function whose slope is at most 1/room, or 1/√room, at the distance `room` from its domain's edge."""
        room = self._clearance(room, a.error + 2 * ROUNDING)
        return self.rounded(value, a.error / self.lanes.minimum(room, self.lanes.sqrt(room)), 16)

    def asin(self, a: Bounded) -> Bounded:
        return self._inside(self.lanes.asin(a.value), 1 - self.lanes.abs(a.value), a)

    def acos(self, a: Bounded) -> Bounded:
        return self._inside(self.lanes.acos(a.value), 1 - self.lanes.abs(a.value), a)

    def atanh(self, a: Bounded) -> Bounded:
        return self._inside(self.lanes.atanh(a.value), 1 - self.lanes.abs(a.value), a)

    def acosh(self, a: Bounded) -> Bounded:
        return self._inside(self.lanes.acosh(a.value), a.value - 1, a)

    def frac(self, a: Bounded) -> Bounded:
        part = self.rounded(self.lanes.frac(a.value), a.error)
        is_clear = (part.value > part.error) & (1 - part.value > part.error)
        return Bounded(part.value, self.lanes.where(is_clear, part.error, inf))

    def cases(self, test: Bounded, then: Bounded, otherwise: Bounded) -> Bounded:
        where = self.lanes.where
        is_positive = test.value > 0
        error = where(self.lanes.abs(test.value) > test.error, where(is_positive, then.error, otherwise.error), inf)
        return Bounded(where(is_positive, then.value, otherwise.value), error)

    def abs(self, a: Bounded) -> Bounded:
        return Bounded(self.lanes.abs(a.value), a.error)

    def sign(self, a: Bounded) -> Bounded:
        return Bounded(self.lanes.sign(a.value), self.lanes.where(self.lanes.abs(a.value) > a.error, 0.0, inf))

    def maximum(self, a: Bounded, b: Bounded) -> Bounded:
        return Bounded(self.lanes.maximum(a.value, b.value), a.error + b.error)

    def minimum(self, a: Bounded, b: Bounded) -> Bounded:
        return Bounded(self.lanes.minimum(a.value, b.value), a.error + b.error)
