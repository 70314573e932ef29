"""The noise floor: the covariance at which noisy linear dynamics settle."""

import sympy as sp

from triadyn_core import limits
from triadyn_core.errors import InputError
from triadyn_symbolic.algebra.matrices import row_reduce
from triadyn_symbolic.algebra.ring import Ring
from triadyn_symbolic.algebra.roots import RootLocation
from triadyn_symbolic.analysis.jacobian import TOO_SLOW
from triadyn_symbolic.analysis.linearise import is_linear, linearise
from triadyn_symbolic.analysis.moments import RandomMatrix, pairs_of
from triadyn_symbolic.analysis.spectrum import spectrum_of
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.parameters import Binding, Values
from triadyn_symbolic.model.system import System, check_formulas


def stationary_covariance(system: System, values: Values | None = None) -> sp.Matrix:
    """The covariance that the variables settle at, about their own mean; for a schedule, as a period starts.

    Args:
        system: `Dynamics` or a `Recurrence` with noise.
        values: For any of the parameters. Where others stay symbols, the formula holds within the `conditions`.

    Returns:
        A matrix over the variables. It is 0 if every sample leaves the equilibrium at rest.

    >>> td.stationary_covariance(td.Recurrence("x[t+1] = x[t]/2 + e", noise={"e": "normal"}))
    Matrix([[4/3]])
    """
    check_formulas(system)
    if not system.noise:
        raise InputError('This system has no noise. Name a random quantity, as in noise={"e": "normal"}.')
    binding = system.bind(values)
    local = linearise(system, binding)
    if local.neutral_roots:
        raise InputError(
            "The equilibria form a set, so runs settle at no one covariance. Add a term that singles out one of them."
        )
    is_never_stable = local.reduced.ring.vanishes(sum(local.reduced.coefficients))
    if is_never_stable or (not local.parameters and spectrum_of(local).location is not RootLocation.INSIDE):
        raise InputError(
            "The second moments do not settle at these values. Choose ones that are stable in mean square."
        )
    if not is_linear(system, binding):
        return sp.zeros(len(system.variables))
    with limits.deadline(TOO_SLOW):
        moments = _stationary_moments(system, binding)

    def covariance(first: int, second: int) -> sp.Expr:
        i, j = sorted((first + 1, second + 1))
        ring = Ring([gap := moments[i, j] - moments[0, i] * moments[0, j]])
        return ring.quotient(ring.ratio(gap), factor=True)

    return sp.Matrix(len(system.variables), len(system.variables), covariance)


def _stationary_moments(system: System, binding: Binding) -> dict[tuple[int, int], sp.Expr]:
    """Of the state with a constant 1 before it, which makes the step linear and the means moments too."""
    step_map = system.step_map
    origin = dict.fromkeys(step_map.moving, sp.S.Zero)
    rows = [
        {0: substitute(substitute(expression, binding), origin)}
        | {1 + column: substitute(substitute(slope, binding), origin) for column, slope in row.items()}
        for expression, row in zip(step_map.expressions, step_map.derivatives)
    ]
    rows.insert(len(step_map.assignments), {0: sp.S.One})
    size = 1 + len(step_map.state)
    operator = RandomMatrix(rows, size, size, system.noise.given(binding)).second_moments()
    unknowns = range(1, len(operator))
    equations = [
        [*(int(i == j) - operator[i].get(j, sp.S.Zero) for j in unknowns), operator[i].get(0, sp.S.Zero)]
        for i in unknowns
    ]
    return dict(zip(pairs_of(size)[1:], (row[-1] for row in row_reduce(equations)[0])))
