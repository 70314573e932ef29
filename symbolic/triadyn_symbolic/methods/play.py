"""One round of play: the only code that knows who moves when."""

from collections.abc import Mapping
from typing import NamedTuple

from triadyn_symbolic.methods.base import Array, Field, Memory, Method, Point

Stages = tuple[tuple[str, ...], ...]


class State(NamedTuple):
    point: dict[str, Array]
    memory: dict[str, Memory]


def at_rest(rules: Mapping[str, Method], point: Point) -> State:
    return State(dict(point), {player: rule.start(point[player]) for player, rule in rules.items()})


def play_round(field: Field, rules: Mapping[str, Method], stages: Stages, state: State) -> State:
    """Move every stage in turn. The players of a stage all read the point as it was when the stage began."""
    point, memory = dict(state.point), dict(state.memory)
    for stage in stages:
        directions = {player: field.keep(rules[player].direction(field, player, point)) for player in stage}
        for player, direction in directions.items():
            moved, remembered = rules[player].update(point[player], direction, memory[player])
            point[player] = field.keep(moved)
            memory[player] = {slot: field.keep(array) for slot, array in remembered.items()}
    return State(point, memory)
