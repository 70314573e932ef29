"""Special values of the parameters, at which generic conditions do not tell the truth."""

from collections.abc import Sequence

import sympy as sp

from triadyn_core.errors import InputError, NoEquilibriumError, UndefinedError
from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.ring import tidy, vanishes
from triadyn_symbolic.analysis.jacobian import Jacobian
from triadyn_symbolic.analysis.linearise import Setting
from triadyn_symbolic.closed_form.presentation import guard_relation
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.fixed_points.problem import restated
from triadyn_symbolic.model.parameters import Binding, with_values

_DEEPEST = 2


def provisos(setting: Setting, forms: Sequence[Jacobian], depth: int = 0) -> list[sp.Basic]:
    """What must be assumed for the generic `forms` to decide stability, such as a coupling that is not 0."""
    found = []
    for guard in setting.generic_guards(list(forms)):
        if setting.signs.decides(guard):
            continue
        surface = _surface(guard, setting) if depth < _DEEPEST else None
        inner = [sp.false] if surface is None else _provisos_on(surface, setting, forms, depth)
        found += [sp.Or(guard_relation(guard), proviso) for proviso in inner]
    return list(dict.fromkeys(found))


def _surface(guard: Guard, setting: Setting) -> Binding | None:
    """Where the guard fails, as the value of one parameter."""
    for symbol in sorted(guard.expression.free_symbols, key=str):
        slope = derivative(guard.expression, symbol)
        if guard.expression.is_polynomial(symbol) and not slope.has(symbol) and 0 not in setting.signs.of(slope):
            return {symbol: tidy(-substitute(guard.expression, {symbol: sp.S.Zero}) / slope)}
    return None


def _provisos_on(surface: Binding, setting: Setting, forms: Sequence[Jacobian], depth: int) -> list[sp.Basic]:
    """None if the generic answer is right on the surface too, and `false` if it is wrong there."""
    binding = with_values(setting.binding, surface)
    generic = [local for form in forms for local in _restricted(form, surface) if _may_be_stable(local)]
    try:
        there = Setting(setting.system, binding, restated(setting.assumption, surface))
    except UndefinedError:
        return [sp.false] if generic else []
    try:
        actual = there.linearisations()
    except NoEquilibriumError:
        actual = []
    except InputError:
        return [sp.false]
    relevant = list(filter(_may_be_stable, actual))
    if len(relevant) != len(generic) or not all(map(_agree, relevant, generic)):
        return [sp.false]
    return provisos(there, actual, depth + 1)


def _restricted(form: Jacobian, surface: Binding) -> list[Jacobian]:
    try:
        return [form.given(surface)]
    except UndefinedError:
        return []


def _may_be_stable(local: Jacobian) -> bool:
    """False if a root is always at 1."""
    return not local.reduced.ring.vanishes(sum(local.reduced.coefficients))


def _agree(first: Jacobian, second: Jacobian) -> bool:
    pairs = ((a.get(j, sp.S.Zero), b.get(j, sp.S.Zero)) for a, b in zip(first.rows, second.rows) for j in {*a, *b})
    is_same = first.neutral_roots == second.neutral_roots and set(first.guards) == set(second.guards)
    return is_same and all(vanishes(a - b) for a, b in pairs)
