"""Who learns by which rule, and in what order. It needs nothing of a game but the players' names."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import sympy as sp

from triadyn_core.errors import InputError, UndefinedError
from triadyn_core.json_types import JsonObject
from triadyn_core.methods.base import Method, hyperparameter
from triadyn_core.methods.catalogue import method_description
from triadyn_core.methods.structure import Structure, structure_of
from triadyn_symbolic.algebra.ring import tidy, vanishes
from triadyn_symbolic.expressions.building import checked, substitute
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.model.drivers import Drivers
from triadyn_symbolic.model.order import Order, read_order
from triadyn_symbolic.model.parameters import Binding, Parameterised, Values
from triadyn_symbolic.model.rules import Methods, converted, player_rules
from triadyn_symbolic.model.vector import Vector
from triadyn_symbolic.typed.notation import source


class Training(Parameterised):
    def __init__(
        self,
        players: Sequence[str],
        maximizers: Sequence[str],
        method: Methods,
        order: Order,
        variables: Collection[str] = (),
        is_shared: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """A hyperparameter may not be named like one of the game's `variables`."""
        self.turns = read_order(order, players, maximizers)
        self.stages = self.turns.stages
        self.order = self.turns.text
        self.rules, self.groups, self.schedule = player_rules(
            method, players, list(map(sp.Symbol, variables)), is_shared
        )
        self.drivers = Drivers(self.turns.noise, self.turns.schedule | self.schedule)
        self.layers = [layer for rule in self.rules.values() for layer in rule.layers()]
        values = (value for layer in self.layers for value in layer.hyperparameters().values())
        self.hyperparameters = tuple(value for value in values if isinstance(value, sp.Expr))
        used = sp.Tuple(*self.hyperparameters, *self.drivers.constants).free_symbols
        self.parameters = tuple(sorted(map(str, used - self.drivers.symbols)))
        self.step_sizes = tuple(hyperparameter(rule, "eta", sp.S.One) for rule in self.rules.values())
        self.no_linearisation = next((layer.no_linearisation for layer in self.layers if layer.no_linearisation), "")

    @cached_property
    def structure(self) -> Structure:
        return structure_of(self.rules, self.stages)

    @cached_property
    def drifting(self) -> set[str]:
        """The players whose rule can move without a direction, as weight decay does, or rest with one, as x·g does."""
        return {player for player, rule in self.rules.items() if _drifts(rule)}

    def rules_at(
        self, values: Values | None, phase: Binding | None = None, number: Callable[[float], object] = float
    ) -> dict[str, Method]:
        """With a number for each hyperparameter, in one phase of the schedule."""
        binding = self.bind(values, needed=map(sp.Symbol, self.parameters))

        def evaluated(_: str, value: sp.Expr) -> object:
            try:
                return number(approximate(checked(substitute(substitute(value, phase or {}), binding))))
            except InputError:
                raise UndefinedError(f"At these values {value} is not a finite real number. Choose others.") from None

        return {player: converted(rule, evaluated) for player, rule in self.rules.items()}

    def fingerprint(self) -> bytes:
        """Each rule's update as a formula, since a description gives only the name of a user's own method."""
        x = Vector([sp.Symbol("_x")])
        direction = Vector([sp.Symbol("_direction")])
        formulas = []
        for rule in self.rules.values():
            start = rule.start(x, direction)
            moved, memory = rule.update(x, direction, {name: Vector([sp.Symbol(f"_{name}")]) for name in start})
            formulas.append([tuple(array) for array in (moved, *start.values(), *memory.values())])
        return str(formulas).encode()

    def description(self) -> JsonObject:
        def written(value: object) -> object:
            return {"periodic": list(map(source, self.schedule[value]))} if value in self.schedule else source(value)

        return {player: method_description(rule, written) for player, rule in self.rules.items()}


def _drifts(rule: Method) -> bool:
    position = sp.Dummy()
    direction = sp.Dummy()
    x = Vector([position])
    gradient = Vector([direction])
    (move,) = rule.update(x, gradient, rule.start(x, gradient))[0] - x
    if move == 0:
        return False
    rate = tidy(move / direction)
    return bool(rate.as_numer_denom()[0].has(position)) or not vanishes(move.xreplace({direction: sp.S.Zero}))
