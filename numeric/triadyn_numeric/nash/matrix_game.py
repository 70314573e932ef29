"""Zero-sum matrix games, as linear programs whose answers are checked."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from triadyn_core.arrays import Floats
from triadyn_core.errors import LimitError

_RELATIVE_GAP = 1e-6
_NEGLIGIBLE_WEIGHTS = (1e-9, 1e-14)
_OPTIONS = {"presolve": False, "primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}


class Solution(NamedTuple):
    rows: Floats
    columns: Floats
    value: float


def solve_matrix_game(payoffs: Floats, allowed_gap: float = 0) -> Solution:
    """The row player maximises.

    HiGHS works to absolute tolerances, and reports success on a wrong answer when the payoffs that matter differ by
    less. So they are rescaled, and if either player could still gain, rescaled again to the size of that gain.
    """
    centre = float(np.median(payoffs))
    unit = float(np.ptp(payoffs)) or 1.0
    for method in ("highs-ds", "highs-ds", "highs-ipm", "highs-ds"):
        weights = _weights(np.clip((payoffs - centre) / unit, -1e6, 1e6), method)
        if weights is None:
            continue
        # A tiny weight is noise, unless it holds a huge payoff in balance.
        for least in _NEGLIGIBLE_WEIGHTS:
            rows, columns = (_normalised(own, least) for own in weights)
            centre = float(rows @ payoffs @ columns)
            gap = _gap(payoffs - centre, rows, columns)
            played = payoffs[np.ix_(rows > 0, columns > 0)]
            if gap <= allowed_gap + _RELATIVE_GAP * np.ptp(played) + 4 * np.spacing(abs(played).max()):
                return Solution(rows, columns, centre)
        unit = 1e3 * gap
    raise LimitError("The payoffs span too many orders of magnitude to find an equilibrium reliably. Bound them.")


def _gap(offsets: Floats, rows: Floats, columns: Floats) -> float:
    """Each deviation is judged on the scale of its own payoffs, which may dwarf those in play."""
    slack = _RELATIVE_GAP * abs(offsets)
    return max(float(((offsets - slack) @ columns).max()), -float((rows @ (offsets + slack)).min()))


def _weights(payoffs: Floats, method: str) -> tuple[Floats, Floats] | None:
    """The unknowns are the column weights and the value; the row weights are the multipliers."""
    height, width = payoffs.shape
    value = np.eye(1, width + 1, width)
    answer = linprog(
        value[0],
        np.column_stack([payoffs, -np.ones(height)]),
        np.zeros(height),
        1 - value,
        [1],
        [(0, None)] * width + [(None, None)],
        method=method,
        options=_OPTIONS,
    )
    return (-answer.ineqlin.marginals, answer.x[:-1]) if answer.success else None


def _normalised(weights: Floats, least: float) -> Floats:
    kept = np.where(weights > least, weights, 0)
    return np.asarray(kept / kept.sum())
