"""How well a model matches its data. Everything is in standardised units, so no column's scale matters."""

from typing import Any

import numpy as np
from scipy.special import chdtri
from triadyn_symbolic.errors import InputError

from triadyn_numeric.gans.data import Data, standardised
from triadyn_numeric.gans.model import Model
from triadyn_numeric.lanes.base import Floats

_BEYOND_3_SIGMA = np.exp(-4.5)
"""The share of a plane Gaussian beyond 3σ. In other dimensions the ellipsoid leaves out the same share."""
_DIRECTIONS, _QUANTILES = 32, (np.arange(64) + 0.5) / 64


class Scorer:
    def __init__(self, data: Data) -> None:
        self.data, self.varying = data, data.scale > 0
        points = data.standard[:, self.varying]
        self.members = [points[data.classes == number] for number in range(len(data.labels))]
        self.means = [members.mean(axis=0) for members in self.members]
        covariances = [np.atleast_2d(np.cov(members.T)) + 1e-9 * np.eye(points.shape[1]) for members in self.members]
        self.whiteners = [np.linalg.inv(np.linalg.cholesky(covariance)).T for covariance in covariances]
        self.spreads = [np.sqrt(np.trace(covariance)) for covariance in covariances]
        self.limit = chdtri(points.shape[1], _BEYOND_3_SIGMA)
        directions = np.random.default_rng(0).normal(size=(points.shape[1], _DIRECTIONS))
        self.directions = directions / np.linalg.norm(directions, axis=0)
        self.profiles = list(map(self._profile, self.members))

    def _profile(self, points: Floats) -> Floats:
        ordered = np.sort(points @ self.directions, axis=0)
        return np.asarray(ordered[(_QUANTILES * len(points)).astype(int)])

    def of_samples(self, by_class: Floats) -> dict[str, Any]:
        """For an array of classes × samples × columns."""
        groups = by_class[:, :, self.varying]
        within = [
            np.mean((((points - mean) @ whitener) ** 2).sum(axis=1) <= self.limit)
            for points, mean, whitener in zip(groups, self.means, self.whiteners)
        ]
        return {
            "classes": len(groups),
            "classes_covered": int(np.sum(np.array(within) > 0.5)),
            "within_3_sigma": float(np.mean(within)),
            "spread": float(np.mean(np.sqrt(groups.var(axis=1).sum(axis=1)) / self.spreads)),
            "distance": float(
                np.mean([np.abs(self._profile(g) - true).mean() for g, true in zip(groups, self.profiles)])
            ),
        }

    def of_generator(self, model: Model, each: int) -> dict[str, Any]:
        count = len(self.members)
        points = model.centre + model.scale * model.generate(np.repeat(np.arange(count), each), seed=1)
        return self.of_samples(standardised(points, self.data.centre, self.data.scale).reshape(count, each, -1))


def evaluate(model: Model, data: Data) -> dict[str, Any]:
    """`classes_covered`, `within_3_sigma`, `spread`, `distance`, and `accuracy` on the held-out points."""
    if (model.labels, len(model.columns)) != (data.labels, len(data.columns)):
        raise InputError(
            "The data's labels or columns are not those that the model was trained on. Give the same data."
        )
    scorer = Scorer(data)
    predicted = np.array(model.classify(data.points[data.is_held_out]))
    accuracy = np.mean(predicted == np.array(data.labels)[data.classes[data.is_held_out]])
    each = max(200, 12_000 // len(data.labels))
    return scorer.of_generator(model, each) | {"accuracy": float(accuracy)}
