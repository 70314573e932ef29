"""Generators that bend and whose density is known, alone and in teams."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from triadyn_core.methods.base import Array, Point
from triadyn_numeric.functions.with_jax import Losses
from triadyn_numeric.gans.field import descend

_UNITS = 3
_FLATTEST = 1.3
_STRAY_SHARE = 1e-4
_SLIGHT = 0.1
ABSENT = -1e4
"""The logarithm of the share of a row that only pads a team."""


class _Parts(NamedTuple):
    share: Array
    """Its logarithm, up to a constant for the whole team."""
    centre: Array
    whitener: Array
    flatness: Array
    hidden: Array
    bend: Array
    taper: Array


@dataclass(frozen=True)
class Flow:
    """Flattens the noise's top, lets a hidden layer of its first coordinate shift and scale the others, and places it.

    Each step can be undone, so the density is exact. A team is a row of weights for each member.
    """

    dimensions: int

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        d = self.dimensions
        return [(), (d,), (d, d), (d,), (2, _UNITS), (d - 1, _UNITS + 1), (d - 1, _UNITS)]

    @property
    def parameters(self) -> int:
        return sum(int(np.prod(shape)) for shape in self._shapes)

    def _parts(self, weights: Array) -> _Parts:
        pieces = jnp.split(weights, np.cumsum([int(np.prod(shape)) for shape in self._shapes])[:-1])
        return _Parts(*(piece.reshape(shape) for piece, shape in zip(pieces, self._shapes)))

    def around(self, points: np.ndarray, share: float = 1) -> np.ndarray:
        """Nearly the Gaussian of these points, with its first coordinate along their longest axis."""
        d = self.dimensions
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T.astype(float))))
        whitener = (axes / np.sqrt(variances + 1e-4 * variances.max() + 1e-10)).T[::-1]
        head = [[np.log(share)], points.mean(axis=0), whitener.ravel(), np.full(d, -1), np.full(_UNITS, 0.7)]
        row = np.concatenate([*head, np.linspace(-1, 1, _UNITS)], dtype=np.float32)
        return np.pad(row, (0, self.parameters - len(row)))

    def __call__(self, weights: Array, z: Array) -> Array:
        parts = self._parts(weights)
        flatness = _flatness(parts)
        flat = jnp.arcsinh(flatness * z.T) / flatness
        shift, log_scale = _bent(parts, flat[0])
        white = jnp.concatenate([flat[:1], shift + jnp.exp(log_scale) * flat[1:]])
        return parts.centre + jnp.linalg.solve(parts.whitener, white).T

    def _log_density(self, weights: Array, x: Array) -> Array:
        parts = self._parts(weights)
        flatness = _flatness(parts)
        white = _times(parts.whitener, x.T - parts.centre[:, None])
        shift, log_scale = _bent(parts, white[0])
        angle = jnp.minimum(abs(flatness * jnp.concatenate([white[:1], (white[1:] - shift) * jnp.exp(-log_scale)])), 15)
        rising = jnp.exp(angle)
        sinh, cosh = (rising - 1 / rising) / 2, (rising + 1 / rising) / 2
        volume = jnp.linalg.slogdet(parts.whitener)[1] - sum(log_scale)
        return volume + sum(jnp.log(cosh) - (sinh / flatness) ** 2 / 2)

    @partial(jax.jit, static_argnums=0)
    def likelihood(self, team: Array, x: Array) -> Array:
        """Its logarithm at each point, up to a constant. A faint wide background keeps outliers from ruling it."""
        own = jax.nn.log_softmax(team[:, 0])[:, None] + jax.vmap(self._log_density, (0, None))(team, x)
        stray = np.log(_STRAY_SHARE) - jnp.log1p(x**2).sum(axis=1)
        return jnp.logaddexp(jax.nn.logsumexp(own, axis=0), stray)

    def _moved(self, weights: Array, change: Array) -> Array:
        """The change is in the flow's own units, so one rate suits a flow of any size or thinness."""
        old, step, new = map(self._parts, (weights, change, weights + change))
        centre = old.centre + jnp.linalg.inv(old.whitener) @ step.centre
        new = new._replace(centre=centre, whitener=old.whitener + step.whitener @ old.whitener)
        return jnp.concatenate([part.ravel() for part in new])

    @partial(jax.jit, static_argnums=0)
    def fitted(self, team: Array, batches: Array, rate: Array, count: Array, spacing: Array) -> Array:
        """By likelihood. Priors against bending, and against shrinking below the `spacing` of the data's rows, matter
        only where their `count` is small.
        """
        moved = partial(jax.vmap(self._moved), team)

        def losses(batch: Array, point: Point) -> Losses:
            parts = jax.vmap(self._parts)(now := moved(point["G"]))
            bending = sum(jnp.log1p((part / _SLIGHT) ** 2).sum() for part in (parts.bend, parts.taper))
            prior = bending + (spacing**2 * parts.whitener**2).sum() / 2 - jnp.linalg.slogdet(parts.whitener)[1].sum()
            return {"G": prior / count - self.likelihood(now, batch).mean()}

        # Steps in all the entries of a wide matrix add up.
        rates = [jnp.full(shape, 1.0 if len(shape) < 2 else min(1, 2 / self.dimensions)) for shape in self._shapes]
        each = rate * jnp.concatenate([part.ravel() for part in rates])
        return moved(descend(losses, {"G": jnp.zeros_like(team)}, {"G": each}, batches)["G"])


def _flatness(parts: _Parts) -> Array:
    return (0.01 + _FLATTEST * jax.nn.sigmoid(parts.flatness))[:, None]


def _times(matrix: Array, rows: Array) -> Array:
    """A few rows are quicker by hand."""
    return (
        sum(column[:, None] * row for column, row in zip(matrix.T, rows)) if len(rows) <= _UNITS + 1 else matrix @ rows
    )


def _bent(parts: _Parts, first: Array) -> tuple[Array, Array]:
    """The shift and the logarithm of the scale of the other coordinates."""
    units = jnp.tanh(parts.hidden[0][:, None] * first + parts.hidden[1][:, None])
    shift = _times(parts.bend[:, 1:], units) + parts.bend[:, :1] * (first**2 - 1)
    return shift, jnp.clip(_times(parts.taper, units), -8, 8)
