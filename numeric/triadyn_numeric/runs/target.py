"""The point that a run's distances are measured from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sympy as sp

from triadyn_symbolic.algebra.calculus import derivative
from triadyn_symbolic.algebra.tape import Tape, record
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.system import System


@dataclass(frozen=True)
class Target:
    point: tuple[sp.Expr, ...]
    tape: Tape
    """From the run's variables and the axes to the point."""
    varies: bool = False

    @staticmethod
    def fixed(point: Sequence[sp.Expr]) -> "Target":
        return Target(tuple(point), record([], point))

    @staticmethod
    def default(system: System, binding: Binding, axes: Sequence[sp.Symbol]) -> "Target":
        """The system's given equilibrium, or else the origin or uniform play. A family's free names follow the run."""
        variables = system.one_round.variables
        point = {variable: value for variable, value in (system.equilibrium or {}).items() if variable in variables}
        names = sorted({name for value in point.values() for name in value.free_symbols}, key=str)
        along = [name for name in names if not binding.get(name, name).free_symbols <= set(axes)]
        member = matching_member(point, along)
        if not point or len(member) < len(along):
            centre = {name: sp.Rational(1, len(simplex)) for simplex in system.simplices for name in simplex}
            return Target.fixed([centre.get(variable.name, sp.S.Zero) for variable in variables])
        if not names:
            return Target.fixed(list(point.values()))
        # Values go in as floats, so one at which the equilibrium does not exist gives NaN.
        values = [(name, binding[name]) for name in names if name in binding and name not in along]
        tape = record([*variables, *axes], [value.xreplace(member) for value in point.values()], values)
        return Target(tuple(point.values()), tape, varies=True)


def matching_member(family: Binding, along: Collection[sp.Symbol]) -> Binding:
    """Each of the names `along` a family in terms of a variable that is linear in it alone, if there is one."""
    solved = {}
    for name in along:
        for variable, value in family.items():
            slope = derivative(value, name)
            if slope.is_number and slope != 0 and not (rest := value - slope * name).has(*along):
                solved[name] = (variable - rest) / slope
    return solved
