"""How many roots at 1 are due to a set of equilibria, and so say nothing about convergence."""

import sympy as sp

from triadyn_symbolic import limits
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.matrices import null_space, row_reduce
from triadyn_symbolic.algebra.ring import Ring, vanishes
from triadyn_symbolic.algebra.solving import is_finite
from triadyn_symbolic.analysis.equilibrium import chosen_equilibrium, has_linear_equilibria, jacobian_at
from triadyn_symbolic.errors import InputError
from triadyn_symbolic.model.system import Binding, System, once_per_system
from triadyn_symbolic.typed.building import substitute


@once_per_system
def neutral_roots(system: System) -> int:
    """The dimension of a smooth set of equilibria that is proved to pass through the point, for generic parameters.

    Directions in which the Jacobian merely vanishes, as for x⁴, do not count: their roots stay, and make the
    verdict inconclusive.
    """
    point = chosen_equilibrium(system)
    jacobian = jacobian_at(system, point)
    flat = null_space(jacobian)
    if not flat or has_linear_equilibria(system):
        return len(flat)
    family = _family_dimension(system, point)
    if family == len(flat):
        return family
    try:
        with limits.deadline("", limits.ALGEBRA_SECONDS / 2):
            if _is_straight(system, point, flat) or _is_cut_out_smoothly(system, point, jacobian):
                return len(flat)
    except InputError:
        pass
    return family


def _family_dimension(system: System, point: Binding) -> int:
    known = {symbol for equation in system.rest_equations for symbol in equation.free_symbols}
    along = sorted({symbol for value in point.values() for symbol in value.free_symbols} - known, key=str)
    return len(row_reduce([[derivative(value, r) for value in point.values()] for r in along])[1])


def _is_straight(system: System, point: Binding, flat: list[list[sp.Expr]]) -> bool:
    steps = [sp.Symbol(f"_step{index}") for index in range(len(flat))]
    moved = {
        v: value + sum(s * vector[i] for s, vector in zip(steps, flat)) for i, (v, value) in enumerate(point.items())
    }
    residuals = [substitute(equation, moved) for equation in system.rest_equations]
    return all(is_finite(residual) and vanishes(residual) for residual in residuals)


def _is_cut_out_smoothly(system: System, point: Binding, jacobian: list[list[sp.Expr]]) -> bool:
    """Equations with independent gradients cut out a smooth set; do they imply all the others near the point?"""
    _, independent = row_reduce([list(column) for column in zip(*jacobian)])
    if not independent:
        return False
    ring = Ring(system.rest_equations)
    moving = {g: sp.Dummy() for g in ring.generators if g.has(*point)}
    local = []
    for equation in system.rest_equations:
        numerator = ring.ratio(equation).above
        factors = [ring.expression(factor) for factor, _ in numerator.factor()[1]]
        through = [factor for factor in factors if vanishes(substitute(factor, point))]
        local.append(sp.S.Zero if numerator.is_zero() else sp.Mul(*through).xreplace(moving))
    try:
        basis = sp.groebner([local[index] for index in independent], *moving.values(), order="grevlex", field=True)
        return all(sp.reduced(equation, basis.exprs, *moving.values(), order="grevlex")[1] == 0 for equation in local)
    except sp.PolynomialError:
        return False
