"""Games with finitely many actions, played in mixed strategies."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from math import prod

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError, LimitError, shorten
from triadyn_core.json_types import JsonObject
from triadyn_core.names import canonical, canonical_keys
from triadyn_symbolic.model.domains import Simplex
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.typed.notation import source
from triadyn_symbolic.typed.reader import read

_PLAYERS = "xyzwuv"
_MOST_PROFILES = 5_000
Table = dict[tuple[int, ...], sp.Expr]


class FiniteGame(Game):
    """A player's variables are the probabilities of its actions."""

    def __init__(self, arrays: Sequence[object], players: Sequence[str] | str | None = None) -> None:
        self.tables = [_read_table(array, f"payoff array {index}") for index, array in enumerate(arrays, 1)]
        self.shape = _common_shape(self.tables)
        self.is_population = len(self.shape) > len(arrays)
        names = _player_names(players, len(arrays))
        own = {
            name: [sp.Symbol(f"{name}{'_' * name[-1].isdigit()}{action + 1}") for action in range(count)]
            for name, count in zip(names, self.shape)
        }
        taken = {*names, *(variable.name for variables in own.values() for variable in variables)}
        for symbol in sp.Tuple(*(entry for table in self.tables for entry in table.values())).free_symbols:
            if symbol.name in taken:
                raise InputError(
                    f"The payoff '{symbol}' is named like a player or an action. Rename it, or the players."
                )
        strategies = list(own.values()) * (2 if self.is_population else 1)
        self.payoffs = {
            name: tuple(_expected(table, strategies, place, action) for action in range(self.shape[place]))
            for place, (name, table) in enumerate(zip(names, self.tables))
        }
        """What each action earns against the others' strategies."""
        objectives = {name: sp.Add(*(p * u for p, u in zip(own[name], self.payoffs[name]))) for name in names}
        super().__init__(objectives, names, own)
        self.domains = {name: Simplex(variables) for name, variables in self.variables.items()}

    @cached_property
    def gradients(self) -> dict[str, tuple[sp.Expr, ...]]:
        """A member of a population takes the others' play as given."""
        return {player: tuple(-payoff for payoff in own) for player, own in self.payoffs.items()}

    def spelled_out(self, given: object, default: bool) -> object:
        """It may have a list for each player. One action that is left out takes what the others leave.

        If `default`, a player who is left out is uniform.
        """
        is_nested = isinstance(given, list | tuple) and len(given) == len(self.players) and all(map(_is_list, given))
        if isinstance(given, str) and given.strip() == "uniform":
            return {v.name: sp.Rational(1, len(own)) for own in self.variables.values() for v in own}
        if not is_nested and not isinstance(given, Mapping):
            return given
        entries = dict(zip(self.players, given)) if is_nested else canonical_keys(given, "point")  # type: ignore[arg-type,call-overload]
        for player, variables in self.variables.items():
            names = [variable.name for variable in variables]
            if player in entries:
                if not _is_list(strategy := entries.pop(player)) or len(strategy) != len(names):
                    raise InputError(f"{player} needs a list of {len(names)} probabilities, not {shorten(strategy)}.")
                entries |= dict(zip(names, strategy))
            missing = [name for name in names if name not in entries]
            if default and len(missing) == len(names):
                entries |= dict.fromkeys(names, sp.Rational(1, len(names)))
            elif default and len(missing) == 1:
                entries[missing[0]] = 1 - sum(read(entries[name]) for name in names if name in entries)
        return entries

    def description(self) -> JsonObject:
        def nested(table: Table, place: tuple[int, ...]) -> object:
            if len(place) == len(self.shape):
                return source(table[place])
            return [nested(table, (*place, action)) for action in range(self.shape[len(place)])]

        arrays = [nested(table, ()) for table in self.tables]
        others = {"others": arrays[3:]} if arrays[3:] else {}
        return {"game": {"name": "finite", **dict(zip("ABC", arrays)), **others, "players": list(self.players)}}

    def __repr__(self) -> str:
        actions = f"one population with {self.shape[0]}" if self.is_population else "×".join(map(str, self.shape))
        return f"<finite game, {actions} actions>"


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _read_table(array: object, what: str) -> Table:
    table: Table = {}

    def add(part: object, place: tuple[int, ...]) -> None:
        if len(table) > _MOST_PROFILES or len(place) > limits.VARIABLES:
            raise LimitError(f"The {what} has over {_MOST_PROFILES:,} entries. Use a smaller game.")
        if isinstance(part, list | tuple):
            for index, inner in enumerate(part):
                add(inner, (*place, index))
            return
        try:
            table[place] = read(part)
        except InputError as error:
            raise type(error)(f"In the {what}, at {', '.join(str(i + 1) for i in place)}: {error}") from None

    array = getattr(array, "values", array) if hasattr(array, "columns") else array
    array = array.tolist() if isinstance(array, sp.MatrixBase | sp.NDimArray) else _as_lists(array)
    if not isinstance(array, list):
        raise InputError(f"The {what} must be an array, nested lists or a .csv file, not {shorten(repr(array))}.")
    add(array, ())
    if not table or len(set(map(len, table))) > 1 or len(table) != prod(_shape(table)):
        raise InputError(f"The rows of the {what} differ in length, or are empty. Give a payoff for every profile.")
    return table


def _as_lists(array: object) -> object:
    """Short floats keep their type, so that each is the decimal that it prints as."""
    return [_as_lists(part) for part in array] if _is_list(array) else array  # type: ignore[attr-defined]


def _shape(table: Table) -> tuple[int, ...]:
    return tuple(max(indices) + 1 for indices in zip(*table))


def _common_shape(tables: list[Table]) -> tuple[int, ...]:
    shapes = list(map(_shape, tables))
    if not shapes:
        raise InputError("A finite game needs a payoff array for each player, or one square matrix for a population.")
    if len(set(shapes)) > 1:
        raise InputError(
            f"The payoff arrays have the shapes {' and '.join(map(str, shapes))}. Index each by the first player's "
            "action, then the second's, and so on."
        )
    shape = shapes[0]
    if len(shape) != len(tables) and not (len(tables) == 1 and len(shape) == 2 and shape[0] == shape[1]):
        raise InputError(
            f"An array of shape {shape} is for {len(shape)} players, and there are {len(tables)} arrays. Give one for "
            "each player, such as A and -A in a zero-sum game; or one square matrix for a population."
        )
    if min(shape) < 2:
        raise InputError("A player with one action has no choice to make. Leave it out of the game.")
    if sum(shape[: len(tables)]) > limits.VARIABLES:
        raise LimitError(f"The players have over {limits.VARIABLES} actions together. Use a smaller game.")
    return shape


def _player_names(given: Sequence[str] | str | None, count: int) -> list[str]:
    if given is None:
        return list(_PLAYERS[:count]) if count <= len(_PLAYERS) else [f"p{index + 1}" for index in range(count)]
    names = list(map(canonical, given.split(",") if isinstance(given, str) else given))
    if len(set(names)) != count or len(names) != count:
        raise InputError(f"players needs {count} different names, one for each payoff array.")
    return names


def _expected(table: Table, strategies: list[list[sp.Symbol]], mover: int, action: int) -> sp.Expr:
    choices = [[(action, sp.S.One)] if place == mover else list(enumerate(own)) for place, own in enumerate(strategies)]
    terms = (sp.Mul(table[tuple(i for i, _ in profile)], *(p for _, p in profile)) for profile in product(*choices))
    return sp.Add(*terms)


def matching_pennies() -> Game:
    """The first player wins 1 from the second if their coins match, and loses 1 otherwise.

    Returns:
        The finite game of `x` and `y`.

    >>> td.equilibria(td.Dynamics(td.games.matching_pennies(), td.Replicator()))[0]
    {'x1': 1/2, 'x2': 1/2, 'y1': 1/2, 'y2': 1/2}
    """
    return FiniteGame([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]])


def rock_paper_scissors(win: object = 1, lose: object = 1) -> Game:
    """Each action beats the one before it, in a circle. A draw pays nothing.

    Args:
        win: What the winner gains.
        lose: What the loser pays.

    Returns:
        The finite game of `x` and `y`.

    >>> td.games.rock_paper_scissors("a", "b").payoffs["x"][0]
    a*y3 - b*y2
    """
    results = [0, read(win), -read(lose)]
    return FiniteGame([[[results[side * (i - j) % 3] for j in range(3)] for i in range(3)] for side in (1, -1)])


def shapley() -> Game:
    """The first player gains 1 by matching the second, who gains 1 by being one action ahead. After Shapley (1964).

    Returns:
        The finite game of `x` and `y`.

    >>> td.games.shapley().payoffs["y"]
    (x3, x1, x2)
    """
    return FiniteGame([[[int((i + shift) % 3 == j) for j in range(3)] for i in range(3)] for shift in (0, 1)])


def jordan() -> Game:
    """Matching pennies for three, for ±1: x would match y, y would match z, and z would differ from x.

    After Jordan (1993).

    Returns:
        The finite game of `x`, `y` and `z`.

    >>> len(td.equilibria(td.Dynamics(td.games.jordan(), td.Replicator())))
    1
    """
    sides = (1, -1)
    return FiniteGame(
        [[[[(x * y, y * z, -z * x)[place] for z in sides] for y in sides] for x in sides] for place in range(3)]
    )
