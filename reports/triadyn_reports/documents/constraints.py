"""What a derivation says of payoff tables and of bounds."""

from collections.abc import Iterator

import sympy as sp

from triadyn_reports.documents.blocks import Block, Equation, Equations, Heading, Paragraph, listed
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.constraints import BACKWARD
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.finite import FiniteGame
from triadyn_symbolic.model.game import Game
from triadyn_symbolic.model.parameters import Binding


def payoff_blocks(game: FiniteGame, binding: Binding, letter: str) -> Iterator[Block]:
    whose = "the population" if game.is_population else "the others"
    yield Heading("Payoffs")
    yield Paragraph(f"Each variable is the probability of an action, which earns this against {whose}.")
    pairs = zip(game.all_variables, (payoff for own in game.payoffs.values() for payoff in own))
    yield Equations([Equation(sp.Symbol(f"{letter}_{v}"), substitute(payoff, binding)) for v, payoff in pairs])


def constraint_blocks(dynamics: Dynamics, game: Game, binding: Binding) -> Iterator[Block]:
    bounds = [
        relation(variable, substitute(end, binding), evaluate=False)
        for variable, ends in game.bounds.items()
        for relation, end in zip((sp.Ge, sp.Le), ends)
        if end is not None
    ]
    if bounds:
        yield Paragraph(["Each step is projected onto ", *listed(bounds), "."])
    elif any(guard.problem == BACKWARD for guard in dynamics.requirements):
        yield Paragraph("Each step is projected onto the player's simplex.")
