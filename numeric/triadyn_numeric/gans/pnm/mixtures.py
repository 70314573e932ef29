"""Mixtures of generators and of classifiers, and the model that is one of each."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from triadyn_core.json_types import JsonObject
from triadyn_numeric.gans.data import Data
from triadyn_numeric.gans.model import Model
from triadyn_numeric.gans.networks import in_chunks
from triadyn_numeric.gans.pnm.settings import Settings
from triadyn_numeric.gans.pnm.strategies import Strategies
from triadyn_numeric.nash.memory import Mixture, NashMemory

_SIDES = {"classifiers": "maximizer", "generators": "minimizer"}


@dataclass(frozen=True, eq=False)
class Strategy:
    """One network."""

    weights: np.ndarray

    def __repr__(self) -> str:
        return f"<{len(self.weights)} weights>"


def mixed_points(strategies: Strategies, generators: Mixture, count: int, random: np.random.Generator) -> np.ndarray:
    stack = np.array([generator.weights for generator in generators.strategies])
    chosen = random.choice(len(stack), count, p=generators.weights)
    noise = random.standard_normal((count, strategies.dimensions), np.float32)
    return in_chunks(lambda rows, z: strategies.generate(stack[rows.astype(int)], z), chosen, noise)


def mixed_score(score: Callable[[np.ndarray, np.ndarray], Any], classifiers: Mixture, points: np.ndarray) -> np.ndarray:
    return np.asarray(
        sum(weight * in_chunks(partial(score, classifier.weights), points) for classifier, weight in classifiers)
    )


@dataclass(frozen=True, eq=False, repr=False)
class MixtureModel(Model):
    """In `memory`, the classifiers are the maximizer and the generators the minimizer."""

    kind: ClassVar[str] = "pnm"
    memory: NashMemory

    @property
    def strategies(self) -> Strategies:
        settings = Settings(**{setting.name: self.settings[setting.name] for setting in fields(Settings)})
        return Strategies(len(self.data.columns), settings)

    @property
    def iterations(self) -> int:
        return len(self.memory.gains)

    @property
    def parameters(self) -> int:
        return sum(len(network.weights) for side in _SIDES.values() for network, _ in getattr(self.memory, side))

    def summary(self) -> JsonObject:
        sizes = {name: len(getattr(self.memory, side)) for name, side in _SIDES.items()}
        return sizes | {"parameters": self.parameters, "iterations": self.iterations, "ended_by": self.memory.ended_by}

    def generate(self, count: int, random: np.random.Generator) -> np.ndarray:
        return np.asarray(mixed_points(self.strategies, self.memory.minimizer, count, random) * (self.data.scale > 0))

    def real_probability(self, standard: np.ndarray) -> np.ndarray:
        return mixed_score(self.strategies.realness, self.memory.maximizer, standard)

    def stored(self) -> tuple[JsonObject, JsonObject]:
        arrays = {"payoffs": self.memory.payoffs}
        for name, side in _SIDES.items():
            mixture = getattr(self.memory, side)
            arrays[name] = np.array([network.weights for network in mixture.strategies])
            arrays |= {f"{name}.weights": mixture.weights, f"{name}.idle": mixture.idle}
        return {"ended_by": self.memory.ended_by}, arrays

    @classmethod
    def restored(cls, data: Data, about: JsonObject, arrays: JsonObject) -> Self:
        classifiers, generators = (
            Mixture(list(map(Strategy, arrays[name])), arrays[f"{name}.weights"], arrays[f"{name}.idle"])
            for name in _SIDES
        )
        gains, errors = (tuple(about["history"].get(name, ())) for name in ("gain", "error"))
        memory = NashMemory(classifiers, generators, arrays["payoffs"], gains, errors, about["ended_by"])
        return cls(data, about["settings"], about["history"], memory)

    def __repr__(self) -> str:
        return (
            f"<{len(self.memory.minimizer)} generators and {len(self.memory.maximizer)} classifiers after "
            f"{self.iterations} iterations{', when its responses failed' * (self.memory.ended_by != 'budget')}>"
        )
