"""The round of play in a game on arrays, with a number for each hyperparameter."""

from dataclasses import dataclass

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_core.methods.base import Method
from triadyn_core.methods.play import State, at_rest, play_round, rest_residual
from triadyn_numeric.matrices.game import ArrayGame
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.training import Training


@dataclass(frozen=True)
class ArrayPlay:
    game: ArrayGame
    training: Training
    rules: dict[str, Method]

    @staticmethod
    def at(game: ArrayGame, training: Training, values: Values | None) -> "ArrayPlay":
        """NumPy's floats, unlike Python's, may be divided by zero."""
        return ArrayPlay(game, training, training.rules_at(values, training.drivers.phases[0], np.float64))

    def resting(self, point: Floats) -> State:
        return at_rest(self.game, self.rules, self.game.split(point))

    def residuals(self, point: Floats) -> Floats:
        """What must vanish for the players to stay put."""
        state = self.resting(point)
        drifting = self.training.drifting
        return np.concatenate(
            [rest_residual(self.game, self.rules, p, state, p in drifting) for p in self.game.players]
        )

    def advanced(self, state: State) -> State:
        return play_round(self.game, self.rules, self.training.stages, state)

    def step(self, flat: Floats) -> Floats:
        """One round, on states that are columns."""
        state = State({}, {player: {} for player in self.game.players})
        for (player, name, _), rows in zip(self.training.structure.entries, self.by_entry(flat)):
            (state.memory[player] if name else state.point)[name or player] = rows
        return flatten(self.advanced(state))

    def by_entry(self, flat: Floats) -> list[Floats]:
        return np.split(flat, np.cumsum(entry_sizes(self.game, self.training))[:-1])


def entry_sizes(game: ArrayGame, training: Training) -> list[int]:
    return [game.sizes[entry.player] for entry in training.structure.entries]


def flatten(state: State) -> Floats:
    return np.concatenate([array for _, _, array in state.slots()])
