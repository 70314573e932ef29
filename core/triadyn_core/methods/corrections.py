"""Rules that wrap a base method and change what it descends along.

They look ahead over all the players, whoever moves in the same stage: restricted to the stage, they would lose
their damping under alternation.
"""

from collections.abc import Mapping
from dataclasses import field as attribute
from typing import ClassVar

from triadyn_core.errors import InputError
from triadyn_core.methods.base import (
    Array,
    Field,
    Hyperparameter,
    Memory,
    Method,
    Point,
    Rules,
    hyperparameter,
    is_on_simplex,
)
from triadyn_core.methods.momentum import GradientDescent


class Correction(Method):
    """A rule that changes what a base method descends along. Subclass it, and override `direction`.

    Args:
        base: The method that takes the step, and whose memory is kept.
        eta: Short for setting the base method's step size.

    >>> class Decayed(td.Correction):
    ...     def direction(self, field, player, point, rules):
    ...         return self.base.direction(field, player, point, rules) + point[player]
    >>> td.stability(td.Dynamics(td.Game({"x": "x^2/2"}), Decayed(eta=0.25))).radius
    0.5
    """

    base: Method = GradientDescent()
    eta: Hyperparameter = attribute(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.base, Method):
            name = type(self).__name__
            raise InputError(f"{name} wraps a method, as in {name}(HeavyBall()). For the step size, write eta=….")
        if self.eta is not None:
            object.__setattr__(self, "base", self.base.with_values(eta=self.eta))
            object.__setattr__(self, "eta", None)

    def start(self, x: Array, direction: Array) -> Memory:
        return self.base.start(x, direction)

    def direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        return self.base.direction(field, player, point, rules)

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        return self.base.update(x, direction, memory)

    def relocated(self, memory: Memory, old: Array, new: Array) -> Memory:
        return self.base.relocated(memory, old, new)

    def rest_direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        return self.base.rest_direction(field, player, point, rules)

    def layers(self) -> list[Method]:
        return [self, *self.base.layers()]


def distances(rules: Rules) -> dict[str, Hyperparameter]:
    """How far each player is expected to move along its gradient: its `distance`, or else its step size."""
    found = {player: hyperparameter(rule, "distance", hyperparameter(rule, "eta")) for player, rule in rules.items()}
    if missing := [player for player, distance in found.items() if distance is None]:
        raise InputError(f"Looking ahead needs a step size for {missing[0]}, but its method has no `eta`. Give it one.")
    return found


def _gradients(field: Field, point: Point) -> dict[str, Array]:
    return {player: field.keep(field.gradient(player, point)) for player in point}


class Extragradient(Correction):
    """The direction is taken at the point where every player has gone `distance` down its own gradient.

    The distance is by default the step size. A rule for mixed strategies looks ahead by its own step, so that with
    multiplicative weights this is mirror prox. After Korpelevich (1976).

    Args:
        base: The method that takes the step.
        distance: How far ahead to look.
        eta: The step size η.

    >>> game = td.Game({"x": "x*y", "y": "-x*y"})
    >>> round(td.stability(td.Dynamics(game, td.Extragradient(eta=0.5), "simultaneous")).radius, 6)
    0.901388
    """

    distance: Hyperparameter = None

    def direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        ahead = {p: field.keep(_ahead(field, p, point, rules[p], far)) for p, far in distances(rules).items()}
        return self.base.direction(field.resampled(), player, ahead, rules)


def _ahead(field: Field, player: str, point: Point, rule: Method, distance: Hyperparameter) -> Array:
    x = point[player]
    gradient = field.gradient(player, point)
    if not is_on_simplex(rule):
        return field.projected(player, x - distance * gradient)
    plain = rule.layers()[-1].with_values(eta=distance)
    return field.projected(player, plain.update(x, gradient, plain.start(x, gradient))[0])


class SGA(Correction):
    """Symplectic gradient adjustment: g + weight·Aᵀg, where A is the antisymmetric part of the game's Jacobian.

    The weight has a fixed sign; there is no alignment step. After Balduzzi et al. (2018).

    Args:
        base: The method that takes the step.
        weight: That of the added term.
        eta: The step size η.

    >>> game = td.Game({"x": "x*y", "y": "-x*y"})
    >>> round(td.stability(td.Dynamics(game, td.SGA(weight=1, eta=0.5), "simultaneous")).radius, 6)
    0.707107
    """

    weight: Hyperparameter = "lam"
    bounds: ClassVar[Mapping[str, tuple[float, float]]] = {"weight": (0, 2)}

    def direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        turned = sum(
            field.resampled().curvature(other, player, other, gradient, point)
            - field.resampled().curvature(player, player, other, gradient, point)
            for other, gradient in _gradients(field, point).items()
            if other != player
        )
        return self.base.direction(field, player, point, rules) + self.weight * turned / 2


class Consensus(Correction):
    """Consensus optimisation: g + weight·Jᵀg, which also descends ½‖g‖². After Mescheder et al. (2017).

    Args:
        base: The method that takes the step.
        weight: That of the added term.
        eta: The step size η.

    >>> game = td.Game({"x": "x*y", "y": "-x*y"})
    >>> round(td.stability(td.Dynamics(game, td.Consensus(weight=1, eta=0.5), "simultaneous")).radius, 6)
    0.707107
    """

    weight: Hyperparameter = "gamma"
    bounds: ClassVar[Mapping[str, tuple[float, float]]] = {"weight": (0, 2)}

    def direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        pull = sum(
            field.resampled().curvature(other, player, other, g, point) for other, g in _gradients(field, point).items()
        )
        return self.base.direction(field, player, point, rules) + self.weight * pull


class LookAhead(Correction):
    """The gradient after the other players' next steps, to first order: gᵢ − Σⱼ distanceⱼ·∇ⱼgᵢ·gⱼ over j ≠ i.

    The distance is by default the step size. After Zhang and Lesser (2010) and Letcher et al. (2019).

    Args:
        base: The method that takes the step.
        distance: How far ahead to look.
        eta: The step size η.

    >>> game = td.Game({"x": "x*y", "y": "-x*y"})
    >>> round(td.stability(td.Dynamics(game, td.LookAhead(eta=0.5), "simultaneous")).radius, 6)
    0.901388
    """

    distance: Hyperparameter = None

    def direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        others = {other: far for other, far in distances(rules).items() if other != player}
        foreseen = sum(far * self._response(field, player, other, point) for other, far in others.items())
        return self.base.direction(field, player, point, rules) - foreseen

    def _response(self, field: Field, player: str, other: str, point: Point) -> Array:
        return field.resampled().curvature(player, player, other, field.keep(field.gradient(other, point)), point)


class LOLA(LookAhead):
    """As in Letcher et al. (2019): LookAhead, plus the term that shapes the others' steps, − Σⱼ distanceⱼ·∇ᵢgⱼ·∇ⱼLᵢ.

    The original rule of Foerster et al. (2018) drops the look-ahead term and keeps only the shaping, so its stable
    steps differ. The equilibria need not be the game's, and are solved for from this direction.

    Args:
        base: The method that takes the step.
        distance: How far ahead to look.
        eta: The step size η.

    >>> game = td.Game({"x": "x*y", "y": "-x*y"})
    >>> round(td.stability(td.Dynamics(game, td.LOLA(eta=0.5), "simultaneous")).radius, 6)
    0.707107
    """

    def _response(self, field: Field, player: str, other: str, point: Point) -> Array:
        shaping = field.resampled().curvature(other, player, other, field.gradient(other, point, of=player), point)
        return super()._response(field, player, other, point) + shaping

    def rest_direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        return self.direction(field, player, point, rules)


class CGD(Correction):
    """Competitive gradient descent: the direction d solves dᵢ + Σⱼ ηⱼ·∇ⱼgᵢ·dⱼ = gᵢ over j ≠ i, for all players at once.

    After Schäfer and Anandkumar (2019).

    Args:
        base: The method that takes the step.
        eta: The step size η.

    >>> game = td.Game({"x": "x*y", "y": "-x*y"})
    >>> round(td.stability(td.Dynamics(game, td.CGD(eta=0.75), "simultaneous")).radius, 6)
    0.8
    """

    def direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        right = {other: self.base.direction(field, other, point, rules) for other in point}
        return implicit_direction(field, point, rules, right, with_own_curvature=False)[player]


def implicit_direction(field: Field, point: Point, rules: Rules, right: Point, with_own_curvature: bool) -> Point:
    steps = distances(rules)

    def operator(d: Point) -> Point:
        return {
            i: d[i]
            + sum(
                steps[j] * field.resampled().curvature(i, i, j, d[j], point) for j in d if j != i or with_own_curvature
            )
            for i in d
        }

    return field.solve(operator, right)


class LookaheadMinmax(Correction):
    """`rounds` rounds of the base method, then x ← x_before + α·(x − x_before) for all players together.

    Those rounds count as one step. Only the position is pulled back: the base method keeps its velocity and its
    averages of gradients. After Chavdarova et al. (2021).

    Args:
        base: The method that takes the step.
        rounds: How many rounds make a step.
        alpha: The share α of the way that is kept.
        eta: The step size η.

    >>> game = td.Game({"x": "x^2/2"})
    >>> round(td.stability(td.Dynamics(game, td.LookaheadMinmax(rounds=2, alpha=0.5, eta=0.5))).radius, 6)
    0.625
    """

    rounds: int = 5
    alpha: Hyperparameter = "alpha"
    bounds: ClassVar[Mapping[str, tuple[float, float]]] = {"alpha": (0.01, 1)}
