"""Who moves when."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError, LimitError, unknown
from triadyn_core.methods.base import Periodic
from triadyn_core.methods.play import Stages
from triadyn_core.names import canonical
from triadyn_symbolic.model.distributions import Finite, Shuffle
from triadyn_symbolic.model.noise import Noise
from triadyn_symbolic.model.schedule import Schedule

NAMED_ORDERS = ("simultaneous", "alternating", "maximizer-first")
RANDOM_ORDERS = ("shuffled", "random")
Order = str | Sequence[str | Sequence[str]] | Periodic
_AT_RANDOM = re.compile(r"\b(shuffled|random)\s*\(([^()]*)\)")
_REPEATED = re.compile(r"\s*(?:(\d{1,6})\s*[*×]?\s*\(?([^()]+?)\)?|\(?([^()]+?)\)?\s*[*×^]\s*(\d{1,6}))\s*")


@dataclass(frozen=True)
class Turns:
    """The stages of a round. A player who has a gate in a stage moves only in the rounds in which that is positive."""

    stages: Stages
    text: str
    gates: dict[tuple[int, str], sp.Symbol] = field(default_factory=dict)
    noise: Noise = field(default_factory=Noise)
    schedule: Schedule = field(default_factory=dict)


def read_order(order: Order, players: Sequence[str], maximizers: Sequence[str]) -> Turns:
    """From a name, text such as `5*x > y, z`, a list such as `["x", ["y", "z"]]`, or one of those for each round."""
    if isinstance(order, str) and _spelled(order) in RANDOM_ORDERS and order.strip() not in players:
        order = f"{_spelled(order)}({', '.join(players)})"
    if isinstance(order, str) and _AT_RANDOM.search(order):
        return _at_random(order, players)
    listed = order.values if isinstance(order, Periodic) else order.split("|") if isinstance(order, str) else [order]
    rounds = [_stages(one, players, maximizers, len(listed) > 1) for one in listed]
    text = " | ".join(map(order_text, rounds))
    distinct = list(dict.fromkeys(rounds))
    stages = tuple(stage for own in distinct for stage in own)
    _check_moves(stages, players)
    if len(distinct) == 1:
        return Turns(stages, order_text(stages))
    names = {own: sp.Symbol(f"_order.{index}") for index, own in enumerate(distinct)}
    owners = [names[own] for own in distinct for _ in own]
    gates = {(place, player): owners[place] for place, stage in enumerate(stages) for player in stage}
    schedule = {name: tuple(sp.Integer(own == played) for played in rounds) for own, name in names.items()}
    return Turns(stages, text, gates, schedule=schedule)


def _spelled(order: str) -> str:
    return order.strip().lower().replace("_", "-").replace(" ", "-").replace("maximiser", "maximizer")


def _at_random(order: str, players: Sequence[str]) -> Turns:
    """Stages, of which some are such as `shuffled(x, y)`."""
    if "|" in order:
        raise InputError("A random order cannot take turns with others. Give it alone.")
    stages: list[tuple[str, ...]] = []
    gates: dict[tuple[int, str], sp.Symbol] = {}
    laws = []
    texts = []
    for part in order.split(">"):
        call = _AT_RANDOM.fullmatch(part.strip())
        own = _stages([call[2] if call else part], players, (), False)
        if not call or len(movers := own[0]) == 1:
            stages += own
            texts.append(order_text(own))
            continue
        places = range(len(stages), len(stages) + (len(movers) if call[1] == "shuffled" else 1))
        added = {(place, player): sp.Symbol(f"_moves.{place}.{player}") for place in places for player in movers}
        alone = tuple(tuple(sp.Integer(player == mover) for player in movers) for mover in movers)
        symbols = tuple(added.values())
        laws.append(
            Shuffle(symbols, len(movers))
            if len(places) > 1
            else Finite(symbols, alone, (1 / sp.S(len(alone)),) * len(alone))
        )
        gates |= added
        stages += [movers] * len(places)
        texts.append(call[1] if movers == tuple(players) and ">" not in order else f"{call[1]}({', '.join(movers)})")
    _check_moves(tuple(stages), players)
    return Turns(tuple(stages), " > ".join(texts), gates, Noise(tuple(laws)))


def _check_moves(stages: Stages, players: Sequence[str]) -> None:
    if idle := [player for player in players if not any(player in stage for stage in stages)]:
        raise InputError(f"The order omits {', '.join(idle)}. Every player must move at least once.")
    if sum(map(len, stages)) > limits.MOVES:
        raise LimitError(f"A round may have {limits.MOVES} moves at most; shuffling n players counts n². Shorten it.")


def _stages(order: object, players: Sequence[str], maximizers: Sequence[str], is_one_of_many: bool) -> Stages:
    if isinstance(order, str):
        if (name := _spelled(order)) in NAMED_ORDERS:
            return _named(name, tuple(players), tuple(maximizers))
        if name in RANDOM_ORDERS and is_one_of_many and name not in players:
            raise InputError(f"The order {name} cannot take turns with others. Give it alone.")
        is_one_word = not re.search("[>,]", order) and not _REPEATED.fullmatch(order)
        is_a_player = re.fullmatch(r"\s*[^\W\d]\w*\s*", order) and canonical(order) in players
        if is_one_word and not is_a_player and (len(players) > 1 or "-" in name):
            raise unknown("order", order, [*NAMED_ORDERS, *RANDOM_ORDERS, f"stages such as '{' > '.join(players)}'"])
        order = order.split(">")
    if not isinstance(order, Sequence) or not all(isinstance(stage, Sequence) for stage in order):
        raise InputError(f"An order is one of {', '.join(NAMED_ORDERS + RANDOM_ORDERS)}, or stages such as 'x > y, z'.")
    listed = [move for stage in order for move in (_written_out(stage) if isinstance(stage, str) else [stage])]
    if not listed or not all(stage and all(str(player).strip() for player in stage) for stage in listed):
        raise InputError("The order has an empty stage. Put a player on each side of every '>' and ','.")
    stages = tuple(tuple(map(canonical, stage)) for stage in listed)
    for stage in stages:
        for player in stage:
            if player not in players:
                raise unknown("player", player, players)
            if stage.count(player) > 1:
                raise InputError(f"{player} moves twice in one stage. To repeat a move, write '2*{player}'.")
    return stages


def _written_out(stage: str) -> list[list[str]]:
    if not (match := _REPEATED.fullmatch(stage)):
        return [stage.split(",")]
    movers = (match[2] or match[3]).split(",")
    if len(movers) > 1 and "(" not in stage:
        raise InputError(f"It is not clear who repeats in '{stage.strip()}'. Write 5*(x, y) for a stage, or 5*x > y.")
    return [movers] * min(int(match[1] or match[4]), limits.MOVES + 1)


def order_text(stages: Stages) -> str:
    return " > ".join(map(", ".join, stages))


def _named(name: str, players: tuple[str, ...], maximizers: tuple[str, ...]) -> Stages:
    if name == "simultaneous":
        return (players,)
    if name == "alternating":
        return tuple((player,) for player in players)
    if not maximizers:
        raise InputError(
            "The order maximizer-first needs a maximizer. Give one player a payoff (maximizers=[…] in Python), "
            "or write the stages, such as 'x > y, z'."
        )
    minimizers = tuple(player for player in players if player not in maximizers)
    return (maximizers, minimizers) if minimizers else (maximizers,)
