"""The three-player GANs as games: each player's loss on a batch, and the field that the round of play needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from triadyn_symbolic.errors import InputError
from triadyn_symbolic.methods.base import Array, Point

from triadyn_numeric.gans.networks import Networks


class Batch(NamedTuple):
    x: Array
    y: Array
    z: Array
    y_z: Array
    trust: Array = 1.0
    """The weight that the classifier gives to generated points, which is 0 while they are still noise."""


class Terms:
    """What the losses are made of. JAX drops whatever a player's gradient does not use."""

    def __init__(self, networks: Networks, point: Point, batch: Batch) -> None:
        self.trust = batch.trust
        fake = networks.generate(point, batch.z, batch.y_z)
        on_real, on_fake = networks.logits(point, batch.x), networks.logits(point, fake)
        self.real_error, self.fake_error = _cross_entropy(on_real, batch.y), _cross_entropy(on_fake, batch.y_z)
        self.real = networks.fakeness(point, batch.x, batch.y)
        self.generated = networks.fakeness(point, fake, batch.y_z)
        self.generated_and_classified = networks.fakeness(point, fake, jax.nn.softmax(on_fake))
        self.real_and_classified = networks.fakeness(point, batch.x, jax.nn.softmax(on_real))


def _cross_entropy(logits: Array, labels: Array) -> Array:
    return -(jax.nn.log_softmax(logits) * labels).sum(axis=1).mean()


def _as_real(fakeness: Array) -> Array:
    """−log(1 − D): the loss of whoever wants the pair taken for real."""
    return jax.nn.softplus(fakeness).mean()


def _as_fake(fakeness: Array) -> Array:
    """−log D."""
    return jax.nn.softplus(-fakeness).mean()


def _squid(terms: Terms, sign: int = 1) -> dict[str, Array]:
    return {
        "D": _as_real(terms.real) + _as_fake(terms.generated_and_classified),
        "C": sign * terms.real_error
        + terms.trust * (sign * terms.fake_error - _as_fake(terms.generated_and_classified)),
        "G": sign * terms.fake_error - _as_fake(terms.generated),
    }


def _triple(terms: Terms) -> dict[str, Array]:
    return {
        "D": _as_real(terms.real) + (_as_fake(terms.generated) + _as_fake(terms.real_and_classified)) / 2,
        "C": terms.real_error + _as_real(terms.real_and_classified) / 2 + 0.1 * terms.trust * terms.fake_error,
        "G": _as_real(terms.generated),
    }


def _three_player(terms: Terms) -> dict[str, Array]:
    return {
        "D": _as_real(terms.real) + _as_fake(terms.generated),
        "C": terms.real_error + terms.trust * terms.fake_error,
        "G": _as_real(terms.generated) - 0.1 * terms.fake_error,
    }


GANS: dict[str, Callable[[Terms], dict[str, Array]]] = {
    "squid": _squid,
    "triple": _triple,
    "three-player": _three_player,
    "squid-as-printed": lambda terms: _squid(terms, sign=-1),
}
"""The last has the cross-entropy signs of the paper's Eqs. 18 and 19, and does not learn."""


@dataclass(frozen=True)
class GanField:
    gan: str
    networks: Networks
    batch: Batch

    def losses(self, point: Point) -> dict[str, Array]:
        return GANS[self.gan](Terms(self.networks, point, self.batch))

    def gradient(self, player: str, point: Point, of: str | None = None) -> Array:
        return jax.grad(lambda own: self.losses({**point, player: own})[of or player])(point[player])

    def curvature(self, of: str, player: str, along: str, vector: Array, point: Point) -> Array:
        return jax.jvp(lambda moved: self.gradient(player, {**point, along: moved}, of), (point[along],), (vector,))[1]

    def solve(self, operator: Callable[[Point], Point], right: Point, positive: bool = False) -> Point:
        raise InputError(
            "This method solves a linear system in all the weights, which GANs cannot afford. Use LookAhead or "
            "Extragradient."
        )

    def is_quadratic(self, player: str, in_own_variables: bool) -> bool:
        return False

    def keep(self, array: Array) -> Array:
        return array

    def dependencies(self, point: Point) -> set[tuple[str, str]]:
        """The pairs (i, j) for which player i's gradient changes with player j's weights."""
        pairs = [(i, j) for i in point for j in point if i != j]
        return {(i, j) for i, j in pairs if jnp.any(self.curvature(i, i, j, jnp.ones_like(point[j]), point) != 0)}
