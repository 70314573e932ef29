"""Points to learn from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from triadyn_core.arrays import Floats, Indices
from triadyn_core.errors import InputError, LimitError, shorten
from triadyn_numeric.gans.grain import Grain
from triadyn_numeric.storage.tables import read_table

_MOST_CLASSES = 1000
_FEWEST_POINTS = 5
FEWEST_UNLABELLED = 50
_HELD_OUT_EVERY = 5


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """Points in the user's units, each with the number of its class. Every fifth of each class is held out.

    It has `points`, `classes`, `labels` and `columns`. `Data.of` makes one from an array.

    >>> td.gans.Data.of(np.arange(200).reshape(100, 2), ["a", "b"] * 50).labels
    ('a', 'b')
    """

    points: Floats
    classes: Indices
    labels: tuple[str, ...]
    columns: tuple[str, ...]

    @staticmethod
    def of(points: ArrayLike, labels: Sequence[object] | None = None, columns: Sequence[str] | None = None) -> "Data":
        """From an array with a row for each point, and perhaps a label for each row."""
        points = Data.table(points)
        if labels is None and len(points) < FEWEST_UNLABELLED:
            raise InputError(f"There are only {len(points)} points. Give at least {FEWEST_UNLABELLED}.")
        labels = [""] * len(points) if labels is None else labels
        if (len(labels), len(columns or points[0])) != points.shape:
            raise InputError("Give one label for each row of the points, and one name for each column.")
        names, classes, counts = np.unique([str(label) for label in labels], return_inverse=True, return_counts=True)
        if len(names) > _MOST_CLASSES:
            raise LimitError(
                f"There are {len(names):,} labels; the limit is {_MOST_CLASSES:,}. Is that column a class?"
            )
        if counts.min() < _FEWEST_POINTS:
            raise InputError(
                f"Only {counts.min()} of the points have the label '{shorten(names[counts.argmin()], 40)}', and a "
                f"class needs {_FEWEST_POINTS}. Check its spelling, or remove it."
            )
        if not np.ptp(points, axis=0).any():
            raise InputError("All the points are the same, so there is nothing to learn. Check the columns.")
        return Data(points, classes, tuple(names.tolist()), tuple(columns or _column_names(points.shape[1])))

    @staticmethod
    def table(points: ArrayLike) -> Floats:
        try:
            table = np.array(points, dtype=float)
        except (TypeError, ValueError):
            table = np.array([])
        if table.ndim != 2 or not table.size or not np.isfinite(table).all():
            raise InputError("The points must be a table of finite numbers, with a row for each point.")
        return table

    @cached_property
    def is_held_out(self) -> np.ndarray:
        held_out = np.zeros(len(self.points), bool)
        for number in range(len(self.labels)):
            members = np.random.default_rng(number).permutation(np.flatnonzero(self.classes == number))
            held_out[members[::_HELD_OUT_EVERY]] = True
        return held_out

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(np.where(self.scale > 0, self.points.mean(axis=0), self.points[0]))

    @cached_property
    def scale(self) -> Floats:
        """Zero for a constant column, which then comes back exactly."""
        return np.where(np.ptp(self.points, axis=0) > 0, self.points.std(axis=0), 0.0)

    @cached_property
    def standard(self) -> Floats:
        return self.standardised(self.points)

    def standardised(self, points: Floats) -> Floats:
        return np.asarray((points - self.centre) / np.where(self.scale > 0, self.scale, np.inf))

    def restored(self, standard: Floats) -> Floats:
        return np.asarray(self.centre + self.scale * standard)

    def on_its_values(self, points: Floats) -> Floats:
        """Each column as the data has it: among its values if hardly any occurs only once, or else rounded alike."""
        return np.column_stack([column.snapped(own) for column, own in zip(self._grains, points.T)])

    def dequantised(self, points: Floats, random: np.random.Generator) -> np.ndarray:
        """Standardised, and spread over what `on_its_values` takes back to them. That gives them a density."""
        spread = np.column_stack([column.spread(own, random) for column, own in zip(self._grains, points.T)])
        return np.asarray((spread - self.centre) / np.where(self.scale > 0, self.scale, 1), np.float32)

    @cached_property
    def _grains(self) -> list[Grain]:
        return list(map(Grain, self.points[~self.is_held_out].T))

    @cached_property
    def training(self) -> np.ndarray:
        return np.asarray(self.standard[~self.is_held_out].astype(np.float32))

    @cached_property
    def held_out(self) -> np.ndarray:
        return np.asarray(self.standard[self.is_held_out].astype(np.float32))

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The corners of the standardised points' bounding box, a tenth wider."""
        margin = np.ptp(self.standard, axis=0) / 20
        return self.standard.min(axis=0) - margin, self.standard.max(axis=0) + margin

    def uniform(self, random: np.random.Generator, *shape: int) -> np.ndarray:
        """Standardised points from all over the box."""
        return random.uniform(*self.box, (*shape, len(self.columns))).astype(np.float32)

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(self.points.tobytes() + self.classes.tobytes() + repr(self.labels).encode()).hexdigest()

    def __repr__(self) -> str:
        return f"<{len(self.points):,} points in {len(self.columns)} dimensions, {len(self.labels)} classes>"


def drawn(points: np.ndarray, random: np.random.Generator, *shape: int) -> np.ndarray:
    """Rows of `points`, at random."""
    return points.take(random.integers(len(points), size=shape), axis=0)


def read_data(path: str | PathLike[str], *, labelled: bool = True) -> Data:
    """Reads points from a CSV file with numeric columns.

    Args:
        path: The file.
        labelled: Whether a column named `label` holds the classes. If not, it and the header may be missing.

    Returns:
        The data.

    >>> np.savetxt("points.csv", np.random.default_rng(0).normal(size=(100, 2)), delimiter=",")
    >>> td.gans.read_data("points.csv", labelled=False).points.shape
    (100, 2)
    """
    table = read_table(Path(path), points=True, labelled=labelled)
    return Data.of(table.numbers, table.classes, table.columns)


def _column_names(count: int) -> list[str]:
    return [f"x{index + 1}" for index in range(count)]
