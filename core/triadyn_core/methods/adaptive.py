"""Rules that scale each coordinate by the size of its recent gradients."""

from typing import ClassVar

from triadyn_core.methods.base import Array, Hyperparameter, Memory, Method

_NOT_SMOOTH = (
    "{} is not differentiable at rest, so it has no update matrix. Simulate it, or analyse "
    "FrozenPreconditionerAdam (frozen-preconditioner-adam){}, which holds the scaling fixed."
)


class RMSProp(Method):
    """v ← ρ·v + (1 − ρ)·g², then x ← x − η·g/(√v + ε). It starts with v = 0. After Tieleman and Hinton (2012).

    Args:
        eta: The step size η.
        decay: The decay ρ of the average square.
        epsilon: ε, which keeps the divisor from 0.

    >>> descent = td.Dynamics(td.Game({"x": "x^2/2"}), td.RMSProp(0.1, decay=0.75))
    >>> round(float(td.simulate(descent, start=[1], steps=1).x[-1]), 6)
    0.8
    """

    eta: Hyperparameter = "eta"
    decay: Hyperparameter = 0.9
    epsilon: Hyperparameter = 1e-8
    no_linearisation: ClassVar[str] = _NOT_SMOOTH.format("RMSProp", " with beta1 = 0")

    def start(self, x: Array, direction: Array) -> Memory:
        return {"v": 0 * x}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        v = self.decay * memory["v"] + (1 - self.decay) * direction**2
        return x - self.eta * direction / (v**0.5 + self.epsilon), {"v": v}


class Adam(Method):
    """m ← β₁·m + (1 − β₁)·g and v ← β₂·v + (1 − β₂)·g², then x ← x − η·m̂/(√v̂ + ε).

    It starts with m = v = 0, and the hats undo that bias: m̂ = m/(1 − β₁ᵗ). After Kingma and Ba (2015).

    Args:
        eta: The step size η.
        beta1: The decay β₁ of the average gradient.
        beta2: The decay β₂ of the average square.
        epsilon: ε, which keeps the divisor from 0.

    >>> descent = td.Dynamics(td.Game({"x": "x^2/2"}), td.Adam(0.1))
    >>> round(float(td.simulate(descent, start=[5], steps=1).x[-1]), 6)
    4.9
    """

    eta: Hyperparameter = "eta"
    beta1: Hyperparameter = 0.9
    beta2: Hyperparameter = 0.999
    epsilon: Hyperparameter = 1e-8
    no_linearisation: ClassVar[str] = _NOT_SMOOTH.format("Adam", "")

    def start(self, x: Array, direction: Array) -> Memory:
        return {"m": 0 * x, "v": 0 * x, "p": 0 * x + 1, "q": 0 * x + 1}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        scaled, averages = self._scaled(direction, memory)
        return x - self.eta * scaled, averages

    def _scaled(self, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        m = self.beta1 * memory["m"] + (1 - self.beta1) * direction
        v = self.beta2 * memory["v"] + (1 - self.beta2) * direction**2
        p = self.beta1 * memory["p"]
        q = self.beta2 * memory["q"]
        return m / (1 - p) / ((v / (1 - q)) ** 0.5 + self.epsilon), {"m": m, "v": v, "p": p, "q": q}


class ExtraAdam(Adam):
    """An Adam step looks ahead, and a second one, with the gradient from there, is taken from the old point.

    Both update the averages. After Gidel et al. (2019), Algorithm 4. `Extragradient(Adam())` is another method: it
    looks ahead along the raw gradient.

    Args:
        eta: The step size η.
        beta1: The decay β₁ of the average gradient.
        beta2: The decay β₂ of the average square.
        epsilon: ε, which keeps the divisor from 0.

    >>> play = td.Dynamics(td.Game({"x": "x*y", "y": "-x*y"}), td.ExtraAdam(0.1, 0.5), "simultaneous")
    >>> bool(td.simulate(play, start=[1, 1], steps=3).x[-1] < 0.75)
    True
    """

    extrapolates: ClassVar[bool] = True
    no_linearisation: ClassVar[str] = _NOT_SMOOTH.format("ExtraAdam", "")


class OptimisticAdam(Adam):
    """x ← x − η·(2s − s_previous), where s = m̂/(√v̂ + ε) is Adam's direction and starts at 0.

    After Daskalakis et al. (2018), Algorithm 1.

    Args:
        eta: The step size η.
        beta1: The decay β₁ of the average gradient.
        beta2: The decay β₂ of the average square.
        epsilon: ε, which keeps the divisor from 0.

    >>> descent = td.Dynamics(td.Game({"x": "x^2/2"}), td.OptimisticAdam(0.1))
    >>> round(float(td.simulate(descent, start=[5], steps=1).x[-1]), 6)
    4.8
    """

    no_linearisation: ClassVar[str] = _NOT_SMOOTH.format("Optimistic Adam", "")

    def start(self, x: Array, direction: Array) -> Memory:
        return super().start(x, direction) | {"s": 0 * x}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        scaled, averages = self._scaled(direction, memory)
        return x - self.eta * (2 * scaled - memory["s"]), averages | {"s": scaled}


class FrozenPreconditionerAdam(Method):
    """Adam with √v̂ + ε held at a constant `scale`: m ← β₁·m + (1 − β₁)·g, then x ← x − η·m/scale.

    It starts with m = 0. Its stability is a model of Adam's, not a fact about Adam. After Cohen et al. (2022).

    Args:
        eta: The step size η.
        beta1: The decay β₁ of the average gradient.
        scale: The constant that stands for √v̂ + ε.

    >>> game = td.Game({"x": "x^2/2"})
    >>> round(td.stability(td.Dynamics(game, td.FrozenPreconditionerAdam(1, 0, scale=4), "simultaneous")).radius, 6)
    0.75
    """

    eta: Hyperparameter = "eta"
    beta1: Hyperparameter = 0.9
    scale: Hyperparameter = 1

    def start(self, x: Array, direction: Array) -> Memory:
        return {"m": 0 * x}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        m = self.beta1 * memory["m"] + (1 - self.beta1) * direction
        return x - self.eta * m / self.scale, {"m": m}
