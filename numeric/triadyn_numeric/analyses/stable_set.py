"""The stable set of one parameter."""

import sympy as sp

from triadyn_symbolic.closed_form.stable_set import stable_set as exact_stable_set
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.system import System, check_system


def stable_set(system: System, name: str, values: Values | None = None) -> sp.Set:
    """The values of one parameter that meet the assumptions and have a stable equilibrium, or a stable cycle.

    The verdict can change only where a root is on the circle, or an equilibrium appears or ends. All those values are
    found with a proof, and each stretch between them is judged exactly.

    A game of matrices or functions is scanned instead, up to ±1e8, and the ends are floats. If each spectrum takes
    long, only the stretch below the largest stable value is found, as far down as it was tried.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        name: The parameter.
        values: For the others. Any may stay free if one interval with formulas for its ends can be proved.

    Returns:
        A union of intervals. Their ends are exact or certified, and `.evalf()` gives them as decimals.

    >>> td.stable_set(td.Recurrence("x[t+1] = r*x[t]*exp(-x[t])", assume="x > 0"), "r")
    Interval.open(1, exp(2))
    """
    check_system(system)
    if system.has_formulas:
        return exact_stable_set(system, name, values)
    from triadyn_numeric.analyses.scan import scanned_stable_set  # Formulas need not wait for NumPy to load.

    return scanned_stable_set(system, name, values or {})
