"""Methods for games that are played on arrays: matrix games and GANs."""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from triadyn_symbolic.algebra.constants import approximate
from triadyn_symbolic.errors import InputError, UndefinedError
from triadyn_symbolic.methods.base import Method
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.model.order import Order
from triadyn_symbolic.model.rules import Methods, converted
from triadyn_symbolic.model.system import Values
from triadyn_symbolic.typed.building import checked, substitute


def stand_in(
    players: Sequence[str], maximizers: Sequence[str], method: Methods, order: Order, assume: object = None
) -> Dynamics:
    """The same players and rules in a scalar game, which supplies the names, the checks and the description."""
    losses = {p: f"{'-' * (p in maximizers)}({p}^2/2 + {p}*({' + '.join(players)})/7)" for p in players}
    return Dynamics(Game(losses, maximizers), method, order, assume=assume)


def numeric_rules(scalar: Dynamics, values: Values | None) -> dict[str, Method]:
    binding = scalar.bind(values, needed=map(sp.Symbol, scalar.parameters))

    def number(_: str, value: sp.Expr) -> float:
        try:
            return np.float64(approximate(checked(substitute(value, binding))))
        except InputError:
            raise UndefinedError(f"At these values {value} is not a finite real number. Choose others.") from None

    return {player: converted(rule, number) for player, rule in scalar.rules.items()}
