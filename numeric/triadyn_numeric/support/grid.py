"""Exact axes, and the grid that they span."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from math import lcm, prod
from numbers import Real

import numpy as np
import sympy as sp
from numpy.typing import DTypeLike

from triadyn_core.arrays import Floats, Indices
from triadyn_core.errors import InputError, LimitError, shorten
from triadyn_core.names import canonical_keys
from triadyn_numeric.support.memory_limit import memory_limit
from triadyn_symbolic.expressions.constants import approximate
from triadyn_symbolic.typed.notation import source
from triadyn_symbolic.typed.reader import read, read_number

Window = tuple[slice, ...]
"""A stretch of each axis."""
MOST_POINTS = 10**8
MOST_AXES = 16
_ALWAYS_FITS = 50e6
_LONGEST_DESCRIBED = 1000
"""A longer list of floats is described as empty; the result's coordinate holds it anyway."""


class Axis:
    """Exact values along one dimension, with their nearest floats."""

    floats: Floats

    def __getitem__(self, index: int) -> sp.Expr:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.floats)

    def __iter__(self) -> Iterator[sp.Expr]:
        return (self[index] for index in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.floats, dtype=dtype)

    @property
    def ends(self) -> tuple[sp.Expr, sp.Expr] | None:
        """The least and the greatest value; None if different exact values may share the float at an end."""
        places = (int(self.floats.argmin()), int(self.floats.argmax()))
        if any(np.count_nonzero(self.floats == self.floats[place]) > 1 for place in places):
            return None
        return self[places[0]], self[places[1]]

    def description(self) -> str | list[object]:
        """What `read_axis` turns back into this axis."""
        raise NotImplementedError


@dataclass(frozen=True)
class Span(Axis):
    low: sp.Expr
    high: sp.Expr
    count: int

    def __len__(self) -> int:
        return self.count

    @cached_property
    def _integers(self) -> tuple[int, int, int] | None:
        """(a, b, d) such that value i is (a + b·i)/d."""
        step = (self.high - self.low) / max(1, self.count - 1)
        if not (self.low.is_Rational and step.is_Rational):
            return None
        common = lcm(int(self.low.q), int(step.q))
        return int(self.low * common), int(step * common), common

    def __getitem__(self, index: int) -> sp.Expr:
        index = range(self.count)[index]
        if self._integers:
            first, step, common = self._integers
            return sp.Rational(first + step * index, common)
        return self.low + (self.high - self.low) * sp.Rational(index, max(1, self.count - 1))

    @cached_property
    def floats(self) -> Floats:  # type: ignore[override]
        if self._integers is None:
            return np.array([approximate(value) for value in self])
        first, step, common = self._integers
        if max(abs(first) + abs(step) * self.count, common) < 2**53:
            floats = np.arange(self.count, dtype=float)
            floats *= step
            floats += first
            floats /= common
            return floats
        return np.array([(first + step * index) / common for index in range(self.count)])

    @property
    def ends(self) -> tuple[sp.Expr, sp.Expr] | None:
        first, last = self.floats[[0, -1]]
        return (self.low, self.high) if first < last else (self.high, self.low) if last < first else super().ends

    def description(self) -> str:
        return f"{source(self.low)}:{source(self.high)}:{self.count}"


class Listed(Axis):
    def __init__(self, values: Iterable[object]) -> None:
        array = np.asarray(values) if hasattr(values, "dtype") else np.array(list(values), dtype=object)
        if array.ndim != 1 or not len(array):
            raise InputError("An axis must be a flat list with at least one number.")
        self._exact: list[sp.Expr] | None = None
        if array.dtype == np.float64 or all(type(value) is float for value in array):
            self.floats = np.array(array, dtype=float)  # Each is the decimal that it prints as.
        else:
            self._exact = [read_number(value, "Each value on an axis") for value in array]
            self.floats = np.array([approximate(value) for value in self._exact])
        if not np.isfinite(self.floats).all():
            raise InputError("An axis holds a value that is not finite, or beyond 1e308. Remove it.")

    def __getitem__(self, index: int) -> sp.Expr:
        return self._exact[index] if self._exact else read(float(self.floats[index]))

    def description(self) -> list[object]:
        if self._exact:
            return list(map(source, self._exact))
        return list(self.floats.tolist()) if len(self) <= _LONGEST_DESCRIBED else []


def span(low: object, high: object, count: int, *, log: bool = False) -> Axis:
    """An axis of exact, evenly spaced values.

    Args:
        low: The first value.
        high: The last value.
        count: How many there are.
        log: Whether they are spaced by equal ratios. Those between the ends are then rounded to 12 digits.

    Returns:
        An axis for `radius_map` or `sweep`. `numpy.asarray` gives its floats.

    >>> list(td.span(0, 1, 4))
    [0, 1/3, 2/3, 1]
    """
    first = read_number(low, "The start of a span")
    last = read_number(high, "The end of a span")
    if not isinstance(count, Real) or not 1 <= float(count) <= MOST_POINTS or count % 1:
        raise InputError(f"A span needs a whole count from 1 to {MOST_POINTS:,}, not {shorten(repr(count))}.")
    if (count == 1) != (first == last):
        raise InputError("A span needs two different ends and a count of at least 2. For one value, give the number.")
    ends = np.array([approximate(first), approximate(last)])
    if not np.isfinite(ends).all():
        raise InputError("The ends of a span must lie within ±1e308. Rescale the problem.")
    if not log:
        return Span(first, last, int(count))
    if ends.min() <= 0:
        raise InputError("A logarithmic span needs positive ends.")
    return Listed(np.array([float(f"{value:.12g}") for value in np.geomspace(*ends, int(count))]))


def read_axis(value: object) -> Axis | None:
    """The axis that a span, a list, an array or the text `low:high:count` stands for; None for a single value."""
    if isinstance(value, Axis):
        return value
    if isinstance(value, str) and ":" in value:
        low, high, *rest = (part.strip() for part in value.split(":"))
        if not rest or not rest[0].isdecimal() or len(rest[0]) > 18 or rest[1:] not in ([], ["log"]):
            raise InputError(f"Cannot read the range '{shorten(value)}'. Write low:high:count, as in -1:1:201.")
        return span(low, high, int(rest[0]), log=bool(rest[1:]))
    if isinstance(value, Iterable) and (isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0):
        return Listed(value)
    return None


class Picked(Axis):
    """Some of another axis's values."""

    def __init__(self, axis: Axis, indices: Indices) -> None:
        self._axis = axis
        self._indices = indices
        self.floats = axis.floats[indices]

    def __getitem__(self, index: int) -> sp.Expr:
        return self._axis[int(self._indices[index])]

    @property
    def ends(self) -> tuple[sp.Expr, sp.Expr] | None:
        distinct = np.unique(self._indices)
        return super().ends if len(distinct) == len(self) else Picked(self._axis, distinct).ends


@dataclass(frozen=True)
class Grid:
    """Cells are numbered with the last axis running fastest."""

    axes: dict[str, Axis]
    fixed: dict[str, object]

    @staticmethod
    def of(values: Mapping[str, object]) -> "Grid":
        axes = {}
        fixed = {}
        for name, value in canonical_keys(values, "values").items():
            try:
                axis = read_axis(value)
            except InputError as error:
                raise type(error)(f"In the values of {name}: {error}") from None
            if axis is None:
                fixed[name] = value
            else:
                axes[name] = axis
        if len(axes) > MOST_AXES:
            raise LimitError(f"A grid may have {MOST_AXES} axes at most. Fix some of the parameters.")
        return Grid(axes, fixed)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @cached_property
    def size(self) -> int:
        return prod(self.shape)

    def indices(self, cells: Indices) -> Sequence[Indices]:
        return np.unravel_index(cells, self.shape) if self.axes else ()

    def sample(self, count: int) -> Indices:
        """Always the same cells, in order."""
        return np.sort(np.random.default_rng(0).choice(self.size, min(self.size, count), replace=False))

    def stride(self, axis: int) -> int:
        return prod(self.shape[axis + 1 :])

    def part(self, window: Window) -> "Grid":
        """`window` may go on past these axes."""
        pieces = zip(self.axes.items(), window)
        return Grid(
            {name: Picked(axis, np.arange(piece.start, piece.stop)) for (name, axis), piece in pieces}, self.fixed
        )

    def check_fits(self, bytes_per_cell: int) -> None:
        needed = self.size * bytes_per_cell
        if needed > _ALWAYS_FITS and needed > (usable := 0.8 * memory_limit()):
            raise LimitError(
                f"A grid of {self.size:,} cells needs {needed / 1e9:,.1f} GB, and there is memory for "
                f"{usable / 1e9:,.1f} GB. Stream it to the disk with store='name.zarr', or -o name.zarr."
            )

    def description(self) -> dict[str, object]:
        axes = {name: axis.description() for name, axis in self.axes.items()}
        return {**{name: source(read(value)) for name, value in self.fixed.items()}, **axes}


def chunk_shape(shape: Sequence[int], cells: int) -> list[int]:
    """Of chunks that hold at most `cells` consecutive cells."""
    return [max(1, min(length, cells // prod(shape[axis + 1 :]))) for axis, length in enumerate(shape)]


def windows(shape: Sequence[int], chunk: Sequence[int], skipped: int = 0) -> Iterator[Window]:
    """The chunks, in the order of their cells."""
    for corner in islice(product(*(range(0, length, step) for length, step in zip(shape, chunk))), skipped, None):
        yield tuple(slice(first, min(first + step, length)) for first, step, length in zip(corner, chunk, shape))


@dataclass(frozen=True)
class Points(Grid):
    """Scattered cells: cell i takes value i of every axis."""

    count: int

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return (self.count,)

    def indices(self, cells: Indices) -> Sequence[Indices]:
        return [cells] * len(self.axes)

    def stride(self, axis: int) -> int:
        return 1
