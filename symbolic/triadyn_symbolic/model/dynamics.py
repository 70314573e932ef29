"""A game, the players' learning rules and their order, played once on symbols."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from triadyn_symbolic.errors import InputError, unknown
from triadyn_symbolic.methods.base import Hyperparameter, Method, PerPlayer
from triadyn_symbolic.methods.momentum import HeavyBall
from triadyn_symbolic.methods.play import State, at_rest, play_round
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.model.order import Order, order_text, read_order
from triadyn_symbolic.model.step_map import Slot, StepMap
from triadyn_symbolic.model.symbolic_field import SymbolicField, Vector
from triadyn_symbolic.model.system import System, Values
from triadyn_symbolic.typed.names import canonical_keys
from triadyn_symbolic.typed.reader import read


class Dynamics(System):
    """Training in `game`: `method` is one rule for everybody, or one for each player in a list or a dictionary.

    `order` is "simultaneous", "alternating", "maximizer-first", or stages such as "x > y, z".
    `equilibrium` names the point or family to analyse, and is solved for if left out.
    `assume` holds inequalities such as "eta > 0".
    """

    def __init__(
        self,
        game: Game,
        method: Method | Sequence[Method] | Mapping[str, Method] | None = None,
        order: Order = "alternating",
        equilibrium: Values | None = None,
        assume: object = None,
    ) -> None:
        if not isinstance(game, Game):
            raise InputError(f"Expected a Game, not {type(game).__name__}. Write Game({{player: loss}}).")
        self.game = game
        self.stages = read_order(order, game)
        self._shared: dict[str, list[sp.Symbol]] = {}
        methods = _each_player(HeavyBall() if method is None else method, game, "method")
        self.rules = {player: self._rule(methods[player], player) for player in game.players}
        self.step_map = self._played()
        self.step_sizes = tuple(rule.eta for rule in self.rules.values() if hasattr(rule, "eta"))
        self.sources = tuple(game.losses.values())
        self.rest_equations = tuple(entry for gradient in game.gradients.values() for entry in gradient)
        taken = {*game.parameters, *self.step_map.parameters, *game.all_variables}
        self.groups = {name: tuple(members) for name, members in self._shared.items() if sp.Symbol(name) not in taken}
        super().__init__(equilibrium, assume)

    @property
    def order(self) -> str:
        return order_text(self.stages)

    def _rule(self, method: object, player: str) -> Method:
        """`method` with this player's own hyperparameters, as expressions."""
        if not isinstance(method, Method):
            raise InputError(f"Expected a method such as HeavyBall(), with its brackets, not {method!r}.")
        values = {}
        for name, given in method.hyperparameters().items():
            value = _each_player(given, self.game, name)[player]
            if isinstance(value, PerPlayer):
                values[name] = sp.Symbol(f"{value.name}_{player}")
                self._shared.setdefault(value.name, []).append(values[name])
            else:
                values[name] = read(value)
            if clash := values[name].free_symbols.intersection(self.game.all_variables):
                raise InputError(f"'{clash.pop()}' is both a variable and part of {name}. Rename one of them.")
        return method.with_values(**values)

    def _played(self) -> StepMap:
        game, field = self.game, SymbolicField(self.game)
        resting = at_rest(self.rules, {player: Vector(own) for player, own in game.variables.items()})
        names = dict.fromkeys(name for memory in resting.memory.values() for name in memory)
        held = [(name, player) for name in names for player in game.players if name in resting.memory[player]]
        slots = [Slot(variable, variable) for variable in game.all_variables]
        before = State(resting.point, {player: {} for player in game.players})
        for name, player in held:
            own = [Slot(sp.Symbol(f"_{v}_{name}"), v, memory=name) for v in game.variables[player]]
            before.memory[player][name] = Vector(slot.symbol for slot in own)
            slots += own

        def flat(state: State) -> tuple[sp.Expr, ...]:
            arrays = [*state.point.values(), *(state.memory[player][name] for name, player in held)]
            return tuple(entry for array in arrays for entry in array)

        outputs = flat(play_round(field, self.rules, self.stages, before))
        # Memory that simply holds the last position is the variable one step ago.
        slots = [
            Slot(slot.symbol, slot.variable, lag=1) if slot.memory and output == slot.variable else slot
            for slot, output in zip(slots, outputs)
        ]
        return StepMap(tuple(slots), tuple(field.assignments), outputs, flat(resting))

    def description(self) -> dict[str, Any]:
        players = {
            player: {
                "payoff" if player in self.game.maximizers else "loss": str(self.game.objectives[player]),
                "variables": [variable.name for variable in self.game.variables[player]],
                "method": {"name": method_name(type(rule)), **{k: str(v) for k, v in rule.hyperparameters().items()}},
            }
            for player, rule in self.rules.items()
        }
        return {"order": self.order, "players": players, **self._setting()}

    def __repr__(self) -> str:
        return f"Dynamics({self.game}, {self.rules}, order={self.order!r})"


def method_name(method: type[Method]) -> str:
    """`heavy-ball` for HeavyBall."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", method.__name__).lower()


def _each_player(value: Hyperparameter, game: Game, what: str) -> dict[str, Any]:
    if isinstance(value, Mapping):
        given = canonical_keys(value, what)
        for name in given.keys() - set(game.players):
            raise unknown("player", name, game.players)
    elif isinstance(value, list | tuple) or getattr(value, "ndim", 0):
        if len(value) != len(game.players):
            raise InputError(
                f"{what} has {len(value)} entries for the {len(game.players)} players {', '.join(game.players)}. "
                "Give one for each, or one for all."
            )
        given = dict(zip(game.players, value))
    else:
        given = dict.fromkeys(game.players, value)
    if missing := [player for player in game.players if player not in given]:
        raise InputError(f"No {what} for {', '.join(missing)}. Give one for each player, or one for all.")
    return given
