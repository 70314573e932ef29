"""The flow that training follows when its steps are small."""

from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import sympy as sp

from triadyn_core import limits
from triadyn_core.display import Line, Shown
from triadyn_core.errors import InputError, unknown
from triadyn_core.names import canonical, fresh
from triadyn_symbolic.algebra.ring import cancelled
from triadyn_symbolic.algebra.stability_region import Disc
from triadyn_symbolic.closed_form.small_steps import USUAL_STEPS
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.fixed_points.problem import restated
from triadyn_symbolic.model.constraints import BACKWARD
from triadyn_symbolic.model.dynamics import Dynamics
from triadyn_symbolic.model.flow import Flow
from triadyn_symbolic.model.parameters import Binding, Values
from triadyn_symbolic.model.rules import converted
from triadyn_symbolic.model.system import System, check_whole_step
from triadyn_symbolic.perturbation.invariants import collected_in, invariants_of
from triadyn_symbolic.perturbation.modified_equation import Field, along, modified_fields
from triadyn_symbolic.typed.notation import line

_HIGHEST_ORDER = 4
_TOO_SLOW = "This limit takes too long with so many symbols. Give numbers to some of them, or lower the order."


class Invariant(NamedTuple):
    """What the flow of order 0 conserves, and the rate at which the corrections change it."""

    expression: sp.Expr
    drift: sp.Expr


class ContinuousLimit(Shown, Flow):
    """The `Flow` that training follows for small steps, in the time t = `step` × rounds. Every analysis takes it.

    Attributes:
        equations: The rate of each variable.
        terms: The same by orders: for each variable, the factors of 1, `step`, `step`² and so on.
        step: The step size. If the players' differ, it is the first one's.
        invariants: The linear and quadratic functions that order 0 conserves, each as an `expression` and its `drift`.

    >>> play = td.Dynamics(td.Game({"x": "x*y", "y": "-x*y"}), td.GradientDescent(), "simultaneous")
    >>> td.continuous_limit(play, order=1).invariants
    [Invariant(expression=x**2/2 + y**2/2, drift=eta*(x**2/2 + y**2/2))]
    """

    def __init__(self, system: System, binding: Binding, step: sp.Expr, fields: list[Field]) -> None:
        last = _last_probabilities(system)
        variables = [variable for variable in system.step_map.variables if variable not in last]
        self.system = system
        self.binding = binding
        self.step = step
        self.order = len(fields) - 1
        self._fields = [[cancelled(rate / step**power) for rate in field] for power, field in enumerate(fields, 1)]
        self.terms = {
            variable.name: [collected_in(field[place], variables) for field in self._fields]
            for place, variable in enumerate(variables)
        }
        # It takes the same values as the system, even those that this order does not depend on.
        self.hyperparameters = tuple(binding.get(symbol, symbol) for symbol in map(sp.Symbol, system.parameters))
        self.groups = {name: members for name, members in system.groups.items() if binding.keys().isdisjoint(members)}
        equilibrium, guess = (
            point and {v: substitute(x, binding) for v, x in point.items() if v not in last}
            for point in (system.equilibrium, system.guess)
        )
        inside = (sp.Symbol(name).xreplace(last) >= 0 for simplex in system.simplices for name in simplex)
        assumption = sp.And(restated(system.assumption, binding | last), *inside)
        rates = {name: self._summed(terms) for name, terms in self.terms.items()}
        super().__init__(rates, equilibrium, assumption, guess)

    def _summed(self, terms: list[sp.Expr]) -> sp.Expr:
        return sp.Add(*(self.step**power * term for power, term in enumerate(terms)))

    @cached_property
    def invariants(self) -> list[Invariant]:
        variables = self.step_map.variables
        with limits.deadline(_TOO_SLOW):
            return [
                Invariant(q, self._summed([collected_in(along(f, q, variables), variables) for f in self._fields]))
                for q in invariants_of(self._fields[0], variables)
            ]

    def lines(self) -> list[Line]:
        return [line(sp.Symbol(name), "′ = ", rate) for name, rate in self.equations.items()]


def continuous_limit(
    system: System, values: Values | None = None, *, order: int = 1, step: str | None = None
) -> ContinuousLimit:
    """The differential equations that training follows for a small step η, in the time t = η × rounds.

    Over a fixed time, the flow of order k errs by a multiple of η^(k+1), once the memory has settled. That needs a
    memory that dies away, such as a momentum between −1 and 1. All the step sizes shrink together. In a finite
    game, each player's last probability is left out.

    Args:
        system: `Dynamics` whose memory is linear, or a `Recurrence`.
        values: Numbers or other names for any of the parameters.
        order: The highest power of η to keep, from 0 to 4.
        step: The parameter that is small. By default it is the methods' own, or `eta`, `h`, `alpha` or `lr`.

    Returns:
        A flow, with its invariants. `report` gives its derivation.

    >>> td.continuous_limit(td.Dynamics(td.Game({"x": "x^2/2"}), td.GradientDescent()), order=2).terms
    {'x': [-x, -x/2, -x/3]}
    """
    check_whole_step(system)
    if not isinstance(order, Integral) or not 0 <= order <= _HIGHEST_ORDER:
        raise InputError(f"order must be a whole number from 0 to {_HIGHEST_ORDER}, not {order!r}.")
    if system.drivers:
        raise InputError("Noise and schedules have no one flow for a limit. Take that of the dynamics without them.")
    if system.step_map.region != Disc():
        raise InputError("A continuous limit is that of single rounds. Give the Dynamics or the Recurrence itself.")
    if system.no_linearisation:
        raise InputError(system.no_linearisation.replace("update matrix", "such limit"))
    binding = system.bind(values)
    small = sp.Symbol(
        fresh("epsilon", [*system.parameters, *system.variables, *map(str, sp.Tuple(*binding.values()).free_symbols)])
    )
    if isinstance(system, Dynamics) and step is None:
        rules = system.training.rules
        scaled = {p: converted(rule, lambda name, x: small * x if name == "eta" else x) for p, rule in rules.items()}
        step_map = Dynamics(system.game, scaled, system.training.stages).step_map
        size = substitute(system.step_sizes[0], binding)
        given = binding
    else:
        symbol = _step_named(system, step)
        step_map = system.step_map
        size = binding.get(symbol, symbol)
        given = binding | {symbol: small * size}
    if size == 0:
        raise InputError("With a step of 0 no time passes. Leave the step free, and take order=0.")
    if any(guard.problem == BACKWARD for guard in system.requirements):
        raise InputError(
            "Projected steps follow no smooth flow. Leave the bounds out, or in a finite game use a rule for mixed "
            "strategies, such as MultiplicativeWeights."
        )
    with limits.deadline(_TOO_SLOW, 2 * limits.ALGEBRA_SECONDS):
        step_map = step_map.without(_last_probabilities(system))
        return ContinuousLimit(system, binding, size, modified_fields(step_map, small, given, order + 1))


def _last_probabilities(system: System) -> Binding:
    """The flow leaves them out, since the others determine them."""
    return {sp.Symbol(last): 1 - sum(map(sp.Symbol, others)) for *others, last in system.simplices}


def _step_named(system: System, step: str | None) -> sp.Symbol:
    name = canonical(step) if step else next((name for name in USUAL_STEPS if name in system.parameters), None)
    if name is None:
        raise InputError(
            f"Which parameter is the step size? Name one of {', '.join(system.parameters)} with step=, or --step."
        )
    if name not in system.parameters:
        raise unknown("step size", name, system.parameters)
    return sp.Symbol(name)
