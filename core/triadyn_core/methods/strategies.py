"""Rules for mixed strategies. The direction g is minus each action's payoff u."""

from collections.abc import Mapping
from typing import ClassVar

from triadyn_core.methods.base import Array, Field, Hyperparameter, Memory, Method, Point, Rules
from triadyn_core.methods.functions import exp, log, total


def _normalised(weights: Array) -> Array:
    return weights / total(weights)


def _centred(direction: Array) -> Array:
    return direction - total(direction) / total(0 * direction + 1)


def _advantage(p: Array, direction: Array) -> Array:
    """Each action's payoff less the strategy's own, which keeps exponents small."""
    return total(p * direction) - direction


class MultiplicativeWeights(Method):
    """p ← p·exp(η·(u + optimism·(u − u_previous))), normalised. It is also called Hedge.

    It starts with u_previous equal to the payoffs at the start. After Littlestone and Warmuth (1994), and with an
    optimism of 1 after Daskalakis and Panageas (2019).

    Args:
        eta: The step size η.
        optimism: The weight of the change in the payoffs.

    >>> play = td.Dynamics(td.games.matching_pennies(), td.MultiplicativeWeights(0.75), "simultaneous")
    >>> td.stability(play).radius
    1.25
    """

    eta: Hyperparameter = "eta"
    optimism: Hyperparameter = 0
    on_simplex: ClassVar[bool] = True

    def start(self, x: Array, direction: Array) -> Memory:
        return {} if self.optimism == 0 else {"g": direction}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        expected = direction + self.optimism * (direction - memory["g"]) if memory else direction
        return _normalised(x * exp(self.eta * _advantage(x, expected))), self.start(x, direction)


class Replicator(Method):
    """p ← p + η·p·(u − pᵀu): Euler's step of the replicator equation. After Taylor and Jonker (1978).

    A step above 1 over the range of the payoffs can make a share negative.

    Args:
        eta: The step size η.

    >>> td.stability(td.Dynamics(td.games.finite([[-4, -1], [-3, -2]]), td.Replicator(0.1))).radius
    0.95
    """

    eta: Hyperparameter = "eta"
    on_simplex: ClassVar[bool] = True

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        return x + self.eta * x * _advantage(x, direction), {}


class LogitResponse(Method):
    """The player moves the share η of the way to the strategy that is proportional to exp(sharpness·u).

    It rests at the quantal response equilibria, and not at Nash's. After Fudenberg and Levine (1998).

    Args:
        eta: The share η of the way.
        sharpness: 0 ignores the payoffs, and a large one is nearly a best response.

    >>> play = td.Dynamics(td.games.matching_pennies(), td.LogitResponse(1, 0.5), "simultaneous", "uniform")
    >>> td.stability(play).radius
    0.5
    """

    eta: Hyperparameter = "eta"
    sharpness: Hyperparameter = "sharpness"
    on_simplex: ClassVar[bool] = True

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        return x + self.eta * (_normalised(exp(-self.sharpness * _centred(direction))) - x), {}

    def rest_direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        return _centred(log(point[player]) + self.sharpness * field.gradient(player, point))


class ExperienceWeightedAttraction(Method):
    """p ← p^(1 − α)·exp(η·u), normalised: attractions fade by the share α in each round, and gain the payoffs.

    This is the deterministic form of Galla and Farmer (2013), after Camerer and Ho (1999), in which payoffs that
    were forgone count in full. It rests at the quantal response equilibria of sharpness η/α.

    Args:
        eta: The intensity of choice η.
        forgetting: The share α.

    >>> rule = td.ExperienceWeightedAttraction(0.3, 0.6)
    >>> td.stability(td.Dynamics(td.games.matching_pennies(), rule, "simultaneous", "uniform")).radius
    0.5
    """

    eta: Hyperparameter = "eta"
    forgetting: Hyperparameter = "alpha"
    on_simplex: ClassVar[bool] = True
    bounds: ClassVar[Mapping[str, tuple[float, float]]] = {"eta": (1e-9, 1), "forgetting": (0.01, 1)}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        return _normalised(exp((1 - self.forgetting) * log(x) - self.eta * _centred(direction))), {}

    def rest_direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        return _centred(self.forgetting * log(point[player]) + self.eta * field.gradient(player, point))
