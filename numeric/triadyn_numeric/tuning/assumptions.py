"""Keeps a search within the assumptions. A table has a row for each tuned name, then for each worst-case one."""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product

import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Mask
from triadyn_numeric.runs.setup import evaluate
from triadyn_numeric.tuning.search import Box
from triadyn_symbolic.algebra.guards import holds
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.closed_form.stable_set import set_where
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.system import System
from triadyn_symbolic.typed.reader import read

_SIGNS: dict[str, Callable[[Floats, int], Mask]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": lambda gap, zero: abs(gap) > zero,
}
_ANCHORS = 4096
_TIED_ANCHORS = 256
_PAIRS_AT_ONCE = 1 << 20
_BISECTIONS = 40


class Assumptions:
    """Those about the names of a search. A relation with a variable or a name that has no value counts as true."""

    def __init__(self, system: System, fixed: Values, names: list[str], ranges: Box) -> None:
        self._symbols = list(map(sp.Symbol, names))
        self._tuned = len(names) - len(ranges)
        binding = system.bind(fixed, free=names)
        self.condition = _given(system.assumption, binding, set(self._symbols))
        self._relations = sorted(self.condition.atoms(sp.Rel), key=sp.default_sort_key)
        self._tape = record(self._symbols, [relation.lhs - relation.rhs for relation in self._relations])
        cases = set(self._symbols[self._tuned :])
        parts = [part for part in sp.And.make_args(self.condition) if part.free_symbols & cases]
        self._on_cases = sp.And(*parts)
        self._is_tied = not self._on_cases.free_symbols <= cases
        across = max(2, int((_TIED_ANCHORS if self._is_tied else _ANCHORS) ** (1 / max(1, len(ranges))))) | 1
        self._anchors = np.array(list(product(*(np.unique(np.linspace(low, high, across)) for low, high in ranges)))).T
        self._widths = np.where(ranges[:, 1] > ranges[:, 0], ranges[:, 1] - ranges[:, 0], 1)

    def hold(self, table: Floats, condition: sp.Basic | None = None) -> Mask:
        gaps = dict(zip(self._relations, evaluate(self._tape, list(table), table.shape[1])))

        def truth(part: sp.Basic) -> Mask:
            if isinstance(part, sp.And | sp.Or):
                return reduce(operator.and_ if isinstance(part, sp.And) else operator.or_, map(truth, part.args))
            return _SIGNS[part.rel_op](gaps[part], 0) if part.is_Relational else np.full(table.shape[1], bool(part))

        return np.asarray(truth(self.condition if condition is None else condition))

    def projected(self, table: Floats) -> Floats:
        """Each case that breaks the assumptions, moved to their edge if some case meets them at its tuned values.

        The worst case over the whole box of ranges is then the worst case within the assumptions.
        """
        if self._on_cases is sp.true or not len(broken := np.flatnonzero(~self.hold(table, self._on_cases))):
            return table
        table = table.copy()
        length = max(1, _PAIRS_AT_ONCE // self._anchors.shape[1])
        outside = table[:, broken]
        inside = np.hstack(
            [self._anchored(outside[:, first : first + length]) for first in range(0, len(broken), length)]
        )
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            is_inside = self.hold(middle, self._on_cases)
            inside = np.where(is_inside, middle, inside)
            outside = np.where(is_inside, outside, middle)
        table[:, broken] = inside
        return table

    def _anchored(self, table: Floats) -> Floats:
        """With each case replaced by the nearest point of a grid that meets the assumptions."""
        tuned = table[: self._tuned]
        cases = table[self._tuned :]
        count = self._anchors.shape[1]
        points = tuned[:, :1]
        owners = np.zeros(table.shape[1], int)
        if self._is_tied:
            points, owners = np.unique(tuned, axis=1, return_inverse=True)
        pairs = np.vstack([points.repeat(count, axis=1), np.tile(self._anchors, points.shape[1])])
        is_allowed = self.hold(pairs, self._on_cases).reshape(-1, count)[owners.ravel()]
        cases, places = np.unique(cases, axis=1, return_inverse=True)
        rows = zip(cases, self._anchors, self._widths)
        squares = np.asarray(sum(((case[:, None] - anchor) / width) ** 2 for case, anchor, width in rows))
        nearest = np.where(is_allowed, squares[places.ravel()], np.inf).argmin(axis=1)
        return np.vstack([tuned, self._anchors[:, nearest]])

    def exactly_within(self, point: Floats, box: Box) -> Floats | None:
        """`point`, or a neighbour, that meets the assumptions as the decimals that it prints as; floats may err."""
        if self.condition is sp.true:
            return point
        for candidate in self._neighbours(point):
            candidate = np.clip(candidate, box[:, 0], box[:, 1])
            if holds(self.condition, dict(zip(self._symbols, map(read, candidate.tolist())))):
                return np.asarray(candidate)
        return None

    def _neighbours(self, point: Floats) -> Iterator[Floats]:
        if self._on_cases is not sp.true:  # So that an edge at 3 is reported as 3.
            yield np.array([*point[: self._tuned], *(float(f"{value:.11g}") for value in point[self._tuned :])])
        yield point
        yield from point * (1 + 1e-12 * np.random.default_rng(0).normal(size=(64, len(point))))

    def allowed(self, name: str, others: Values) -> sp.Set:
        """Exactly the values of `name` that meet the assumptions, given the other names' values."""
        symbol = sp.Symbol(name)
        given = {other: read(others[other.name]) for other in self._symbols if other != symbol}
        return set_where(_given(self.condition, given, {symbol}), symbol)


def _given(condition: sp.Basic, binding: dict[sp.Symbol, sp.Expr], names: set[sp.Symbol]) -> sp.Basic:
    if isinstance(condition, sp.And | sp.Or):
        return condition.func(*(_given(part, binding, names) for part in condition.args))
    if not condition.is_Relational:
        return condition
    left = {name for symbol in condition.free_symbols for name in binding.get(symbol, symbol).free_symbols}
    if not left:
        return sp.true if holds(condition, binding) else sp.false
    sides = [side.xreplace(binding) for side in condition.args]
    if any(side.has(sp.zoo, sp.nan, sp.I) for side in sides):
        return sp.false
    return condition.func(*sides) if left <= names else sp.true
