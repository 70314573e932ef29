"""Proves that polynomials have no zero on the unit box, for many cells at once.

A polynomial lies between the least and the largest of its Bernstein coefficients, and halving the box tightens them.
"""

from functools import cache
from math import comb

import numpy as np

from triadyn_core.arrays import Floats, Mask
from triadyn_numeric.maps.arithmetic import ROUNDING

_HALVINGS = 24
_MOST_COEFFICIENTS = 1 << 23


@cache
def _from_powers(size: int) -> Floats:
    return np.array([[comb(i, j) / comb(size - 1, j) for j in range(size)] for i in range(size)])


@cache
def _halves(size: int) -> tuple[Floats, Floats]:
    left = np.array([[comb(i, j) / 2**i for j in range(size)] for i in range(size)])
    return left, left[::-1, ::-1]


def _applied(matrix: Floats, lower: Floats, axis: int) -> Floats:
    """Lower bounds again, since no entry of the matrix is negative."""
    safe = lower - 2 * (len(matrix) + 2) * ROUNDING * np.abs(lower)
    return np.moveaxis(np.tensordot(matrix, safe, (1, axis)), 0, axis)


def have_no_zero(coefficients: Floats, errors: Floats) -> tuple[Mask, Floats]:
    """The first axis is the cells, and the others are powers. Where a proof fails, a place near a zero may be given."""
    count, *sizes = coefficients.shape
    origin = (slice(None), *[slice(1)] * len(sizes))
    lower = np.sign(coefficients[origin]) * coefficients - errors
    for axis, size in enumerate(sizes, 1):
        lower = _applied(_from_powers(size), lower, axis)
    owners = np.arange(count)
    corners = np.zeros((count, len(sizes)))
    widths = np.ones(len(sizes))
    is_proved = np.ones(count, bool)
    suspects = np.full((count, len(sizes)), np.nan)
    varying = [axis for axis, size in enumerate(sizes) if size > 1]
    for axis in varying * _HALVINGS:
        for corner in np.ndindex(*[2] * len(sizes)):
            is_crossed = ~(lower[(slice(None), *(-side for side in corner))] > 0) & is_proved[owners]
            suspects[owners[is_crossed]] = corners[is_crossed] + widths * corner
            is_proved[owners[is_crossed]] = False
        is_open = is_proved[owners] & ~(lower > 0).all(axis=tuple(range(1, lower.ndim)))
        lower = lower[is_open]
        owners = owners[is_open]
        corners = corners[is_open]
        if not 0 < lower.size <= _MOST_COEFFICIENTS:
            break
        widths[axis] /= 2
        lower = np.concatenate([_applied(half, lower, axis + 1) for half in _halves(sizes[axis])])
        owners = np.tile(owners, 2)
        corners = np.concatenate([corners, corners + widths * (np.arange(len(sizes)) == axis)])
    is_proved[owners] = False
    return is_proved, suspects
