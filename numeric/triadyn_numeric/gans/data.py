"""Labelled points to learn from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from triadyn_symbolic.errors import InputError, LimitError, shorten, unknown

from triadyn_numeric.grid import Indices
from triadyn_numeric.lanes.base import Floats
from triadyn_numeric.tables import number_in, read_rows

_MOST_CLASSES, _FEWEST_POINTS, _HELD_OUT_EVERY = 1000, 5, 5


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """Points in the user's units, each with the number of its class. Every fifth of each class is held out."""

    points: Floats
    classes: Indices
    labels: tuple[str, ...]
    columns: tuple[str, ...]

    @staticmethod
    def of(points: Any, labels: Sequence[object], columns: Sequence[str] | None = None) -> "Data":
        """From an array with a row for each point, and a label for each row."""
        points = np.array(points, dtype=float)
        if points.ndim != 2 or len(points) != len(labels) or not points.size or not np.isfinite(points).all():
            raise InputError("The points must be a table of finite numbers, with one label for each row.")
        names, classes, counts = np.unique([str(label) for label in labels], return_inverse=True, return_counts=True)
        if len(names) > _MOST_CLASSES:
            raise LimitError(
                f"There are {len(names):,} labels; the limit is {_MOST_CLASSES:,}. Is that column a class?"
            )
        if counts.min() < _FEWEST_POINTS:
            raise InputError(
                f"Only {counts.min()} of the points have the label '{shorten(names[counts.argmin()], 40)}', and a "
                "class "
                f"needs {_FEWEST_POINTS}. Check its spelling, or remove it."
            )
        if not np.ptp(points, axis=0).any():
            raise InputError("All the points are the same, so there is nothing to learn. Check the columns.")
        default = [f"x{index + 1}" for index in range(points.shape[1])]
        return Data(points, classes, tuple(names.tolist()), tuple(columns or default))

    @cached_property
    def is_held_out(self) -> Any:
        held_out = np.zeros(len(self.points), bool)
        for number in range(len(self.labels)):
            members = np.random.default_rng(number).permutation(np.flatnonzero(self.classes == number))
            held_out[members[::_HELD_OUT_EVERY]] = True
        return held_out

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(self.points.mean(axis=0))

    @cached_property
    def scale(self) -> Floats:
        """Zero for a constant column, which then comes back exactly."""
        return np.where(np.ptp(self.points, axis=0) > 0, self.points.std(axis=0), 0.0)

    @cached_property
    def standard(self) -> Floats:
        return standardised(self.points, self.centre, self.scale)

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(self.points.tobytes() + self.classes.tobytes() + repr(self.labels).encode()).hexdigest()

    def __repr__(self) -> str:
        return f"<{len(self.points):,} points in {len(self.columns)} dimensions, {len(self.labels)} classes>"


def standardised(points: Floats, centre: Floats, scale: Floats) -> Floats:
    return np.asarray((points - centre) / np.where(scale > 0, scale, np.inf))


def task(name: str) -> Data:
    """`six`: Gaussians with σ = 0.2 on a ring of radius 2, a class each."""
    if name != "six":
        raise unknown("task", name, ["six"])
    classes = np.arange(60_000) % 6
    centres = 2 * np.stack([np.cos(classes * np.pi / 3), np.sin(classes * np.pi / 3)], axis=1)
    return Data.of(centres + 0.2 * np.random.default_rng(0).normal(size=centres.shape), classes.tolist(), ["x", "y"])


def read_data(path: str | PathLike[str]) -> Data:
    """From a CSV with a header, numeric columns, and a column named `label`."""
    rows = read_rows(Path(path))
    if not rows:
        raise InputError(
            f"'{path}' is empty. It needs a header in row 1, with a column named label, and a row for each point."
        )
    headers = [
        index for index, (_, cells) in enumerate(rows[:20]) if len(cells) > 1 and "label" in map(str.lower, cells)
    ]
    if not headers:
        raise InputError(
            f"'{path}' has no column named label beside its numbers: row {rows[0][0]} has "
            f"{shorten(', '.join(rows[0][1]))}. Add a header that names one."
        )
    (_, header), *rows = rows[headers[0] :]
    where = [name.lower() for name in header].index("label")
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
        if bad or not cells[where]:
            column = bad[0] if bad else where
            problem = f"'{shorten(cells[column], 30)}' is not a finite number" if cells[column] else "the cell is empty"
            raise InputError(
                f"'{path}', row {line}, column {column + 1} ({shorten(header[column], 30)}): {problem}. Correct it, "
                "or remove the row."
            )
        labels.append(cells[where])
    if not points:
        raise InputError(f"'{path}' has a header but no points. Add a row for each.")
    return Data.of(points, labels, [header[index] for index in numeric])
