"""Generators that attack a model's classifier."""

import jax
import numpy as np

from triadyn_core.methods.adaptive import Adam
from triadyn_numeric.gans.data import drawn
from triadyn_numeric.gans.estimates import Estimate, mean_difference
from triadyn_numeric.gans.model import Model
from triadyn_numeric.gans.networks import Network

_NOISE = 9
_STARTS = 4
_PROBES = 256
_STEPS = 60
_BATCH = 32
_NUDGE = 1e-3


def paper_generator(dimensions: int) -> Network:
    return Network((_NOISE, 6, 6, dimensions), "tanh")


def network_attack(model: Model, real: np.ndarray, random: np.random.Generator) -> Estimate:
    """By the best of a few generators of the paper's size. The classifier's slopes come from differences."""
    data = model.data
    dimensions = len(data.columns)
    network = paper_generator(dimensions)
    probes = np.concatenate([data.uniform(random, _PROBES), drawn(data.training, random, _PROBES)])
    weights = np.array([network.initial(random) for _ in range(_STARTS)])
    for own, centre in zip(weights, probes[np.argsort(model.real_probability(probes))[-_STARTS:]]):
        matrix, bias = network.layers(own)[-1]
        matrix *= 0.03
        bias[:] = centre
    clouds = jax.jit(jax.vmap(lambda own, z: network(own, z).clip(*data.box), (0, None)))
    pulled_back = jax.jit(lambda stack, z, slopes: jax.vjp(lambda own: clouds(own, z), stack)[1](slopes)[0])

    def realness(points: np.ndarray) -> np.ndarray:
        return model.real_probability(points.reshape(-1, dimensions)).reshape(points.shape[:-1]).astype(float)

    def noise(count: int) -> np.ndarray:
        return random.standard_normal((count, _NOISE), np.float32)

    memory = Adam().start(weights, weights)
    nudges = _NUDGE * np.eye(dimensions) * np.reshape([1, -1], (2, 1, 1, 1, 1))
    for rate in np.geomspace(0.01, 0.001, _STEPS):
        z = noise(_BATCH)
        ahead, behind = realness(np.asarray(clouds(weights, z))[:, :, None] + nudges)
        slopes = ((behind - ahead) / _NUDGE).astype(np.float32)
        weights, memory = Adam(float(rate)).update(weights, np.asarray(pulled_back(weights, z, slopes)), memory)
    choosing, tested = (realness(np.asarray(clouds(weights, noise(_PROBES)))) for _ in range(2))
    return mean_difference(tested[choosing.mean(axis=1).argmax()], model.real_probability(real))


def point_attack(model: Model, real: np.ndarray, random: np.random.Generator) -> Estimate:
    """The most real-looking point, by a broad search and then narrower ones around the best so far."""
    data = model.data
    low, high = data.box
    points = np.concatenate(
        [data.uniform(random, 32_768), drawn(data.training, random, 8192), model.generate(4096, random)]
    )
    for reach in np.geomspace(0.02, 0.0002, 10):
        points = np.clip(points, low, high)
        best = points[np.argsort(model.real_probability(points))[-64:]]
        points = np.concatenate([best, *(best + reach * (high - low) * random.normal(size=(31, *best.shape)))])
    return mean_difference(model.real_probability(best[-1:]).astype(float), model.real_probability(real))
