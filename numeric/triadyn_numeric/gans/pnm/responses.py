"""Resource-bounded best responses: a fixed number of gradient steps."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from triadyn_core.methods.base import Array, Point
from triadyn_numeric.functions.with_jax import Losses
from triadyn_numeric.gans.field import as_fake, as_real, descend
from triadyn_numeric.gans.pnm.strategies import Strategies, log_width


class Examples(NamedTuple):
    """A batch of each for every step."""

    real: Array
    fake: Array
    uniform: Array


def _cross_entropy(strategies: Strategies, examples: Examples, point: Point) -> Losses:
    """Unlike the payoff itself, it has a gradient wherever the classifier is wrong."""
    fakeness = -strategies.logit(point["C"], jnp.concatenate(examples))
    real, fake, uniform = jnp.split(fakeness, [len(examples.real), len(examples.real) + len(examples.fake)])
    weight = strategies.settings.uniform_weight
    return {"C": as_real(real) + (as_fake(fake) + weight * as_fake(uniform)) / (1 + weight)}


@partial(jax.jit, static_argnums=0)
def train_classifier(strategies: Strategies, classifier: Array, examples: Examples) -> Array:
    rates = {"C": strategies.classifier_rates()}
    return descend(partial(_cross_entropy, strategies), {"C": classifier}, rates, examples)["C"]


@partial(jax.jit, static_argnums=0)
def train_side_by_side(
    strategies: Strategies, point: Point, rates: Array, temperatures: Array, examples: Examples, noise: Array
) -> Point:
    """The classifier goes on learning, while a stack of generators climbs its logit.

    That logit estimates log(data ÷ fakes). At temperature 1, a generator therefore spreads over what the fakes miss in
    the data's own shape; at 0 it heads for the one point that they miss most.
    """

    def losses(batch: tuple[Examples, Array], point: Point) -> Losses:
        clouds = jax.vmap(strategies.generator, (0, None))(point["G"], batch[1])
        realness = strategies.logit(point["C"], clouds.reshape(-1, strategies.dimensions)).sum() / len(batch[1])
        entropies = strategies.dimensions * jax.vmap(log_width)(clouds[: len(temperatures)])
        return {**_cross_entropy(strategies, batch[0], point), "G": -realness - temperatures @ entropies}

    return descend(losses, point, {"C": strategies.classifier_rates(), "G": rates}, (examples, noise))


@partial(jax.jit, static_argnums=0)
def train_generator(
    strategies: Strategies, generator: Array, rates: Array, classifiers: Array, weights: Array, noise: Array
) -> Array:
    """On its payoff against a mixture. Rows of weight 0 pad the mixture, so a new size needs no compiling."""

    def slope(x: Array) -> Array:
        def add(index: Array, total: Array) -> Array:
            return total + weights[index] * jax.grad(lambda x: strategies.measured(classifiers[index], x).mean())(x)

        return jax.lax.fori_loop(0, jnp.count_nonzero(weights), add, 0 * x)

    def losses(z: Array, point: Point) -> Losses:
        # This has the payoff's gradient, which JAX cannot take backwards through a loop of unknown length.
        x = strategies.generator(point["G"], z)
        return {"G": -(slope(jax.lax.stop_gradient(x)) * x).sum()}

    return descend(losses, {"G": generator}, {"G": rates}, noise)["G"]
