"""Derivatives of real functions, and the conditions under which they exist."""

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import Literal, NamedTuple

import sympy as sp

from triadyn_symbolic.typed.building import KINKED, real_twins


class Guard(NamedTuple):
    """A condition without which an expression is undefined or not smooth."""

    expression: sp.Expr
    needs: Literal["nonzero", "positive", "nonnegative"]
    problem: str

    @property
    def relation(self) -> sp.Basic:
        return {"nonzero": sp.Ne, "positive": sp.Gt, "nonnegative": sp.Ge}[self.needs](self.expression, 0)

    def allows(self, sign: int) -> bool:
        return {"nonzero": sign != 0, "positive": sign > 0, "nonnegative": sign >= 0}[self.needs]


def derivative(expression: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The derivative away from any kink."""
    if symbol not in expression.free_symbols:
        return sp.S.Zero
    if expression == symbol:
        return sp.S.One
    # Sums and products by hand: `diff` spends most of its time on argument handling and assumptions.
    if expression.is_Add:
        return sp.Add(*(derivative(term, symbol) for term in expression.args))
    if expression.is_Mul:
        factors = expression.args
        slopes = [derivative(factor, symbol) for factor in factors]
        return sp.Add(*(sp.Mul(*factors[:i], slope, *factors[i + 1 :]) for i, slope in enumerate(slopes) if slope != 0))
    if isinstance(expression, sp.sign | sp.Heaviside):
        return sp.S.Zero
    if isinstance(expression, sp.Abs):
        return sp.sign(expression.args[0]) * derivative(expression.args[0], symbol)
    if expression.is_Pow and symbol not in expression.exp.free_symbols:
        base, exponent = expression.args
        return exponent * base ** (exponent - 1) * derivative(base, symbol)
    if expression.is_Pow:
        return expression * derivative(expression.exp * sp.log(expression.base), symbol)
    return sp.Add(*(expression.fdiff(i + 1) * derivative(part, symbol) for i, part in enumerate(expression.args)))


def guards(expression: sp.Expr, variables: Collection[sp.Symbol] = ()) -> Iterator[Guard]:
    """What must hold for `expression` to be real, and smooth in `variables`. Inner parts come first."""
    if isinstance(expression, sp.CRootOf):
        return
    for part in expression.args:
        yield from guards(part, variables)
    if expression.is_Pow:
        base, exponent = expression.args
        if exponent.is_integer:
            if exponent.is_negative:
                yield Guard(base, "nonzero", "a division by zero")
        elif not base.free_symbols.isdisjoint(variables):
            yield Guard(base, "positive", "a kink or a root of a negative number")
        else:
            yield Guard(
                base, "nonnegative" if exponent.is_positive else "positive", "a root that is not real or finite"
            )
    elif isinstance(expression, sp.log):
        yield Guard(expression.args[0], "positive", "a logarithm of a number that is not positive")
    elif isinstance(expression, sp.tan):
        yield Guard(sp.cos(expression.args[0]), "nonzero", "a pole of the tangent")
    elif isinstance(expression, KINKED) and not expression.free_symbols.isdisjoint(variables):
        if isinstance(expression, sp.Max | sp.Min):
            for first, second in combinations(expression.args, 2):
                # Only a tie for the lead is a kink.
                lead = expression - first if len(expression.args) > 2 else sp.S.Zero
                yield Guard((first - second) ** 2 + lead**2 if lead != 0 else first - second, "nonzero", "a kink")
        else:
            yield Guard(expression.args[0], "nonzero", "a kink")


def known_sign(expression: sp.Expr, positive: Collection[sp.Symbol] = ()) -> int | None:
    """+1 or −1 where the form of `expression` shows its sign for all real values, else None."""
    twins = real_twins(expression) | {symbol: sp.Dummy(positive=True) for symbol in positive}
    real = expression.xreplace(twins)
    return 1 if real.is_positive else -1 if real.is_negative else None
