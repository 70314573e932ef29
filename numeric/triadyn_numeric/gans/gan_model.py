"""A GAN that was trained by gradient play."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import ClassVar, Self

import jax
import numpy as np
from numpy.typing import ArrayLike

from triadyn_core.arrays import Floats
from triadyn_core.errors import InputError, unknown
from triadyn_core.json_types import JsonObject
from triadyn_core.methods.base import Array, Point
from triadyn_core.methods.play import State
from triadyn_numeric.gans.data import Data, drawn
from triadyn_numeric.gans.losses import GANS, Minibatch, Terms
from triadyn_numeric.gans.model import Model
from triadyn_numeric.gans.networks import LabelledNetworks, UnlabelledNetworks, in_chunks
from triadyn_numeric.support.arguments import whole
from triadyn_symbolic.model.game import AbstractGame, Game


@partial(jax.jit, static_argnums=(0, 1))
def _call(networks: LabelledNetworks, name: str, point: Point, *inputs: Array) -> Array:
    return getattr(networks, name)(point, *inputs)


@dataclass(frozen=True, eq=False, repr=False)
class GanModel(Model):
    """`history` has `step`, each player's loss and the metrics, a few hundred steps apart."""

    kind: ClassVar[str] = "gan"
    networks: LabelledNetworks
    state: State
    average: Array
    """The generator's weights averaged over recent steps, which is what samples come from."""
    step: int

    @property
    def is_labelled(self) -> bool:
        return GANS[self.settings["gan"]].is_labelled

    @property
    def parameters(self) -> int:
        return sum(map(len, self.state.point.values()))

    def summary(self) -> JsonObject:
        return {"parameters": self.parameters, "steps": self.step}

    def generate_classes(self, classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        noise = random.standard_normal((len(classes), self.networks.noise), np.float32)
        one_hot = np.eye(self.networks.classes, dtype=np.float32)[classes]
        return in_chunks(partial(_call, self.networks, "generate", {"G": self.average}), noise, one_hot)

    def generate(self, count: int, random: np.random.Generator) -> np.ndarray:
        classes = self.data.classes if self.is_labelled else np.arange(self.networks.classes)
        return np.asarray(self.generate_classes(drawn(classes, random, count), random) * (self.data.scale > 0))

    def real_probability(self, standard: np.ndarray) -> np.ndarray:
        return in_chunks(lambda x: jax.nn.sigmoid(-_call(self.networks, "fakeness", self.state.point, x)), standard)

    def sample(self, count: int, label: object = None, *, seed: int = 0) -> Floats:
        """`count` points in the data's own units: all with this `label`, or in the data's proportions."""
        if label is None:
            return super().sample(count, seed=seed)
        if str(label) not in self._labels:
            raise unknown("label", str(label), self._labels)
        number = self._labels.index(str(label))
        random = np.random.default_rng([whole(seed, "seed"), number])
        return self._in_units(self.generate_classes(np.full(whole(count, "count", 1, 10**8), number), random))

    def classify(self, points: ArrayLike) -> list[str]:
        """The classifier's label for each row of `points`, which are in the data's own units."""
        labels = self._labels
        logits = in_chunks(partial(_call, self.networks, "logits", self.state.point), self._standardised(points))
        return [labels[number] for number in logits.argmax(axis=1)]

    def game(self, samples: int = 512, *, seed: int = 0) -> AbstractGame:
        """The players' losses on one batch of so many `samples`, as a game of functions at the latest weights.

        Those are no exact equilibrium, so `stability` gives their spectrum without a verdict.
        """
        random = np.random.default_rng(whole(seed, "seed"))
        networks = self.networks
        classes = self.data.classes[~self.data.is_held_out] * self.is_labelled
        shares = 1 / np.bincount(classes)[classes]
        rows = random.choice(len(classes), whole(samples, "samples", 1, 10**5), p=shares / shares.sum())
        one_hot = np.eye(networks.classes, dtype=np.float32)
        noise = random.standard_normal((samples, networks.noise), np.float32)
        wanted = one_hot[random.integers(networks.classes, size=samples)]
        batch = Minibatch(self.data.training[rows], one_hot[classes[rows]], noise, wanted)
        gan = GANS[self.settings["gan"]]

        def loss(player: str, point: Point, data: Minibatch) -> Array:
            return gan.losses(Terms(networks, point, data, self.settings.get("weight", 0)))[player]

        def payoff(point: Point, data: Minibatch) -> Array:
            return -loss("D", point, data)

        functions = {player: payoff if player == "D" else partial(loss, player) for player in gan.players}
        return Game.from_functions(functions, at=self.state.point, data=batch, maximizers=["D"])

    @property
    def _labels(self) -> tuple[str, ...]:
        if not self.is_labelled:
            raise InputError(f"The {self.settings['gan']} GAN learns no labels. For those, train squid.")
        return self.data.labels

    def stored(self) -> tuple[JsonObject, JsonObject]:
        arrays = {f"{player}.{name}": np.asarray(array) for player, name, array in self.state.slots()}
        return {"step": self.step, "networks": asdict(self.networks)}, arrays | {"average": np.asarray(self.average)}

    @classmethod
    def restored(cls, data: Data, about: JsonObject, arrays: JsonObject) -> Self:
        gan = GANS[about["settings"]["gan"]]
        sizes = about["networks"] | {"hidden": tuple(about["networks"]["hidden"])}
        memory = {p: {k[2:]: array for k, array in arrays.items() if k[:2] == f"{p}." and k[2:]} for p in gan.players}
        state = State({player: arrays[f"{player}."] for player in gan.players}, memory)
        networks = (LabelledNetworks if gan.is_labelled else UnlabelledNetworks)(**sizes)
        return cls(data, about["settings"], about["history"], networks, state, arrays["average"], about["step"])

    def __repr__(self) -> str:
        return f"<{self.settings['gan']} GAN after {self.step:,} steps, {self.parameters:,} parameters>"
