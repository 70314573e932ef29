"""Radii from companion matrices in floats, for polynomials that are too long for the map kernel to certify."""

from collections.abc import Callable

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_numeric.maps.plan import Plan
from triadyn_numeric.runs.setup import evaluate
from triadyn_symbolic.algebra.tape import record
from triadyn_symbolic.analysis.jacobian import ROOT

_ROUNDING = 1e-15
_ENTRIES_AT_ONCE = 1 << 18


class CompanionRadii:
    def __init__(self, plan: Plan) -> None:
        ring = plan.ring
        # Without repeats, whose roots would lose half of their digits.
        factors = (ring.coefficients(factor, ROOT) for factor, _ in plan.reduced.polynomial.factor()[1])
        self._tapes = [record(plan.symbols, map(ring.expression, part)) for part in factors if len(part) > 1]
        self._positions = plan.positions
        self._rounds = plan.region.rounds
        self._size = plan.region.size
        self.degree = max((len(tape.outputs) - 1 for tape in self._tapes), default=0)

    def __call__(self, points: Floats) -> Floats:
        """For each column, the radius plus an estimate of its error; NaN where a coefficient is not finite."""
        radii = np.full(points.shape[1], -np.inf if self._tapes else 0)
        length = max(1, _ENTRIES_AT_ONCE // (self.degree + 1) ** 2)
        for tape in self._tapes:
            coefficients = evaluate(tape, list(points[self._positions]), len(radii))
            pieces = (coefficients[:, first : first + length] for first in range(0, len(radii), length))
            with np.errstate(all="ignore"):
                radii = np.maximum(radii, np.concatenate([_radii(piece / piece[-1], self._size) for piece in pieces]))
        return radii if self._rounds == 1 else radii ** (1 / self._rounds)


def _radii(monic: Floats, size_of: Callable[[np.ndarray], Floats]) -> Floats:
    """`monic` has a row for each power, lowest first."""
    degree = len(monic) - 1
    is_finite = np.isfinite(monic).all(axis=0)
    monic = np.where(is_finite, monic, 0)
    matrices = np.tile(np.eye(degree, k=-1), (monic.shape[1], 1, 1))
    matrices[:, 0] = -monic[-2::-1].T
    roots = np.linalg.eigvals(matrices).T
    value, slope, curvature = (np.zeros_like(roots) for _ in range(3))
    size = np.zeros(roots.shape)
    for row in monic[::-1]:
        curvature = curvature * roots + slope
        slope = slope * roots + value
        value = value * roots + row
        size = size * np.abs(roots) + np.abs(row)
    # The error keeps a search from trusting noise. Its second form holds where two roots meet, as at most optima.
    residual = np.abs(value) + _ROUNDING * size
    errors = np.fmin(residual / np.abs(slope), np.sqrt(residual / np.abs(curvature)))
    return np.where(is_finite, (size_of(roots) + np.where(np.isfinite(errors), errors, 0)).max(axis=0), np.nan)
