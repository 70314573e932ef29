"""Rules defined by an equation."""

from collections.abc import Mapping
from typing import ClassVar

from triadyn_core.methods.base import Array, Field, Hyperparameter, Point, Rules
from triadyn_core.methods.corrections import distances, implicit_direction
from triadyn_core.methods.momentum import GradientDescent


class ProximalPoint(GradientDescent):
    """x ← x − η·g(w), where w is the point that all players reach together by this same rule. It has no memory.

    After Rockafellar (1976) and Mokhtari et al. (2020).

    Args:
        eta: The step size η.

    >>> game = td.Game({"x": "x*y", "y": "-x*y"})
    >>> round(td.stability(td.Dynamics(game, td.ProximalPoint(0.75), "simultaneous")).radius, 6)
    0.8
    """

    def direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        def newton_step(at: Point, right: Point) -> Point:
            return implicit_direction(field, at, rules, right, with_own_curvature=True)

        def improved(d: Point) -> Point:
            at = {p: point[p] - step * d[p] for p, step in distances(rules).items()}
            change = newton_step(at, {p: field.gradient(p, at) - d[p] for p in point})
            return {p: d[p] + change[p] for p in point}

        if all(field.is_quadratic(other, in_own_variables=False) for other in point):
            return newton_step(point, {other: field.gradient(other, point) for other in point})[player]
        return field.converged(improved, {p: 0 * x for p, x in point.items()})[player]

    def rest_direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        return field.gradient(player, point)


class BestResponse(GradientDescent):
    """The player moves the share η of the way to the minimum of its own loss; by default all of it. It has no memory.

    In formulas, a loss that is not quadratic must be proved to have one local minimum at most, given the bounds and
    the assumptions. On arrays, it is the minimum that Newton's method reaches. After Cournot (1838).

    Args:
        eta: The share η of the way.

    >>> game = td.Game({"x": "x^2 + x*y", "y": "y^2 + x*y"})
    >>> round(td.stability(td.Dynamics(game, td.BestResponse(), "simultaneous")).radius, 6)
    0.5
    """

    eta: Hyperparameter = 1
    bounds: ClassVar[Mapping[str, tuple[float, float]]] = {"eta": (1e-9, 2)}

    def direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        def newton_step(x: Array) -> Array:
            at = {**point, player: x}

            def hessian(d: Point) -> Point:
                return {player: field.curvature(player, player, player, d[player], at)}

            return field.solve(hessian, {player: field.gradient(player, at)}, positive=True)[player]

        return field.to_best_response(player, point, newton_step)

    def rest_direction(self, field: Field, player: str, point: Point, rules: Rules) -> Array:
        return field.gradient(player, point)
