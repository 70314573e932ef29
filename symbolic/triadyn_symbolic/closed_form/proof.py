"""How each of the criterion's own inequalities follows from the short list that a result states."""

from typing import NamedTuple

import sympy as sp

from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.closed_form.conditions import Conditions
from triadyn_symbolic.closed_form.criterion import Boundary, Criterion
from triadyn_symbolic.closed_form.presentation import inequality
from triadyn_symbolic.closed_form.simplify import Condition, Simplifier

_EFFORT = 4_000_000
_QUESTION_EFFORT = 100_000


class Step(NamedTuple):
    relation: sp.Basic
    boundary: Boundary
    premises: tuple[int, ...]
    """The places of the stated inequalities that imply it, given the assumptions."""


def steps_of(found: Conditions, criterion: Criterion, domain: list[sp.Basic]) -> list[Step]:
    """All the inequalities of one complete criterion, without the factors whose sign the assumptions fix."""
    prover = Prover(found.assumption, _EFFORT, _QUESTION_EFFORT)
    simplifier = Simplifier(criterion.ring, prover, domain)
    positives = [p for factor in criterion.factors for p in (*factor.boundaries, *factor.completions[0])]
    stated = found.inequalities if found.summary == "conditional" else ()

    def premises(condition: Condition) -> tuple[int, ...]:
        """All of them together imply it, since it is necessary; each that is dropped is proved needless."""
        kept = list(range(len(stated)))
        for place in sorted(kept, key=lambda place: -sp.count_ops(stated[place])):
            if prover.refutes([condition.relation.negated, *(stated[other] for other in kept if other != place)]):
                kept.remove(place)
        return tuple(kept)

    return [
        Step(inequality(own, simplifier.sign_of) if own.factors else sp.false, own.boundary, premises(own))
        for own in simplifier.factored(positives)
    ]
