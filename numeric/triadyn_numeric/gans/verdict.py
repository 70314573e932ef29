"""A plain verdict on a model, from held-out data and beside a Gaussian mixture."""

import warnings
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from triadyn_core.arrays import Floats
from triadyn_core.json_types import JsonObject
from triadyn_numeric.gans.contest import NEIGHBOURS, TREES, Contest
from triadyn_numeric.gans.copying import is_copy
from triadyn_numeric.gans.data import Data
from triadyn_numeric.gans.estimates import Estimate
from triadyn_numeric.gans.model import Model

_POINTS = 9600
_SAMPLES = 16_000
_COMPONENTS = (1, 2, 3, 4, 6, 9, 12, 16, 24, 32, 48, 64)
_PATIENCE = 3
_LEARNT = 0.15
"""The most that an attacker may win against a model that counts as having learnt."""


class Baseline(NamedTuple):
    components: int
    samples: Floats


def gaussian_mixture(data: Data, count: int = _SAMPLES) -> Baseline:
    """Fitted to the training points, with the number of components that has the least BIC."""
    points = np.random.default_rng(0).permutation(data.training)[:_POINTS].astype(float)
    fits: list[tuple[float, GaussianMixture]] = []
    for components in (k for k in _COMPONENTS if k <= len(np.unique(points, axis=0))):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = GaussianMixture(components, random_state=0).fit(points)
        fits.append((fit.bic(points), fit))
        if len(fits) - 1 - np.argmin([bic for bic, _ in fits]) >= _PATIENCE:
            break
    best = min(fits, key=lambda pair: pair[0])[1]
    return Baseline(best.n_components, data.on_its_values(data.restored(best.sample(count)[0])))


def quickly_attacked(data: Data, samples: Floats) -> tuple[Estimate, Estimate]:
    """What the quick attackers win, and the share that is copied."""
    contest = Contest.of(data, samples, np.random.default_rng(0), most=_POINTS)
    return max(contest.won([NEIGHBOURS[1], TREES], 0).values()), contest.copied


@lru_cache(maxsize=1)
def _mixture_attacked(data: Data) -> tuple[int, Estimate]:
    components, samples = gaussian_mixture(data)
    return components, quickly_attacked(data, samples)[0]


def judged(model: Model) -> JsonObject:
    won, copied = quickly_attacked(model.data, model.sample(_SAMPLES, seed=1))
    components, mixture = _mixture_attacked(model.data)
    if is_copy(copied):
        verdict = f"It has copied the data: about {copied.value:.0%} of its samples hug a training point."
    elif won.value - 2 * won.error > _LEARNT:
        verdict = "It has not learnt the data."
    elif won.value + 2 * won.error > _LEARNT:
        verdict = "The held-out points do not settle whether it has learnt the data."
    else:
        verdict = "It has learnt the data, as far as quick attackers can tell."
    is_beaten = won.value - mixture.value > 2 * np.hypot(won.error, mixture.error)
    return {
        "attacker_wins": won.value,
        "against_mixture": mixture.value,
        "mixture_components": components,
        "copied": copied.value,
        "verdict": f"{verdict} An attacker wins {won} against its samples, and {mixture} against a mixture of "
        f"{components} Gaussian{'s' * (components > 1)}{', which is the better model' * bool(is_beaten)}.",
    }
