"""The GANs as games: each player's loss on a batch, and the settings that suit each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import log
from typing import NamedTuple

import jax

from triadyn_core.methods.base import Array, Point
from triadyn_numeric.functions.with_jax import Losses
from triadyn_numeric.gans.field import as_fake, as_real
from triadyn_numeric.gans.networks import LabelledNetworks

_WIDEST = 128
_MOST_NOISE = 32
_MANY_COLUMNS = 8
_RATES_IN_THE_PLANE = (5e-3, 1e-4, 1e-4)
"""Of D, C and G. A slower D never sees that the clusters are too tight."""
_RATES_IN_MANY_COLUMNS = (5e-4, 2e-4, 5e-4)
"""There a fast D wins outright, and leaves G no gradient."""


class Minibatch(NamedTuple):
    x: Array
    y: Array
    z: Array
    y_z: Array
    trust: Array = 1.0
    """The weight that the classifier gives to generated points, which is 0 while they are still noise."""


class Terms:
    """What the losses are made of. JAX drops whatever a player's gradient does not use."""

    def __init__(self, networks: LabelledNetworks, point: Point, batch: Minibatch, weight: float) -> None:
        self.networks = networks
        self.point = point
        self.batch = batch
        self.trust = batch.trust
        self.weight = weight
        self.fake = networks.generate(point, batch.z, batch.y_z)
        self.real = networks.fakeness(point, batch.x, batch.y)
        self.generated = networks.fakeness(point, self.fake, batch.y_z)
        self.generated_and_classified = networks.fakeness(point, self.fake)
        self.real_and_classified = networks.fakeness(point, batch.x)

    @property
    def real_error(self) -> Array:
        return _cross_entropy(self.networks.logits(self.point, self.batch.x), self.batch.y)

    @property
    def fake_error(self) -> Array:
        return _cross_entropy(self.networks.logits(self.point, self.fake), self.batch.y_z)

    @property
    def squared_slope(self) -> Array:
        derivatives = jax.grad(lambda x: self.networks.fakeness(self.point, x).sum())(self.batch.x)
        return (derivatives**2).sum(axis=1).mean()


def _cross_entropy(logits: Array, labels: Array) -> Array:
    return -(jax.nn.log_softmax(logits) * labels).sum(axis=1).mean()


def _squid(terms: Terms, sign: int = 1) -> Losses:
    return {
        "D": as_real(terms.real) + as_fake(terms.generated_and_classified),
        "C": sign * terms.real_error
        + terms.trust * (sign * terms.fake_error - as_fake(terms.generated_and_classified)),
        "G": sign * terms.fake_error - as_fake(terms.generated),
    }


def _triple(terms: Terms) -> Losses:
    return {
        "D": as_real(terms.real) + (as_fake(terms.generated) + as_fake(terms.real_and_classified)) / 2,
        "C": terms.real_error + as_real(terms.real_and_classified) / 2 + 0.1 * terms.trust * terms.fake_error,
        "G": as_real(terms.generated),
    }


def _three_player(terms: Terms) -> Losses:
    return {
        "D": as_real(terms.real) + as_fake(terms.generated),
        "C": terms.real_error + terms.trust * terms.fake_error,
        "G": as_real(terms.generated) - 0.1 * terms.fake_error,
    }


def _vanilla(terms: Terms) -> Losses:
    return {"D": as_real(terms.real) + as_fake(terms.generated), "G": as_real(terms.generated)}


def _r1(terms: Terms) -> Losses:
    plain = _vanilla(terms)
    return {**plain, "D": plain["D"] + terms.weight / 2 * terms.squared_slope}


def _mgan(terms: Terms) -> Losses:
    plain = _vanilla(terms)
    return {"D": plain["D"] + terms.fake_error, "G": plain["G"] + terms.weight * terms.fake_error}


@dataclass(frozen=True)
class Gan:
    """A GAN's losses, and its default settings. None marks a setting that it does not have."""

    losses: Callable[[Terms], Losses]
    is_labelled: bool = True
    hidden: tuple[int, ...] = (32, 32)
    steps: int = 20_000
    eta: float | tuple[float, ...] = 2e-4
    beta1: float = 0.5
    beta2: float = 0.999
    noise: int = 4
    weight: float | None = None
    generators: int | None = None

    def sized_for(self, columns: int) -> "Gan":
        width = min(4 * columns, _WIDEST)
        hidden = tuple(max(own, width) for own in self.hidden)
        share = min(1, max(0, log(columns / 2, _MANY_COLUMNS / 2)))
        rates = (few * (many / few) ** share for few, many in zip(_RATES_IN_THE_PLANE, _RATES_IN_MANY_COLUMNS))
        eta = tuple(float(f"{rate:.2g}") for rate in rates) if self.is_labelled else self.eta
        return replace(self, hidden=hidden, eta=eta, noise=max(self.noise, min(2 * columns, _MOST_NOISE)))

    @property
    def players(self) -> tuple[str, ...]:
        return ("D", "C", "G") if self.is_labelled else ("D", "G")


def _labelled(losses: Callable[[Terms], Losses]) -> Gan:
    return Gan(losses, eta=_RATES_IN_THE_PLANE, beta1=0.0, beta2=0.9, noise=8)


GANS = {
    "squid": _labelled(_squid),
    "triple": _labelled(_triple),
    "three-player": _labelled(_three_player),
    "squid-as-printed": _labelled(partial(_squid, sign=-1)),  # The signs of Eqs. 18 and 19. It does not learn.
    "vanilla": Gan(_vanilla, False, (60, 60), 50_000),
    "r1": Gan(_r1, False, (60, 60), 50_000, weight=0.1),
    "mgan": Gan(_mgan, False, (60, 60), 50_000, 1e-4, noise=16, weight=0.02, generators=9),
}
