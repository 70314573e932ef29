"""Gives each player its own copy of a method, with that player's hyperparameters as expressions."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError, unknown
from triadyn_core.methods.base import Hyperparameter, Method, Periodic, PerPlayer
from triadyn_core.methods.catalogue import read_method
from triadyn_core.names import canonical_keys
from triadyn_symbolic.model.schedule import Schedule
from triadyn_symbolic.typed.reader import read

Methods = Method | str | Sequence[Method | str] | Mapping[str, Method | str]


def player_rules(
    methods: Methods, players: Sequence[str], variables: Collection[sp.Symbol], is_shared: Callable[[str], bool]
) -> tuple[dict[str, Method], dict[str, tuple[sp.Symbol, ...]], Schedule]:
    """The rules, the groups of per-player symbols that one name sets, and the periodic hyperparameters.

    Where its name `is_shared`, a `PerPlayer` is one symbol for all the players.
    """
    groups: dict[str, tuple[sp.Symbol, ...]] = {}
    schedule: Schedule = {}

    def scheduled(name: str, periodic: Periodic) -> sp.Expr:
        values = tuple(map(read, periodic.values))
        known = (symbol for symbol, own in schedule.items() if own == values)
        schedule[symbol := next(known, sp.Symbol(f"_{name}.{len(schedule)}"))] = values
        return symbol

    def own_value(player: str, name: str, given: Hyperparameter) -> sp.Expr:
        value = _as_periodic(_each_player(_as_periodic(given), players, name)[player])
        group = value.name if isinstance(value, PerPlayer) else name
        if isinstance(value, PerPlayer):
            value = group if is_shared(group) else f"{group}_{player}"
        value = scheduled(name, value) if isinstance(value, Periodic) else read(value)
        if value == sp.Symbol(f"{group}_{player}"):
            groups[group] = (*groups.get(group, ()), value)
        if clash := value.free_symbols.intersection(variables):
            raise InputError(f"'{clash.pop()}' is both a variable and the method's {name}. Give {name} another name.")
        if name == "rounds" and not (value.is_Integer and 1 <= value <= limits.MOVES):
            raise InputError(f"rounds must be a whole number from 1 to {limits.MOVES}, not {value}.")
        return value

    rules = {}
    for player, method in _each_player(methods, players, "method").items():
        if isinstance(method, type):
            raise InputError(f"A method needs its brackets. Write {method.__name__}().")
        rules[player] = converted(read_method(method), partial(own_value, player))
    return {player: rules[player] for player in players}, groups, schedule


def _as_periodic(value: Hyperparameter) -> Hyperparameter:
    """A study file writes it as a table."""
    return Periodic(value["periodic"]) if isinstance(value, Mapping) and list(value) == ["periodic"] else value


def converted(method: Method, convert: Callable[[str, Hyperparameter], Hyperparameter]) -> Method:
    """`method` with each hyperparameter, in every layer, replaced by `convert(name, value)`."""
    values = method.hyperparameters().items()
    return method.with_values(
        **{k: converted(v, convert) if isinstance(v, Method) else convert(k, v) for k, v in values}
    )


def _each_player(value: Hyperparameter, players: Sequence[str], what: str) -> dict[str, object]:
    if isinstance(value, Mapping):
        given = canonical_keys(value, what)
        for name in given.keys() - set(players):
            raise unknown("player", name, players)
    elif isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        if len(value) != len(players):
            raise InputError(
                f"{what} has {len(value)} entries for the {len(players)} players {', '.join(players)}. "
                "Give one for each, or one for all."
            )
        given = dict(zip(players, value))
    else:
        given = dict.fromkeys(players, value)
    if missing := [player for player in players if player not in given]:
        raise InputError(f"No {what} for {', '.join(missing)}. Give one for each player, or one for all.")
    return given
