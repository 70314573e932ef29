"""From a system and some values to its linearisation: the values first, then the equilibrium, then the derivative."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import sympy as sp

from triadyn_core.errors import (
    EquilibriumError,
    FamilyError,
    InputError,
    NoEquilibriumError,
    RestlessError,
    UndefinedError,
)
from triadyn_symbolic.algebra.guards import Guard, guards, is_finite
from triadyn_symbolic.algebra.ring import vanishes
from triadyn_symbolic.algebra.signs import Signs
from triadyn_symbolic.algebra.simplifying import simplified
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.mean_square import check_unmoved, moment_operator
from triadyn_symbolic.analysis.neutral import dimension_at, jacobian_at
from triadyn_symbolic.analysis.resting import resting_form
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.constants import is_tiny
from triadyn_symbolic.fixed_points.choice import cases, member_of, several
from triadyn_symbolic.fixed_points.equilibrium import Equilibrium, GuardError, settled, short
from triadyn_symbolic.fixed_points.problem import (
    RestProblem,
    describe,
    open_guards,
    parameter_guards,
    rest_problem,
    split_assumption,
    whole_exponents,
)
from triadyn_symbolic.fixed_points.search import all_equilibria, by_algebra, generic_guards, nonzero_guards
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.step_map import is_affine
from triadyn_symbolic.model.system import System, once_per_system
from triadyn_symbolic.solving.linear import rank_witness


class Setting:
    """A system with values for some or all of its parameters. `assumption` is as for `rest_problem`."""

    def __init__(
        self, system: System, binding: Binding, assumption: sp.Basic | None = None, within: sp.Basic = sp.true
    ) -> None:
        self.system = system
        self.binding = binding
        self.form = resting_form(system)
        self.problem = rest_problem(system, binding, assumption, within)
        self._delicate = self._for_each_sample(self.form.delicate)
        delicate = (*self._delicate, *self._for_each_sample(system.hyperparameters))
        self.guards = (
            *parameter_guards(binding.values(), (), {}),
            *parameter_guards(delicate, system.step_map.moving, binding),
            *open_guards(
                [] if system.rate == 1 else [*guards(system.rate), Guard(system.rate, "positive", "a rate")], binding
            ),
        )
        """Where the values and the updates are real, wherever the equilibrium is."""
        assumed = [part for part in split_assumption(system, binding)[1] if part is not sp.false]
        self.assumption = sp.And(*assumed) if assumption is None else assumption

    def _for_each_sample(self, expressions: tuple[sp.Expr, ...]) -> tuple[sp.Expr, ...]:
        if not self.system.noise:
            return expressions
        noise = self.system.noise.given(self.binding)
        return tuple({part: 0 for e in expressions for part in noise.instances(e, self.system.step_map.moving)})

    @cached_property
    def signs(self) -> Signs:
        return Signs(self.assumption, self.problem.variables)

    @cached_property
    def is_linear(self) -> bool:
        return is_linear(self.system, self.binding)

    def linearisations(self) -> list[Jacobian]:
        """At the chosen equilibrium: one for each of its forms, of which no two exist at the same values."""
        return [self.at(equilibrium) for equilibrium in cases(self.system, self.problem, self.binding)]

    @cached_property
    def every_linearisation(self) -> list[Jacobian]:
        """At each equilibrium that could be the chosen one, with as few unknowns left as algebra allows."""
        problem = self.problem
        bounds = sp.Tuple(problem.wanted, *(guard.expression for guard in (*problem.domain, *problem.smoothness)))
        if self.system.equilibrium is not None or (
            not problem.parameters and bounds.free_symbols <= set(problem.variables)
        ):
            return self.linearisations()
        found = []
        for equilibrium in all_equilibria(problem).smooth:
            if not equilibrium.branch.is_square:
                raise FamilyError(
                    "The equilibria form a set that has no closed form. Name a point or a family of it with "
                    "equilibrium={…} in Python, [equilibrium] in a study, or --at on the command line."
                )
            with suppress(NoEquilibriumError):
                found.append(self.at(equilibrium))
        return found

    def at(self, equilibrium: Equilibrium) -> Jacobian:
        """With noise, that of the second moments."""
        if not self.system.noise:
            return self._of_a_step(equilibrium)
        if not self.is_linear:
            check_unmoved(self.system, self.binding, self.problem, equilibrium)
        return moment_operator(self.system, self.binding, self._of_a_step(equilibrium), self.is_linear)

    def _of_a_step(self, equilibrium: Equilibrium) -> Jacobian:
        problem = self.problem
        binding = self.binding
        moving = self.system.step_map.moving
        noise = self.system.noise.given(binding)
        signs = problem.signs.given((*equilibrium.branch.conditions, *equilibrium.smoothness))
        state = (
            {symbol: substitute(value, binding) for symbol, value in self.form.state.items()}
            if self.form.delicate
            else {}
        )
        delicate = (g for e in self._delicate for g in guards(substitute(e, binding), moving))
        try:
            placed = (g.given(state).given(equilibrium.point) for g in delicate if g.expression.has(*moving))
            own = settled((each for guard in placed for each in noise.each_of(guard)), signs)
        except GuardError as error:
            raise NoEquilibriumError(
                f"At {describe(equilibrium.point)} the dynamics meet {error.guard.problem}, so they have no "
                "linearisation there. Choose another equilibrium, smooth the model, or simulate."
            ) from None

        def value_of(entry: sp.Expr) -> sp.Expr:
            given = substitute(entry, binding)
            if not given.has(*problem.variables):
                return given
            given = substitute(given, equilibrium.point)
            return simplified(given, signs, splits=False) if equilibrium.is_implicit else short(given, signs)

        entries = {entry: value_of(entry) for entry in {entry for row in self.form.rows for entry in row.values()}}
        if not all(map(is_finite, entries.values())):
            raise UndefinedError(
                f"At {describe(equilibrium.point)} the derivatives are not finite. Choose other values."
            )
        if equilibrium.along:
            if sp.Tuple(*entries.values()).has(*equilibrium.along):
                raise several(self.system, [equilibrium])
            member = member_of(self.system, equilibrium, problem)
            return replace(self._of_a_step(member), neutral=self._capped(len(equilibrium.along)))
        is_pushed = noise and self.is_linear  # Noise that adds to linear dynamics changes no rate.
        for drift in map(value_of, self.form.drift) if not equilibrium.is_implicit and not is_pushed else ():
            drift = noise.mean(drift**2) if noise and drift != 0 else drift
            if not (
                is_tiny(drift.xreplace(dict.fromkeys(drift.free_symbols, sp.Rational(3, 7))))
                if equilibrium.is_certified
                else vanishes(drift)
            ):
                raise RestlessError(
                    f"At {describe(equilibrium.point)} a gradient presses against a bound, and the memory of this "
                    "method sums it, so it is not analysed there. Use HeavyBall, or simulate."
                    if problem.complementarity
                    else f"The method does not stay at rest at {describe(equilibrium.point)}. Its `start` must give "
                    "the memory at rest."
                )
        rows = tuple({column: entries[entry] for column, entry in row.items()} for row in self.form.rows)
        found = (*self.guards, *equilibrium.branch.conditions, *equilibrium.smoothness, *own)
        is_placed = self.system.equilibrium is not None or self.system.guess is not None
        neutral = self._capped(dimension_at(problem, equilibrium)) if is_placed else 0
        rate = substitute(self.system.rate, binding) ** self.system.region.rounds
        return Jacobian(self.system.step_map, equilibrium, rows, tuple(dict.fromkeys(found)), neutral, rate)

    def _capped(self, dimension: int) -> int:
        """In a recurrence any parameter may be a step size, so a value never makes a root neutral."""
        if self.system.step_sizes or not dimension or not self.binding:
            return dimension
        return min(dimension, _generic_dimension(self.system))

    @cached_property
    def every_generic_guard(self) -> tuple[Guard, ...]:
        return self.generic_guards(self.every_linearisation)

    def generic_guards(self, linearisations: list[Jacobian]) -> tuple[Guard, ...]:
        """Where one of these fails, the linearisations may not apply, and the values must be put in first."""
        system = self.system
        problem = self.problem
        powers = sp.Tuple(*self.binding.values(), *(substitute(e, self.binding) for e in self._delicate)).atoms(sp.Pow)
        found = [*whole_exponents((p for p in powers if not p.has(*system.step_map.moving)), self.signs)]
        found += [guard for local in linearisations for guard in local.generic if not self.signs.decides(guard)]
        if system.equilibrium is not None:
            jacobians = (jacobian_at(problem, local.equilibrium) for local in linearisations if system.step_sizes)
            found += [*problem.generic, *nonzero_guards(map(rank_witness, jacobians), problem)]
        elif system.step_sizes or not _is_homogeneous(problem):
            found += generic_guards(problem)
        return tuple(dict.fromkeys(found))


def _is_homogeneous(problem: RestProblem) -> bool:
    """The origin is then an equilibrium at all values, and any other has the same linearisation."""
    origin = dict.fromkeys(problem.variables, sp.S.Zero)
    return problem.is_linear and problem.wanted is sp.true and all(e.xreplace(origin) == 0 for e in problem.equations)


@once_per_system
def _generic_dimension(system: System) -> int:
    if system.equilibrium is not None:
        with suppress(InputError):
            return linearise(system).neutral_roots
    found = by_algebra(rest_problem(system, {})).equilibria
    return max([0, *(len(e.along) + len(e.branch.unknowns) - len(e.branch.equations) for e in found)])


def linearise(system: System, binding: Binding | None = None) -> Jacobian:
    """At the one chosen equilibrium. Without a closed form, it is written in the equilibrium's coordinates."""
    if not binding:
        return _generic_linearisation(system)
    return _only(Setting(system, binding))


@once_per_system
def _generic_linearisation(system: System) -> Jacobian:
    return _only(Setting(system, {}))


def _only(setting: Setting) -> Jacobian:
    first, *others = setting.linearisations()
    if any(other.rows != first.rows for other in others):
        choices = "".join(f"\n    {describe(local.equilibrium.point)}" for local in (first, *others))
        raise EquilibriumError(
            f"Which equilibrium exists depends on the parameters. "
            f"Give them values, or assumptions that settle it:{choices}"
        )
    return first


def is_linear(system: System, binding: Binding) -> bool:
    """With the values in, since a coefficient of 0 or an exponent of 1 can make it so."""
    step_map = system.step_map
    if step_map.is_linear or not binding:
        return step_map.is_linear
    rows = ([substitute(slope, binding) for slope in row.values()] for row in step_map.derivatives)
    return all(is_affine(substitute(e, binding), row, step_map.moving) for e, row in zip(step_map.expressions, rows))


def at_values(system: System, binding: Binding) -> Jacobian:
    """Where every parameter that bears on the verdict must have its value."""
    try:
        local = linearise(system, binding)
    except EquilibriumError:
        system.require(rest_problem(system, binding).parameters)
        raise
    system.require(local.parameters)
    return local
