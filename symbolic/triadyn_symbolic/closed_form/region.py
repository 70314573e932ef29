"""A criterion as a short list of inequalities, each with what happens where it just fails."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from triadyn_core.display import Line, Shown
from triadyn_symbolic.algebra.guards import Guard, merged
from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.closed_form.boundaries import confirmed
from triadyn_symbolic.closed_form.criterion import Boundary, Criterion, Positive
from triadyn_symbolic.closed_form.presentation import Definitions, guard_relation, inequality, with_names
from triadyn_symbolic.closed_form.simplify import Simplifier, total_size
from triadyn_symbolic.typed.notation import line


@dataclass(frozen=True, repr=False)
class Region(Shown):
    """A set of parameter values: where the assumptions hold, it is exactly where all the inequalities do."""

    inequalities: tuple[sp.Basic, ...]
    """Just `false` if the set is empty, and none if it is everything."""
    boundaries: tuple[Boundary, ...]
    """One for each inequality."""
    definitions: Definitions
    compact: tuple[sp.Basic, ...]
    """The same inequalities in terms of `definitions`."""
    equations: tuple[sp.Eq, ...]
    """If the equilibrium has no closed form, the inequalities are about any solution of these."""

    @property
    def summary(self) -> str:
        """ "never stable" or "always stable" where that is proved, and otherwise "conditional"."""
        if sp.false in self.inequalities:
            return "never stable"
        return "conditional" if self.inequalities or self.equations else "always stable"

    def lines(self) -> list[Line]:
        if self.summary != "conditional":
            return [[self.summary.capitalize()]]
        named = [sp.Eq(name, value, evaluate=False) for name, value in self.definitions.items()]
        listed = [line(r, f"   ({boundary})") for r, boundary in zip(self.compact, self.boundaries)]
        return [*(listed or [["Stable at any equilibrium"]]), *(line("where ", e) for e in (*named, *self.equations))]


EMPTY = Region((sp.false,), (Boundary.AUXILIARY,), {}, (sp.false,), ())


def region_of(
    criterion: Criterion,
    prover: Prover,
    guards: Sequence[Guard],
    taken: Collection[str],
    adapt: Callable[[Positive], Positive] | None = None,
    facts: Sequence[sp.Basic] = (),
    weaker: Criterion | None = None,
) -> Region:
    """`adapt` replaces each condition by its limit, which marks no exact boundary. Proofs may use the `facts`.

    A `weaker` criterion holds throughout the region, and its conditions may stand in for longer ones.
    """
    equations = (*criterion.equations, *facts)
    domain = {guard.relation: guard for guard in merged(guards)}
    for place, relation in reversed(list(enumerate(domain))):
        # A later condition that needs this one in order to be real cannot stand in for it.
        others = [r for k, r in enumerate(domain) if k < place or (k > place and r.lhs.is_polynomial())]
        if prover.refutes([relation.negated, *others, *equations]):
            del domain[relation]
    simplifier = Simplifier(criterion.ring, prover, [*domain, *equations])
    chosen = []
    necessary = []
    adapted = adapt or (lambda positive: positive)
    for factor in criterion.factors:
        completions = [simplifier.factored(map(adapted, completion)) for completion in factor.completions]
        chosen += [*simplifier.factored(map(adapted, factor.boundaries)), *min(completions, key=total_size)]
        necessary += [condition for completion in completions for condition in completion]
    if weaker:
        positives = (p for factor in weaker.factors for p in (*factor.boundaries, *factor.completions[0]))
        found = Simplifier(weaker.ring, prover, ()).factored(positives)
        chosen += [replace(condition, boundary=Boundary.AUXILIARY) for condition in found]
    kept = simplifier.shortest(chosen, necessary)
    if kept is None:
        return EMPTY
    for relation in list(domain):
        others = [*(other for other in domain if other is not relation), *(condition.relation for condition in kept)]
        is_real = all(other.lhs.is_polynomial() for other in others)
        if (is_real or isinstance(relation, sp.Ne)) and prover.refutes([relation.negated, *others]):
            del domain[relation]
    if adapt is None:
        kept = confirmed(kept, criterion, prover, [*domain, *equations])

    def sign_of(expression: sp.Expr) -> int | None:
        return next((s for s in (1, -1) if prover.refutes([s * expression < 0])), None)

    definitions, compact = with_names(kept, taken, sign_of)
    exists = [guard_relation(guard) for guard in domain.values()]
    return Region(
        (*exists, *(inequality(condition, sign_of) for condition in kept)),
        (*[Boundary.DOMAIN] * len(exists), *(condition.boundary for condition in kept)),
        definitions,
        (*exists, *compact),
        criterion.equations,
    )


def union(regions: Sequence[Region]) -> Region:
    """Of regions that do not overlap, since their equilibria exist at different values."""
    possible = [region for region in regions if region.summary != "never stable"]
    if len(possible) < 2:
        return possible[0] if possible else EMPTY
    either = sp.Or(*(sp.And(*region.inequalities) for region in possible))
    return Region((either,), (Boundary.CASES,), {}, (either,), possible[0].equations)
