"""Networks as players: what their losses share, and a short run of the round of play."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from triadyn_core.methods.adaptive import Adam
from triadyn_core.methods.base import Array, Point
from triadyn_core.methods.play import State, at_rest, play_round
from triadyn_numeric.functions.with_jax import Losses, NetworkField


def dependent_pairs(field: NetworkField, point: Point) -> set[tuple[str, str]]:
    """The pairs (i, j) for which player i's gradient changes with player j's weights."""
    pairs = [(i, j) for i in point for j in point if i != j]
    changes = jax.jit(lambda at: [field.curvature(i, i, j, jnp.ones_like(at[j]), at) for i, j in pairs])(point)
    return {pair for pair, change in zip(pairs, changes) if np.any(np.asarray(change))}


def descend(losses: Callable[[Array, Point], Losses], point: Point, rates: Point, batches: Array) -> dict[str, Array]:
    """A round of Adam for each batch, one player at a time. The rates fall to 0 over the second half."""
    steps = len(jax.tree.leaves(batches)[0])

    def rules(step: Array) -> dict[str, Adam]:
        return {p: Adam(rate * jnp.minimum(1, 2 - 2 * step / steps), beta2=0.99) for p, rate in rates.items()}

    def advance(state: State, numbered: tuple[Array, Array]) -> tuple[State, None]:
        field = NetworkField(partial(losses, numbered[1]))
        return play_round(field, rules(numbered[0]), tuple((player,) for player in sorted(rates)), state), None

    first = NetworkField(partial(losses, jax.tree.map(lambda array: array[0], batches)))
    return jax.lax.scan(advance, at_rest(first, rules(0), point), (jnp.arange(steps), batches))[0].point


def as_real(fakeness: Array) -> Array:
    """−log(1 − D): the loss of whoever wants the points taken for real."""
    return jax.nn.softplus(fakeness).mean()


def as_fake(fakeness: Array) -> Array:
    """−log D."""
    return jax.nn.softplus(-fakeness).mean()
