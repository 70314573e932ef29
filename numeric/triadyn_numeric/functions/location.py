"""Finds an equilibrium of a game of functions in float64, and says how far it can be trusted."""

from collections.abc import Callable, Iterator
from time import monotonic
from typing import NamedTuple

import numpy as np
import scipy.sparse.linalg

from triadyn_core.arrays import Floats
from triadyn_core.errors import EquilibriumError
from triadyn_numeric.matrices.equilibrium import ArrayEquilibrium
from triadyn_numeric.matrices.game import ArrayGame
from triadyn_numeric.matrices.rank import EPSILON, Decomposition

_STEPS = 500
_FLOW_STEPS = 100
_SECONDS = 60
_EXACT = 1e-9
"""How far from an equilibrium, relative to the weights, a given point may be."""
_FOUND = 1e-4
"""The same for the end of a search, which stalls early at a multiple root."""
_NUDGE = 2e-2
AWAY = (
    "no equilibrium, since the gradients do not vanish; the radius is the growth of perturbations in a round, were "
    "the curvature to stay as it is here"
)
_SINGULAR = "an equilibrium at which the Jacobian is singular or nearly so, which leaves its sign open"
_KINKED = "an equilibrium on a kink of a loss, where there is no linearisation"
Tangents = Callable[[Floats], ArrayGame]


class Location(NamedTuple):
    point: Floats
    residual: float
    doubt: str
    """Why the linearisation there gives no verdict; empty if it does."""


def _norm(array: Floats) -> float:
    return float(np.abs(array).max())


class _Newton:
    """Steps for the Jacobian at one point."""

    def __init__(self, game: ArrayGame, tangents: Tangents, point: Floats) -> None:
        self.game = game
        self.product = tangents(point).gradients
        self.jacobian = None if game.is_matrix_free else game.second_order_part(point).jacobian

    def step(self, residual: Floats, accuracy: float = 1e-6, shift: float = 0) -> Floats:
        """With a shift, it is an implicit step of the gradient flow that lasts 1/shift."""
        if self.jacobian is not None:
            return Decomposition(self.jacobian + shift * np.eye(len(residual)), self.game.precision).solve(residual)

        def shifted(vector: Floats) -> Floats:
            return np.asarray(self.product(vector.reshape(-1, 1)) + shift * vector.reshape(-1, 1))

        operator = scipy.sparse.linalg.LinearOperator((len(residual),) * 2, shifted, dtype=float)
        found = scipy.sparse.linalg.gmres(operator, residual[:, 0], rtol=accuracy, restart=40, maxiter=25)[0]
        return np.asarray(found[:, None])

    def damped_steps(self, residual: Floats, scale: float) -> Iterator[Floats]:
        """Ever shorter. Levenberg and Marquardt's damping keeps them from sliding along a set of equilibria."""
        if self.jacobian is None:
            step = self.step(residual, 1e-4)
            yield from (step / 2**halvings for halvings in range(20))
            return
        left, values, right = np.linalg.svd(self.jacobian)
        parts = left.T @ residual
        least = max(_norm(residual) / scale / 100, self.game.precision * values[0], 1e-150)
        for growth in range(30):
            yield right.T @ (parts * (values / (values**2 + (least * 4**growth) ** 2))[:, None])


def _searched(game: ArrayGame, tangents: Tangents, point: Floats, scale: float) -> Floats:
    """It goes on while the gradients shrink."""
    residual = game.gradients(point)
    deadline = monotonic() + _SECONDS
    for _ in range(_STEPS):
        newton = _Newton(game, tangents, point)
        if not residual.any() or monotonic() > deadline or not np.isfinite(newton.product(residual)).all():
            break
        for step in newton.damped_steps(residual, scale):
            if _norm(step) <= 4 * EPSILON * scale:
                return point - step
            after = game.gradients(point - step)
            if np.linalg.norm(after) < (1 - 1e-9) * np.linalg.norm(residual):
                break
        else:
            break
        point = point - step
        residual = after
    return point


def _flowed(game: ArrayGame, tangents: Tangents, point: Floats, scale: float) -> Floats:
    """Follows the gradient flow, in steps that last longer as the gradients shrink (pseudo-transient continuation)."""
    deadline = monotonic() + _SECONDS
    for _ in range(_FLOW_STEPS):
        residual = game.gradients(point)
        newton = _Newton(game, tangents, point)
        if not residual.any() or monotonic() > deadline or not np.isfinite(newton.product(residual)).all():
            break
        step = newton.step(residual, 1e-2, shift=2 * _norm(residual) / scale)
        if not _FOUND * scale < _norm(step) < np.inf:
            break
        point = point - step * min(1, scale / 2 / _norm(step))
    return point


def _ends(game: ArrayGame, tangents: Tangents, start: Floats, scale: float) -> Iterator[Floats]:
    """Newton's method finds the nearest equilibrium, but from afar it drifts to where units saturate."""
    yield _searched(game, tangents, start, scale)
    yield _searched(game, tangents, _flowed(game, tangents, start, scale), scale)


def _is_resting(newton: _Newton, residual: Floats, scale: float, reach: float) -> tuple[bool, Floats]:
    """Whether Newton's step is shorter than `reach` and explains the residual; and that step."""
    stiffness = _norm(newton.product(np.random.default_rng(0).normal(size=residual.shape)))
    if not (np.isfinite(stiffness) and _norm(residual) <= reach * scale * stiffness):
        return False, residual
    step = newton.step(residual)
    is_explained = _norm(newton.product(step) - residual) <= 1e3 * EPSILON * scale * stiffness + 1e-3 * _norm(residual)
    return _norm(step) <= reach * scale and is_explained, step


def located(game: ArrayGame, tangents: Tangents, start: Floats, is_given: bool) -> Location:
    with np.errstate(all="ignore"):
        for point in [start] if is_given else _ends(game, tangents, start, _norm(start) or 1):
            scale = max(_norm(start) or 1, _norm(point))
            residual = game.gradients(point)
            newton = _Newton(game, tangents, point)
            is_resting, step = _is_resting(newton, residual, scale, _EXACT if is_given else _FOUND)
            if is_resting:
                return Location(point, _norm(residual), _doubt(newton, tangents, point, step, scale))
    if is_given:
        return Location(point, _norm(residual), AWAY)
    raise EquilibriumError(
        f"Newton's method finds no equilibrium from these weights: the largest entry of a gradient is "
        f"{_norm(game.gradients(start)):.2g} at first, and {_norm(residual):.2g} where it stalls, with no zero in "
        "sight. Train for longer first; or give the weights as at=, for the spectrum there without a verdict."
    )


def _doubt(newton: _Newton, tangents: Tangents, point: Floats, step: Floats, scale: float) -> str:
    probe = np.random.default_rng(0).normal(size=point.shape)
    ahead, behind = (tangents(point + side * 1e-11 * scale * probe).gradients(probe) for side in (1, -1))
    farther = tangents(point + 1e-3 * scale * probe).gradients(probe)
    slope = (newton.game.gradients(point + 1e-9 * scale * probe) - newton.game.gradients(point)) / (1e-9 * scale)
    size = max(_norm(ahead), _norm(farther))
    if not (_norm(ahead - behind) <= 1e-3 * size and _norm(slope - ahead) <= 1e-3 * size):
        return _KINKED
    if not step.any():
        return ""
    # As in Kantorovich's theorem, the Jacobian must hardly change over the distance that is left.
    step = step * max(1, 4 * EPSILON * scale / _norm(step))
    change = tangents(point - 4 * step).gradients(step) - newton.product(step)
    return "" if _norm(newton.step(change)) <= 1e-2 * _norm(step) else _SINGULAR


def described(game: ArrayGame, tangents: Tangents, location: Location) -> ArrayEquilibrium:
    """With its dense Jacobian. Flat directions are neutral only if equilibria are found a little way along them."""
    point, residual, doubt = location
    local = game.second_order_part(point)
    flat = np.zeros((game.size, 0)) if doubt else Decomposition(local.jacobian, game.precision).null_spaces[1]
    is_degenerate = bool(flat.size) and not _is_filled(game, tangents, point, flat)
    return ArrayEquilibrium(point, local, flat, is_degenerate, residual, doubt)


def _is_filled(game: ArrayGame, tangents: Tangents, point: Floats, flat: Floats) -> bool:
    scale = _norm(point) or 1
    offset = flat @ np.random.default_rng(0).normal(size=(flat.shape[1], 1))
    offset *= _NUDGE * scale / np.linalg.norm(offset)
    for start in (point + offset, point - offset):
        try:
            there = located(game, tangents, start, is_given=False)
        except EquilibriumError:
            return False
        rank = Decomposition(game.second_order_part(there.point).jacobian, game.precision).rank
        has_stayed = np.linalg.norm(there.point - start) <= _NUDGE * scale / 4
        if there.doubt or not has_stayed or rank != game.size - flat.shape[1]:
            return False
    return True
