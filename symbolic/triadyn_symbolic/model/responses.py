"""Best responses in closed form, for losses that are not quadratic."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

import sympy as sp

from triadyn_core.errors import InputError
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.guards import Guard, guards, is_finite
from triadyn_symbolic.algebra.matrices import determinant_of
from triadyn_symbolic.algebra.ring import tidy
from triadyn_symbolic.algebra.signs import POSITIVE, Signs
from triadyn_symbolic.algebra.simplifying import simplified
from triadyn_symbolic.expressions.cases import by_cases
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.solving.branch import Branch
from triadyn_symbolic.solving.elimination import eliminate


@dataclass
class Responses:
    game: Game
    assumption: sp.Basic
    found: dict[str, list[sp.Expr] | None] = field(default_factory=dict)

    @property
    def no_simulation(self) -> str:
        players = " and ".join(player for player, formula in self.found.items() if formula is None)
        return players and (
            f"The best response of {players} has no closed form, so only its linearisation is known. For this, repeat "
            "gradient steps with an order such as '20*x > y', or give the losses to Game.from_functions."
        )

    def formula(self, player: str) -> list[sp.Expr] | None:
        """The only local minimum, in the others' variables.

        It is None for a convex loss without a closed form. At rest, one Newton step has the same derivative.
        """
        if player not in self.found:
            self.found[player] = self._solved(player)
        return self.found[player]

    def _solved(self, player: str) -> list[sp.Expr] | None:
        game = self.game
        own = game.variables[player]
        gradient = game.gradients[player]
        hessian = [[derivative(entry, v) for v in own] for entry in gradient]
        minors = [determinant_of([row[:k] for row in hessian[:k]]) for k in range(1, len(own) + 1)]
        real = tuple(guards(game.losses[player], own))
        limits = [
            *(Guard.of(part) for part in sp.And.make_args(self.assumption) if part.is_Relational),
            *(guard for domain in game.domains.values() for guard in domain.guards),
        ]
        # The response may break what is assumed of the player's own equilibrium.
        given = sp.And(*(guard.relation for guard in limits if not guard.expression.has(*own)))
        minimum = (*real, *(Guard(minor, "positive") for minor in minors))
        solutions = eliminate(Branch({v: v for v in own}, own, gradient, minimum), Signs(given, own))
        signs = Signs(given)
        branches = [b for b in solutions.branches if b.unknowns or _may_hold(b.conditions, signs)]
        if not any(branch.unknowns for branch in branches):
            if not branches:
                raise InputError(
                    f"The loss of {player} has no minimum with a positive curvature. Choose another method."
                )
            pairs = ((*a.conditions, *b.conditions) for a, b in combinations(branches, 2))
            if not any(_may_hold(both, signs) for both in pairs):
                return [_by_conditions(branches, v, signs) for v in own]
        elif not sp.Tuple(*gradient).atoms(sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min):
            bounded = Signs(given, own).given(
                [*game.domains[player].guards, *(g for g in real if g.needs != "nonzero")]
            )
            if all(bounded.of(minor) <= POSITIVE or bounded.by_form(minor) <= POSITIVE for minor in minors):
                return None
        raise InputError(
            f"The loss of {player} is not proved to have one minimum, so its best response is not known. Assume the "
            "signs of its parameters and bound its variables, or repeat gradient steps, as in '20*x > y'."
        )


def _may_hold(conditions: tuple[Guard, ...], signs: Signs) -> bool:
    short = [guard._replace(expression=tidy(guard.expression)) for guard in conditions]
    return not signs.refutes(guard.relation for guard in short)


def _by_conditions(branches: list[Branch], variable: sp.Symbol, signs: Signs) -> sp.Expr:
    def value_of(branch: Branch) -> sp.Expr:
        with suppress(InputError):
            if is_finite(short := tidy(simplified(branch.point[variable], signs))):
                return short
        return branch.point[variable]

    *first, last = branches
    value = value_of(last)
    for branch in first:
        open_guards = (guard.relation for guard in branch.conditions if not signs.decides(guard))
        value = by_cases(sp.And(*open_guards), value_of(branch), value)
    return value
