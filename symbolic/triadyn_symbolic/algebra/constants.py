"""Certified values and exact signs of constant expressions, through ball arithmetic."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from math import copysign, prod, ulp
from operator import methodcaller
from typing import Any

import flint
import mpmath
import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.errors import LimitError, shorten

_PRECISION_LOCK = threading.RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """FLINT keeps one precision for the whole process, so threads take turns and each puts it back."""
    with _PRECISION_LOCK, flint.ctx.workprec(bits):
        yield


def rational(number: sp.Rational) -> flint.fmpq:
    return flint.fmpq(int(number.p), int(number.q))


def from_rational(number: flint.fmpq) -> sp.Rational:
    return sp.Rational(int(number.p), int(number.q))


class Balls:
    """The functions that a tape needs, on FLINT's real balls."""

    abs = staticmethod(abs)
    power = staticmethod(pow)
    sign = methodcaller("sgn")
    maximum = staticmethod(flint.arb.max)
    minimum = staticmethod(flint.arb.min)

    def __getattr__(self, name: str) -> Callable[[Any], Any]:
        return getattr(flint.arb, name)  # type: ignore[no-any-return]

    @staticmethod
    def constant(expression: sp.Expr) -> flint.arb:
        return ball(expression)


def ball(constant: sp.Expr) -> flint.arb:
    """An enclosure of `constant` at the current precision; it is not finite where the constant is not real."""
    if constant.is_Rational:
        return flint.arb(rational(constant))
    if constant.is_Add or constant.is_Mul:
        return (sum if constant.is_Add else prod)(map(ball, constant.args))
    if constant.is_Pow:
        return ball(constant.base) ** (int(constant.exp) if constant.exp.is_Integer else ball(constant.exp))
    if constant is sp.pi or constant is sp.E:
        return flint.arb.pi() if constant is sp.pi else flint.arb.const_e()
    if isinstance(constant, sp.CRootOf) and constant.is_real:
        return _real_roots(constant.poly, flint.ctx.prec)[constant.index]
    if isinstance(constant, sp.Max | sp.Min):
        return reduce(Balls.maximum if isinstance(constant, sp.Max) else Balls.minimum, map(ball, constant.args))
    if isinstance(constant, sp.Heaviside):
        return (1 + ball(constant.args[0]).sgn()) / 2
    function = getattr(Balls(), constant.func.__name__.lower(), None) if constant.is_Function else None
    return function(ball(constant.args[0])) if function and len(constant.args) == 1 else flint.arb.nan()


@lru_cache(maxsize=64)
def _real_roots(polynomial: sp.Poly, _bits: int) -> list[flint.arb]:
    roots = flint.fmpz_poly([int(c) for c in reversed(polynomial.all_coeffs())]).complex_roots()
    return sorted((root.real for root, _ in roots if root.imag.is_zero()), key=flint.arb.mid)


def sign(constant: sp.Expr) -> int:
    """The exact sign. Zero is proved by algebra, never concluded from smallness."""
    if constant.is_Rational:
        return int(constant.p > 0) - int(constant.p < 0)
    for bits in (128, 1024, 16384):
        with precision(bits):
            enclosure = ball(constant)
            if enclosure > 0 or enclosure < 0:
                return 1 if enclosure > 0 else -1
        if bits == 128 and sp.expand(constant) == 0:
            return 0
    message = f"Cannot prove whether {shorten(constant)} is zero. Use rational values, or simplify it by hand."
    with limits.deadline(message):
        unknown = sp.Dummy()
        if constant.is_algebraic and sp.minimal_polynomial(constant, unknown) == unknown:
            return 0
        if sp.simplify(constant) == 0 or sp.simplify(constant.rewrite(sp.exp)) == 0:
            return 0
    raise LimitError(message)


def approximate(constant: sp.Expr) -> float:
    """The nearest float, to within one rounding."""
    if constant.is_Rational:
        try:
            return int(constant.p) / int(constant.q)
        except OverflowError:
            return float("inf") * sign(constant)
    return float(accurate(constant, 70))


def accurate(constant: sp.Expr, bits: int) -> flint.arb:
    """A ball with at least `bits` correct leading bits."""
    if not constant.is_Rational and sign(constant) == 0:
        return flint.arb(0)
    working = bits + 16
    while True:
        with precision(working):
            enclosure = ball(constant)
        if enclosure.rel_accuracy_bits() >= bits:
            return enclosure
        working *= 2


def as_float(number: flint.arb) -> float:
    """The nearest float, except that a number too small for floats keeps its sign."""
    return float(number) or (0.0 if number.is_zero() else copysign(ulp(0.0), 1 if number > 0 else -1))


def as_mpf(number: flint.arb) -> mpmath.mpf:
    mantissa, exponent = number.mid().man_exp()
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent)))
