"""All the equilibria of a problem: by algebra, and numerically for what that leaves."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from itertools import islice, permutations
from typing import TypeVar

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError, LimitError
from triadyn_core.names import fresh
from triadyn_symbolic.algebra.guards import Guard, holds, is_finite
from triadyn_symbolic.algebra.matrices import null_space
from triadyn_symbolic.algebra.ring import factors_of, probes, tidy, vanishes
from triadyn_symbolic.algebra.signs import Signs
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.expressions.constants import approximate, ball, precision
from triadyn_symbolic.fixed_points.equilibrium import Equilibrium, GuardError, are_equal, finished, is_not_at_rest
from triadyn_symbolic.fixed_points.faces import on_faces
from triadyn_symbolic.fixed_points.orbits import is_on, orbit_of
from triadyn_symbolic.fixed_points.problem import RestProblem
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.system import System
from triadyn_symbolic.solving.branch import Branch, Solutions
from triadyn_symbolic.solving.elimination import eliminate
from triadyn_symbolic.solving.linear import rank_witness, solve_linear

T = TypeVar("T")
_FACE_SECONDS = 0.05


@dataclass(frozen=True)
class Found:
    equilibria: tuple[Equilibrium, ...]
    is_complete: bool = True
    special: tuple[Guard, ...] = ()
    """As `Solutions.generic`."""
    rejected: tuple[tuple[Binding, Guard], ...] = ()

    @property
    def smooth(self) -> list[Equilibrium]:
        return [equilibrium for equilibrium in self.equilibria if not equilibrium.obstacle]


def once_per_problem(derive: Callable[[RestProblem], T]) -> Callable[[RestProblem], T]:
    @wraps(derive)
    def remembered(problem: RestProblem) -> T:
        if derive.__name__ not in problem.memo:
            problem.memo[derive.__name__] = derive(problem)
        return problem.memo[derive.__name__]  # type: ignore[return-value]

    return remembered


@once_per_problem
def by_algebra(problem: RestProblem) -> Found:
    """Complete for generic values of the parameters, but an equilibrium may still have equations to solve."""
    if problem.is_linear and not any(g.needs == "zero" for way in problem.unsolved for g in way.conditions):
        found = _collected(problem, [Solutions(tuple(_linear(problem)))])
        if not any(_fails_when_put_back(problem, equilibrium) for equilibrium in found.equilibria):
            return found
    ways = _by_faces(problem)
    with suppress(LimitError), limits.deadline("", limits.ALGEBRA_SECONDS / 2 + _FACE_SECONDS * (len(ways) - 1)):
        found = _collected(problem, [eliminate(_with_equalities(way), problem.signs) for way in ways])
        if not any(_fails_when_put_back(problem, equilibrium) for equilibrium in found.equilibria):
            return found
    return _collected(problem, [Solutions(tuple(problem.unsolved))])


def _by_faces(problem: RestProblem) -> list[Branch]:
    if problem.complementarity is None:
        return problem.unsolved
    split = ((way, on_faces(way, problem.complementarity)) for way in problem.unsolved)
    return [branch for way, faces in split for branch in ([way] if faces is None else faces)]


@once_per_problem
def all_equilibria(problem: RestProblem) -> Found:
    """As `by_algebra`, with certified points for the equations that have no free parameter."""
    found = by_algebra(problem)
    unsolved = [e for e in found.equilibria if e.is_implicit and not _has_parameters(e.branch)]
    if not unsolved:
        return found
    from triadyn_symbolic.solving.numerical import solve_numerically  # Others need not wait for NumPy to load.

    solved = _collected(problem, [solve_numerically(equilibrium.branch) for equilibrium in unsolved])
    closed = [equilibrium for equilibrium in found.equilibria if equilibrium not in unsolved]
    points = [equilibrium for equilibrium in solved.equilibria if not _fails_when_put_back(problem, equilibrium)]
    is_complete = solved.is_complete and len(points) == len(solved.equilibria)
    return Found(_listed(problem, [*closed, *points]), is_complete, found.special, found.rejected + solved.rejected)


def without_algebra(problem: RestProblem, is_quick: bool = False) -> Found:
    """What numerical methods find in the equations as they stand. `is_quick` leaves out the search for a proof."""
    from triadyn_symbolic.solving.numerical import solve_numerically

    return _collected(problem, [solve_numerically(way, is_quick) for way in problem.unsolved])


@once_per_problem
def generic_guards(problem: RestProblem) -> tuple[Guard, ...]:
    """Where one of these fails, the equilibria may not be the generic ones."""
    if not problem.parameters:
        return problem.generic
    witnesses = [guard.expression for guard in by_algebra(problem).special]
    if problem.is_linear:
        witnesses.append(rank_witness(_matrix(problem)))
        if not _linear(problem):
            witnesses.append(rank_witness([[*row, b] for row, b in zip(_matrix(problem), _offsets(problem))]))
    return (*problem.generic, *nonzero_guards(witnesses, problem))


def moving_guards(system: System, binding: Binding, problem: RestProblem) -> tuple[Guard, ...]:
    """Where one of these fails, a step of 0 holds a variable still."""
    factors = (substitute(factor, binding) for factor in system.move_factors)
    return nonzero_guards((factor for factor in factors if factor.free_symbols), problem)


def nonzero_guards(expressions: Iterable[sp.Expr], problem: RestProblem) -> tuple[Guard, ...]:
    factors = dict.fromkeys(f for e in expressions for f, times in factors_of(e)[1] if times > 0 and f.free_symbols)
    return tuple(Guard(factor, "nonzero") for factor in factors if 0 in problem.signs.of(factor))


def _has_parameters(branch: Branch) -> bool:
    return not sp.Tuple(*branch.equations).free_symbols <= set(branch.unknowns)


def _with_equalities(branch: Branch) -> Branch:
    equalities = [guard.expression for guard in branch.conditions if guard.needs == "zero"]
    conditions = tuple(guard for guard in branch.conditions if guard.needs != "zero")
    return replace(branch, equations=(*equalities, *branch.equations), conditions=conditions)


@once_per_problem
def _matrix(problem: RestProblem) -> list[list[sp.Expr]]:
    return [[tidy(entry) for entry in row] for row in problem.jacobian]


def _offsets(problem: RestProblem) -> list[sp.Expr]:
    # A quotient can be linear once it is cancelled, and yet have a pole at the origin as it is written.
    equations = (tidy(equation) if equation.has(sp.Pow) else equation for equation in problem.equations)
    return [-substitute(equation, dict.fromkeys(problem.variables, sp.S.Zero)) for equation in equations]


@once_per_problem
def _linear(problem: RestProblem) -> list[Branch]:
    if (nearest := solve_linear(_matrix(problem), _offsets(problem))) is None:
        return []
    basis = null_space(_matrix(problem))
    free = tuple(sp.Dummy() for _ in basis)
    point = {
        v: nearest[i] + sum(r * vector[i] for r, vector in zip(free, basis)) for i, v in enumerate(problem.variables)
    }
    return [Branch(point, free, (), tuple(g.given(point) for g in way.conditions)) for way in problem.unsolved]


def _collected(problem: RestProblem, solutions: list[Solutions]) -> Found:
    equilibria = []
    rejected = [(branch.point, guard) for some in solutions for branch, guard in some.rejected]
    for branch in (branch for some in solutions for branch in some.branches):
        along: tuple[sp.Symbol, ...] = ()
        if branch.unknowns and not branch.equations:
            along = tuple(sp.Symbol(f"_along{index}") for index in range(len(branch.unknowns)))
            branch = branch.given(dict(zip(branch.unknowns, along)))
        try:
            equilibria.append(replace(finished(problem, branch), along=along))
        except GuardError as error:
            rejected.append((branch.point, error.guard))
    special = tuple(guard for some in solutions for guard in some.generic)
    is_complete = all(some.is_complete for some in solutions) and not problem.is_frozen
    return Found(_listed(problem, equilibria), is_complete, special, tuple(rejected))


def _fails_when_put_back(problem: RestProblem, equilibrium: Equilibrium) -> bool:
    if equilibrium.is_implicit:
        return False
    conditions = (guard.expression for guard in equilibrium.branch.conditions)
    symbols = sp.Tuple(*equilibrium.point.values(), *conditions, problem.assumption).free_symbols | problem.parameters
    trials = (values for values in probes(symbols, 40 if symbols else 1) if holds(problem.assumption, values))
    with suppress(LimitError):
        return any(is_not_at_rest(problem, equilibrium, values) for values in islice(trials, 2))
    return False


def _listed(problem: RestProblem, equilibria: list[Equilibrium]) -> tuple[Equilibrium, ...]:
    """Each once, and each orbit once."""
    kept = []
    seen: list[Binding] = []
    for equilibrium in _in_order(_distinct(equilibria)):
        if not problem.images or equilibrium.is_implicit or equilibrium.along:
            kept.append(equilibrium)
        elif not is_on(seen, equilibrium.point):
            kept.append(equilibrium)
            seen += orbit_of(problem, equilibrium.point)[1:]
    return tuple(kept)


def _distinct(equilibria: list[Equilibrium]) -> list[Equilibrium]:
    kept = list(range(len(equilibria)))
    for outer, inner in permutations(kept, 2):
        if inner in kept and outer in kept and _lies_in(equilibria[inner], equilibria[outer]):
            kept.remove(inner)
    return [equilibria[index] for index in kept]


def _lies_in(inner: Equilibrium, outer: Equilibrium) -> bool:
    if inner.is_implicit or outer.is_implicit:
        return inner == outer
    if len(inner.along) > len(outer.along):
        return False
    if not sp.Tuple(*inner.point.values(), *outer.point.values()).free_symbols:
        is_same = all(
            abs(approximate(inner.point[v]) - approximate(x)) <= 1e-9 * abs(approximate(x)) + 1e-200
            for v, x in outer.point.items()
        )
        return (
            is_same
            and are_equal(inner.point, outer.point)
            and set(outer.branch.conditions) <= set(inner.branch.conditions)
        )
    places = {r: next((inner.point[v] for v, value in outer.point.items() if value == r), None) for r in outer.along}
    if None in places.values():
        return False
    there = outer.branch.given(places)
    with suppress(InputError):
        if all(is_finite(value) and vanishes(value - inner.point[v]) for v, value in there.point.items()):
            signs = Signs().given(inner.branch.conditions)
            return all(guard in inner.branch.conditions or signs.decides(guard) for guard in there.conditions)
    return False


def _in_order(equilibria: list[Equilibrium]) -> tuple[Equilibrium, ...]:
    """Points from left to right, as they lie where the parameters are large. Then come families, and the unsolved."""

    def place(equilibrium: Equilibrium) -> tuple[object, ...]:
        values = list(equilibrium.point.values())
        if equilibrium.along or equilibrium.is_implicit:
            return 1 + equilibrium.is_implicit, [(value == 0, sp.default_sort_key(value)) for value in values]
        large = {
            symbol: 7 + sp.Rational(sum(map(ord, symbol.name)) % 97, 101) for symbol in sp.Tuple(*values).free_symbols
        }
        return 0, [_rounded(value, large) for value in values], str(values)

    return tuple(sorted(equilibria, key=place))


def _rounded(value: sp.Expr, parameters: Binding) -> float:
    with precision(128):
        enclosure = ball(value, parameters)
    return 0.0 if enclosure.contains(0) else float(f"{float(enclosure):.14g}")


def with_named_family(equilibrium: Equilibrium, taken: Iterable[str]) -> Equilibrium:
    """Running over r, r1, r2 and so on."""
    names = list(taken)
    for _ in equilibrium.along:
        names.append(fresh("r", names))
    along = tuple(map(sp.Symbol, names[len(names) - len(equilibrium.along) :]))
    renaming = dict(zip(equilibrium.along, along))
    smoothness = tuple(guard.given(renaming) for guard in equilibrium.smoothness)
    return Equilibrium(equilibrium.branch.given(renaming), smoothness, equilibrium.obstacle, along)
