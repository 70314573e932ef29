"""The outermost roots of an update that is known only by what it does to a vector."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import scipy.sparse.linalg
from numpy.typing import NDArray

from triadyn_core.arrays import Floats
from triadyn_core.errors import UndefinedError
from triadyn_numeric.matrices.spectrum import FullSpectrum

_ROOTS = 6
_BASIS = 36
_ATTEMPTS = ((_ROOTS, 1e-3, 20), (1, 1e-12, 30), (_ROOTS, 1e-12, 20))
"""How many roots to seek, to what tolerance, and with how many restarts."""
_SHORTEST_RUN = 200
_LONGEST_RUN = 4000
_VANISHED = np.log(1e-6)
_SEEN = "the outermost roots, as Arnoldi's iteration found them"
_CROWDED = "roots that lie close together, so the radius is an estimate; a random perturbation died away"
_UNSEEN = (
    "roots that lie too close together for Arnoldi's iteration to part the outermost from the rest, or from 1; the "
    "radius estimates the growth of perturbations"
)
Update = Callable[[Floats], Floats]


def outermost_roots(update: Update, size: int) -> FullSpectrum:
    """It is sure of stability only if a root beyond the circle would have shown, in the residual or in a run."""
    start = np.random.default_rng(0).normal(size=size)
    run = _Run(update, start)
    run.extend(_SHORTEST_RUN)
    if run.length == -np.inf:
        return FullSpectrum(np.zeros(1, complex), 1.0, 0.0, False, _SEEN)
    roots, residual = _roots(update, start)
    radius = float(np.abs(roots).max(initial=0))
    growth, drift = run.growth()
    is_seen = len(roots) > 0 and growth <= radius + drift + abs(1 - radius) / 10
    error = 10 * residual + 1e-14 * max(1, radius)
    margin = 1 - radius
    # A random start has about 1/√size of its length along a hidden root.
    if is_seen and (error * np.sqrt(size) * 10 < margin or 10 * error < -margin):
        return FullSpectrum(roots, margin, error, False, _SEEN)
    # Along a root that is not inside the circle, it stays longer than this but for a chance of one in a million.
    while run.length > _VANISHED and 0 < (_VANISHED - run.length) / np.log(growth) < _LONGEST_RUN - len(run.logarithms):
        run.extend(_SHORTEST_RUN)
        growth, drift = run.growth()
    if not is_seen:
        margin = 1 - growth
        error = max(drift, np.log(size) / len(run.logarithms))
    has_vanished = run.length <= _VANISHED and margin > 0
    return FullSpectrum(roots, margin, error, not has_vanished, _CROWDED if has_vanished else _UNSEEN)


class _Run:
    """One perturbation, followed round by round."""

    def __init__(self, update: Update, start: Floats) -> None:
        self.update = update
        self.vector = start / np.linalg.norm(start)
        self.length = float(np.log(np.linalg.norm(start)))
        """The logarithm of it."""
        self.logarithms: list[float] = []

    def extend(self, rounds: int) -> None:
        for _ in range(rounds):
            moved = self.update(self.vector)
            if not np.isfinite(factor := np.linalg.norm(moved)):
                raise UndefinedError("At these values the updates divide by zero or overflow. Choose others.")
            self.vector = moved / (factor or 1)
            self.logarithms.append(float(np.log(factor)))
            self.length += self.logarithms[-1]

    def growth(self) -> tuple[float, float]:
        """In each round of the second half; and how much that was still changing."""
        *_, earlier, later = np.exp(np.reshape(self.logarithms, (4, -1)).mean(axis=1))
        return float(np.sqrt(earlier * later)), float(abs(later - earlier))


def _roots(update: Update, start: Floats) -> tuple[NDArray[np.complex128], float]:
    roots = np.zeros(0, complex)
    residual = np.inf
    for attempt in _ATTEMPTS:
        found, own = _arnoldi(update, start, *attempt)
        if len(found):
            others = (root for root in roots if np.abs(found - root).min() > 10 * residual)
            roots = np.array([*found, *(root for root in others if abs(root) < np.abs(found).max())])
            residual = own
        if (len(roots) and not len(found)) or (residual < 1e-12 and len(roots) >= _ROOTS):
            break
    return roots, residual


def _arnoldi(
    update: Update, start: Floats, count: int, tolerance: float, restarts: int
) -> tuple[NDArray[np.complex128], float]:
    """The roots that it finds, and what is left when the outermost is put back."""
    operator = scipy.sparse.linalg.LinearOperator((len(start),) * 2, update, dtype=float)
    with suppress(scipy.sparse.linalg.ArpackError):
        roots, vectors = scipy.sparse.linalg.eigs(
            operator, count, v0=start, ncv=_BASIS, maxiter=restarts, tol=tolerance
        )
        vector = vectors[:, outermost := np.abs(roots).argmax()]
        image = update(vector.real.copy()) + 1j * update(vector.imag.copy())
        return roots, float(np.linalg.norm(image - roots[outermost] * vector) / np.linalg.norm(vector))
    return np.zeros(0, complex), np.inf
