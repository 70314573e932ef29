"""Mixtures of generators and of classifiers, and the model that is one of each."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from triadyn_core.json_types import JsonObject
from triadyn_numeric.gans.data import Data
from triadyn_numeric.gans.model import Model
from triadyn_numeric.gans.networks import in_chunks
from triadyn_numeric.gans.pnm.settings import PRESETS, Settings
from triadyn_numeric.gans.pnm.strategies import Strategies
from triadyn_numeric.nash.memory import Mixture, NashMemory

_SIDES = {"classifiers": "maximizer", "generators": "minimizer"}


@dataclass(frozen=True, eq=False)
class Strategy:
    """One network, or a team of flows."""

    weights: np.ndarray

    def __repr__(self) -> str:
        return f"<{len(self.weights)} weights>"


def mixed_points(strategies: Strategies, generators: Mixture, count: int, random: np.random.Generator) -> np.ndarray:
    shares, networks = zip(*(strategies.members(generator.weights) for generator in generators.strategies))
    stack = np.concatenate(networks)
    chosen = random.choice(len(stack), count, p=np.concatenate(list(map(np.multiply, generators.weights, shares))))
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
        generators = sum(len(self.strategies.members(played.weights)[0]) for played, _ in self.memory.minimizer)
        sizes = {"classifiers": len(self.memory.maximizer), "generators": generators}
        return sizes | {"parameters": self.parameters, "iterations": self.iterations, "ended_by": self.memory.ended_by}

    def generate(self, count: int, random: np.random.Generator) -> np.ndarray:
        return np.asarray(mixed_points(self.strategies, self.memory.minimizer, count, random) * (self.data.scale > 0))

    def real_probability(self, standard: np.ndarray) -> np.ndarray:
        return mixed_score(self.strategies.realness, self.memory.maximizer, standard)

    def stored(self) -> tuple[JsonObject, JsonObject]:
        arrays = {"payoffs": self.memory.payoffs}
        for name, side in _SIDES.items():
            mixture = getattr(self.memory, side)
            weights = [strategy.weights for strategy in mixture.strategies]
            longest = max(map(len, weights))
            arrays[name] = np.array([np.pad(own, (0, longest - len(own)), constant_values=np.nan) for own in weights])
            arrays |= {f"{name}.weights": mixture.weights, f"{name}.idle": mixture.idle}
        return {"ended_by": self.memory.ended_by}, arrays

    @classmethod
    def restored(cls, data: Data, about: JsonObject, arrays: JsonObject) -> Self:
        classifiers, generators = (
            Mixture(
                [Strategy(own[~np.isnan(own)]) for own in arrays[name]],
                arrays[f"{name}.weights"],
                arrays[f"{name}.idle"],
            )
            for name in _SIDES
        )
        gains, errors = (tuple(about["history"].get(name, ())) for name in ("gain", "error"))
        memory = NashMemory(classifiers, generators, arrays["payoffs"], gains, errors, about["ended_by"])
        # Release 0.1.0 had no flows, nor their settings.
        return cls(data, asdict(PRESETS["blobs"]) | about["settings"], about["history"], memory)

    def __repr__(self) -> str:
        return (
            f"<{self.summary()['generators']} generators and {len(self.memory.maximizer)} classifiers after "
            f"{self.iterations} iterations{', when its responses failed' * (self.memory.ended_by != 'budget')}>"
        )
