"""Trains a user's own functions by the round of play that the analyses use."""

from typing import NamedTuple

from triadyn_core.errors import InputError
from triadyn_core.methods.base import Array, Field, Memory
from triadyn_core.methods.play import State, at_rest
from triadyn_numeric.functions.framework import Tree
from triadyn_numeric.functions.game import FunctionGame
from triadyn_numeric.matrices.rounds import Rounds
from triadyn_numeric.support.arguments import whole
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.parameters import Values


class TrainingState(NamedTuple):
    weights: dict[str, Tree]
    memory: dict[str, Memory]
    rounds: Array


class Trainer:
    """Any method and order, as a step function on the game's own kind of arrays. `jax.jit` accepts `step`.

    A state has the players' nested `weights`, their rules' `memory`, and the number of `rounds` played.

    Args:
        dynamics: `Dynamics` of a game from `Game.from_functions`.
        values: A number for each parameter.
        seed: With a random order, it sets who moves when.

    >>> game = td.Game.from_functions({"x": lambda w: w["x"] ** 2 / 2}, near={"x": 8.0})
    >>> trainer = td.Trainer(td.Dynamics(game, td.GradientDescent(0.5)))
    >>> float(trainer.step(trainer.start()).weights["x"])
    4.0
    """

    def __init__(self, dynamics: Dynamics, values: Values | None = None, *, seed: int = 0) -> None:
        if not isinstance(game := getattr(dynamics, "game", None), FunctionGame):
            raise InputError("A Trainer needs Dynamics of a game from Game.from_functions. For others, use simulate.")
        self._game = game
        self._rounds = Rounds.of(dynamics.training, values, whole(seed, "seed"))

    def _field(self, data: Tree) -> Field:
        game = self._game
        return game.framework.field(game.loss, game.players, game.data if data is None else data)

    def start(self, weights: Tree = None, data: Tree = None) -> TrainingState:
        """At rest at these weights. By default they and the data are the game's own."""
        game = self._game
        point = game.flat(game.initial_weights if weights is None else weights)
        memory = at_rest(self._field(data), self._rounds.rules(), point).memory
        return TrainingState(game.weights(point), memory, game.framework.count(0))

    def step(self, state: TrainingState, data: Tree = None) -> TrainingState:
        """One round, in the precision of the weights. `data` is this round's batch."""
        before = State(self._game.flat(state.weights), state.memory)
        point, memory = self._rounds.played(self._field(data), before, state.rounds)
        return TrainingState(self._game.weights(point), memory, state.rounds + 1)
