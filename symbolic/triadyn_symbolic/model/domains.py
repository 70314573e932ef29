"""Where a player's variables may lie: within bounds, or on a simplex."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import sympy as sp

from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.expressions.building import call, substitute
from triadyn_symbolic.expressions.cases import Cases
from triadyn_symbolic.model.vector import Vector

OUTSIDE = "a point beyond their bounds"
CROSSED = "bounds in the wrong order"
BETTER = "a move that pays a player"
Name = Callable[[sp.Expr, sp.Expr | None], sp.Expr]
"""Gives a step a name. The second argument is its value at rest, where that is known."""


class Face(NamedTuple):
    """One way for a player to have no better move nearby. No two of them hold at once."""

    fixed: dict[sp.Symbol, sp.Expr]
    equations: tuple[sp.Expr, ...]
    conditions: tuple[Guard, ...]


def joined(faces: Sequence[Face]) -> Face:
    return Face(
        {variable: value for face in faces for variable, value in face.fixed.items()},
        tuple(equation for face in faces for equation in face.equations),
        tuple(guard for face in faces for guard in face.conditions),
    )


@dataclass(frozen=True)
class Box:
    """An end that is None is open."""

    variables: tuple[sp.Symbol, ...]
    lows: tuple[sp.Expr | None, ...]
    highs: tuple[sp.Expr | None, ...]

    @property
    def constants(self) -> list[sp.Expr]:
        return [end for end in (*self.lows, *self.highs) if end is not None]

    @property
    def is_bounded(self) -> bool:
        return bool(self.constants)

    @property
    def face_count(self) -> int:
        return int(sp.prod(1 + len(self.ends(place)) for place in range(len(self.variables))))

    def given(self, values: Mapping[sp.Symbol, sp.Expr]) -> "Box":
        lows, highs = (tuple(e if e is None else substitute(e, values) for e in own) for own in (self.lows, self.highs))
        return Box(self.variables, lows, highs)

    def ends(self, place: int) -> list[tuple[sp.Expr, int]]:
        """Each bound of that variable, with the sign of a move inward."""
        return [(end, side) for end, side in ((self.lows[place], 1), (self.highs[place], -1)) if end is not None]

    @property
    def guards(self) -> list[Guard]:
        pairs = ((low, high) for low, high in zip(self.lows, self.highs) if low is not None and high is not None)
        inside = (side * (v - end) for place, v in enumerate(self.variables) for end, side in self.ends(place))
        return [
            *(Guard(high - low, "positive", CROSSED) for low, high in pairs),
            *(Guard(room, "nonnegative", OUTSIDE) for room in inside),
        ]

    def projected(self, array: Vector, name: Name) -> Vector:
        entries = list(array)
        for place in range(len(entries)):
            for end, side in self.ends(place):
                entries[place] = call(sp.Max if side > 0 else sp.Min, name(entries[place], None), end)
        return Vector(entries)

    def at_rest(self, direction: Vector) -> Face:
        """All the faces at once."""
        x = Vector(self.variables)
        return Face({}, tuple(x - self.projected(x - direction, lambda value, _: value)), ())

    def faces(self, gradient: Sequence[sp.Expr]) -> Iterator[Face]:
        def of_one(place: int) -> Iterator[Face]:
            v = self.variables[place]
            inside = (Guard(side * (v - end), "positive", OUTSIDE) for end, side in self.ends(place))
            yield Face({}, (gradient[place],), tuple(inside))
            for end, side in self.ends(place):
                yield Face({v: end}, (), (Guard(side * gradient[place], "nonnegative", BETTER),))

        return map(joined, product(*map(of_one, range(len(self.variables)))))


@dataclass(frozen=True)
class Simplex:
    variables: tuple[sp.Symbol, ...]
    is_bounded = True

    @property
    def face_count(self) -> int:
        return int(2 ** len(self.variables) - 1)

    def given(self, values: Mapping[sp.Symbol, sp.Expr]) -> "Simplex":
        return self

    @property
    def guards(self) -> list[Guard]:
        return [Guard(room, "nonnegative", OUTSIDE) for v in self.variables for room in (v, 1 - v)]

    def projected(self, array: Vector, name: Name) -> Vector:
        """By Michelot's method: all the entries fall alike, and those that would turn negative drop out in turn."""
        array = Vector(name(entry, None) for entry in array)
        fall = name((sp.Add(*array) - 1) / len(self.variables), None)
        for _ in self.variables[1:]:
            stays = Vector(name(Cases(y - fall, 1, 0), Cases(v, 1, 0)) for y, v in zip(array, self.variables))
            fall = name((sp.Add(*(stays * array)) - 1) / sp.Add(*stays), None)
        return Vector(name(Cases(y - fall, y - fall, 0), v) for y, v in zip(array, self.variables))

    def at_rest(self, direction: Vector) -> Face:
        """All the faces at once."""
        x = Vector(self.variables)
        regrets = direction - (x * direction).sum()
        equations = (*(x * regrets).entries[:-1], sp.Add(*x) - 1)
        return Face({}, equations, tuple(Guard(regret, "nonnegative", BETTER) for regret in regrets))

    def faces(self, gradient: Sequence[sp.Expr]) -> Iterator[Face]:
        losses = dict(zip(self.variables, gradient))
        for size in range(1, len(losses) + 1):
            for first, *others in combinations(losses, size):
                unused = [v for v in losses if v != first and v not in others]
                yield Face(
                    dict.fromkeys(unused, sp.S.Zero),
                    (sp.Add(first, *others) - 1, *(losses[v] - losses[first] for v in others)),
                    (
                        *(Guard(v, "positive", OUTSIDE) for v in (first, *others)),
                        *(Guard(losses[v] - losses[first], "nonnegative", BETTER) for v in unused),
                    ),
                )


Domain = Box | Simplex


@dataclass(frozen=True)
class Complementarity:
    """The equilibria are where each player's gradient points out of its domain, or vanishes."""

    domains: tuple[Domain, ...]
    gradients: tuple[tuple[sp.Expr, ...], ...]

    def given(self, values: Mapping[sp.Symbol, sp.Expr]) -> "Complementarity":
        gradients = tuple(tuple(substitute(entry, values) for entry in own) for own in self.gradients)
        return Complementarity(tuple(domain.given(values) for domain in self.domains), gradients)
