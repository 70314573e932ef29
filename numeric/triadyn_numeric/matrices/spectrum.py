"""The full spectrum of a matrix game's update, for when it does not split into scalar games."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from triadyn_core.arrays import Floats
from triadyn_core.errors import EquilibriumError, LimitError, UndefinedError
from triadyn_numeric.matrices.equilibrium import ArrayEquilibrium
from triadyn_numeric.matrices.game import QuadraticGame
from triadyn_numeric.matrices.play import ArrayPlay, entry_sizes, flatten
from triadyn_numeric.matrices.rank import EPSILON

MOST_STATE = 12_000
_MOST_SECONDS = 86_400
_LARGEST_JORDAN_BLOCK = 8


@dataclass(frozen=True)
class FullSpectrum:
    roots: NDArray[np.complex128]
    margin: float
    error: float
    is_unsure: bool
    sense: str = ""


def check_affordable(size: int, spectra: int) -> None:
    if size > MOST_STATE or spectra * spectrum_seconds(size) > _MOST_SECONDS:
        raise LimitError(
            f"This needs {spectra:,} full spectra of a {size:,}×{size:,} matrix, about "
            f"{spectra * spectrum_seconds(size) / 3600:,.1f} "
            "hours. Use a smaller game or fewer cells; a bilinear game whose minimisers learn alike needs none."
        )


def spectrum_seconds(size: int) -> float:
    """Roughly, on one core."""
    return 5e-4 + 2e-7 * size**2 + 3e-10 * size**3


def matrix_of(play: ArrayPlay, second_order_part: QuadraticGame) -> Floats:
    with np.errstate(all="ignore"):
        matrix = replace(play, game=second_order_part).step(np.eye(sum(entry_sizes(play.game, play.training))))
    if not np.isfinite(matrix).all():
        raise UndefinedError("At these values the updates divide by zero or overflow. Choose others.")
    return matrix


def full_spectrum(play: ArrayPlay, rest: ArrayEquilibrium, with_error: bool = True) -> FullSpectrum:
    local = rest.second_order_part
    matrix = matrix_of(play, local)
    rounding = 4 * EPSILON * np.sqrt(len(matrix)) * float(np.linalg.norm(matrix))
    if local.precision > EPSILON:
        # The update carries the game's own errors too: for a gradient step, these times the step size.
        moved = matrix_of(play, local.perturbed)
        rounding += 4 * float(np.linalg.norm(moved - matrix))
    if count := rest.neutral.shape[1]:
        # States at rest on the equilibria stay put, so the other roots are those of the map on their complement.
        resting = flatten(replace(play, game=local).resting(rest.neutral))
        if np.abs(matrix @ resting - resting).max() > 1e3 * rounding:
            raise EquilibriumError(
                "The method does not stay at rest on the equilibria. Its `start` must give the memory at rest."
            )
        basis = np.linalg.qr(resting, "complete").Q[:, count:]
        matrix = basis.T @ matrix @ basis
    roots = np.linalg.eigvals(matrix).astype(complex)
    margin = 1 - float(np.abs(roots).max(initial=0))
    error = (
        min(1 - margin + rounding, rounding * _condition(matrix, roots[np.abs(roots).argmax()], rounding))
        if with_error and len(roots)
        else 0.0
    )
    # A repeated root may scatter far, but never so that all its copies move inward.
    is_unsure = -error <= margin <= min(error, rounding ** (1 / _LARGEST_JORDAN_BLOCK))
    if rest.is_degenerate and (margin >= 0 or is_unsure):
        return FullSpectrum(roots, 0.0, error, True)
    return FullSpectrum(roots, margin, error, is_unsure or bool(rest.doubt))


def _condition(matrix: Floats, root: complex, rounding: float) -> float:
    """How far `root` moves for each unit of change in the matrix, from its left and right eigenvectors."""
    shifted = matrix - (root + rounding * (1 + 1j)) * np.eye(len(matrix))
    factors, pivots, _ = scipy.linalg.lapack.zgetrf(shifted, overwrite_a=True)
    vectors = []
    with np.errstate(all="ignore"):
        for adjoint in (0, 2):
            vector = np.random.default_rng(0).normal(size=len(matrix)) + 0j
            for _ in range(2):
                vector = scipy.linalg.lu_solve((factors, pivots), vector, trans=adjoint, check_finite=False)
                vector /= np.linalg.norm(vector)
            vectors.append(vector)
        return float(np.nan_to_num(1 / abs(np.vdot(*vectors)), nan=np.inf))
