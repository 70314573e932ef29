"""Proves that a system which is stable at one point of a connected set is stable on all of it.

That holds if no root reaches the circle anywhere in the set, and the equilibrium's formula never fails there.
"""

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import NamedTuple

import numpy as np
import sympy as sp

from triadyn_core import limits
from triadyn_core.arrays import Floats, Indices, Mask
from triadyn_core.errors import InputError, LimitError
from triadyn_numeric.lanes.arrays import ArrayLanes
from triadyn_numeric.maps.arithmetic import BoundedArithmetic
from triadyn_numeric.maps.bernstein import have_no_zero
from triadyn_numeric.support.grid import Grid
from triadyn_symbolic.algebra.ring import Polynomial, Ring
from triadyn_symbolic.algebra.tape import Tape, record
from triadyn_symbolic.analysis.linearise import Setting
from triadyn_symbolic.closed_form.criterion import Criterion
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.model.parameters import Binding
from triadyn_symbolic.model.system import System

_MOST_TERMS = 20_000
_COEFFICIENTS_AT_ONCE = 1 << 19


class _Edge(NamedTuple):
    """A polynomial in the shares that must not vanish."""

    shape: tuple[int, ...]
    tape: Tape
    """From the axes to its coefficients."""


class Throughout:
    def __init__(self, system: System, binding: Binding, axes: Sequence[str], shares: Sequence[sp.Symbol]) -> None:
        """`binding` is in the axes and in the `shares`, which run from 0 to 1."""
        self._axes = list(map(sp.Symbol, axes))
        self._shares = shares
        self._edges: list[_Edge] | None = None
        with suppress(InputError), limits.deadline(""):
            self._edges = self._edges_of(Setting(system, binding, sp.true)) if system.has_formulas else None

    def _edges_of(self, setting: Setting) -> list[_Edge] | None:
        local, *others = setting.linearisations()
        if others or local.equilibrium.is_implicit:
            return None
        criterion = Criterion.of(local)
        criterion.check_length(_MOST_TERMS)
        parts = (part for factor in criterion.factors for positive in factor.boundaries for part in positive.parts)
        found = [(criterion.ring, part) for part in (*parts, *(factor.leading for factor in criterion.factors))]
        for guard in (*local.guards, *setting.generic_guards([local])):
            ratio = (ring := Ring([guard.expression])).ratio(guard.expression)
            found += [(ring, ratio.numerator), (ring, ratio.denominator)]
        factors = {str(f) + str(ring.generators): (ring, f) for ring, part in found for f, _ in part.factor()[1]}
        return [self._edge(ring, f) for ring, f in factors.values() if not ring.symbols(f).isdisjoint(self._shares)]

    def _edge(self, ring: Ring, polynomial: Polynomial) -> _Edge:
        used = (atom for atom, degree in zip(ring.atoms, polynomial.degrees()) if degree > 0)
        if sp.Tuple(*used).has(*self._shares) or not ring.symbols(polynomial) <= {*self._axes, *self._shares}:
            raise LimitError
        degrees = dict(zip(ring.generators, polynomial.degrees()))
        shape = tuple(1 + int(degrees.get(share, 0)) for share in self._shares)
        parts = [polynomial]
        for share, size in zip(self._shares, shape):
            split = (ring.coefficients(part, share) if size > 1 else [part] for part in parts)
            parts = [c for some in split for c in (*some, *[ring.zero.numerator] * size)[:size]]
        return _Edge(shape, record(self._axes, map(ring.expression, parts)))

    def proved(self, grid: Grid, cells: Indices) -> tuple[Mask, Floats]:
        """Which cells are, and for the others perhaps a row of shares near which stability ends."""
        is_proved = np.full(len(cells), self._edges is not None)
        suspects = np.full((len(cells), len(self._shares)), np.nan)
        for shape, tape in self._edges or ():
            length = max(1, _COEFFICIENTS_AT_ONCE // prod(shape))
            still = np.flatnonzero(is_proved)
            for some in (still[first : first + length] for first in range(0, len(still), length)):
                axes = (axis.floats[index] for axis, index in zip(grid.axes.values(), grid.indices(cells[some])))
                with np.errstate(all="ignore"):
                    numbers = BoundedArithmetic(ArrayLanes(1), _floats(tape))
                    found = tape.bind(numbers)(list(map(numbers.rounded, axes)))
                    values, errors = (
                        np.stack([np.broadcast_to(part, len(some)) for part in parts], axis=1).reshape(-1, *shape)
                        for parts in ([c.value for c in found], [c.error for c in found])
                    )
                    is_proved[some], suspects[some] = have_no_zero(values, errors)
        return is_proved, suspects


def _floats(tape: Tape) -> list[np.float64]:
    return [np.float64(approximate(constant)) for constant in tape.constants]
