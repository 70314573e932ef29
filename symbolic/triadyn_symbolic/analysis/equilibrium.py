"""Finds the equilibria, and settles which one is analysed."""

from collections.abc import Iterable, Iterator
from itertools import permutations

import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.algebra.calculus import Guard, derivative, guards, known_sign
from triadyn_symbolic.algebra.constants import sign
from triadyn_symbolic.algebra.matrices import null_space
from triadyn_symbolic.algebra.ring import tidy, vanishes
from triadyn_symbolic.algebra.solving import UnsolvedError, is_finite, solve_linear, solve_real
from triadyn_symbolic.errors import EquilibriumError, InputError, LimitError, shorten
from triadyn_symbolic.model.step_map import is_affine
from triadyn_symbolic.model.system import Binding, System, once_per_system
from triadyn_symbolic.typed.building import substitute
from triadyn_symbolic.typed.names import fresh

_HOW = "equilibrium={…} in Python, [equilibrium] in a study, or --at on the command line"


@once_per_system
def rest_jacobian(system: System) -> list[list[sp.Expr]]:
    return [[derivative(equation, v) for v in system.step_map.variables] for equation in system.rest_equations]


@once_per_system
def has_linear_equilibria(system: System) -> bool:
    rows = zip(system.rest_equations, rest_jacobian(system))
    return all(is_affine(equation, row, system.step_map.variables) for equation, row in rows)


def jacobian_at(system: System, point: Binding) -> list[list[sp.Expr]]:
    return [[tidy(substitute(entry, point)) for entry in row] for row in rest_jacobian(system)]


def equilibria(system: System) -> list[dict[str, sp.Expr]]:
    """Every real equilibrium, for generic parameters. A family runs over the new names r, r1, r2, …

    Each entry can be passed to `system.at(…)`.
    """
    return [{variable.name: value for variable, value in point.items()} for point in _solved(system)]


@once_per_system
def chosen_equilibrium(system: System) -> Binding:
    """The given equilibrium once it is confirmed, or the only one there is."""
    if system.equilibrium is not None:
        list(guards_at(system, system.equilibrium))
        for variable, equation in zip(system.variables, system.rest_equations):
            if not vanishes(residual := substitute(equation, system.equilibrium)):
                raise EquilibriumError(
                    f"{describe(system.equilibrium)} is not an equilibrium: {variable} is still pushed by "
                    f"{shorten(tidy(residual))}. Correct the point, or leave it out to have it solved for."
                )
        return system.equilibrium
    found = _solved(system)
    if not found:
        if system.assumption is not sp.true:
            raise EquilibriumError("There is no equilibrium that meets the assumptions. Check them, and the losses.")
        raise EquilibriumError(
            "There is no equilibrium: the players cannot all be at rest at one smooth, real point. "
            "Check the losses, or simulate to see where training goes."
        )
    if len(found) == 1:
        (point,) = found
        along = {s for value in point.values() for s in value.free_symbols if s.name not in system.parameters}
        if not any(entry.has(*along) for row in (jacobian_at(system, point) if along else ()) for entry in row):
            for number in (sp.S.Zero, sp.S.One):
                member = {v: substitute(value, dict.fromkeys(along, number)) for v, value in point.items()}
                if _is_admissible(system, member):
                    return member
    choices = "".join(f"\n    {describe(point)}" for point in found[:20])
    raise EquilibriumError(f"There are several equilibria. Choose one with {_HOW}:{choices}")


def describe(point: Binding) -> str:
    return ", ".join(f"{variable}={shorten(value)}" for variable, value in point.items())


def guards_at(system: System, point: Binding) -> Iterator[Guard]:
    """The conditions on the parameters for `point` to be a real point at which the losses are smooth."""
    yield from open_guards((guard for value in point.values() for guard in guards(value)), {}, point)
    smooth = (guard for expression in (*system.sources, *system.rest_equations) for guard in guards(expression, point))
    yield from open_guards(smooth, point, point)


def open_guards(candidates: Iterable[Guard], values: Binding, point: Binding) -> Iterator[Guard]:
    """Those that still depend on parameters at `values`. One that fails outright is an error."""
    for guard in dict.fromkeys(candidates):
        value = substitute(guard.expression, values)
        value = tidy(value) if is_finite(value) else sp.S.Zero
        known = known_sign(value) if value.free_symbols else sign(value)
        if known is None:
            yield guard._replace(expression=value)
        elif not guard.allows(known):
            raise EquilibriumError(
                f"At {describe(point)} the dynamics meet {guard.problem}, so they have no linearisation there. "
                "Choose another equilibrium, smooth the loss, or simulate."
            )


def positive_parameters(system: System) -> set[sp.Symbol]:
    bounds = (r for r in sp.And.make_args(system.assumption) if isinstance(r, sp.Lt | sp.Gt))
    return {r.gts for r in bounds if r.gts.is_Symbol and r.lts.is_nonnegative and r.gts.name not in system.variables}


def _is_admissible(system: System, point: Binding) -> bool:
    if not all(map(is_finite, point.values())):
        return False
    try:
        list(guards_at(system, point))
    except EquilibriumError:
        return False
    return True


def _meets_assumptions(system: System, point: Binding) -> bool:
    positive = {symbol: sp.Dummy(positive=True) for symbol in positive_parameters(system)}
    return system.assumption.xreplace(point).xreplace(positive) is not sp.false


@once_per_system
def _solved(system: System) -> list[Binding]:
    variables = system.step_map.variables
    names: list[str] = []
    for _ in variables:
        names.append(fresh("r", [*names, *system.variables, *system.parameters]))
    along = list(map(sp.Symbol, names))
    try:
        with limits.deadline("", limits.ALGEBRA_SECONDS / 2):
            points = _linear(system, along) if has_linear_equilibria(system) else _nonlinear(system, along)
            return [point for point in points if _meets_assumptions(system, point)]
    except (UnsolvedError, LimitError):
        origin = dict.fromkeys(variables, sp.S.Zero)
        hint = f" One is {describe(origin)}." if _is_at_rest(system, origin) else ""
        raise EquilibriumError(
            f"Could not list all the equilibria.{hint} Name the one to analyse with {_HOW}."
        ) from None


def _is_at_rest(system: System, point: Binding) -> bool:
    try:
        return _is_admissible(system, point) and all(vanishes(substitute(e, point)) for e in system.rest_equations)
    except InputError:
        return False


def _linear(system: System, along: list[sp.Symbol]) -> list[Binding]:
    variables = system.step_map.variables
    origin = dict.fromkeys(variables, sp.S.Zero)
    matrix = jacobian_at(system, origin)
    # A quotient can be linear once it is cancelled, and yet have a pole at the origin as it is written.
    equations = (tidy(equation) if equation.has(sp.Pow) else equation for equation in system.rest_equations)
    nearest = solve_linear(matrix, [-substitute(equation, origin) for equation in equations])
    if nearest is None:
        return []
    basis = null_space(matrix)
    return [{v: nearest[i] + sum(r * vector[i] for r, vector in zip(along, basis)) for i, v in enumerate(variables)}]


def _nonlinear(system: System, along: list[sp.Symbol]) -> list[Binding]:
    variables = system.step_map.variables
    solutions = solve_real(system.rest_equations, variables, positive_parameters(system))
    points = [{v: solution.get(v, v) for v in variables} for solution in solutions]
    if not (smooth := [point for point in points if _is_admissible(system, point)]):
        for point in points:  # A kink is worth naming; a pole is simply not a solution.
            if all(is_finite(substitute(equation, point)) for equation in system.rest_equations):
                list(guards_at(system, point))
    kept = list(range(len(smooth)))
    for inner, outer in permutations(range(len(smooth)), 2):
        if inner in kept and outer in kept and _lies_in(smooth[inner], smooth[outer]):
            kept.remove(inner)
    named = []
    for point in (smooth[index] for index in kept):
        renaming = dict(zip((v for v in variables if point[v] == v), along))
        named.append({v: value.xreplace(renaming) for v, value in point.items()})
    return sorted(named, key=lambda point: [(value == 0, sp.default_sort_key(value)) for value in point.values()])


def _lies_in(inner: Binding, outer: Binding) -> bool:
    gaps = [substitute(value, inner) - inner[variable] for variable, value in outer.items()]
    return all(is_finite(gap) and vanishes(gap) for gap in gaps)
