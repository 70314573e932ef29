"""The step map at an equilibrium that is not yet known, written in the variables themselves."""

from dataclasses import dataclass

import sympy as sp

from triadyn_core.errors import InputError, LimitError
from triadyn_symbolic.algebra.guards import guards, is_finite
from triadyn_symbolic.algebra.ring import Ring
from triadyn_symbolic.expressions.building import substitute
from triadyn_symbolic.model.system import System, once_per_system


@dataclass(frozen=True)
class RestingForm:
    rows: tuple[dict[int, sp.Expr], ...]
    """Like the step map's `derivatives`."""
    delicate: tuple[sp.Expr, ...]
    """The step map's expressions that are not real and smooth everywhere."""
    state: dict[sp.Symbol, sp.Expr]
    """The value of every symbol that moves."""
    drift: tuple[sp.Expr, ...]
    """What must be zero for the memory to stay at rest, and does not visibly follow from the equations of rest."""


@once_per_system
def resting_form(system: System) -> RestingForm:
    if system.no_linearisation or system.no_analysis:
        raise InputError(system.no_linearisation) if system.no_linearisation else LimitError(system.no_analysis)
    step_map = system.step_map
    state = {symbol: _at_rest(system, value) for symbol, value in zip(step_map.state, step_map.rest)}
    gaps = []
    choices = set()
    for symbol, expression in step_map.assignments:
        known = system.known_at_rest.get(symbol)
        if known is not None and known.is_Symbol:
            gaps.append(substitute(expression, state) - known)
        elif known is not None:  # Its kinks are no kinks of the projection.
            choices.add(expression)
        state[symbol] = _at_rest(system, substitute(expression, state)) if known is None else known
    gaps += [substitute(output, state) - state[symbol] for symbol, output in zip(step_map.state, step_map.outputs)]
    rows = tuple({column: substitute(slope, state) for column, slope in row.items()} for row in step_map.derivatives)
    delicate = tuple(e for e in step_map.expressions if e not in choices and next(guards(e, step_map.moving), None))
    return RestingForm(rows, delicate, state, tuple(gap for gap in gaps if _at_rest(system, gap) != 0))


def _at_rest(system: System, value: sp.Expr) -> sp.Expr:
    """0 or a variable, if the value differs from it by a multiple of an equation of rest."""
    variables = system.step_map.variables
    if value in system.sources[: len(variables)] and not value.is_Atom and not system.step_sizes:
        return variables[system.sources.index(value)]
    if is_finite(shorter := value.xreplace({e: sp.S.Zero for e in system.rest_equations if not e.is_Atom})):
        value = shorter
    if value.is_Atom or system.simplices:  # A strategy's equations of rest are no factors of its steps.
        return value
    for variable, equation in zip(variables, system.rest_equations):
        if not equation.free_symbols.intersection(variables) <= value.free_symbols | {variable}:
            continue
        ring = Ring([value, equation, variable])
        divisor = ring.ratio(equation).numerator
        for candidate in (sp.S.Zero, variable):
            gap = ring.ratio(value - candidate).numerator
            if gap.is_zero() or (not divisor.is_constant() and (gap % divisor).is_zero()):
                return candidate
    return value
