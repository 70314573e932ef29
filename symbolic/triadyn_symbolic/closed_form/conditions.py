"""Necessary and sufficient conditions for stability, short enough to print."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import sympy as sp

from triadyn_core import limits
from triadyn_core.display import Line
from triadyn_core.errors import InputError, LimitError
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.prover import Prover
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.linearise import Setting, is_linear
from triadyn_symbolic.analysis.mean_square import MomentOperator
from triadyn_symbolic.closed_form.criterion import Boundary, Criterion, assumed_setting
from triadyn_symbolic.closed_form.exceptions import provisos
from triadyn_symbolic.closed_form.presentation import guard_relation
from triadyn_symbolic.closed_form.region import Region, region_of, union
from triadyn_symbolic.closed_form.small_steps import SmallSteps, small_steps, step_sizes
from triadyn_symbolic.closed_form.spot_checks import check_condition
from triadyn_symbolic.closed_form.surfaces import with_folds_told_apart
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.fixed_points.choice import as_implicit
from triadyn_symbolic.fixed_points.problem import split_assumption
from triadyn_symbolic.model.parameters import Binding, Values
from triadyn_symbolic.model.rate import against_rate
from triadyn_symbolic.model.system import System, check_formulas
from triadyn_symbolic.typed.notation import line
from triadyn_symbolic.typed.reader import read

MOST_TERMS = 600
_EFFORT = 4_000_000
_QUESTION_EFFORT = 300_000
_AT_A_RATE = {
    Boundary.FOLD: Boundary.POSITIVE_ROOT,
    Boundary.FLIP: Boundary.NEGATIVE_ROOT,
    Boundary.NEIMARK_SACKER: Boundary.COMPLEX_PAIR,
}
_WORTH_ANOTHER_FORM = 40
"""Conditions with fewer operations than this are short enough."""


@dataclass(frozen=True, repr=False)
class Conditions(Region):
    """Where training is stable, as inequalities.

    Attributes:
        inequalities: Just `false` if it is never stable, and none if it always is. `summary` says so in words.
        boundaries: For each inequality, what happens where it just fails.
        compact: The same inequalities, in the shorter names of `definitions`.
        equations: If the equilibrium has no closed form, the inequalities are about any solution of these.
        assumption: The user's, about the parameters. It also leaves out special values that have other equilibria.
        is_local: Whether the dynamics are nonlinear, so that stability concerns starts near the equilibrium.
        was_cut_short: Whether a proof ran out of effort. The conditions are still right, but one may be needless.
        rate: What the radius is below where they hold; 1 for stability.
        is_in_mean_square: Whether there is noise, so that they concern the second moments of the linearisation.
        small_steps: The limit of small step sizes.

    >>> td.conditions(td.Dynamics(td.games.bilinear(), td.GradientDescent(), "simultaneous")).summary
    'never stable'
    """

    assumption: sp.Basic
    is_local: bool
    was_cut_short: bool
    _problem: tuple[System, Binding, str | None] = field(compare=False)

    @property
    def system(self) -> System:
        return self._problem[0]

    @property
    def setting(self) -> Setting:
        return assumed_setting(*self._problem[:2])

    @property
    def wanted(self) -> sp.Basic:
        """What the user assumes of the equilibrium."""
        return split_assumption(*self._problem[:2])[0]

    @property
    def rate(self) -> sp.Expr:
        system, binding, _ = self._problem
        return substitute(system.rate, binding)

    @property
    def is_in_mean_square(self) -> bool:
        return bool(self._problem[0].noise)

    def lines(self) -> list[Line]:
        about: list[Line] = [["This is about the second moments of the linearisation."]] * self.is_in_mean_square
        if self.rate == 1 or self.summary == "conditional":
            return [*super().lines(), *about]
        return [line(f"The radius is {self.summary.split()[0]} below ", self.rate), *about]

    @cached_property
    def small_steps(self) -> SmallSteps | None:
        """None if no step size is left free, if a rate was given, or if the limit has no short form."""
        system, binding, step = self._problem
        if self.rate != 1:
            return None
        with suppress(LimitError), limits.deadline("", limits.ALGEBRA_SECONDS):
            return small_steps(Setting(system, binding), step, Prover(self.assumption, _EFFORT // 2, _QUESTION_EFFORT))
        return None


def conditions(
    system: System, values: Values | None = None, *, step: str | None = None, rate: object = None
) -> Conditions:
    """Inequalities that hold exactly where `stability` says stable, given the assumptions.

    They come from the Liénard–Chipart criterion, and every simplification is proved. They include the conditions for
    the equilibrium to exist. If it has no closed form, they are in its coordinates.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: Numbers or names for any of the parameters: `{"beta": "beta"}` gives all players one momentum.
        step: The step size for `small_steps`. By default it is the methods' own, or `eta`, `h`, `alpha` or `lr`.
        rate: A number, a formula or a new name. The inequalities then hold exactly where the radius is below it.

    Returns:
        The inequalities, each with what happens where it just fails.

    >>> td.conditions(td.Recurrence("x[t+1] = x[t] - eta*x[t-1]")).inequalities
    (eta > 0, eta < 1)
    """
    check_formulas(system)
    system = system if rate is None else against_rate(system, read(rate, system.scope))
    return conditions_within(assumed_setting(system, system.bind(values)), step)


def conditions_within(
    setting: Setting, step: str | None = None, terms: int = MOST_TERMS, effort: int = _EFFORT
) -> Conditions:
    system = setting.system
    forms = setting.linearisations()
    free = {symbol for local in forms for symbol in local.parameters}
    step_sizes(setting, free, step)
    prover = Prover(setting.assumption, effort, _QUESTION_EFFORT)
    if prover.refutes([]):
        raise InputError("The assumptions can never hold together. Correct them.")
    try:
        with limits.deadline("", 2 * limits.ALGEBRA_SECONDS):
            region = union([_region(setting, local, prover, terms) for local in forms])
            assumption = sp.And(setting.assumption, *provisos(setting, forms))
    except LimitError:
        raise LimitError(
            f"The conditions are too long for a closed form. Give numbers to some of "
            f"{', '.join(sorted(map(str, free)))}, find the stable set of one of them, or draw a radius map."
        ) from None
    is_implicit = bool(region.equations) or any(local.equilibrium.is_implicit for local in forms)
    check_condition(
        setting, sp.And(*region.inequalities), assumption, free, is_implicit, 2 if terms == MOST_TERMS else 1
    )
    is_local = not is_linear(system, setting.binding)
    problem = (system, setting.binding, step)
    return Conditions(
        **vars(region), assumption=assumption, is_local=is_local, was_cut_short=prover.was_cut_short, _problem=problem
    )


def _region(setting: Setting, local: Jacobian, prover: Prover, terms: int) -> Region:
    """In the parameters, in the equilibrium's coordinates, or in named derivatives, whichever reads best."""
    taken = {*map(str, local.parameters), *setting.system.parameters, *setting.system.variables}

    def direct(form: Jacobian, facts: Sequence[Guard] = (), weaker: Criterion | None = None) -> Region:
        criterion = Criterion.of(form)
        criterion.check_length(terms)
        return region_of(criterion, prover, form.guards, taken, facts=[fact.relation for fact in facts], weaker=weaker)

    def by_derivatives(form: Jacobian) -> Region:
        named, derivatives = form.with_named_derivatives(sp.Symbol(f"J{k}") for k in count(1) if f"J{k}" not in taken)
        signs = setting.signs.given(form.guards)
        facts = [
            Guard(s * name, "positive")
            for name, slope in derivatives.items()
            for s in (1, -1)
            if signs.of(slope) == {s}
        ]
        return _defining(direct(named, facts), derivatives)

    routes: list[Callable[[], Region]] = [lambda: direct(local)]
    if isinstance(local, MomentOperator) and (mean := local.mean):
        routes.insert(0, lambda: direct(local, weaker=Criterion.of(mean())))
    elif local.equilibrium.is_implicit:
        routes.append(lambda: by_derivatives(local))
    elif not local.neutral and not all(value.is_rational_function() for value in local.equilibrium.point.values()):
        for whole in as_implicit(setting.problem) if len(setting.problem.unsolved) == 1 else ():
            routes.append(lambda: _at_closed_form(direct(setting.at(whole)), local))  # noqa: B023
    found: list[Region] = []
    for route in routes:
        with suppress(LimitError):
            if not found or _length(found[0]) > _WORTH_ANOTHER_FORM:
                found.append(route())
    if not found:
        raise LimitError
    shortest = min(found, key=_length)
    if local.rate != 1:
        return replace(shortest, boundaries=tuple(_AT_A_RATE.get(way, way) for way in shortest.boundaries))
    is_plain = setting.system.noise or is_linear(setting.system, setting.binding)
    return shortest if is_plain else with_folds_told_apart(shortest, setting, local)


def _defining(region: Region, names: Binding) -> Region:
    """With what the names stand for in its `inequalities`, and beside its `compact` form."""
    used = sp.Tuple(*region.inequalities).free_symbols
    written = (
        r.func(*(side.xreplace(names) for side in r.args), evaluate=False) if r.args else r for r in region.inequalities
    )
    definitions = {name: value for name, value in names.items() if name in used} | region.definitions
    return replace(region, inequalities=tuple(written), definitions=definitions)


def _length(region: Region) -> int:
    return int(sp.count_ops([*region.compact, *region.definitions.values()]))


def _at_closed_form(region: Region, local: Jacobian) -> Region:
    """Conditions in the coordinates, which the closed form then defines."""
    if region.summary == "never stable":
        return region
    exists = [guard_relation(guard) for guard in local.guards]
    rows = [row for row in zip(region.inequalities, region.boundaries, region.compact) if row[1] is not Boundary.DOMAIN]
    inequalities, boundaries, compact = (
        zip(*[(r, Boundary.DOMAIN, r) for r in exists], *rows) if exists or rows else [()] * 3
    )
    return _defining(Region(inequalities, boundaries, region.definitions, compact, ()), local.equilibrium.point)
