"""What bounds and simplices mean for each rule, and where the players then rest."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import sympy as sp

from triadyn_core.errors import InputError
from triadyn_core.methods.base import Method, Rules, is_on_simplex
from triadyn_core.methods.catalogue import class_name
from triadyn_core.methods.corrections import Correction, Extragradient
from triadyn_core.methods.implicit import BestResponse, ProximalPoint
from triadyn_core.methods.play import State, rest_residual
from triadyn_core.methods.structure import structure_of
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.ring import cancelled, vanishes, without_factors
from triadyn_symbolic.model.domains import Complementarity, Face, Simplex, joined
from triadyn_symbolic.model.game import AbstractGame, Game
from triadyn_symbolic.model.symbolic_field import SymbolicField
from triadyn_symbolic.model.training import Training
from triadyn_symbolic.model.vector import Vector

BACKWARD = "a projected step that is not positive"
_FIRST_ORDER = (Method.direction, Correction.direction, Extragradient.direction)


def check_rules(game: AbstractGame, rules: Rules) -> None:
    domains = game.domains if isinstance(game, Game) else {}
    for player, rule in rules.items():
        domain = domains.get(player)
        if is_on_simplex(rule) and not isinstance(domain, Simplex):
            raise InputError(
                f"{class_name(type(rule.layers()[-1]))} is a rule for mixed strategies. Use it in games.finite, or "
                "choose another method."
            )
        for layer in rule.layers():
            name = class_name(type(layer))
            if isinstance(domain, Simplex) and type(layer).direction not in _FIRST_ORDER:
                raise InputError(
                    f"{name} uses more than the payoffs, so it is not defined for mixed strategies. Use "
                    f"{'LogitResponse' if isinstance(layer, BestResponse) else 'Extragradient or optimism'} instead."
                )
            is_solved_alone = isinstance(layer, BestResponse) and domain and len(domain.variables) > 1
            if (is_solved_alone and domain and domain.is_bounded) or (
                isinstance(layer, ProximalPoint) and any(other.is_bounded for other in domains.values())
            ):
                raise InputError(
                    f"Within these bounds, {name} has no closed form. Use Extragradient or gradient steps."
                )


def onto_simplices(field: SymbolicField, rules: Rules, state: State, resting: State) -> tuple[State, int]:
    """The state with every direction off the simplices flattened, and how many those are."""
    point = dict(state.point)
    memory = dict(state.memory)
    count = 0
    for player in (p for p, domain in field.game.domains.items() if isinstance(domain, Simplex)):
        point[player] = field.as_position(player, point[player] / field.keep(point[player].sum()))
        count += 1
        if player in field.centred and structure_of({player: rules[player]}, ((player,),)).is_linear:
            uniform = dict.fromkeys(field.game.all_variables, sp.Rational(1, len(point[player].entries)))
            means = {name: sp.expand(rest.mean()).xreplace(uniform) for name, rest in resting.memory[player].items()}
            memory[player] = {name: field.keep(m - m.mean() + means[name]) for name, m in memory[player].items()}
            count += len(means)
    return State(point, memory), count


class ConstrainedRest(NamedTuple):
    equations: tuple[sp.Expr, ...]
    requirements: tuple[Guard, ...]
    complementarity: Complementarity | None
    """If the equilibria are the game's own."""
    no_analysis: str


def constrained_rest(
    field: SymbolicField, training: Training, resting: State, steps: Collection[sp.Symbol]
) -> ConstrainedRest:
    game = field.game
    rules = training.rules
    drifting = {p for p, domain in game.domains.items() if _drifts(training, p, isinstance(domain, Simplex))}
    plain = (*_FIRST_ORDER, BestResponse.direction)
    is_plain = all(type(layer).direction in plain for layer in training.layers)
    looks_ahead = any(isinstance(layer, Extragradient) for layer in training.layers)
    faces = []
    for player, domain in game.domains.items():
        base = rules[player].layers()[-1]
        if player in drifting and base.on_simplex and type(base).rest_direction is not Method.rest_direction:
            *others, last = base.rest_direction(field, player, resting.point, rules)
            faces.append(Face({}, (*(cancelled(e - last) for e in others), sp.Add(*domain.variables) - 1), ()))
        elif player in drifting:
            residual = rest_residual(field, rules, player, resting, drifts=True)
            faces.append(Face({}, tuple(without_factors(entry, set(steps)) for entry in residual), ()))
        elif is_plain and not (drifting and looks_ahead):
            faces.append(domain.at_rest(Vector(game.gradients[player])))
        else:
            faces.append(domain.at_rest(rest_residual(field, rules, player, resting, drifts=False)))
    whole = joined(faces)
    inside = (guard for domain in game.domains.values() for guard in domain.guards)
    no_analysis = ""
    if drifting and looks_ahead and any(isinstance(domain, Simplex) for domain in game.domains.values()):
        no_analysis = (
            "Looking ahead with a rule that moves the equilibria can only be simulated. Leave one of them out."
        )
    elif lost := drifting.intersection(field.centred):
        no_analysis = (
            f"The rule of {min(lost)} is projected onto the simplex and moves its equilibria, so it can only be "
            "simulated. If it keeps to the simplex by itself, give its class on_simplex = True."
        )
    return ConstrainedRest(
        whole.equations,
        (*_forward(game, rules), *inside, *whole.conditions),
        None if drifting or not is_plain else Complementarity((*game.domains.values(),), (*game.gradients.values(),)),
        no_analysis,
    )


def _forward(game: Game, rules: Rules) -> Iterator[Guard]:
    """A step backward would rest on other faces."""
    for player, rule in rules.items():
        if not game.domains[player].is_bounded or is_on_simplex(rule):
            continue
        for layer in rule.layers():
            lengths = (value for name, value in layer.hyperparameters().items() if name in ("eta", "distance"))
            yield from (Guard(length, "positive", BACKWARD) for length in lengths)


def _drifts(training: Training, player: str, is_mixed: bool) -> bool:
    """On a simplex: whether the rule moves a mixed strategy whose actions all pay alike."""
    if not is_mixed:
        return player in training.drifting
    rule = training.rules[player]
    first, second, level = sp.symbols("p q c", cls=sp.Dummy)
    x = Vector([first, second, 1 - first - second])
    direction = x.like(level if is_on_simplex(rule) else 0)
    return not all(map(vanishes, rule.update(x, direction, rule.start(x, direction))[0] - x))
