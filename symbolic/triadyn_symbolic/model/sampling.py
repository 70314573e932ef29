"""Which sample of the noise each derivative of a round sees, and whether each player moves."""

from typing import Literal, NamedTuple

import sympy as sp

from triadyn_core.errors import unknown
from triadyn_symbolic.model.noise import Noise
from triadyn_symbolic.model.order import Turns
from triadyn_symbolic.model.parameters import Binding

Resample = Literal["round", "stage", "gradient"]
_RESAMPLING = ("round", "stage", "gradient")


class Place(NamedTuple):
    repeat: int
    stage: int
    depth: int
    """0 for a gradient at the stage's own point, and 1 for the derivative that a correction takes after it."""


class Sampling:
    def __init__(self, noise: Noise, resample: Resample, turns: Turns) -> None:
        if resample not in _RESAMPLING:
            raise unknown("choice for resample:", str(resample), _RESAMPLING)
        self._kept = 1 + _RESAMPLING.index(resample)
        self._turns = turns
        self._samples = {Place(0, 0, 0)[: self._kept]: noise}
        self._orders = {0: turns.noise}
        self._noise = noise

    @property
    def noise(self) -> Noise:
        """Every sample that was asked for."""
        return sum((*self._samples.values(), *self._orders.values()), Noise())

    def sample(self, place: Place) -> Binding:
        if (key := place[: self._kept]) not in self._samples:
            self._samples[key] = self._noise.renamed(f".{len(self._samples) + 1}")
        return dict(zip(self._noise.symbols, self._samples[key].symbols))

    def gate(self, place: Place, player: str) -> sp.Symbol | None:
        first = self._turns.noise
        own = self._orders.setdefault(place.repeat, first.renamed(f".{place.repeat + 1}"))
        gate = self._turns.gates.get((place.stage, player))
        return dict(zip(first.symbols, own.symbols)).get(gate, gate)
