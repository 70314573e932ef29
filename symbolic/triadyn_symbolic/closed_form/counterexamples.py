"""Searches for simple parameter values at which a claim fails."""

import random
from collections.abc import Callable, Iterator

import sympy as sp

from triadyn_symbolic.closed_form.criterion import Criterion
from triadyn_symbolic.closed_form.stable_set import holds, is_real
from triadyn_symbolic.model.system import Binding

_SIMPLE = "1/2 1 -1/2 2 1/4 1/3 -1/4 1/10 3/4 -3/4 3/2 -1 0 3 9/10 -9/10 -1/10 1/100 5 -2 10 99/100 -99/100"


def _simple_points(symbols: set[sp.Symbol]) -> Iterator[Binding]:
    numbers, generator = [sp.Rational(word) for word in _SIMPLE.split()], random.Random(0)
    for attempt in range(1500 if symbols else 1):
        yield {symbol: generator.choice(numbers[: 1 + attempt // 8]) for symbol in sorted(symbols, key=str)}


def counterexample(
    criterion: Criterion, claim: sp.Basic, refutes: Callable[[Binding], bool], hint: Binding | None = None
) -> dict[str, sp.Expr] | None:
    """The simplest point found where everything is defined and assumed, and `refutes` is true."""
    symbols = claim.free_symbols | criterion.linearisation.parameters | criterion.assumption.free_symbols
    allowed = [criterion.assumption, *criterion.domain()]
    points = (
        _simple_points(symbols) if hint is None else _near({s: hint.get(s, sp.S.One) for s in sorted(symbols, key=str)})
    )
    seen = set()
    for point in points:
        if (key := tuple(point.values())) not in seen:
            seen.add(key)
            entries = claim if isinstance(claim, sp.Tuple) else ()
            is_defined = all(is_real(entry.xreplace(point)) for entry in entries)
            if is_defined and all(holds(part, point) for part in allowed) and refutes(point):
                return {symbol.name: value for symbol, value in point.items()}
    return None


def _near(point: Binding) -> Iterator[Binding]:
    for most in (4, 10, 100, 10**3, 10**4, 10**6, 10**9, 10**15):
        yield {symbol: sp.Rational(value.evalf(40)).limit_denominator(most) for symbol, value in point.items()}
    yield point
