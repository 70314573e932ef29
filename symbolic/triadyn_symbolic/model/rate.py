"""A rate rescales the roots, so the radius is below it where the rescaled system is stable."""

from copy import copy

import sympy as sp

from triadyn_core.errors import InputError, shorten
from triadyn_symbolic.model.system import System


def check_rate(system: System, rate: sp.Expr) -> None:
    if rate.has(*system.step_map.variables, *system.drivers.symbols):
        raise InputError(
            "A rate cannot depend on the variables, nor on noise or a schedule. Write it in the parameters."
        )


def against_rate(system: System, rate: sp.Expr, facts: sp.Basic = sp.true) -> System:
    """New names in `rate` and `facts` become parameters. A rate that is just a new name is assumed positive."""
    if not system.step_map.region.is_bounded:
        raise InputError("Rates are those of rounds. For a flow, add r*x to each x', which moves its eigenvalues by r.")
    check_rate(system, rate)
    if rate.is_number and not rate > 0:
        raise InputError(f"No radius is below {shorten(rate)}. Give a positive rate.")
    names = {symbol.name for symbol in sp.Tuple(rate, facts).free_symbols}.difference(system.variables, system.groups)
    rated = copy(system)
    rated.rate = rate
    rated.derived = {}
    rated.parameters = tuple(sorted(names.union(system.parameters)))
    is_new = rate.is_Symbol and rate.name not in system.parameters
    rated.assumption = sp.And(system.assumption, facts, rate > 0 if is_new else sp.true)
    return rated
