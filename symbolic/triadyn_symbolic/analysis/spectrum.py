"""The roots that decide a verdict, once every parameter has its value."""

from collections.abc import Callable, Sequence

import flint
import sympy as sp

from triadyn_symbolic.algebra.roots import EnclosedSpectrum, RootLocation, Spectrum, divide_out_one
from triadyn_symbolic.analysis.jacobian import Characteristic, Jacobian
from triadyn_symbolic.expressions.constants import ball
from triadyn_symbolic.expressions.enclosed import Enclosed


def spectrum_of(local: Jacobian) -> Spectrum:
    """Irrational entries go through balls, and through algebra only if the radius may be exactly 1."""
    entries = list(local.entries)
    if not all(entry.is_Rational for entry in entries):
        enclosed = enclosed_spectrum(local, lambda: list(map(ball, entries)))
        if enclosed.location is not RootLocation.ON_BOUNDARY or sp.Tuple(*entries).has(Enclosed):
            return enclosed
    return Spectrum(constants_of(local.reduced), local.step_map.region)


def enclosed_spectrum(local: Jacobian, entries: Callable[[], Sequence[flint.arb]]) -> EnclosedSpectrum:
    """`entries` encloses those of the linearisation, in their order."""
    size = len(local.step_map.state)

    def coefficients() -> list[flint.arb]:
        values = iter(entries())
        composed = [flint.arb_mat(1, size, [int(i == j) for j in range(size)]) for i in range(size)]
        for row in local.rows:
            composed.append(sum((composed[source] * next(values) for source in row), flint.arb_mat(1, size)))
        found = flint.arb_mat([row.entries() for row in composed[-size:]]).charpoly().coeffs()
        found = found[local.step_map.off_simplex :]
        for _ in range(local.neutral):
            found = divide_out_one(found)[0]
        return list(found) if local.rate == 1 else [c * ball(local.rate) ** k for k, c in enumerate(found)]

    return EnclosedSpectrum(coefficients, local.step_map.region)


def constants_of(characteristic: Characteristic) -> list[sp.Expr]:
    return [characteristic.ring.expression(coefficient) for coefficient in characteristic.coefficients]
