"""The verdict and the update matrix at one point of parameter space."""

from typing import TYPE_CHECKING

import sympy as sp

from triadyn_core.errors import InputError
from triadyn_numeric.linearisations.choice import linearisation_of
from triadyn_symbolic.analysis.stability import Stability
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.system import System

if TYPE_CHECKING:
    from triadyn_core.arrays import Floats

_MOST_DIGITS = 100_000


def stability(system: System, values: Values | None = None, *, digits: int | None = None) -> Stability:
    """Whether every root of the update matrix, bar the neutral ones, lies inside the unit circle. It is exact.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: A number or a formula for each parameter.
        digits: How many digits the radius and the margin should have, as mpmath numbers. By default they are floats.

    Returns:
        The verdict, with the radius, the roots and the equilibrium that was judged.

    >>> found = td.stability(td.Recurrence("x[t+1] = x[t] - eta*x[t-1]"), {"eta": 0.25})
    >>> str(found.verdict), found.radius
    ('stable', 0.5)
    """
    if digits is not None and not (isinstance(digits, int) and 1 <= digits <= _MOST_DIGITS):
        raise InputError(f"digits must be a whole number from 1 to {_MOST_DIGITS:,}, not {digits!r}.")
    return linearisation_of(system, values).stability(digits)


def update_matrix(system: System, values: Values | None = None) -> "sp.Matrix | Floats":
    """The Jacobian of one round at the equilibrium. The state lists the variables, and then their memory.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: For any of the parameters. The others stay symbols.

    Returns:
        A SymPy matrix, or for a matrix game an array. Where the equilibrium has no closed form, each variable in it
        stands for its coordinate there. With noise it acts on the second moments, row by row from the diagonal.

    >>> td.update_matrix(td.Recurrence("x[t+1] = x[t] - eta*x[t-1]")).tolist()
    [[1, -eta], [1, 0]]
    """
    return linearisation_of(system, values).matrix()
