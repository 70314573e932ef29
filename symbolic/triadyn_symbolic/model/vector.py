"""A flat array of expressions with NumPy's elementwise arithmetic."""

import operator
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace

import sympy as sp

from triadyn_symbolic.typed.reader import read

_Operator = Callable[["Vector", object], "Vector"]


def _elementwise(function: Callable[[object, object], object]) -> tuple[_Operator, _Operator]:
    def forward(self: "Vector", other: object) -> "Vector":
        return Vector(map(function, self, self.like(other)))

    def reflected(self: "Vector", other: object) -> "Vector":
        return Vector(map(function, self.like(other), self))

    return forward, reflected


class Vector:
    def __init__(self, entries: Iterable[sp.Expr]) -> None:
        self.entries = tuple(entries)

    def __iter__(self) -> Iterator[sp.Expr]:
        return iter(self.entries)

    def like(self, other: object) -> "Vector":
        if isinstance(other, Vector):
            return other
        return Vector([other if isinstance(other, sp.Expr) else read(other)] * len(self.entries))

    def __neg__(self) -> "Vector":
        return Vector(-entry for entry in self)

    def __array_namespace__(self) -> object:
        return SimpleNamespace(exp=lambda a: Vector(map(sp.exp, a)), log=lambda a: Vector(map(sp.log, a)))

    def sum(self, axis: int = 0) -> "Vector":
        return self.like(sp.Add(*self))

    def mean(self) -> sp.Expr:
        return sp.Add(*self) / len(self.entries)

    __add__, __radd__ = _elementwise(operator.add)
    __sub__, __rsub__ = _elementwise(operator.sub)
    __mul__, __rmul__ = _elementwise(operator.mul)
    __truediv__, __rtruediv__ = _elementwise(operator.truediv)
    __pow__, __rpow__ = _elementwise(operator.pow)
