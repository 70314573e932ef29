"""Finds every solution by branch and bound: interval arithmetic discards boxes, and interval Newton isolates roots.

Many problems run at once. Each box has an owner, and each owner its own interval for every parameter.
"""

from dataclasses import dataclass
from functools import reduce
from math import inf
from typing import NamedTuple

import numpy as np

from triadyn_core.arrays import Floats, Indices, Mask
from triadyn_symbolic.algebra.guards import Guard
from triadyn_symbolic.algebra.tape import Value
from triadyn_symbolic.solving.equations import SquareSystem
from triadyn_symbolic.solving.floats import (
    Arrays,
    are_listed_elsewhere,
    distinct,
    newton_from,
    repeats,
    scattered_starts,
)
from triadyn_symbolic.solving.intervals import Interval, Intervals, outward
from triadyn_symbolic.solving.newton import as_system, interval_newton, inverse

MOST_UNKNOWNS = 6
"""Beyond this, no search of the whole space ends in reasonable time."""
_MOST_ROUNDS = 160
_FARTHEST = 1e100
_FINEST = 1e-12


class _SolutionSets(Intervals):
    """For interval Newton, where a quotient holds every solution of divisor·x = dividend. For 0·x = 0 that is any x."""

    def divide(self, a: Interval, b: Interval) -> Interval:
        found = super().divide(a, b)
        is_free = a.has_zero & b.has_zero
        return Interval(np.where(is_free, -inf, found.low), np.where(is_free, inf, found.high))


_NUMBERS = Intervals()
_SOLUTION_SETS = _SolutionSets()


class Boxes(NamedTuple):
    """A column for each box."""

    owners: Indices
    low: Floats
    high: Floats

    @staticmethod
    def everywhere(size: int, owners: int) -> "Boxes":
        return Boxes(np.arange(owners), np.full((size, owners), -inf), np.full((size, owners), inf))

    def where(self, chosen: Mask | Indices) -> "Boxes":
        return Boxes(self.owners[chosen], self.low[:, chosen], self.high[:, chosen])

    def joined(self, other: "Boxes") -> "Boxes":
        return Boxes(*(np.concatenate(pair, axis=-1) for pair in zip(self, other)))

    def hulls(self) -> "Boxes":
        """One box for each owner that has any."""
        ordered = self.where(np.argsort(self.owners, kind="stable"))
        owners, firsts = np.unique(ordered.owners, return_index=True)
        if not len(owners):
            return ordered
        return Boxes(owners, np.minimum.reduceat(ordered.low, firsts, 1), np.maximum.reduceat(ordered.high, firsts, 1))

    @property
    def cuts(self) -> Floats:
        """A finite point in each box: at 0, or in the middle on a scale that suits the box's width."""
        is_mirrored = self.high <= 0
        near = np.where(is_mirrored, -self.high, self.low)
        far = np.where(is_mirrored, -self.low, self.high)
        cuts = np.select(
            [
                (near < 0) & (np.minimum(-near, far) >= np.minimum(0.1 * (far - near), 1e-3)),
                (near < 0.5) & (far > 4),
                far > np.maximum(4 * near * near + 4, 1e3),
                (near == 0) & (far < 1e-3),
                near == 0,
                (near > 0) & (far > 8 * near),
            ],
            [0.0, 1.03, 2 * near * near + 3.1, far**1.5, 0.23 * far, np.sqrt(near) * np.sqrt(far)],
            0.507 * near + 0.493 * far,
        )
        return np.where(is_mirrored, -cuts, cuts)

    def halves(self) -> "Boxes":
        """Each is cut across its widest side, where far ends count by their logarithm."""
        ends = np.arcsinh(10 * np.clip([self.low, self.high], -1e300, 1e300))
        is_cut = np.arange(len(self.low))[:, None] == (ends[1] - ends[0]).argmax(axis=0)
        cuts = self.cuts
        lower = Boxes(self.owners, self.low, np.where(is_cut, cuts, self.high))
        return lower.joined(Boxes(self.owners, np.where(is_cut, cuts, self.low), self.high))


@dataclass(frozen=True)
class BoxSearch:
    equations: SquareSystem
    parameters: Interval
    """A row for each parameter and a column for each owner."""

    def _inputs(self, boxes: Boxes) -> list[Interval]:
        own = (Interval(low[boxes.owners], high[boxes.owners]) for low, high in zip(*self.parameters))
        return [*map(Interval, boxes.low, boxes.high), *own]

    def _linearised(self, boxes: Boxes) -> tuple[list[Interval], list[list[Interval]], Mask]:
        """The residuals, the Jacobian, and whether the residuals are smooth throughout each box."""
        size = len(boxes.low)
        outputs = self.equations.interval_tape.bind(_NUMBERS)(self._inputs(boxes))
        is_smooth = np.ones(len(boxes.owners), bool)
        for guard, value in zip(self.equations.smoothness, outputs[size * (size + 1) :]):
            is_smooth &= ~value.has_zero if guard.needs == "nonzero" else value.low > 0
        return *as_system(outputs, size), is_smooth

    def is_allowed(self, boxes: Boxes) -> Mask:
        """False where a condition surely fails throughout."""
        values = self.equations.limit_tape.bind(_NUMBERS)(self._inputs(boxes))
        return reduce(np.logical_and, map(_may_hold, self.equations.limits, values), np.ones(len(boxes.owners), bool))

    def is_injective(self, boxes: Boxes) -> Mask:
        """True where the equations are proved to have at most one solution in the box."""
        _, jacobian, is_smooth = self._linearised(boxes)
        return np.asarray(is_smooth & _is_regular(jacobian))

    def has_known(self, boxes: Boxes) -> Mask:
        known = np.array(self.equations.known, dtype=float).reshape(-1, len(boxes.low), 1)
        return np.asarray(((boxes.low <= known) & (known <= boxes.high)).all(axis=1).any(axis=0))

    def narrowed(self, boxes: Boxes) -> tuple[Boxes, Boxes, Mask]:
        """Boxes with exactly one root, smaller ones that hold all other roots, and which of those shrank well."""
        boxes = boxes.where(self.is_allowed(boxes))
        residuals, jacobian, is_smooth = self._linearised(boxes)
        is_open = reduce(np.logical_and, (value.has_zero for value in residuals), np.ones(len(boxes.owners), bool))
        if (has_known := self.has_known(boxes)).any():
            is_open &= ~(has_known & is_smooth & _is_regular(jacobian))
        for equation, unknown in self.equations.faces:  # By Rolle, a root off the face needs a zero slope before it.
            is_open &= (
                ~(is_smooth & (boxes.low[unknown] <= 0) & (boxes.high[unknown] >= 0))
                | jacobian[equation][unknown].has_zero
            )
        jacobian = [
            [Interval(*(np.broadcast_to(end, is_open.shape)[is_open] for end in e)) for e in row] for row in jacobian
        ]
        boxes = boxes.where(is_open)
        is_smooth = is_smooth[is_open]

        # In a box that is unbounded one way, only a centre at its finite end keeps the offsets to one sign.
        centres = np.where(np.isinf(boxes.low) == np.isinf(boxes.high), boxes.cuts, np.clip(0, boxes.low, boxes.high))
        central = self.equations.residual_tape.bind(_NUMBERS)(self._inputs(Boxes(boxes.owners, centres, centres)))
        offsets = [outward(low - c, high - c) for low, high, c in zip(boxes.low, boxes.high, centres)]
        is_open = np.ones(len(boxes.owners), bool)
        for value, row in zip(central, jacobian):
            is_open &= ~is_smooth | reduce(_NUMBERS.add, map(_NUMBERS.multiply, row, offsets), value).has_zero
        moved = interval_newton(_SOLUTION_SETS, _preconditioner(jacobian), central, jacobian, offsets)
        image = outward(*(np.where(is_smooth, centres + ends, far) for ends, far in zip(zip(*moved), (-inf, inf))))
        is_isolated = ((image.low > boxes.low) & (image.high < boxes.high)).all(axis=0)
        low = np.maximum(image.low, boxes.low)
        high = np.minimum(image.high, boxes.high)
        is_open &= (low <= high).all(axis=0)
        # A side that has collapsed gets room again, or a root on the border of its box could never be inside it.
        room = 0.4 * (image.high - image.low) + 4e-16 * np.abs(centres) + 1e-290
        has_collapsed = image.high - image.low < 0.6 * (boxes.high - boxes.low)
        low = np.where(has_collapsed, image.low - room, low)
        high = np.where(has_collapsed, image.high + room, high)
        has_shrunk = has_collapsed.all(axis=0) | ((high - low).max(axis=0) < 0.5 * (boxes.high - boxes.low).max(axis=0))
        is_left = is_open & ~is_isolated
        isolated = Boxes(boxes.owners, *image).where(is_open & is_isolated)
        return isolated, Boxes(boxes.owners, low, high).where(is_left), has_shrunk[is_left]

    def tightened(self, isolated: Boxes) -> Boxes:
        """Boxes with one root each, shrunk about it until rounding stops them."""
        low = isolated.low.copy()
        high = isolated.high.copy()
        places = np.arange(len(isolated.owners))
        for _ in range(_MOST_ROUNDS):
            boxes = Boxes(isolated.owners, low, high).where(places)
            centres = (boxes.low + boxes.high) / 2
            jacobian = self._linearised(boxes)[1]
            central = self.equations.residual_tape.bind(_NUMBERS)(self._inputs(Boxes(boxes.owners, centres, centres)))
            offsets = [outward(a - c, b - c) for a, b, c in zip(boxes.low, boxes.high, centres)]
            moved = interval_newton(_SOLUTION_SETS, _preconditioner(jacobian), central, jacobian, offsets)
            image = outward(
                *(centres + np.array(np.broadcast_arrays(*ends)).reshape(len(low), -1) for ends in zip(*moved))
            )
            low[:, places] = np.maximum(image.low, boxes.low)
            high[:, places] = np.minimum(image.high, boxes.high)
            widths = (high - low)[:, places].sum(axis=0)
            is_wide = widths > 1e-9 * np.abs(centres).sum(axis=0) + 1e-30
            places = places[is_wide & (widths < 0.999 * (boxes.high - boxes.low).sum(axis=0))]
            if not len(places):
                break
        return Boxes(isolated.owners, low, high)


class Isolation(NamedTuple):
    owners: Indices
    roots: Floats
    """A column for each root, accurate enough for Newton's method. A condition may yet fail there."""
    is_complete: Mask
    """For each owner, whether it is proved to have no other root."""
    unresolved: Boxes
    """Small boxes that were given up, as at a multiple root or a jump."""


def isolate(search: BoxSearch, boxes: Boxes, budget: int, starts: int) -> Isolation:
    """Each owner may try `budget` boxes. One whose search is not complete also tries Newton's method from `starts`."""
    size = len(boxes.low)
    count = search.parameters.low.shape[1]
    isolated = unresolved = boxes.where(np.zeros(0, np.int64))
    is_complete = np.ones(count, bool)
    spent = np.zeros(count, np.int64)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_ROUNDS if size <= MOST_UNKNOWNS and budget else 0):
            if not len(boxes.owners):
                break
            spent += np.bincount(boxes.owners, minlength=count)
            found, boxes, has_shrunk = search.narrowed(boxes)
            isolated = isolated.joined(found)
            widths = (boxes.high - boxes.low).max(axis=0)
            sizes = Interval(boxes.low, boxes.high).magnitude.max(axis=0)
            is_tiny = ~has_shrunk & (widths < np.maximum(_FINEST * sizes, 1 / _FARTHEST))
            is_dropped = is_tiny | (_distances(boxes) > _FARTHEST) | _is_surplus(boxes, spent, budget)
            is_complete[boxes.owners[is_dropped]] = False
            unresolved = unresolved.joined(boxes.where(is_tiny))
            boxes = boxes.where(~is_dropped & has_shrunk).joined(boxes.where(~is_dropped & ~has_shrunk).halves())
        is_complete[boxes.owners] = False
        isolated = search.tightened(isolated)
        isolated = isolated.where(search.is_allowed(isolated))
        owners, roots = _merged(isolated, is_complete)
        if starts and len(unproved := np.flatnonzero(~is_complete)):
            owners, roots = _with_guesses(search, owners, roots, unproved, starts)
    is_new = ~are_listed_elsewhere(search.equations, roots)
    return Isolation(owners[is_new], roots[:, is_new], is_complete, unresolved.joined(boxes))


def _merged(isolated: Boxes, is_complete: Mask) -> tuple[Indices, Floats]:
    """Each root once. Two that are merged without overlapping may be two, so their owner's list is not proved."""
    centres = (isolated.low + isolated.high) / 2
    order, is_repeat = repeats(isolated.owners, centres)
    later = isolated.where(order[is_repeat])
    earlier = isolated.where(order[np.flatnonzero(is_repeat) - 1])
    is_complete[later.owners[((later.low > earlier.high) | (earlier.low > later.high)).any(axis=0)]] = False
    return isolated.owners[order[~is_repeat]], centres[:, order[~is_repeat]]


def _with_guesses(
    search: BoxSearch, owners: Indices, roots: Floats, unproved: Indices, count: int
) -> tuple[Indices, Floats]:
    trying = np.repeat(unproved, count)
    starts = np.tile(scattered_starts(len(roots), count), len(unproved))
    middles = (search.parameters.low + search.parameters.high) / 2
    ends = newton_from(search.equations, starts, middles[:, trying], is_damped=True)
    room = 1e-7 * np.abs(ends) + 1e-12 * np.abs(ends).sum(axis=0)
    guesses = Boxes(trying, ends - room, ends + room).where(np.isfinite(ends[0]))
    guesses = guesses.where(distinct(guesses.owners, guesses.low))
    # Where the residuals merely fade away, Newton's steps can shrink too, but no root can be isolated.
    found = search.narrowed(guesses)[0]
    owners = np.concatenate([owners, found.owners])
    roots = np.concatenate([roots, (found.low + found.high) / 2], axis=1)
    kept = distinct(owners, roots)
    return owners[kept], roots[:, kept]


def _distances(boxes: Boxes) -> Floats:
    distances: Floats = _NUMBERS.abs(Interval(boxes.low, boxes.high)).low.max(axis=0)
    return distances


def _is_surplus(boxes: Boxes, spent: Indices, budget: int) -> Mask:
    """An owner keeps only so many boxes, those nearest the origin, as when a sine has roots without end."""
    most = np.where(spent < budget, budget // 40, 0)
    if (np.bincount(boxes.owners, minlength=len(most)) <= most).all():
        return np.zeros(len(boxes.owners), bool)
    order = np.lexsort((_distances(boxes), boxes.owners))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(boxes.owners[order], boxes.owners[order])
    return np.asarray(ranks >= most[boxes.owners])


def _may_hold(guard: Guard, value: Interval) -> Value:
    if guard.needs == "zero":
        return value.has_zero
    return True if guard.needs == "nonzero" else value.high > 0 if guard.needs == "positive" else value.high >= 0


def _preconditioner(jacobian: list[list[Interval]]) -> list[list[Interval]]:
    """The inverse of the Jacobian's middle, or else the identity; any real matrix is valid."""
    size = len(jacobian)
    found = (
        inverse(Arrays(), [[(entry.low + entry.high) / 2 for entry in row] for row in jacobian]) if size > 1 else [[1]]
    )
    is_usable = reduce(np.logical_and, (np.isfinite(entry) for row in found for entry in row))
    rows = ([np.where(is_usable, found[i][j], float(i == j)) for j in range(size)] for i in range(size))
    return [[Interval(entry, entry) for entry in row] for row in rows]


def _is_regular(jacobian: list[list[Interval]]) -> Value:
    """Whether every matrix within the intervals is proved regular."""
    if len(jacobian) == 1:
        return ~jacobian[0][0].has_zero
    is_dominant = True
    for place, weights in enumerate(_preconditioner(jacobian)):
        row = [reduce(_NUMBERS.add, map(_NUMBERS.multiply, weights, column)) for column in zip(*jacobian)]
        is_dominant &= _NUMBERS.abs(row.pop(place)).low > 1.001 * sum(entry.magnitude for entry in row)
    return is_dominant | ~_determinant(jacobian).has_zero if len(jacobian) <= 4 else is_dominant


def _determinant(matrix: list[list[Interval]]) -> Interval:
    top, *rest = matrix
    if not rest:
        return top[0]
    minors = (_determinant([row[:k] + row[k + 1 :] for row in rest]) for k in range(len(top)))
    terms = [_NUMBERS.multiply(Interval(*entry), minor) for entry, minor in zip(top, minors)]
    return reduce(_NUMBERS.add, (_NUMBERS.negate(term) if k % 2 else term for k, term in enumerate(terms)))
