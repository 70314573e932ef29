"""The round of play on symbols: arrays of expressions, and a record of every finished step."""

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import sympy as sp

from triadyn_symbolic.methods.base import Point
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.typed.reader import read

_Operator = Callable[["Vector", Any], "Vector"]


def _elementwise(function: Callable[[Any, Any], Any]) -> tuple[_Operator, _Operator]:
    def forward(self: "Vector", other: Any) -> "Vector":
        return Vector(map(function, self, self.like(other)))

    def reflected(self: "Vector", other: Any) -> "Vector":
        return Vector(map(function, self.like(other), self))

    return forward, reflected


class Vector:
    """A flat array of expressions with NumPy's elementwise arithmetic."""

    def __init__(self, entries: Iterable[sp.Expr]) -> None:
        self.entries = tuple(entries)

    def __iter__(self) -> Iterator[sp.Expr]:
        return iter(self.entries)

    def like(self, other: Any) -> "Vector":
        if isinstance(other, Vector):
            return other
        return Vector([other if isinstance(other, sp.Expr) else read(other)] * len(self.entries))

    def __neg__(self) -> "Vector":
        return Vector(-entry for entry in self)

    __add__, __radd__ = _elementwise(operator.add)
    __sub__, __rsub__ = _elementwise(operator.sub)
    __mul__, __rmul__ = _elementwise(operator.mul)
    __truediv__, __rtruediv__ = _elementwise(operator.truediv)
    __pow__, __rpow__ = _elementwise(operator.pow)


class SymbolicField:
    def __init__(self, game: Game) -> None:
        self.game = game
        self.assignments: list[tuple[sp.Symbol, sp.Expr]] = []

    def gradient(self, player: str, point: Point) -> Vector:
        values = {v: value for p, own in self.game.variables.items() for v, value in zip(own, point[p])}
        return Vector(entry.xreplace(values) for entry in self.game.gradients[player])

    def keep(self, array: Vector) -> Vector:
        return Vector(map(self._named, array))

    def _named(self, expression: sp.Expr) -> sp.Expr:
        if expression.is_Atom:
            return expression
        symbol = sp.Symbol(f"_{len(self.assignments):04}")  # No user's name starts with an underscore.
        self.assignments.append((symbol, expression))
        return symbol
