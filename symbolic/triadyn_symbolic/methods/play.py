"""One round of play: the only code that knows who moves when."""

from typing import NamedTuple

from triadyn_symbolic.errors import InputError
from triadyn_symbolic.methods.base import Array, Field, Memory, Point, Rules
from triadyn_symbolic.methods.corrections import LookaheadMinmax

Stages = tuple[tuple[str, ...], ...]


class State(NamedTuple):
    point: dict[str, Array]
    memory: dict[str, Memory]


def at_rest(field: Field, rules: Rules, point: Point) -> State:
    memory = {p: rule.start(point[p], rule.direction(field, p, point, rules)) for p, rule in rules.items()}
    return State(dict(point), memory)


def play_round(field: Field, rules: Rules, stages: Stages, state: State) -> State:
    """Move every stage in turn. The players of a stage all read the point as it was when the stage began."""
    point, memory = dict(state.point), dict(state.memory)
    averaging = [(p, layer) for p, rule in rules.items() for layer in rule.layers() if isinstance(layer, LookaheadMinmax)]
    rounds = {layer.rounds for _, layer in averaging} or {1}
    if len(rounds) > 1 or len(dict(averaging)) < len(averaging):
        raise InputError("Lookahead-minmax must have one number of rounds for all players, and cannot wrap itself.")
    for stage in stages * int(rounds.pop()):
        directions = {player: field.keep(rules[player].direction(field, player, point, rules)) for player in stage}
        for player, direction in directions.items():
            moved, remembered = rules[player].update(point[player], direction, memory[player])
            point[player] = field.keep(moved)
            memory[player] = {slot: field.keep(array) for slot, array in remembered.items()}
    for player, layer in averaging:
        point[player] = field.keep(state.point[player] + layer.alpha * (point[player] - state.point[player]))
    return State(point, memory)
