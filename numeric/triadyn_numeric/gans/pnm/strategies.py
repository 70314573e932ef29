"""The pure strategies of a GANG: what a classifier and a generator compute, and where their training starts."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from triadyn_core.methods.base import Array
from triadyn_numeric.gans.data import drawn
from triadyn_numeric.gans.networks import Network
from triadyn_numeric.gans.pnm.flows import Flow
from triadyn_numeric.gans.pnm.settings import Settings

_LOG_FLOOR = 1e-5
_SHARES_UNDER_A_BUMP = (0.005, 0.04)
_NARROWEST_BUMP = 1e-3
_NEARLY_LINEAR = 0.15


@dataclass(frozen=True)
class Bumps:
    """One hidden layer of Gaussian units. It learns local detail in far fewer steps than dense layers do."""

    dimensions: int
    units: int

    @property
    def parameters(self) -> int:
        return (self.dimensions + 2) * self.units + 1

    def __call__(self, weights: Array, x: Array) -> Array:
        rows = weights[:-1].reshape(-1, self.units)
        squared = sum((x[:, index, None] - rows[index]) ** 2 for index in range(self.dimensions))
        # The cap keeps far points from making subnormal numbers, which are slow.
        return (jnp.exp(-jnp.minimum(squared * jnp.exp(-2 * rows[-2]), 30)) @ rows[-1] + weights[-1])[:, None]

    def flat(self, landmarks: KDTree, random: np.random.Generator) -> np.ndarray:
        """Of no height, each on a data point, and as wide as some small share of the data."""
        centres = drawn(landmarks.data, random, self.units)
        least, most = np.log(_SHARES_UNDER_A_BUMP)
        counts = np.maximum(np.exp(random.uniform(least, most, self.units)) * landmarks.n, 5).astype(int)
        widths = landmarks.query(centres, counts.max() + 1)[0][np.arange(self.units), counts] + _NARROWEST_BUMP
        return np.concatenate([*centres.T, np.log(widths), np.zeros(self.units + 1)], dtype=np.float32)

    def rates(self, rate: float) -> np.ndarray | float:
        relative = np.repeat([*[0.02] * self.dimensions, 0.3, 1], self.units)
        return rate * np.append(relative, 1).astype(np.float32)


@dataclass(frozen=True)
class Strategies:
    dimensions: int
    settings: Settings

    @property
    def classifier(self) -> Bumps | Network:
        width = self.settings.classifier_width
        is_dense = self.settings.classifier == "tanh"
        return Network((self.dimensions, width, width, 1), "tanh") if is_dense else Bumps(self.dimensions, width)

    @property
    def generator(self) -> Flow | Network:
        return Flow(self.dimensions) if self.settings.generator == "flow" else self._dense

    @property
    def _dense(self) -> Network:
        width = max(5, self.dimensions)
        return Network((self.dimensions, width, width, self.dimensions), "tanh")

    def members(self, generator: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share and the weights of each network in a generator. Only flows come in teams."""
        rows = generator.reshape(-1, self.generator.parameters)
        return softmax(rows[:, 0].astype(float)), rows

    def logit(self, classifier: Array, x: Array) -> Array:
        return self.classifier(classifier, x)[:, 0]

    @partial(jax.jit, static_argnums=0)
    def realness(self, classifier: Array, x: Array) -> Array:
        return jax.nn.sigmoid(self.settings.sharpness * self.logit(classifier, x))

    @partial(jax.jit, static_argnums=0)
    def measured(self, classifier: Array, x: Array) -> Array:
        """The measuring function of the realness. The logarithm is bounded, and rescaled to the identity's range."""
        realness = self.realness(classifier, x)
        if self.settings.measure == "identity":
            return realness
        return jnp.log1p(realness / _LOG_FLOOR) / np.log1p(1 / _LOG_FLOOR)

    @partial(jax.jit, static_argnums=0)
    def generate(self, generators: Array, z: Array) -> Array:
        """A point from each generator, for its own row of noise."""
        return jax.vmap(self.generator)(generators, z[:, None])[:, 0]

    @partial(jax.jit, static_argnums=0)
    def cloud(self, network: Array, z: Array) -> Array:
        return self.generator(network, z)

    def new_classifier(self, landmarks: KDTree, random: np.random.Generator) -> np.ndarray:
        network = self.classifier
        return network.flat(landmarks, random) if isinstance(network, Bumps) else network.initial(random)

    def classifier_rates(self) -> np.ndarray | float:
        network = self.classifier
        rate = self.settings.classifier_rate
        return network.rates(rate) if isinstance(network, Bumps) else rate

    def new_generator(self, centre: np.ndarray | float, width: float, random: np.random.Generator) -> np.ndarray:
        """Random weights, perhaps placed at `centre`, or a nearly linear map to a round blob there."""
        weights = self._dense.initial(random)
        start = self.settings.generator_start
        (first, _), (second, _), (last, bias) = self._dense.layers(weights)
        if start != "random":
            bias[:] = centre
        if start == "blob":
            turns = np.linalg.qr(random.normal(size=(2, *second.shape))).Q
            first[:] = _NEARLY_LINEAR * turns[0, : len(first)]
            second[:] = turns[1]
            last[:] = width * np.linalg.pinv(first @ second)
        return weights

    def generator_rates(self, rate: float, width: float) -> np.ndarray | float:
        """A blob moves in proportion to its width, and bends only slowly, so it cannot fold into a streak."""
        rates = np.full(self._dense.parameters, rate, np.float32)
        if self.settings.generator_start == "blob":
            *hidden, output = self._dense.layers(rates)
            for layer, factor in (*((layer, 0.03) for layer in hidden), (output, 3 * width)):
                for part in layer:
                    part *= factor
        return rates


@jax.jit
def log_width(points: Array) -> Array:
    """The mean logarithm of a cloud's principal standard deviations. Its entropy grows with that."""
    centred = points - points.mean(axis=0)
    covariance = centred.T @ centred / len(points)
    floor = (1e-5 * jnp.trace(covariance) + 1e-12) * jnp.eye(len(covariance))
    return jnp.log(jnp.diagonal(jnp.linalg.cholesky(covariance + floor))).mean()
