"""Rules that follow the gradient, with or without a linear memory."""

from collections.abc import Mapping
from typing import ClassVar

from triadyn_core.methods.base import Array, Hyperparameter, Memory, Method, PerPlayer


class GradientDescent(Method):
    """x ← x − η·g, with no memory.

    Args:
        eta: The step size η.

    >>> game = td.Game({"x": "x^2/2"})
    >>> round(td.stability(td.Dynamics(game, td.GradientDescent(0.25), "simultaneous")).radius, 6)
    0.75
    """

    eta: Hyperparameter = "eta"

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        return x - self.eta * direction, {}


class ProportionalGradient(Method):
    """q ← q − η·q·g: a firm changes its output in proportion to its size. After Bischi and Naimzada (2000).

    A firm that produces nothing stays put, so assume positive outputs to single out the Nash equilibrium.

    Args:
        eta: The speed of adjustment η.

    >>> market = td.Dynamics(td.games.cournot(1, 3, 1, 1), td.ProportionalGradient(), assume="q1 > 0")
    >>> td.stable_set(market, "eta")
    Interval.open(0, 1)
    """

    eta: Hyperparameter = "eta"

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        return x - self.eta * x * direction, {}


class HeavyBall(Method):
    """Gradient descent with momentum: x ← x − η·g + β·(x − x_previous).

    It starts at rest, with x_previous = x. The momentum may be negative. After Polyak (1964).

    Args:
        eta: The step size η.
        beta: The momentum β. By default each player has its own, named `beta_<player>`.

    >>> game = td.Game({"x": "x^2/2"})
    >>> round(td.stability(td.Dynamics(game, td.HeavyBall(1, 0.25), "simultaneous")).radius, 6)
    0.5
    """

    eta: Hyperparameter = "eta"
    beta: Hyperparameter = PerPlayer("beta")

    def start(self, x: Array, direction: Array) -> Memory:
        return {"previous": x}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        return x - self.eta * direction + self.beta * (x - memory["previous"]), {"previous": x}


class Nesterov(Method):
    """m ← β·m + g, then x ← x − η·(g + β·m). It starts with m = 0.

    This is the form that deep-learning libraries use, in which x is the extrapolated point.
    After Nesterov (1983) and Sutskever et al. (2013).

    Args:
        eta: The step size η.
        beta: The momentum β. By default each player has its own, named `beta_<player>`.

    >>> game = td.Game({"x": "x^2/2"})
    >>> round(td.stability(td.Dynamics(game, td.Nesterov(0.5, 0.5), "simultaneous")).radius, 6)
    0.5
    """

    eta: Hyperparameter = "eta"
    beta: Hyperparameter = PerPlayer("beta")

    def start(self, x: Array, direction: Array) -> Memory:
        return {"m": 0 * x}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        m = self.beta * memory["m"] + direction
        return x - self.eta * (direction + self.beta * m), {"m": m}


class ComplexMomentum(Method):
    """m ← (real + i·imaginary)·m − g, then x ← x + η·Re m. It starts with m = 0. After Lorraine et al. (2022).

    Args:
        eta: The step size η.
        real: The real part of the momentum.
        imaginary: Its imaginary part.

    >>> game = td.Game({"x": "x^2/2"})
    >>> round(td.stability(td.Dynamics(game, td.ComplexMomentum(1, 0.25, 0), "simultaneous")).radius, 6)
    0.5
    """

    eta: Hyperparameter = "eta"
    real: Hyperparameter = "beta_re"
    imaginary: Hyperparameter = "beta_im"
    bounds: ClassVar[Mapping[str, tuple[float, float]]] = {"eta": (1e-9, 1), "real": (-1, 1), "imaginary": (0, 1)}

    def start(self, x: Array, direction: Array) -> Memory:
        return {"m": 0 * x, "n": 0 * x}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        m = self.real * memory["m"] - self.imaginary * memory["n"] - direction
        return x + self.eta * m, {"m": m, "n": self.imaginary * memory["m"] + self.real * memory["n"]}


class Optimistic(Method):
    """x ← x − η·(g + optimism·(g − g_previous)), which by default is x − η·(2g − g_previous).

    It starts with g_previous equal to the gradient at the starting point. After Daskalakis et al. (2018).

    Args:
        eta: The step size η.
        optimism: The weight of the change in the gradient.

    >>> game = td.Game({"x": "x*y", "y": "-x*y"})
    >>> round(td.stability(td.Dynamics(game, td.Optimistic(0.5), "simultaneous")).radius, 6)
    0.707107
    """

    eta: Hyperparameter = "eta"
    optimism: Hyperparameter = 1

    def start(self, x: Array, direction: Array) -> Memory:
        return {"g": direction}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        return x - self.eta * (direction + self.optimism * (direction - memory["g"])), {"g": direction}
