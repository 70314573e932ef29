"""Points to learn from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from triadyn_symbolic.errors import InputError, LimitError, shorten

from triadyn_numeric.grid import Indices
from triadyn_numeric.lanes.base import Floats
from triadyn_numeric.tables import Row, number_in, read_rows

_MOST_CLASSES, _FEWEST_POINTS, _FEWEST_UNLABELLED, _HELD_OUT_EVERY = 1000, 5, 50, 5


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """Points in the user's units, each with the number of its class. Every fifth of each class is held out."""

    points: Floats
    classes: Indices
    labels: tuple[str, ...]
    columns: tuple[str, ...]

    @staticmethod
    def of(points: Any, labels: Sequence[object] | None = None, columns: Sequence[str] | None = None) -> "Data":
        """From an array with a row for each point, and perhaps a label for each row."""
        try:
            points = np.array(points, dtype=float)
        except (TypeError, ValueError):
            points = np.array([])
        if points.ndim != 2 or not points.size or not np.isfinite(points).all():
            raise InputError("The points must be a table of finite numbers, with a row for each point.")
        if labels is None and len(points) < _FEWEST_UNLABELLED:
            raise InputError(f"There are only {len(points)} points. Give at least {_FEWEST_UNLABELLED}.")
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

    @cached_property
    def is_held_out(self) -> Any:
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

    @cached_property
    def training(self) -> Any:
        return self.standard[~self.is_held_out].astype(np.float32)

    @cached_property
    def held_out(self) -> Any:
        return self.standard[self.is_held_out].astype(np.float32)

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The corners of the standardised points' bounding box, a tenth wider."""
        margin = np.ptp(self.standard, axis=0) / 20
        return self.standard.min(axis=0) - margin, self.standard.max(axis=0) + margin

    def uniform(self, random: np.random.Generator, *shape: int) -> Any:
        """Standardised points from all over the box."""
        return random.uniform(*self.box, (*shape, len(self.columns))).astype(np.float32)

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(self.points.tobytes() + self.classes.tobytes() + repr(self.labels).encode()).hexdigest()

    def __repr__(self) -> str:
        return f"<{len(self.points):,} points in {len(self.columns)} dimensions, {len(self.labels)} classes>"


def drawn(points: Any, random: np.random.Generator, *shape: int) -> Any:
    """Rows of `points`, at random."""
    return points.take(random.integers(len(points), size=shape), axis=0)


def read_data(path: str | PathLike[str], *, labelled: bool = True) -> Data:
    """From a CSV with numeric columns and one named `label`. Unless `labelled`, that column and the header may be
    missing, and labels are ignored.
    """
    header, rows = _header_and_rows(Path(path), labelled)
    where = next((index for index, name in enumerate(header) if name.lower() == "label"), None)
    # A first column with no name is the row index that data-frame libraries write.
    numeric = [index for index, name in enumerate(header) if index != where and (name or index)]
    points, labels = [], []
    for line, cells in rows:
        if len(cells) > len(header):
            raise InputError(
                f"'{path}', row {line} has {len(cells)} cells, but the header has {len(header)}. Quote any cell with "
                "a comma."
            )
        cells = cells + [""] * (len(header) - len(cells))
        points.append([number_in(cells[index]) for index in numeric])
        bad = [index for index, value in zip(numeric, points[-1]) if value is None or not abs(value) < 1e150]
        if labelled and where is not None:
            labels.append(cells[where])
            bad += [] if cells[where] else [where]
        if bad:
            cell = cells[bad[0]]
            problem = f"'{shorten(cell, 30)}' is not a finite number" if cell else "the cell is empty"
            raise InputError(
                f"'{path}', row {line}, column {bad[0] + 1} ({shorten(header[bad[0]], 30)}): {problem}. Correct it, "
                "or remove the row."
            )
    if not points:
        raise InputError(f"'{path}' has a header but no points. Add a row for each.")
    return Data.of(points, labels if labelled else None, [header[index] for index in numeric])


def _header_and_rows(path: Path, labelled: bool) -> tuple[list[str], list[Row]]:
    rows = read_rows(path)
    if not rows:
        raise InputError(f"'{path}' is empty. It needs a header in row 1, and a row for each point.")
    top = [cells for _, cells in rows[:20]]
    for index, cells in enumerate(top):
        if len(cells) > 1 and "label" in map(str.lower, cells):
            return cells, rows[index + 1 :]
    if labelled:
        raise InputError(
            f"'{path}' has no column named label beside its numbers: row {rows[0][0]} has "
            f"{shorten(', '.join(top[0]))}. Add a header that names one."
        )
    first = next((i for i, cells in enumerate(top) if any(number_in(cell) is not None for cell in cells)), 1)
    width = len(rows[min(first, len(rows) - 1)][1])
    if first and len(top[first - 1]) >= width:
        return top[first - 1], rows[first:]
    names = [cell for cell in rows[first][1] if cell]
    if names in (list(map(str, range(start, start + len(names)))) for start in (0, 1)) and _has_fractions(rows):
        return rows[first][1], rows[first + 1 :]  # Data-frame libraries number the columns that have no names.
    return _column_names(width), rows[first:]


def _has_fractions(rows: list[Row]) -> bool:
    """Whether whole numbers are so rare that a row of them cannot be a point."""
    sample = [cells for _, cells in rows[-50:]][1:]
    return all(any((number_in(cell) or 0) % 1 for cell in cells) for cells in sample)


def _column_names(count: int) -> list[str]:
    return [f"x{index + 1}" for index in range(count)]
