"""How well a model matches its data. Everything is in standardised units, so no column's scale matters."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtr, chdtri

from triadyn_core.arrays import Floats
from triadyn_core.json_types import JsonObject
from triadyn_numeric.gans.data import Data
from triadyn_numeric.gans.gan_model import GanModel
from triadyn_numeric.gans.model import Model

_WITHIN_3_SIGMA = 1 - np.exp(-4.5)
"""The share of a plane Gaussian within 3σ. In other dimensions the ellipsoid holds the same share."""
_DIRECTIONS = 32
_QUANTILES = (np.arange(64) + 0.5) / 64
_RINGS = _QUADRANTS = 4
_COVERED = 0.25
_SLACK = 0.2
SAMPLES = 20_000


def _slack(members: Floats) -> Floats:
    """A column in which most of a class shares one value has no width of its own to measure a miss by."""
    return np.where(np.mean(members == np.median(members, axis=0), axis=0) > 0.5, _SLACK, 0.0)


class Scorer:
    """Each label of the data is taken for a Gaussian mode."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.varying = data.scale > 0
        self.points = points = data.standard[:, self.varying]
        self.members = [points[data.classes == number] for number in range(len(data.labels))]
        self.means = [members.mean(axis=0) for members in self.members]
        covariances = [np.atleast_2d(np.cov(members.T)) + 1e-9 * np.eye(points.shape[1]) for members in self.members]
        self.whiteners = [
            np.linalg.inv(np.linalg.cholesky(covariance + np.diag(_slack(members) ** 2))).T
            for covariance, members in zip(covariances, self.members)
        ]
        self.spreads = [np.sqrt(np.trace(covariance)) for covariance in covariances]
        self.limit = chdtri(points.shape[1], 1 - _WITHIN_3_SIGMA)
        directions = np.random.default_rng(0).normal(size=(points.shape[1], _DIRECTIONS))
        self.directions = directions / np.linalg.norm(directions, axis=0)

    def _profile(self, points: Floats) -> Floats:
        ordered = np.sort(self.directions.T @ points.T)
        return np.asarray(ordered[:, (_QUANTILES * len(points)).astype(int)])

    @cached_property
    def _class_profiles(self) -> list[Floats]:
        return list(map(self._profile, self.members))

    @cached_property
    def _whole_profile(self) -> Floats:
        return self._profile(self.points)

    def of_classes(self, by_class: Floats) -> JsonObject:
        """For an array of classes × samples × columns."""
        groups = by_class[:, :, self.varying]
        within = [
            np.mean((((points - mean) @ whitener) ** 2).sum(axis=1) <= self.limit)
            for points, mean, whitener in zip(groups, self.means, self.whiteners)
        ]
        distances = [np.abs(self._profile(group) - true).mean() for group, true in zip(groups, self._class_profiles)]
        return {
            "classes": len(groups),
            "classes_covered": int(np.sum(np.array(within) > 0.5)),
            "within_3_sigma": float(np.mean(within)),
            "spread": float(np.mean(np.sqrt(groups.var(axis=1).sum(axis=1)) / self.spreads)),
            "distance": float(np.mean(distances)),
        }

    def _shares(self, points: Floats) -> Floats:
        """In each mode's cells of equal mass, by ring and quadrant, and lastly outside every mode."""
        nearest = np.full(len(points), self.limit)
        cells = np.full(len(points), len(self.means) * _RINGS * _QUADRANTS)
        for mode, (mean, whitener) in enumerate(zip(self.means, self.whiteners)):
            white = (points - mean) @ whitener
            squared = np.einsum("ij,ij->i", white, white)
            own = np.flatnonzero(squared < nearest)
            ring = np.minimum(_RINGS * chdtr(points.shape[1], squared[own]) // _WITHIN_3_SIGMA, _RINGS - 1)
            cells[own] = (mode * _RINGS + ring) * _QUADRANTS + 2 * (white[own, 0] > 0) + (white[own, -1] > 0)
            nearest[own] = squared[own]
        return np.bincount(cells, minlength=len(self.means) * _RINGS * _QUADRANTS + 1) / len(points)

    @cached_property
    def _true_shares(self) -> Floats:
        return self._shares(self.points)

    def of_points(self, standard: Floats) -> JsonObject:
        """For samples with no labels. The modes are known only if the data has labels."""
        points = standard[:, self.varying]
        scores = {"distance": float(np.abs(self._profile(points) - self._whole_profile).mean())}
        if len(self.means) == 1:
            return scores
        shares = self._shares(points)
        true = self._true_shares
        found, due = (cells[:-1].reshape(len(self.means), -1).sum(axis=1) for cells in (shares, true))
        return {
            "modes": len(self.means),
            "modes_covered": int(np.sum(found >= _COVERED * due)),
            "within_3_sigma": float(found.sum()),
            "total_variation": float(np.abs(shares - true).sum() / 2),
            **scores,
        }

    def of_model(self, model: Model, count: int) -> JsonObject:
        random = np.random.default_rng(0)
        classes = len(self.members)
        if not (isinstance(model, GanModel) and model.is_labelled):
            return self.of_points(model.generate(count, random))
        each = max(128, count // classes)
        points = model.generate_classes(np.repeat(np.arange(classes), each), random)
        return self.of_classes(points.reshape(classes, each, -1))


def _nearness(data: Data, samples: Floats) -> dict[str, float]:
    """Near means no farther than 99% of the held-out points are from the training points."""
    training, held_out = (np.random.default_rng(0).permutation(p)[:SAMPLES] for p in (data.training, data.held_out))
    tree = KDTree(training)
    reach = max(np.quantile(tree.query(held_out[:2000])[0], 0.99), 1e-2)
    return {
        "samples_near_data": float(np.mean(tree.query(samples[:2000])[0] <= reach)),
        "data_near_samples": float(np.mean(KDTree(samples[: len(training)]).query(held_out[:2000])[0] <= reach)),
    }


def evaluate(model: Model) -> JsonObject:
    """Scores a model's samples against its data. The manual's page on GANs defines the metrics.

    Args:
        model: A trained model.

    Returns:
        The metrics that suit the model and its data, by name.

    >>> "distance" in td.gans.evaluate(td.gans.train(steps=0))
    True
    """
    data = model.data
    scorer = Scorer(model.data)
    if isinstance(model, GanModel) and model.is_labelled:
        scores = scorer.of_model(model, SAMPLES)
        predicted = np.array(model.classify(data.points[data.is_held_out]))
        scores["accuracy"] = float(np.mean(predicted == np.array(data.labels)[data.classes[data.is_held_out]]))
    else:
        samples = model.generate(SAMPLES, np.random.default_rng(0))
        scores = scorer.of_points(samples) | _nearness(data, samples)
    return scores | model.summary()
