"""What rules do in any quadratic game, found by playing a round on arrays that know only their degree."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from types import SimpleNamespace
from typing import NamedTuple

from triadyn_core.methods.base import Field, Point, Rules
from triadyn_core.methods.play import Stages, State, at_rest, play_round


class StateEntry(NamedTuple):
    """A player's position, if `memory` is empty, or else one of the arrays that its rule remembers."""

    player: str
    memory: str
    is_last_position: bool


class Structure(NamedTuple):
    entries: tuple[StateEntry, ...]
    is_linear: bool
    follows_gradients: bool
    """Whether what must vanish at rest is each player's own gradient."""


@dataclass(frozen=True, eq=False)
class _Polynomial:
    """Stands for any array of that degree in the state. It is infinite for what is no polynomial."""

    degree: float

    def __add__(self, other: object) -> "_Polynomial":
        return _Polynomial(max(self.degree, _degree(other)))

    def __mul__(self, other: object) -> "_Polynomial":
        return _Polynomial(0 if other == 0 else self.degree + _degree(other))

    def __truediv__(self, other: object) -> "_Polynomial":
        return _Polynomial(inf if _degree(other) else self.degree)

    def __rtruediv__(self, other: object) -> "_Polynomial":
        return _Polynomial(inf if self.degree else 0)

    def __pow__(self, other: object) -> "_Polynomial":
        return _Polynomial(self.degree if other == 1 or not (self.degree or _degree(other)) else inf)

    def __neg__(self) -> "_Polynomial":
        return _Polynomial(self.degree)

    def __array_namespace__(self) -> object:
        return SimpleNamespace(exp=_Polynomial.sum, log=_Polynomial.sum)

    def sum(self, axis: int = 0) -> "_Polynomial":
        """It mixes the entries, which no rule may do that is to act on each mode alone."""
        return _Polynomial(inf)

    __radd__ = __sub__ = __rsub__ = __add__
    __rmul__ = __mul__
    __rpow__ = __rtruediv__


def _degree(value: object) -> float:
    return value.degree if isinstance(value, _Polynomial) else 0


class _QuadraticField(Field):
    def __init__(self, point: Point) -> None:
        self.point = point
        self.own_gradients = {player: _Polynomial(1) for player in point}

    def gradient(self, player: str, point: Point, of: str | None = None) -> _Polynomial:
        if point is self.point and of in (None, player):
            return self.own_gradients[player]
        return _Polynomial(max(map(_degree, point.values())))

    def curvature(self, of: str, player: str, along: str, vector: _Polynomial, point: Point) -> _Polynomial:
        return -vector

    def solve(self, operator: Callable[[Point], Point], right: Point, positive: bool = False) -> Point:
        return dict.fromkeys(right, _Polynomial(max(map(_degree, right.values()))))

    def is_quadratic(self, player: str, in_own_variables: bool) -> bool:
        return True


def structure_of(rules: Rules, stages: Stages) -> Structure:
    point = {player: _Polynomial(1) for player in rules}
    field = _QuadraticField(point)
    resting = at_rest(field, rules, point)
    memory = {player: {name: _Polynomial(1) for name in held} for player, held in resting.memory.items()}
    moved = play_round(field, rules, stages, State(point, memory)).slots()
    return Structure(
        tuple(StateEntry(player, name, bool(name) and array is point[player]) for player, name, array in moved),
        all(_degree(array) <= 1 for _, _, array in (*resting.slots(), *moved)),
        all(rule.rest_direction(field, p, point, rules) is field.own_gradients[p] for p, rule in rules.items()),
    )
