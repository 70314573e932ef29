"""Small networks whose weights are one flat array, as the round of play wants a player."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from triadyn_symbolic.methods.base import Array, Point

PLAYERS = ("D", "C", "G")
_LEAK = 0.2


@dataclass(frozen=True)
class Network:
    """Dense layers of these sizes, with leaky ReLUs between them."""

    sizes: tuple[int, ...]

    def initial(self, generator: np.random.Generator) -> Any:
        layers = [(generator.normal(0, np.sqrt(1 / m), m * n), np.zeros(n)) for m, n in pairwise(self.sizes)]
        return np.concatenate([part for layer in layers for part in layer]).astype(np.float32)

    def __call__(self, weights: Array, *inputs: Array) -> Array:
        values = jnp.concatenate(inputs, axis=1)
        parts = jnp.split(weights, np.cumsum([size for m, n in pairwise(self.sizes) for size in (m * n, n)])[:-1])
        for layer, (matrix, bias) in enumerate(zip(parts[::2], parts[1::2])):
            values = (jax.nn.leaky_relu(values, _LEAK) if layer else values) @ matrix.reshape(-1, len(bias)) + bias
        return values


@dataclass(frozen=True)
class Networks:
    """The three players. Labels go in as one-hot rows, or as the classifier's probabilities."""

    dimensions: int
    classes: int
    hidden: tuple[int, ...]
    noise: int

    def of(self, player: str) -> Network:
        inputs = {"D": self.dimensions + self.classes, "C": self.dimensions, "G": self.noise + self.classes}[player]
        return Network((inputs, *self.hidden, {"D": 1, "C": self.classes, "G": self.dimensions}[player]))

    def fakeness(self, point: Point, x: Array, y: Array) -> Array:
        """The logit of the probability that the pair is fake."""
        return self.of("D")(point["D"], x, y)[:, 0]

    def logits(self, point: Point, x: Array) -> Array:
        return self.of("C")(point["C"], x)

    def generate(self, point: Point, z: Array, y: Array) -> Array:
        return self.of("G")(point["G"], z, y)
