"""Checks a claimed polynomial, matrix or stability condition against the derived one."""

from triadyn_core import limits
from triadyn_core.errors import InputError
from triadyn_symbolic.closed_form.formula_claims import verify_matrix, verify_polynomial
from triadyn_symbolic.closed_form.region_claims import verify_condition, verify_rate
from triadyn_symbolic.closed_form.verification import Verification
from triadyn_symbolic.model.parameters import Values
from triadyn_symbolic.model.rate import against_rate
from triadyn_symbolic.model.system import System, check_formulas
from triadyn_symbolic.typed.reader import read


def verify(
    system: System,
    values: Values | None = None,
    *,
    polynomial: object = None,
    matrix: object = None,
    condition: object = None,
    rate: object = None,
) -> Verification:
    """Checks one claim, in text or SymPy, for all values of the parameters that are left free.

    In any claim, a variable stands for its value at the equilibrium.

    Args:
        system: `Dynamics`, a `Recurrence` or a `Flow`.
        values: For any of the parameters.
        polynomial: The characteristic one. It may differ by a constant, a power of its variable and the neutral roots.
        matrix: It is compared with `update_matrix`, entry by entry.
        condition: It must hold exactly where training is stable, so not where there is no equilibrium.
        rate: The radius must be at most this. Beside a condition, that must hold exactly where the radius is below it.

    Returns:
        Whether it holds, and if not, where it is wrong.

    >>> td.verify(td.Recurrence("x[t+1] = a*x[t]"), condition="a < 1").counterexample
    {'a': -1}
    """
    check_formulas(system)
    if sum(claim is not None for claim in (polynomial, matrix, rate if condition is None else condition)) != 1:
        raise InputError("Give exactly one claim: a polynomial, a matrix, a condition or a rate.")
    with limits.deadline("The claim takes too long to check. Give numbers to some of its symbols.", 30):
        if polynomial is not None:
            return verify_polynomial(system, values, polynomial)
        if matrix is not None:
            return verify_matrix(system, values, matrix)
        if condition is None:
            return verify_rate(system, values, read(rate, system.scope))
        return verify_condition(
            system if rate is None else against_rate(system, read(rate, system.scope)), values, condition
        )
