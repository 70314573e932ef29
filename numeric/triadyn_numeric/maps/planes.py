"""Finds planes such as η = 0 or a = −b that hold many undecided cells.

No precision can decide a root that is exactly on the circle, but on such a plane algebra usually can.
"""

from itertools import combinations

import numpy as np
import sympy as sp
from triadyn_symbolic.model.system import Binding

from triadyn_numeric.grid import Indices
from triadyn_numeric.maps.plan import Plan


def fullest_plane(plan: Plan, cells: Indices) -> tuple[Binding, Indices]:
    """A plane, as the value of one axis on it, and the places in `cells` that lie exactly on it."""
    everywhere = plan.grid.indices(cells)
    indices = [everywhere[position] for position in plan.positions]
    floats = [axis.floats[index] for axis, index in zip(plan.axes, indices)]
    # Each is the level of first − slope·second; with slope 0 the axis's index serves as the level.
    candidates = [(i, i, 0, index) for i, index in enumerate(indices)]
    for first, second in combinations(range(len(indices)), 2):
        candidates += [(first, second, s, np.round(floats[first] - s * floats[second], 11)) for s in (1, -1)]
    if not candidates:
        return {}, np.arange(0)
    fullest = [(first, second, slope, _commonest(levels)) for first, second, slope, levels in candidates]
    first, second, slope, near = max(fullest, key=lambda plane: len(plane[3]))
    pairs, inverse = np.unique(
        indices[first][near] * len(plan.axes[second]) + indices[second][near] * abs(slope), return_inverse=True
    )
    offsets = [
        plan.axes[first][i] - slope * plan.axes[second][j]
        for i, j in (divmod(pair, len(plan.axes[second])) for pair in pairs.tolist())
    ]
    is_exact = np.array([offset == offsets[0] for offset in offsets])
    return {plan.symbols[first]: offsets[0] + sp.Integer(slope) * plan.symbols[second]}, near[is_exact[inverse]]


def _commonest(levels: Indices) -> Indices:
    values, counts = np.unique(levels, return_counts=True)
    return np.flatnonzero(levels == values[counts.argmax()])
