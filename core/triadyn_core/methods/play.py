"""One round of play: the only code that knows who moves when."""

from itertools import product
from typing import NamedTuple

from triadyn_core.errors import InputError
from triadyn_core.methods.base import Array, Field, Memory, Method, Point, Rules
from triadyn_core.methods.corrections import LookaheadMinmax

Stages = tuple[tuple[str, ...], ...]


class State(NamedTuple):
    point: dict[str, Array]
    memory: dict[str, Memory]

    def slots(self) -> list[tuple[str, str, Array]]:
        """Each array with its player and its memory's name: the positions first, as in the paper's Eq. 9."""
        names = dict.fromkeys(name for memory in self.memory.values() for name in memory)
        held = [(p, name, self.memory[p][name]) for name in names for p in self.point if name in self.memory[p]]
        return [*((player, "", array) for player, array in self.point.items()), *held]


def at_rest(field: Field, rules: Rules, point: Point) -> State:
    memory = {p: rule.start(point[p], rule.direction(field, p, point, rules)) for p, rule in rules.items()}
    return State(dict(point), memory)


def rest_residual(field: Field, rules: Rules, player: str, resting: State, drifts: bool) -> Array:
    """What must vanish for the player to stay put.

    A rule that `drifts` moves without a gradient, as weight decay does.
    """
    rule = rules[player]
    x = resting.point[player]
    direction = rule.direction(field, player, resting.point, rules)
    return x - _updated(field, rule, player, x, direction, resting.memory[player])[0] if drifts else direction


def _updated(field: Field, rule: Method, player: str, x: Array, direction: Array, held: Memory) -> tuple[Array, Memory]:
    moved, remembered = rule.update(x, direction, held)
    return field.projected(player, moved), remembered


def play_round(field: Field, rules: Rules, stages: Stages, state: State) -> State:
    """Move every stage in turn. The players of a stage all read the point as it was when the stage began."""
    point = dict(state.point)
    memory = dict(state.memory)
    averaging = [
        (p, layer) for p, rule in rules.items() for layer in rule.layers() if isinstance(layer, LookaheadMinmax)
    ]
    rounds = {layer.rounds for _, layer in averaging} or {1}
    if len(rounds) > 1 or len(dict(averaging)) < len(averaging):
        raise InputError("Lookahead-minmax must have one number of rounds for all players, and cannot wrap itself.")
    for repeat, (place, stage) in product(range(int(rounds.pop())), enumerate(stages)):
        _play_stage(field.in_stage(repeat, place), rules, stage, State(point, memory))
    for player, layer in averaging:
        pulled = field.keep(state.point[player] + layer.alpha * (point[player] - state.point[player]))
        carried = rules[player].relocated(memory[player], point[player], pulled)
        point[player] = pulled
        memory[player] = {name: field.keep(carried[name]) for name in memory[player]}
    return State(point, memory)


def _play_stage(field: Field, rules: Rules, stage: tuple[str, ...], state: State) -> None:
    point, memory = state
    extrapolating = [player for player in stage if any(layer.extrapolates for layer in rules[player].layers())]
    ahead = _trial(field, rules, state) if extrapolating else state
    directions = {
        player: field.keep(
            rules[player].direction(field.resampled(), player, ahead.point, rules)
            if player in extrapolating
            else rules[player].direction(field, player, point, rules)
        )
        for player in stage
    }
    for player, direction in directions.items():
        held = memory[player]
        if player in extrapolating:
            held = rules[player].relocated(ahead.memory[player], ahead.point[player], point[player])
        moved, remembered = _updated(field, rules[player], player, point[player], direction, held)
        if remembered.keys() != held.keys():
            raise InputError("A method's `update` must return the same memory names as its `start`.")
        point[player] = field.keep(field.if_moving(player, moved, point[player]))
        memory[player] = {
            name: field.keep(field.if_moving(player, remembered[name], old)) for name, old in memory[player].items()
        }


def _trial(field: Field, rules: Rules, state: State) -> State:
    """Where every player's own rule would take it, all at once."""
    ahead = State({}, {})
    for player, rule in rules.items():
        direction = field.keep(rule.direction(field, player, state.point, rules))
        moved, remembered = _updated(field, rule, player, state.point[player], direction, state.memory[player])
        ahead.point[player] = field.keep(moved)
        ahead.memory[player] = {name: field.keep(array) for name, array in remembered.items()}
    return ahead
