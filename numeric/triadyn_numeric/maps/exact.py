"""Single cells of a map, decided in exact arithmetic."""

import flint
import numpy as np
import sympy as sp
from numpy.typing import NDArray
from triadyn_symbolic.algebra.constants import as_float, rational
from triadyn_symbolic.algebra.roots import Reach, Spectrum, reach, sign_of_rational
from triadyn_symbolic.analysis.stability import spectrum_of
from triadyn_symbolic.errors import UndefinedError

from triadyn_numeric.grid import Indices
from triadyn_numeric.lanes.base import Floats
from triadyn_numeric.maps.kernel import UNDEFINED_MARGIN
from triadyn_numeric.maps.plan import Plan

_QUICK_WORK = 4000


def are_on_circle(plan: Plan, cells: Indices) -> NDArray[np.bool_]:
    """For a few cells of a low degree, the exact test alone is quicker than any kernel's preparation."""
    coefficients, indices = plan.reduced.coefficients, plan.grid.indices(cells)
    if len(cells) * len(coefficients) ** 2 > _QUICK_WORK or plan.ring.atoms or plan.linearisation.guards:
        return np.zeros(len(cells), bool)
    columns: dict[sp.Expr, list[flint.fmpq]] = {}
    for symbol, axis, position in zip(plan.symbols, plan.axes, plan.positions):
        exact = {index: axis[index] for index in set(indices[position].tolist())}
        if not all(value.is_Rational for value in exact.values()):
            return np.zeros(len(cells), bool)
        numbers = {index: rational(value) for index, value in exact.items()}
        columns[symbol] = [numbers[index] for index in indices[position].tolist()]
    points = zip(*(columns.get(generator, [flint.fmpq(0)] * len(cells)) for generator in plan.ring.generators))
    return np.array([reach([c(*point) for c in coefficients], sign_of_rational) is Reach.ON_CIRCLE for point in points])


def exact_margins(plan: Plan, cells: Indices) -> Floats:
    indices = plan.grid.indices(cells)
    points = list(zip(*(indices[position].tolist() for position in plan.positions))) or [()] * len(cells)
    margins = {point: _exact_margin(plan, [axis[i] for axis, i in zip(plan.axes, point)]) for point in set(points)}
    return np.array([margins[point] for point in points])


def _exact_margin(plan: Plan, values: list[sp.Expr]) -> float:
    binding = dict(zip(plan.symbols, values))
    try:
        if plan.ring.atoms or not all(value.is_Rational for value in values):
            spectrum = spectrum_of(plan.linearisation.given(binding), plan.neutral)
        else:
            plan.linearisation.open_guards(binding)
            point = [rational(binding.get(generator, sp.S.Zero)) for generator in plan.ring.generators]
            spectrum = Spectrum([coefficient(*point) for coefficient in plan.reduced.coefficients])
    except UndefinedError:
        return UNDEFINED_MARGIN
    return as_float(spectrum.radius_and_margin(40)[1])
