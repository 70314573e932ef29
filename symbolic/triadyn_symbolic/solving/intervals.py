"""Interval arithmetic on NumPy arrays, for a tape. Ends may be infinite, and every rounding goes outward.

A function is taken only where it is real, so the square root of [−1, 4] is [0, 2].
"""

from collections.abc import Callable
from math import inf, pi
from typing import NamedTuple

import numpy as np
import sympy as sp

from triadyn_core.arrays import Mask
from triadyn_symbolic.algebra.tape import Value
from triadyn_symbolic.expressions.constants import approximate

_ARITHMETIC = 2.0**-51
_LIBRARY = 2.0**-48
"""Bounds on the relative error of one operation, and of one of NumPy's functions."""
_TINY = 1e-300
_HUGE = 1e308


class Interval(NamedTuple):
    low: Value
    high: Value

    @property
    def has_zero(self) -> Value:
        return (self.low <= 0) & (self.high >= 0)

    @property
    def magnitude(self) -> Value:
        return np.maximum(np.abs(self.low), np.abs(self.high))


def outward(low: Value, high: Value, *, error: float = _ARITHMETIC) -> Interval:
    """A NaN, which only ∞ − ∞ and the like can give, becomes an infinite end. A zero stays."""
    low = np.minimum(low, _HUGE)
    high = np.maximum(high, -_HUGE)
    return Interval(np.fmax(low - np.abs(low) * error, -inf), np.fmin(high + np.abs(high) * error, inf))


def around(number: Value) -> Interval:
    """Of a float that is the rounding of an exact number."""
    return outward(number, number)


def _with_underflow(found: Interval, may_be_negative: Mask, may_be_positive: Mask) -> Interval:
    low = found.low - _TINY
    high = found.high + _TINY
    return Interval(
        np.where(may_be_negative, low, np.maximum(low, 0)), np.where(may_be_positive, high, np.minimum(high, 0))
    )


def _increasing(function: np.ufunc, low: float = -inf, high: float = inf) -> Callable[..., Interval]:
    """For a function on [low, high] that cannot underflow."""

    def apply(x: Interval) -> Interval:
        return outward(*(function(np.clip(end, low, high)) for end in x), error=_LIBRARY)

    return staticmethod(apply)


class Intervals:
    log = _increasing(np.log, 0)
    sqrt = _increasing(np.sqrt, 0)
    sinh = _increasing(np.sinh)
    asinh = _increasing(np.arcsinh)
    atan = _increasing(np.arctan)
    asin = _increasing(np.arcsin, -1, 1)
    atanh = _increasing(np.arctanh, -1, 1)
    acosh = _increasing(np.arccosh, 1)

    @staticmethod
    def constant(number: sp.Expr) -> Interval:
        value = np.float64(approximate(number))
        if number.is_Integer and abs(value) < 2**53:
            return Interval(value, value)
        return around(value) if abs(value) >= _TINY else Interval(value - _TINY, value + _TINY)

    @staticmethod
    def add(a: Interval, b: Interval) -> Interval:
        return outward(a.low + b.low, a.high + b.high)

    @staticmethod
    def negate(a: Interval) -> Interval:
        return Interval(-a.high, -a.low)

    @staticmethod
    def subtract(a: Interval, b: Interval) -> Interval:
        return outward(a.low - b.high, a.high - b.low)

    def multiply(self, a: Interval, b: Interval) -> Interval:
        if a is b:
            size = self.abs(a)
            found = outward(size.low * size.low, size.high * size.high)
            return Interval(found.low * (found.low > _TINY), found.high + _TINY)
        # The NaN of 0·∞ is rightly ignored, since the ends themselves are finite numbers or unreached.
        p = a.low * b.low
        q = a.low * b.high
        r = a.high * b.low
        s = a.high * b.high
        found = outward(np.fmin(np.fmin(p, q), np.fmin(r, s)), np.fmax(np.fmax(p, q), np.fmax(r, s)))
        (a_minus, a_plus) = (a.low < 0, a.high > 0)
        (b_minus, b_plus) = (b.low < 0, b.high > 0)
        return _with_underflow(found, (a_minus & b_plus) | (a_plus & b_minus), (a_plus & b_plus) | (a_minus & b_minus))

    def muladd(self, a: Interval, b: Interval, c: Interval) -> Interval:
        return self.add(self.multiply(a, b), c)

    def divide(self, a: Interval, b: Interval) -> Interval:
        low = np.where((b.low < 0) & (b.high >= 0) | (b.high == 0), -inf, 1 / b.high)
        high = np.where((b.low <= 0) & (b.high > 0) | (b.low == 0), inf, 1 / b.low)
        return self.multiply(a, outward(low, high, error=_LIBRARY))

    @staticmethod
    def abs(a: Interval) -> Interval:
        return Interval(np.maximum(np.maximum(a.low, -a.high), 0.0), a.magnitude)

    @staticmethod
    def sign(a: Interval) -> Interval:
        return Interval(np.sign(a.low), np.sign(a.high))

    @staticmethod
    def maximum(a: Interval, b: Interval) -> Interval:
        return Interval(*map(np.maximum, a, b))

    @staticmethod
    def minimum(a: Interval, b: Interval) -> Interval:
        return Interval(*map(np.minimum, a, b))

    @staticmethod
    def cases(test: Interval, then: Interval, otherwise: Interval) -> Interval:
        either = np.minimum(then.low, otherwise.low), np.maximum(then.high, otherwise.high)
        ends = zip(then, otherwise, either)
        return Interval(*(np.where(test.low > 0, a, np.where(test.high <= 0, b, both)) for a, b, both in ends))

    @staticmethod
    def frac(a: Interval) -> Interval:
        whole = np.floor(a.low)
        is_unbroken = np.floor(a.high) - whole == 0
        found = outward(a.low - whole, a.high - whole)
        return Interval(np.where(is_unbroken, found.low, 0.0), np.where(is_unbroken, found.high, 1.0))

    @staticmethod
    def exp(a: Interval) -> Interval:
        found = outward(np.exp(a.low), np.exp(a.high), error=_LIBRARY)
        return Interval(found.low * (found.low > _TINY), found.high + _TINY)

    @staticmethod
    def xlogx(a: Interval) -> Interval:
        """It is convex, with its least value −1/e at 1/e. Below 1e-290 it is within 1e-287 of 0."""
        ends = [end * np.log(end) for end in (np.maximum(end, 1e-290) for end in a)]
        low = np.where((a.low < 0.368) & (a.high > 0.367), -np.exp(-1), np.minimum(*ends))
        return outward(low - 1e-287, np.maximum(*ends) + 1e-287, error=2 * _LIBRARY)

    def power(self, base: Interval, exponent: Interval) -> Interval:
        return self.exp(self.multiply(self.log(base), exponent))

    @staticmethod
    def tanh(a: Interval) -> Interval:
        return Interval(*(np.clip(end, -1, 1) for end in outward(np.tanh(a.low), np.tanh(a.high), error=_LIBRARY)))

    def cosh(self, a: Interval) -> Interval:
        return outward(*map(np.cosh, self.abs(a)), error=_LIBRARY)

    def acos(self, a: Interval) -> Interval:
        return outward(*(np.arccos(np.clip(end, -1, 1)) for end in reversed(a)), error=_LIBRARY)

    @staticmethod
    def _wave(function: np.ufunc, a: Interval, peak: float) -> Interval:
        ends = function(a.low), function(a.high)
        found = outward(np.minimum(*ends), np.maximum(*ends), error=_LIBRARY)
        slack = 1e-14 * (1 + a.magnitude)

        def passes(phase: float) -> Value:
            return ~(np.floor((a.high + slack - phase) / (2 * pi)) - np.floor((a.low - slack - phase) / (2 * pi)) == 0)

        return Interval(np.where(passes(peak + pi), -1.0, found.low), np.where(passes(peak), 1.0, found.high))

    def sin(self, a: Interval) -> Interval:
        return self._wave(np.sin, a, pi / 2)

    def cos(self, a: Interval) -> Interval:
        return self._wave(np.cos, a, 0)

    def tan(self, a: Interval) -> Interval:
        return self.divide(self.sin(a), self.cos(a))
