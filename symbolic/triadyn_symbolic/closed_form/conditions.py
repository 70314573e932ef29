"""Necessary and sufficient conditions for stability, short enough to print."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.algebra.ring import Ring
from triadyn_symbolic.analysis.linearisation import linearise
from triadyn_symbolic.closed_form.criterion import Boundary, Criterion, Positive, assumption_of
from triadyn_symbolic.closed_form.presentation import Definitions, inequality, with_names
from triadyn_symbolic.closed_form.simplify import Simplifier, total_size
from triadyn_symbolic.closed_form.small_steps import in_the_limit, leading_margin, lowest_term
from triadyn_symbolic.display import Shown
from triadyn_symbolic.errors import InputError, LimitError, unknown
from triadyn_symbolic.model.system import Binding, System, Values
from triadyn_symbolic.typed.names import canonical, fresh

MOST_TERMS = 600
_PROOF_SECONDS = 2.0
_ONE_PROOF_SECONDS = 0.15
_USUAL_STEPS = ("eta", "h", "alpha", "lr")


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

    @property
    def summary(self) -> str:
        """ "never stable" or "always stable" where that is proved, and otherwise "conditional"."""
        return (
            "never stable" if sp.false in self.inequalities else "conditional" if self.inequalities else "always stable"
        )

    def lines(self) -> list[list[object]]:
        if self.summary != "conditional":
            return [[self.summary.capitalize()]]
        named = [["where ", sp.Eq(name, value, evaluate=False)] for name, value in self.definitions.items()]
        return [*([relation, f"   ({boundary})"] for relation, boundary in zip(self.compact, self.boundaries)), *named]


@dataclass(frozen=True, repr=False)
class SmallSteps(Region):
    """Where these hold, every small enough positive `step` is stable.

    Elsewhere none is, except perhaps on surfaces where a leading term in `step` vanishes.
    """

    step: sp.Symbol
    margin: sp.Expr | None
    """The leading term of 1 − radius there, or None if more than two roots tend to 1 together."""
    scaled: tuple[sp.Symbol, ...] = ()
    """If there are several step sizes, each of these is multiplied by `step`."""


@dataclass(frozen=True, repr=False)
class Conditions(Region):
    assumption: sp.Basic
    is_local: bool
    """Whether the dynamics are nonlinear, so that stability concerns starts near the equilibrium."""
    _limit: Callable[[], SmallSteps | None] = field(compare=False)

    @cached_property
    def small_steps(self) -> SmallSteps | None:
        """None if no step size is left free, or if the limit has no short form."""
        try:
            with limits.deadline("", 5):
                return self._limit()
        except LimitError:
            return None


def conditions(system: System, values: Values | None = None, *, step: str | None = None) -> Conditions:
    """Inequalities in the parameters left free that hold exactly where `stability` says stable, given the assumptions.

    `values` may hold numbers or names: `{"beta": "beta"}` gives all players one momentum.
    `step` names the step size for `small_steps`; by default it is the methods' own, or `eta`, `h`, `alpha` or `lr`.
    """
    return conditions_within(system, values, step, MOST_TERMS, _PROOF_SECONDS)


def conditions_within(
    system: System, values: Values | None, step: str | None, terms: int, seconds: float
) -> Conditions:
    generic, binding = linearise(system), system.bind(values)
    free = {s.name for symbol in generic.parameters for s in binding.get(symbol, symbol).free_symbols}
    steps = _step_sizes(system, binding, free, step)
    taken = {*free, *system.parameters, *system.variables}
    advice = (
        f"The conditions are too long for a closed form. Give numbers to some of {', '.join(sorted(free))}, "
        "find the stable set of one of them, or draw a radius map."
    )
    try:
        with limits.deadline(advice, 4):
            criterion = Criterion(system, binding)
            _check_length(criterion, terms)
    except LimitError:
        raise LimitError(advice) from None
    prover = Prover(criterion.assumption, seconds, _ONE_PROOF_SECONDS)
    if prover.refutes([]):
        raise InputError("The assumptions can never hold together. Correct them.")
    with limits.deadline(advice, seconds + 4):
        region = _region(criterion, prover, criterion.domain(), taken, lambda positive: positive)
    is_local = not system.step_map.is_linear
    return Conditions(
        *region, criterion.assumption, is_local, lambda: _small_steps(system, binding, steps, taken, seconds / 2)
    )


def _check_length(criterion: Criterion, terms: int) -> None:
    if len(criterion.reduced.polynomial) > 4 * terms:
        raise LimitError
    if any(factor.degree > 24 or len(factor.crossing) > terms for factor in criterion.factors):
        raise LimitError


_Fields = tuple[tuple[sp.Basic, ...], tuple[Boundary, ...], Definitions, tuple[sp.Basic, ...]]


def _region(
    criterion: Criterion,
    prover: Prover,
    domain: list[sp.Basic],
    taken: Collection[str],
    adapt: Callable[[Positive], Positive],
) -> _Fields:
    domain = [relation for relation in dict.fromkeys(domain) if not prover.refutes([relation.negated])]
    simplifier = Simplifier(criterion.ring, prover, domain)
    chosen, necessary = [], []
    for factor in criterion.factors:
        completions = [simplifier.factored(map(adapt, completion)) for completion in factor.completions]
        chosen += [*simplifier.factored(map(adapt, factor.boundaries)), *min(completions, key=total_size)]
        necessary += [condition for completion in completions for condition in completion]
    kept = simplifier.shortest(chosen, necessary)
    if kept is None:
        return (sp.false,), (Boundary.AUXILIARY,), {}, (sp.false,)
    for relation in list(domain):
        others = [other for other in domain if other is not relation]
        if isinstance(relation, sp.Ne) and prover.refutes([relation.negated, *others, *(c.relation for c in kept)]):
            domain = others

    def sign_of(expression: sp.Expr) -> int | None:
        return next((s for s in (1, -1) if prover.refutes([s * expression < 0])), None)

    definitions, compact = with_names(kept, taken, sign_of)
    return (
        (*domain, *(inequality(condition, sign_of) for condition in kept)),
        (*[Boundary.DOMAIN] * len(domain), *(condition.boundary for condition in kept)),
        definitions,
        (*domain, *compact),
    )


def _step_sizes(system: System, binding: Binding, free: set[str], step: str | None) -> list[sp.Symbol]:
    if step is not None:
        if canonical(step) not in free:
            raise unknown("step size", step, sorted(free))
        return [sp.Symbol(canonical(step))]
    sizes = [size.xreplace(binding) for size in system.step_sizes]
    names = (
        {s.name for size in sizes for s in size.free_symbols} if sizes else [n for n in _USUAL_STEPS if n in free][:1]
    )
    return [sp.Symbol(name) for name in sorted(names) if name in free]


def _small_steps(
    system: System, binding: Binding, steps: list[sp.Symbol], taken: set[str], seconds: float
) -> SmallSteps | None:
    if not steps:
        return None
    step, scaled = (steps[0], ()) if len(steps) == 1 else (sp.Symbol(fresh("epsilon", taken)), tuple(steps))
    scaling = {size: size * step for size in scaled}
    criterion = Criterion(system, {symbol: value.xreplace(scaling) for symbol, value in binding.items()} | scaling)
    ring = criterion.ring
    if step not in ring.generators or any(atom.has(step) for atom in ring.atoms):
        return None
    assumed = sp.And.make_args(assumption_of(system, binding))
    prover = Prover(sp.And(*(part for part in assumed if not part.has(step))), seconds, _ONE_PROOF_SECONDS)
    domain = [_near_zero(relation, step) for relation in criterion.domain()]
    if any(relation is None for relation in domain):
        return None
    if any(ring.vanishes(factor.crossing) or ring.vanishes(factor.half_plane[0]) for factor in criterion.factors):
        return SmallSteps((sp.false,), (Boundary.AUXILIARY,), {}, (sp.false,), step, None, scaled)
    region = _region(criterion, prover, domain, taken, lambda positive: in_the_limit(ring, positive, step))
    if sp.false in region[0] and not _is_empty_beyond_doubt(criterion, prover, step):
        return None
    return SmallSteps(
        *region, step, None if sp.false in region[0] else leading_margin(ring, criterion.factors, step), scaled
    )


def _is_empty_beyond_doubt(criterion: Criterion, prover: Prover, step: sp.Symbol) -> bool:
    """Stability can hide where a leading coefficient vanishes, so "never" needs the closed conditions to fail too."""
    ring = criterion.ring
    positives = (p for factor in criterion.factors for some in (factor.boundaries, *factor.completions) for p in some)
    products = {sp.Mul(*map(ring.factored, in_the_limit(ring, positive, step).parts)) for positive in positives}
    return prover.refutes([product >= 0 for product in products])


def _near_zero(relation: sp.Basic, step: sp.Symbol) -> sp.Basic | None:
    """A condition of the domain, for a small positive `step`."""
    if not relation.has(step):
        return relation
    ring = Ring([relation.lhs])
    if any(atom.has(step) for atom in ring.atoms):
        return None
    ratio = ring.ratio(relation.lhs)
    return relation.func(ring.expression(lowest_term(ring, ratio.above * ratio.below, step)[1]), 0)
