"""Looks after the tangent vectors of a sweep between stretches, so that a flat point does not end them."""

import numpy as np

from triadyn_core.arrays import Floats, Mask

_CHECKS = 16
_NUDGE = 1e-8
_UNRESOLVED = 30
"""A direction that shrinks by e to this power in a step, beside the first, is lost in rounding."""


class Tangents:
    """Works on rows of a sweep's table: for each tangent vector its entries, and then its logarithmic growth.

    Where the derivative is singular, a vector loses a direction for good, or all of them. At fixed steps of the
    first half it gets them back. After one flat point in the second half, the measurement starts again.
    """

    def __init__(self, size: int, vectors: int, runs: int, steps: int, is_binary: bool) -> None:
        """If `is_binary`, there is one vector, and its growth is the power of two that was taken out of it."""
        self._is_binary = is_binary
        directions = np.random.default_rng(0).normal(size=(vectors, size, 1))
        self._directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        self._steps = steps
        self._checks = {steps * index // _CHECKS for index in range(1, _CHECKS)} - {0}
        self._measured_from = np.full((vectors, runs), steps // 2)

    def first_rows(self) -> Floats:
        column = np.pad(self._directions, [(0, 0), (0, 1), (0, 0)]).reshape(-1, 1)
        return column.repeat(self._measured_from.shape[1], axis=1)

    def next_check(self, done: int) -> int:
        return min((step for step in self._checks if step > done), default=self._steps)

    def check(self, rows: Floats, done: int) -> None:
        """`rows` has a column for each run that is left, and is changed in place."""
        if done in self._checks:
            for own, *others in zip(np.split(rows, len(self._directions)), self._directions, self._measured_from):
                self._refresh(own[:-1], own[-1], done, *others)

    def _refresh(self, vectors: Floats, growth: Floats, done: int, direction: Floats, measured_from: Floats) -> None:
        halfway = self._steps // 2
        if done > halfway:
            # A second flat point means that they recur, as on a superstable orbit.
            is_lost = ~np.isfinite(growth) & (measured_from == halfway)
            vectors[:, is_lost] = direction
            growth[is_lost] = 0
            measured_from[is_lost] = done
            return
        vectors[:, ~np.isfinite(vectors).all(axis=0)] = 0
        # Early on there is time to line up again, so a lost entry comes back in full.
        vectors += direction * np.where((vectors == 0) & (done <= halfway // 2), 1, _NUDGE)
        vectors /= np.sqrt(sum(row * row for row in vectors))
        growth[:] = 0

    def keep(self, is_kept: Mask) -> None:
        self._measured_from = self._measured_from[:, is_kept]

    def exponents(self, rows: Floats) -> Floats:
        """A row for each vector, the largest first."""
        size = self._directions.shape[1]
        growth = rows[size :: size + 1]
        if self._is_binary:
            with np.errstate(divide="ignore"):
                growth = growth * np.log(2) + np.log(sum(row * row for row in rows[:size])) / 2
        found: Floats = -np.sort(-growth / (self._steps - self._measured_from), axis=0)
        found[found < found[0] - _UNRESOLVED] = -np.inf
        return found


def kaplan_yorke(exponents: Floats) -> Floats:
    """The dimension at which volumes neither grow nor shrink, from a row for each exponent."""
    with np.errstate(invalid="ignore", divide="ignore"):
        before = np.concatenate([np.zeros_like(exponents[:1]), np.cumsum(exponents, axis=0)[:-1]])
        shares = np.where(before < 0, 0, np.where(before + exponents >= 0, 1, before / -exponents))
    dimensions: Floats = shares.sum(axis=0)
    return dimensions
