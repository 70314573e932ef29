"""Classifiers that learn to tell samples from data. Each kind is blind to something that another sees."""

from collections.abc import Callable
from functools import partial
from itertools import combinations, islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from scipy.spatial import KDTree
from sklearn.ensemble import HistGradientBoostingClassifier

from triadyn_core.arrays import Floats
from triadyn_core.methods.base import Array, Point
from triadyn_numeric.functions.with_jax import Losses
from triadyn_numeric.gans.data import drawn
from triadyn_numeric.gans.field import as_fake, as_real, descend
from triadyn_numeric.gans.networks import Network, in_chunks

_STEPS = 4000
_BATCH = 256
_RANKS = [1, 2, 4, 8, 16, 32]
_BINS = 256
_PADDED = 1024
_WAVES = 6
_MOST_PLANES = 10
Classifier = Callable[[np.ndarray], Any]
"""True where it takes a point for real."""


@partial(jax.jit, static_argnums=0)
def _trained(network: Network, weights: Array, rate: Array, batches: Array) -> Array:
    def losses(batch: Array, point: Point) -> Losses:
        real, fake = jnp.split(network(point["C"], batch)[:, 0], 2)
        return {"C": as_real(real) + as_fake(fake)}

    return descend(losses, {"C": weights}, {"C": rate}, batches)["C"]


_output = jax.jit(Network.__call__, static_argnums=0)


def network_attacker(
    real: np.ndarray,
    fake: np.ndarray,
    random: np.random.Generator,
    width: int,
    activation: str,
    steepest: float,
    rate: float,
) -> Classifier:
    """Its first layer starts with an edge through a data point for each unit, so that it sees fine detail early."""
    network = Network((real.shape[1], width, width, 1), activation)
    weights = network.initial(random)
    (matrix, bias), *_ = network.layers(weights)
    matrix *= steepest ** random.random(width) / np.linalg.norm(matrix, axis=0)
    bias[:] = -np.einsum("ij,ji->i", drawn(real, random, width), matrix)
    steps = min(_STEPS, max(200, len(real)))  # Longer would only learn a few points by heart.
    batches = np.concatenate(
        [drawn(points, random, steps, _BATCH) for points in (real, fake)], axis=1, dtype=np.float32
    )
    trained = _trained(network, weights, rate, batches)
    return lambda points: in_chunks(partial(_output, network, trained), points)[:, 0] < 0


def neighbour_attacker(real: Floats, fake: Floats, _: np.random.Generator, count: int) -> Classifier:
    tree = KDTree(np.concatenate([real, fake[: len(real)]]))
    return lambda points: (tree.query(points, min(count, len(real)))[1] < len(real)).mean(axis=1) > 0.5


def tree_attacker(real: Floats, fake: Floats, random: np.random.Generator) -> Classifier:
    """Boosted trees. They also see what no split would find: nearness to other points, repeated values, and waves."""
    fake = fake[: len(real)]
    trees = [KDTree(points) for points in (real, fake)]
    values = np.sort(real, axis=0).T
    waves = _strongest_waves(real, fake)
    ranks = np.array([rank for rank in _RANKS if rank < len(fake) - 1])

    def features(points: Floats, own: int | None = None) -> Floats:
        """A point that was learnt from does not count as its own neighbour."""
        near, far = (tree.query(points, ranks + (side == own), eps=0.5)[0] for side, tree in enumerate(trees))
        gaps = [_gap_to(column, entries, own == 0) for column, entries in zip(values, points.T)]
        phases = np.cos(points @ waves[:-1] - waves[-1])
        return np.column_stack([points, near, (near + 1e-12) / (far + 1e-12), *gaps, phases])

    model = HistGradientBoostingClassifier(
        max_iter=100,
        min_samples_leaf=max(5, len(real) // 400),
        early_stopping=len(fake) > 500,
        class_weight="balanced",
        random_state=int(random.integers(2**31)),
    )
    model.fit(np.concatenate([features(real, 0), features(fake, 1)]), np.arange(len(real) + len(fake)) < len(real))
    return lambda points: model.predict(features(points))


def _gap_to(ordered: Floats, entries: Floats, are_among_them: bool) -> Floats:
    around = np.searchsorted(ordered, entries)[:, None] + np.arange(-1, 2)
    gaps = np.where(
        (around >= 0) & (around < len(ordered)), abs(ordered.take(around, mode="clip") - entries[:, None]), 1e9
    )
    return np.asarray(np.sort(gaps)[:, int(are_among_them)])


def _strongest_waves(real: Floats, fake: Floats) -> Floats:
    """The plane waves in which the two differ most. Each column has a wave vector, and then a phase."""
    dimensions = real.shape[1]
    low = real.min(axis=0)
    cell = np.where(np.ptp(real, axis=0) > 0, np.ptp(real, axis=0), 1) / _BINS
    found = []
    for plane in map(list, islice(combinations(range(dimensions), min(2, dimensions)), _MOST_PLANES)):
        edges = [low[column] + cell[column] * np.arange(_BINS + 1) for column in plane]
        first, second = (np.histogramdd(points[:, plane], edges)[0] / len(points) for points in (real, fake))
        strengths = np.abs(scipy.fft.rfftn((first - second).astype(np.float32), [_PADDED] * len(plane)))
        for _ in range(_WAVES):
            peak = np.unravel_index(strengths.argmax(), strengths.shape)
            vector = np.zeros(dimensions)
            vector[plane] = 2 * np.pi * np.fft.fftfreq(_PADDED)[list(peak)] / cell[plane]
            found.append((float(strengths[peak]), vector))
            strengths[tuple(slice(max(0, index - 8), index + 9) for index in peak)] = 0
    vectors = np.array([vector for _, vector in sorted(found, key=lambda pair: -pair[0])[:_WAVES]]).T
    real_part, fake_part = (np.exp(1j * points @ vectors).mean(axis=0) for points in (real, fake))
    return np.vstack([vectors, np.angle(real_part - fake_part)])
