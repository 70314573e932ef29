"""The equations of rest, once the values and the assumptions are put in."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import sympy as sp

from triadyn_core.errors import InputError, LimitError, UndefinedError, shorten, unknown
from triadyn_core.names import canonical_keys
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.guards import (
    ALLOWED_SIGNS,
    Guard,
    alternatives,
    guards,
    holds,
    is_finite,
    own_guards,
    with_exponents,
)
from triadyn_symbolic.algebra.ring import vanishes
from triadyn_symbolic.algebra.signs import POSITIVE, Signs
from triadyn_symbolic.expressions.building import KINKED, substitute
from triadyn_symbolic.expressions.cases import Cases
from triadyn_symbolic.expressions.constants import sign
from triadyn_symbolic.model.domains import Complementarity
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.ranges import ends_of, is_open
from triadyn_symbolic.model.step_map import is_affine
from triadyn_symbolic.model.system import System, check_formulas, once_per_system
from triadyn_symbolic.solving.branch import Branch
from triadyn_symbolic.typed.reader import read_number

ASSUMED = "the bounds that the assumptions set"
_REMEMBERED = 32
_MOST_ALTERNATIVES = 64
_PART = sp.Dummy("part")


def describe(point: Binding) -> str:
    return ", ".join(f"{variable}={shorten(value)}" for variable, value in point.items())


@dataclass(frozen=True)
class RestProblem:
    variables: tuple[sp.Symbol, ...]
    equations: tuple[sp.Expr, ...]
    sources: tuple[sp.Expr, ...]
    domain: tuple[Guard, ...]
    """Where the dynamics are real."""
    wanted: sp.Basic
    """The assumptions about the variables."""
    assumption: sp.Basic
    """Those about the parameters that are still free, which formulas may rely on."""
    is_frozen: bool = False
    """Whether a step of 0 holds a variable still, so that more points are at rest than solve the equations."""
    images: tuple[tuple[sp.Expr, ...], ...] = ()
    """As a system's."""
    is_followed: bool = False
    """Whether a cycle is chosen by a guess, which may be near any of its points."""
    complementarity: Complementarity | None = None
    """As a system's."""

    @cached_property
    def parameters(self) -> set[sp.Symbol]:
        """The free ones on which the equilibria may depend."""
        return set(sp.Tuple(*self.equations).free_symbols.difference(self.variables))

    @cached_property
    def signs(self) -> Signs:
        return Signs(self.assumption, self.variables)

    @cached_property
    def smoothness(self) -> tuple[Guard, ...]:
        """What a linearisation needs, beyond the domain."""
        found = (guard for part in (*self.sources, *self.equations) for guard in guards(part, self.variables))
        return tuple(g for g in dict.fromkeys(found) if g not in self.domain and g.expression.has(*self.variables))

    @cached_property
    def jacobian(self) -> list[list[sp.Expr]]:
        return [[derivative(equation, v) for v in self.variables] for equation in self.equations]

    @cached_property
    def is_linear(self) -> bool:
        rows = zip(self.equations, self.jacobian)
        return not self.complementarity and all(is_affine(equation, row, self.variables) for equation, row in rows)

    @cached_property
    def unsolved(self) -> list[Branch]:
        """The problem as it stands, once for each way of meeting the assumptions."""
        ways = alternatives(self.wanted, ASSUMED)
        if len(ways) > _MOST_ALTERNATIVES:
            raise LimitError(f"The assumptions can be met in over {_MOST_ALTERNATIVES} ways. Use fewer with 'or'.")
        point = {variable: variable for variable in self.variables}
        return [Branch(point, self.variables, self.equations, self.domain).provided(way) for way in ways]

    @cached_property
    def generic(self) -> tuple[Guard, ...]:
        """Values are special if they remove a kink or an edge, or give a negative base the whole exponent it needs."""
        signs = self.signs.given(self.unsolved[0].conditions[len(self.domain) :] if len(self.unsolved) == 1 else ())
        powers = sp.Tuple(*self.sources, *self.equations).atoms(sp.Pow)
        whole = whole_exponents((p for p in powers if not p.exp.has(*self.variables)), signs)
        weights = (w for e in (*self.sources, *self.equations) for w in _weights_of_edges(e, self.variables, signs))
        return (*whole, *(Guard(weight, "nonzero") for weight in dict.fromkeys(weights) if 0 in signs.of(weight)))

    @cached_property
    def memo(self) -> dict[object, object]:
        return {}


def _edged_parts(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> Iterator[tuple[sp.Expr, list[Guard]]]:
    """Each root, logarithm, pole and kink in the variables, with the guards that it adds to those of its arguments."""
    for part in sorted(expression.atoms(sp.Pow, sp.Function, *KINKED), key=sp.default_sort_key):
        if own := [guard for guard in own_guards(part, variables) if guard.expression.has(*variables)]:
            yield part, own


def _weights_of_edges(expression: sp.Expr, variables: Sequence[sp.Symbol], signs: Signs) -> Iterator[sp.Expr]:
    """The factors, in the parameters alone, at whose 0 such a part drops out or stops moving."""
    if expression.free_symbols <= set(variables):
        return
    for part, own in _edged_parts(expression, variables):
        if not all(set(signs.by_form(guard.expression)) <= set(ALLOWED_SIGNS[guard.needs]) for guard in own):
            derivatives = [derivative(expression.xreplace({part: _PART}), _PART), *(guard.expression for guard in own)]
            factors = (
                factor.as_base_exp() for slope in derivatives for factor in sp.Mul.make_args(sp.factor_terms(slope))
            )
            yield from (b for b, e in factors if e.is_positive and b.free_symbols and not b.has(_PART, *variables))


def _folded_logarithms(expression: sp.Expr, variables: Sequence[sp.Symbol], binding: Binding) -> Iterator[sp.Expr]:
    """Those that the values turn into powers, as h = 2 does in exp(h·log x), which is still real only for x > 0."""
    inner = {part for power in expression.atoms(sp.exp) for part in power.atoms(sp.log) if part.has(*variables)}
    for part in sorted(inner, key=sp.default_sort_key) if binding and not expression.has(Cases) else ():
        if substitute(expression.xreplace({part: _PART}), binding).has(_PART):
            yield substitute(part, binding)


def whole_exponents(powers: Iterable[sp.Expr], signs: Signs) -> tuple[Guard, ...]:
    exponents = {p.exp for p in powers if p.exp.free_symbols and not signs.of(p.base) <= POSITIVE}
    return tuple(Guard(sp.frac(exponent), "nonzero") for exponent in sorted(exponents, key=str))


def open_guards(candidates: Iterable[Guard], binding: Binding) -> tuple[Guard, ...]:
    """The guards on the parameters that `binding` does not settle. If it breaks one, UndefinedError."""
    remaining = []
    for guard in candidates:
        value = substitute(guard.expression, binding)
        if is_finite(value) and value.free_symbols and not _is_surely_zero(value):
            remaining.append(guard._replace(expression=value))
        elif not is_finite(value) or not guard.allows(0 if value.free_symbols else sign(value)):
            culprits = {s: binding[s] for s in sorted(guard.expression.free_symbols, key=str) if s in binding}
            raise UndefinedError(
                f"{f'At {describe(culprits)} the' if culprits else 'The'} dynamics or their equilibrium meet "
                f"{guard.problem}: {shorten(guard.expression)} must be {guard.needs}. Choose other values."
            )
    return tuple(dict.fromkeys(remaining))


def _is_surely_zero(expression: sp.Expr) -> bool:
    with suppress(LimitError):
        return vanishes(expression)
    return False


def parameter_guards(
    expressions: Iterable[sp.Expr], moving: Iterable[sp.Symbol], binding: Binding
) -> tuple[Guard, ...]:
    """Taken before the values go in, since √a·√b looks real at a = b = −1."""
    moving = set(moving)
    found = (guard for expression in expressions for guard in guards(with_exponents(expression, binding)))
    return open_guards(dict.fromkeys(g for g in found if g.expression.free_symbols.isdisjoint(moving)), binding)


def restated(condition: sp.Basic, binding: Binding) -> sp.Basic:
    """With the values in. A relation that is undefined at them does not hold."""
    if not condition.is_Relational:
        return condition.func(*(restated(part, binding) for part in condition.args)) if condition.args else condition
    if condition.free_symbols.isdisjoint(binding):
        return condition
    sides = [substitute(side, binding) for side in condition.args]
    if not sp.Tuple(*sides).free_symbols or not all(map(is_finite, sides)):
        return sp.true if all(map(is_finite, sides)) and holds(condition, binding) else sp.false
    return condition.func(*sides)


def split_assumption(system: System, binding: Binding) -> tuple[sp.Basic, list[sp.Basic]]:
    """The part about the variables, and the parts about the parameters alone, with the values in."""
    parts = [(part.has(*system.step_map.variables), part) for part in sp.And.make_args(system.assumption)]
    wanted = sp.And(*(restated(part, binding) for is_wanted, part in parts if is_wanted))
    return wanted, [restated(part, binding) for is_wanted, part in parts if not is_wanted]


def rest_problem(
    system: System, binding: Binding, assumption: sp.Basic | None = None, within: sp.Basic = sp.true
) -> RestProblem:
    """By default it assumes what the system does of its parameters, less any part that the values break."""
    check_formulas(system)
    variables = system.step_map.variables
    sources, equations, requirements = _without_noise(system, binding)
    expressions = (*sources, *equations)
    fixed = parameter_guards(expressions, variables, binding)
    given = [substitute(expression, binding) for expression in expressions]
    if not all(map(is_finite, given)):
        raise UndefinedError("At these values the dynamics divide by zero or are not real. Choose other values.")
    folded = [part for expression in expressions for part in _folded_logarithms(expression, variables, binding)]
    moving = [guard for part in (*given, *folded) for guard in guards(part) if guard.expression.has(*variables)]
    required = [guard.given(binding) for guard in requirements]
    moving += [guard for guard in required if guard.expression.has(*variables)]
    fixed += open_guards((g for g, now in zip(requirements, required) if now not in moving), binding)
    wanted, assumed = split_assumption(system, binding)
    parts = [part for part in assumed if part is not sp.false] if assumption is None else sp.And.make_args(assumption)
    domain = tuple(dict.fromkeys((*fixed, *moving)))
    count = len(sources)
    used = sp.Tuple(*given, wanted, *(guard.expression for guard in domain)).free_symbols
    used |= {
        symbol for value in (system.equilibrium or {}).values() for symbol in substitute(value, binding).free_symbols
    }
    problem = RestProblem(
        variables,
        equations=tuple(given[count:]),
        sources=tuple(given[:count]),
        domain=domain,
        wanted=sp.And(wanted, within),
        assumption=_bearing_on(used, parts),
        is_frozen=any(substitute(factor, binding) == 0 for factor in system.move_factors),
        images=tuple(tuple(substitute(x, binding) for x in image) for image in system.images),
        is_followed=bool(system.images and system.guess),
        complementarity=system.complementarity and system.complementarity.given(binding),
    )
    if len(system.solved) > _REMEMBERED:
        system.solved.clear()
    return cast(RestProblem, system.solved.setdefault(problem, problem))


def _without_noise(system: System, binding: Binding) -> tuple[Sequence[sp.Expr], Sequence[sp.Expr], Sequence[Guard]]:
    """The sources and the requirements for every sample, and the mean of the equations of rest."""
    if system.no_analysis:
        raise LimitError(system.no_analysis)
    if not system.noise:
        return system.sources, system.rest_equations, system.requirements
    variables = system.step_map.variables
    fixed = parameter_guards(system.noise.constants, (), binding)
    noise = system.noise.given(binding)
    sources = (part for source in system.sources for part in noise.instances(source, variables))
    requirements = (each for guard in system.requirements for each in noise.each_of(guard))
    equations = [noise.mean(substitute(equation, binding)) for equation in system.rest_equations]
    return list(dict.fromkeys(sources)), equations, [*fixed, *dict.fromkeys(requirements)]


def _bearing_on(symbols: set[sp.Symbol], parts: Iterable[sp.Basic]) -> sp.Basic:
    """Leaving the others out lets problems that differ only in a step size share their solutions."""
    parts = list(parts)
    symbols = set(symbols)
    for _ in parts:
        symbols |= {s for part in parts if not part.free_symbols.isdisjoint(symbols) for s in part.free_symbols}
    return sp.And(*(part for part in parts if not part.free_symbols.isdisjoint(symbols)))


@once_per_system
def rest_jacobian(system: System) -> list[list[sp.Expr]]:
    return [[derivative(equation, v) for v in system.step_map.variables] for equation in system.rest_equations]


def read_within(system: System, within: object) -> sp.Basic:
    """From `{"x": (low, high)}` or `{"x": "low:high"}`; an end may be None."""
    relations = []
    for name, given in canonical_keys({} if within is None else within, "bounds").items():  # type: ignore[arg-type,var-annotated]
        if name not in system.variables:
            raise unknown("variable in within:", name, system.variables)
        low, high = (None if is_open(end) else read_number(end, f"A bound of {name}") for end in ends_of(name, given))
        if low is not None and high is not None and sign(high - low) < 0:
            raise InputError(f"The bounds of {name} run from {low} to {high}. Put the lower one first.")
        relations += [bound(sp.Symbol(name), end) for bound, end in ((sp.Ge, low), (sp.Le, high)) if end is not None]
    return sp.And(*relations)
