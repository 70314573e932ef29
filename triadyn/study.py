"""Study files: a system and its values, in TOML."""

import inspect
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from triadyn.games import GAMES
from triadyn_core.errors import InputError, LimitError, shorten, unknown
from triadyn_core.json_types import JsonObject
from triadyn_core.methods.base import Method, PerPlayer
from triadyn_core.methods.catalogue import read_method
from triadyn_core.names import canonical, canonical_keys
from triadyn_numeric.storage.files import as_path, names_a_file
from triadyn_symbolic.model.cycle import Cycle
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.flow import Flow
from triadyn_symbolic.model.game import AbstractGame, Game
from triadyn_symbolic.model.recurrence import Recurrence
from triadyn_symbolic.model.system import System
from triadyn_symbolic.typed.definitions import lines_of

if TYPE_CHECKING:
    from triadyn_numeric.runs.setup import Start

_MODEL_KEYS = ("game", "players", "where", "bounds", "recurrence", "flow", "order", "method", "cycle")
_DRIVERS = ("noise", "schedule")
_KEYS = (*_MODEL_KEYS, *_DRIVERS, "resample", "equilibrium", "near", "assume", "values", "start", "steps")
_TYPED: dict[str, type[Recurrence | Flow]] = {"recurrence": Recurrence, "flow": Flow}
_PLAYER_KEYS = ("loss", "payoff", "variables", "method")
_COUNTS = ("firms", "rounds")
"""Constants that set the size of a model, and so cannot be symbols."""
_LARGEST_FILE = 10**7


@dataclass(frozen=True)
class Study:
    """What a study file holds: a `system`, its `values`, and for simulation perhaps a `start` and a number of `steps`.

    >>> _ = Path("study.toml").write_text('recurrence = ["x[t+1] = x[t]/2"]')
    >>> td.stability(td.load_study("study.toml").system).radius
    0.5
    """

    system: System
    values: JsonObject
    start: "Start | None" = None
    steps: float | None = None


def load_study(path: str | PathLike[str]) -> Study:
    """Reads a study file.

    Args:
        path: The file, in TOML. Files of arrays are named relative to it.

    Returns:
        Its system and its values.

    >>> _ = Path("study.toml").write_text('game = "bilinear"\\nvalues = { eta = 1, beta = 0 }')
    >>> td.load_study("study.toml").values
    {'eta': 1, 'beta': 0}
    """
    return study_from(read_table(as_path(path)))


def find_table(source: str) -> JsonObject:
    """That of a study file, or of a built-in game."""
    if source.replace("_", "-") in GAMES:
        return {"game": source}
    if not Path(source).suffix and not Path(source).exists():
        raise unknown("study file or built-in game", source, GAMES)
    return read_table(Path(source))


def amended(table: JsonObject, changes: JsonObject, values: JsonObject) -> JsonObject:
    """A new method is every player's, and a new choice of equilibrium or cycle replaces any other."""
    if "method" in changes:
        for player in table.get("players", {}).values():
            if isinstance(player, dict):
                player.pop("method", None)
    if changes.keys() & {"equilibrium", "near", "cycle"}:
        table = {key: value for key, value in table.items() if key not in ("equilibrium", "near")}
    stored = canonical_keys(table.get("values", {}), "values")
    stored = {name: value for name, value in stored.items() if name not in _driven_names(changes)}
    replaced = {*values, *_driven_names(changes)}
    for key in _DRIVERS:
        kept = {
            names: v for names, v in table.get(key, {}).items() if replaced.isdisjoint(_driven_names({key: [names]}))
        }
        changes = changes | {key: kept | changes.get(key, {})}
    return table | changes | {"values": {name: value for name, value in stored.items() if name not in values} | values}


def _driven_names(table: JsonObject) -> list[str]:
    return [canonical(name) for key in _DRIVERS for names in table.get(key, ()) for name in names.split(",")]


def read_table(path: Path) -> JsonObject:
    if path.is_dir():
        raise InputError(f"'{path}' is a folder, not a study. To use a store again, repeat the command that made it.")
    if not path.is_file():
        raise InputError(f"There is no study file '{path}'. Check the name.")
    if path.stat().st_size > _LARGEST_FILE:
        raise LimitError(f"'{path}' is larger than {_LARGEST_FILE // 10**6} MB, so it is no study. Check the name.")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=Decimal)
    except UnicodeDecodeError:
        raise InputError(f"'{path}' is not UTF-8 text. Save it with that encoding.") from None
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(
            f"'{path}' is not valid TOML: {shorten(error)}. Put text and formulas in straight quotes, and those with "
            "a backslash in single ones."
        ) from None
    _check_keys(table, _KEYS, "a study")
    for key in ("players", "bounds", "values", "equilibrium", "near", *_DRIVERS):
        if table.get(key) != "uniform" or key not in ("equilibrium", "near"):
            _check_keys(table.get(key, {}), None, f"[{key}]")
    for key in ("game", "values", "start", "equilibrium"):
        if isinstance(table.get(key), dict):  # Files of arrays are named relative to the study.
            table[key] = {name: path.parent / v if names_a_file(v) else v for name, v in table[key].items()}
    return table


def _check_keys(table: object, allowed: Collection[str] | None, where: str) -> None:
    if not isinstance(table, Mapping):
        raise InputError(f"Expected a table of key = value for {where}, not {shorten(table)}.")
    for key in table:
        if allowed is not None and key not in allowed:
            raise unknown(f"key in {where}:", key, allowed)


def study_from(table: JsonObject) -> Study:
    values = canonical_keys(table.get("values", {}), "values")
    place = {key: table.get(key) for key in ("equilibrium", "near")}
    setting: JsonObject = {"assume": table.get("assume"), **({} if "cycle" in table else place)}
    setting |= {key: table[key] for key in (*_DRIVERS, "resample") if table.get(key)}
    driven = {name: name for name in _driven_names(table) if name not in values}
    typed = [key for key in _TYPED if key in table]
    if ("game" in table or "players" in table) + len(typed) != 1:
        raise InputError(
            "A study needs either a game, built in or as [players.NAME] tables, or a recurrence or a flow."
        )
    if "bounds" in table and (typed or "game" in table):
        raise InputError("[bounds] is for a game of [players.NAME] tables. In a recurrence, write max and min.")
    system: System
    if typed:
        (key,) = typed
        if "order" in table or "method" in table:
            raise InputError(f"A {key} has no order or method: its equations say it all. Leave them out.")
        if unusable := sorted(setting.keys() & {"resample", *(_DRIVERS if key == "flow" else ())}):
            raise InputError(f"A {key} has no {unusable[0]}. Leave it out.")
        system = _TYPED[key]([*lines_of(table[key], f"A {key}"), *lines_of(table.get("where", ()), "where")], **setting)
    else:
        game, values = _game_from(table, values | driven)
        own = {
            name: player["method"]
            for name, player in canonical_keys(table.get("players", {}), "players").items()
            if "method" in player
        }
        methods = {player: read_method(own.get(player, table.get("method", "heavy-ball"))) for player in game.players}
        mine = {name: value for name, value in values.items() if name not in map(str, game.parameters)}
        methods = {player: _opened(method, mine) for player, method in methods.items()}
        system = Dynamics(game, methods, table.get("order"), **setting)
        values = {name: value for name, value in values.items() if name not in driven}
        if any(hasattr(layer, "rounds") for method in methods.values() for layer in method.layers()):
            values = {name: value for name, value in values.items() if name != "rounds" or name not in mine}
    if "cycle" in table:
        system = Cycle(system, table["cycle"], **place)
    return Study(system, values, table.get("start"), table.get("steps"))


def _game_from(table: JsonObject, values: Mapping[str, object]) -> tuple[AbstractGame, JsonObject]:
    """The game, and the values that are left once those that shape a built-in game are used."""
    if "game" in table:
        game, rest = _built_in(table["game"], dict(values))
        _check_keys(canonical_keys(table.get("players", {}), "players"), game.players, "[players]")
        for name, player in table.get("players", {}).items():
            _check_keys(player, ["method"], f"[players.{name}] of a built-in game")
        return game, rest
    objectives = {}
    maximizers = []
    variables = JsonObject()
    for name, player in table["players"].items():
        _check_keys(player, _PLAYER_KEYS, f"[players.{name}]")
        if ("loss" in player) == ("payoff" in player):
            raise InputError(f"Player {name} needs either a loss or a payoff. Give exactly one.")
        objectives[name] = player.get("loss", player.get("payoff"))
        maximizers += [name] if "payoff" in player else []
        variables |= {name: player["variables"]} if "variables" in player else {}
    return Game(objectives, maximizers, variables, table.get("where", ()), table.get("bounds")), dict(values)


def _built_in(given: object, values: JsonObject) -> tuple[AbstractGame, JsonObject]:
    constants = dict(given) if isinstance(given, Mapping) else {"name": given}
    name = str(constants.pop("name", "")).replace("_", "-")
    if name not in GAMES:
        raise unknown("built-in game", name, GAMES)
    signature = inspect.signature(GAMES[name]).parameters
    _check_keys(constants, signature, f"the game {name}")
    for key in signature.keys() & values.keys():
        constants[key] = values.pop(key) if key in _COUNTS or names_a_file(values[key]) or name == "finite" else key
    if "others" in constants:
        arrays = [*(constants.pop(key, None) for key in "ABC"), *_listed(constants.pop("others"))]
        return GAMES[name](*arrays, **constants), values
    return GAMES[name](**constants), values


def _listed(arrays: object) -> list[object]:
    if not isinstance(arrays, list):
        raise InputError("others must be a list, with a payoff array for each player after the third.")
    return arrays


def _opened(method: Method, values: Mapping[str, object]) -> Method:
    """A hyperparameter that has a default number becomes a parameter when it is given a value."""
    changes: JsonObject = {}
    for field in fields(method):  # type: ignore[arg-type]
        current = getattr(method, field.name)
        if isinstance(current, Method):
            changes[field.name] = _opened(current, values)
        elif (
            field.name in values
            and not isinstance(current, str | PerPlayer | list | dict)
            and (current is not None or field.name != "eta")
        ):
            changes[field.name] = values[field.name] if field.name in _COUNTS else field.name
    return method.with_values(**changes)
