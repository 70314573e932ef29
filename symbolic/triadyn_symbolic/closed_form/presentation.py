"""Writes sign conditions the way a person would: as bounds, and with names for what repeats."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import combinations, count

import sympy as sp
from sympy.polys.polyfuncs import symmetrize

from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.grouping import grouped
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.ring import Ring, factors_of, unspread
from triadyn_symbolic.closed_form.criterion import Boundary
from triadyn_symbolic.closed_form.simplify import Condition
from triadyn_symbolic.expressions.constants import sign
from triadyn_symbolic.expressions.formula import as_one_number
from triadyn_symbolic.solving.inverses import arguments_of

Definitions = dict[sp.Symbol, sp.Expr]
SignOf = Callable[[sp.Expr], int | None]
_INCREASING = (sp.exp, sp.log, sp.sinh, sp.tanh, sp.atan, sp.asinh, sp.atanh, sp.asin)
_WORTH_NAMING = 45
"""Lists of conditions with fewer operations than this are clearer without names."""


def _compact(polynomial: sp.Expr) -> sp.Expr:
    ring = Ring([polynomial])
    ratio = ring.ratio(polynomial)
    return grouped(ring, ratio.numerator) if ratio.denominator.is_one() else polynomial


def inverted(gap: sp.Expr) -> sp.Expr:
    """Of the same sign wherever it is real, and without an increasing function on the outside: r − e² for log r − 2."""
    number, rest = gap.as_independent(*gap.free_symbols, as_Add=True)
    scale, part = rest.as_independent(*gap.free_symbols, as_Add=False)
    if not gap.free_symbols or not isinstance(part, _INCREASING):
        return gap
    (root,) = arguments_of(part, -number / scale) or []
    if not all(sign(guard.expression) > 0 for guard in root.conditions):
        return gap
    return inverted(sp.expand(sign(scale) * (part.args[0] - root.value)))


def guard_relation(guard: Guard) -> sp.Basic:
    product, factors = factors_of(guard.expression)
    if any(times != 1 for _, times in factors) or not factors or guard.needs == "zero":
        return guard.relation
    overall = 0 if guard.needs == "nonzero" else 1 if product > 0 else -1
    found = inequality(Condition(overall, frozenset(factor for factor, _ in factors), Boundary.DOMAIN), lambda _: None)
    return found.weak if guard.needs == "nonnegative" else found


def inequality(condition: Condition, sign_of: SignOf) -> sp.Basic:
    if condition.sign == 0 and len(condition.factors) == 1:
        number, rest = next(iter(condition.factors)).as_coeff_Add()
        return sp.Ne(_compact(rest), -number, evaluate=False)
    if len(condition.factors) > 1 or condition.sign == 0:
        return condition.relation.func(unspread([_compact(factor) for factor in condition.factors]), 0, evaluate=False)
    positive = inverted(
        sp.expand(condition.sign * next(iter(condition.factors)), power_exp=False, power_base=False, log=False)
    )
    if (
        len(positive.free_symbols) == 1
        and (slope := derivative(positive, *positive.free_symbols)).is_number
        and positive.is_polynomial()
    ):
        (symbol,) = positive.free_symbols
        return (sp.Gt if sign(slope) > 0 else sp.Lt)(symbol, as_one_number(-positive.subs(symbol, 0) / slope))
    terms = sp.Add.make_args(_compact(positive))
    small = sp.Add(*(unspread([-c, rest]) for c, rest in (term.as_coeff_Mul() for term in terms) if c < 0))
    large = sp.Add(*(term for term in terms if term.as_coeff_Mul()[0] > 0))
    if small == 0:
        return sp.Gt(large, 0, evaluate=False)
    roots = [_square_root(side, sign_of) for side in (small, large)]
    if large != 0 and roots[0] is not None and roots[1] is not None:
        scale, small = roots[0].as_independent(*roots[0].free_symbols, as_Add=False)
        large = unspread(list(sp.Mul.make_args(roots[1] / scale)))
    return sp.Lt(small, large, evaluate=False)


def _square_root(side: sp.Expr, sign_of: SignOf) -> sp.Expr | None:
    """The positive root of a product of squares whose bases have known signs."""
    factors = []
    for factor in sp.Mul.make_args(side):
        base, exponent = factor.as_base_exp()
        if factor.is_Rational:
            factors.append(sp.sqrt(factor))
        elif exponent.is_even and (known := sign_of(base)):
            factors.append((known * base) ** (exponent // 2))
        else:
            return None
    return unspread(factors)


def with_names(
    conditions: list[Condition], taken: Collection[str], sign_of: SignOf
) -> tuple[Definitions, list[sp.Basic]]:
    """The conditions in terms of sums and products of interchangeable parameters, and of other repeated parts."""
    plain = [inequality(condition, sign_of) for condition in conditions]
    if sp.count_ops(plain) < _WORTH_NAMING:
        return {}, plain
    names = (sp.Symbol(name) for number in count(1) if (name := f"s{number}") not in taken)
    definitions: Definitions = {}
    for group in _interchangeable([factor for condition in conditions for factor in condition.factors]):
        symbols = [next(names) for _ in group]
        rewritten = [
            Condition(c.sign, frozenset(_symmetrized(factor, group, symbols) for factor in c.factors), c.boundary)
            for c in conditions
        ]
        if sp.count_ops(shorter := [inequality(c, lambda _: None) for c in rewritten]) < sp.count_ops(plain):
            definitions |= {s: sum(map(sp.prod, combinations(group, k))) for k, s in enumerate(symbols, 1)}
            conditions = rewritten
            plain = shorter
    while repeated := _repeated_sums(plain):
        part = max(repeated, key=lambda p: (sp.count_ops(p), str(p)))
        name = next(names)
        definitions[name] = part
        plain = [r.func(*(side.xreplace({part: name}) for side in r.args), evaluate=False) for r in plain]
    used = sp.Tuple(*plain).free_symbols
    for name, value in reversed(definitions.items()):
        used |= value.free_symbols if name in used else set()
    return {name: value for name, value in definitions.items() if name in used}, plain


def _repeated_sums(relations: list[sp.Basic]) -> list[sp.Expr]:
    counts = Counter(part for part in sp.preorder_traversal(sp.Tuple(*relations)) if part.is_Add)
    return [part for part, times in counts.items() if times > 1 and sp.count_ops(part) >= 3]


def _symmetrized(polynomial: sp.Expr, group: list[sp.Symbol], symbols: list[sp.Symbol]) -> sp.Expr:
    if not polynomial.has(*group) or not polynomial.is_polynomial(*group):
        return polynomial
    symmetric, rest, _ = symmetrize(polynomial, *group, formal=True, symbols=symbols)
    return sp.expand(symmetric) if rest == 0 else polynomial


def _interchangeable(factors: list[sp.Expr]) -> Iterator[list[sp.Symbol]]:
    """Groups of symbols that can be swapped in the longest factor without changing it."""
    longest = max(factors, key=lambda factor: (sp.count_ops(factor), str(factor)))
    left = sorted(longest.free_symbols, key=str)
    while left:
        first, *others = left
        group = [first, *(other for other in others if longest.xreplace({first: other, other: first}) == longest)]
        left = [symbol for symbol in others if symbol not in group]
        if len(group) > 1:
            yield group
