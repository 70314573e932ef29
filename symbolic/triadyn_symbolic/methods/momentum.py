"""Rules that follow the gradient, with or without momentum."""

from triadyn_symbolic.methods.base import Array, Hyperparameter, Memory, Method, PerPlayer


class HeavyBall(Method):
    """Gradient descent with momentum: x ← x − η·g + β·(x − x_previous).

    It starts at rest, with x_previous = x. The momentum may be negative. After Polyak (1964).
    """

    eta: Hyperparameter = "eta"
    beta: Hyperparameter = PerPlayer("beta")

    def start(self, x: Array) -> Memory:
        return {"previous": x}

    def update(self, x: Array, direction: Array, memory: Memory) -> tuple[Array, Memory]:
        return x - self.eta * direction + self.beta * (x - memory["previous"]), {"previous": x}
