"""Single cells of a map, decided in exact arithmetic or on balls."""

from collections.abc import Sequence
from math import nan

import flint
import numpy as np
import sympy as sp

from triadyn_core.arrays import Floats, Indices, Mask
from triadyn_core.errors import InputError
from triadyn_numeric.maps.kernel import UNDEFINED_MARGIN
from triadyn_numeric.maps.plan import Plan
from triadyn_symbolic.algebra.roots import RootLocation, Spectrum, locate, sign_of_rational
from triadyn_symbolic.analysis.spectrum import enclosed_spectrum, spectrum_of
from triadyn_symbolic.expressions.constants import Balls, as_float, ball, precision, rational
from triadyn_symbolic.fixed_points.problem import open_guards
from triadyn_symbolic.solving.certified import certify

_QUICK_WORK = 4000


def margin_of(spectrum: Spectrum) -> float:
    """As the tables of a map hold it: that of one round, or for a flow minus the abscissa."""
    size, gap = spectrum.size_and_gap(40)
    with precision(128):
        return as_float(spectrum.region.radius_and_margin(size, gap)[1] if spectrum.region.is_bounded else gap)


def are_on_boundary(plan: Plan, cells: Indices) -> Mask:
    """For a few cells of a low degree, the exact test alone is quicker than any kernel's preparation."""
    coefficients = plan.reduced.coefficients
    indices = plan.grid.indices(cells)
    if (
        len(cells) * len(coefficients) ** 2 > _QUICK_WORK
        or plan.ring.atoms
        or plan.linearisation.guards
        or plan.generic
    ):
        return np.zeros(len(cells), bool)
    columns: dict[sp.Expr, list[flint.fmpq]] = {}
    for symbol, axis, position in zip(plan.symbols, plan.axes, plan.positions):
        exact = {index: axis[index] for index in set(indices[position].tolist())}
        if not all(value.is_Rational for value in exact.values()):
            return np.zeros(len(cells), bool)
        numbers = {index: rational(value) for index, value in exact.items()}
        columns[symbol] = [numbers[index] for index in indices[position].tolist()]
    points = zip(*(columns.get(generator, [flint.fmpq(0)] * len(cells)) for generator in plan.ring.generators))
    return np.array(
        [
            locate(plan.region.onto_disc([c(*point) for c in coefficients], 1), sign_of_rational)
            is RootLocation.ON_BOUNDARY
            for point in points
        ]
    )


def _places(plan: Plan, cells: Indices) -> list[tuple[int, ...]]:
    indices = plan.grid.indices(cells)
    return list(zip(*(indices[position].tolist() for position in plan.positions))) or [()] * len(cells)


def exact_margins(plan: Plan, cells: Indices) -> Floats:
    """For an equilibrium in closed form. NaN where its formulas may not apply."""
    places = _places(plan, cells)
    margins = {place: _exact_margin(plan, [axis[i] for axis, i in zip(plan.axes, place)]) for place in set(places)}
    return np.array([margins[place] for place in places])


def _exact_margin(plan: Plan, values: list[sp.Expr]) -> float:
    binding = dict(zip(plan.symbols, values))
    if (margin := plan.margin_without_roots(binding)) is not None:
        return margin
    if plan.ring.atoms or not all(value.is_Rational for value in values):
        spectrum = spectrum_of(plan.linearisation.given(binding))
    else:
        point = [rational(binding.get(generator, sp.S.Zero)) for generator in plan.ring.generators]
        spectrum = Spectrum([coefficient(*point) for coefficient in plan.reduced.coefficients], plan.region)
    return margin_of(spectrum)


def enclosed_margins(plan: Plan, cells: Indices, guesses: Floats) -> Floats:
    """At the solutions that the columns of `guesses` approximate. NaN where balls cannot decide."""
    places = _places(plan, cells)
    values = ([axis[i] for axis, i in zip(plan.axes, place)] for place in places)
    return np.array([_enclosed_margin(plan, point, guess) for point, guess in zip(values, guesses.T.tolist())])


def _enclosed_margin(plan: Plan, values: list[sp.Expr], guess: Sequence[float]) -> float:
    binding = dict(zip(plan.symbols, values))
    equations = plan.equations
    try:
        open_guards(plan.generic, binding)
    except InputError:
        return nan
    if (root := certify(equations, guess, [binding[symbol] for symbol in equations.parameters])) is None:
        return nan

    def enclose() -> list[flint.arb]:
        return plan.entry_tape.bind(Balls())(list(map(ball, (*values, *root))))

    guards = plan.linearisation.guards
    with precision(192):
        for guard, value in zip(guards, enclose()):
            if guard.needs != "nonzero" and value < 0:
                return UNDEFINED_MARGIN
            if not abs(value) > 0:
                return nan
    spectrum = enclosed_spectrum(plan.linearisation, lambda: enclose()[len(guards) :])
    return margin_of(spectrum)
