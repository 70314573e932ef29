"""The built-in data: mixtures of Gaussians in the plane, with a label for each mode, and shapes that are none."""

from collections.abc import Callable
from functools import partial
from math import isqrt

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_core.errors import unknown
from triadyn_numeric.gans.data import Data

_Modes = tuple[Floats, Floats]
"""The centres, and for each the matrix that shapes standard noise."""
_POINTS = 60_000
_LEAST_APART = 0.8


def _round(centres: Floats, sigma: float) -> _Modes:
    return centres, np.tile(sigma * np.eye(2), (len(centres), 1, 1))


def _ring(count: int, sigma: float = 0.1) -> _Modes:
    angles = np.arange(count) * 2 * np.pi / count
    return _round(2 * np.column_stack([np.cos(angles), np.sin(angles)]), sigma)


def _grid(count: int) -> _Modes:
    places = 2.0 * np.arange(isqrt(count)) - (isqrt(count) - 1)
    return _round(np.array([(x, y) for x in places for y in places]), 0.1)


def _scattered(count: int) -> _Modes:
    random = np.random.default_rng(count)
    centres = list[Floats]()
    while len(centres) < count:
        centre = random.uniform(-2.5, 2.5, 2)
        if all(np.linalg.norm(centre - other) >= _LEAST_APART for other in centres):
            centres.append(centre)
    turns = np.linalg.qr(random.normal(size=(count, 2, 2))).Q
    return np.array(centres), turns * random.uniform(0.05, 0.18, (count, 1, 2))


def _mixture(modes: Callable[[], _Modes], random: np.random.Generator) -> Data:
    centres, shapes = modes()
    own = np.arange(_POINTS) % len(centres)
    noise = random.normal(size=(_POINTS, 2))
    return Data.of(centres[own] + np.einsum("nij,nj->ni", shapes[own], noise), own.tolist(), ["x", "y"])


def _blurred(curve: np.ndarray, sigma: float, random: np.random.Generator) -> Data:
    return Data.of(np.column_stack([curve.real, curve.imag]) + random.normal(0, sigma, (_POINTS, 2)), None, ["x", "y"])


def _moons(random: np.random.Generator) -> Data:
    arc = np.exp(1j * np.pi * random.random(_POINTS))
    return _blurred(np.where(np.arange(_POINTS) % 2, arc, 1 + 0.5j - arc), 0.05, random)


def _spiral(random: np.random.Generator) -> Data:
    turns = 3 * np.sqrt(random.random(_POINTS))
    return _blurred(turns * np.exp(2j * np.pi * turns), 0.05, random)


def _checkerboard(random: np.random.Generator) -> Data:
    rows = random.integers(4, size=_POINTS)
    corners = np.column_stack([2 * random.integers(2, size=_POINTS) + rows % 2, rows]) - 2
    return Data.of(corners + random.random((_POINTS, 2)), None, ["x", "y"])


_LAYOUTS = {"grid": _grid, "annulus": _ring, "random": _scattered}
PAPER_TASKS = {
    f"{name}{count}": partial(_mixture, partial(modes, count)) for count in (9, 16) for name, modes in _LAYOUTS.items()
}
TASKS: dict[str, Callable[[np.random.Generator], Data]] = {
    "six": partial(_mixture, partial(_ring, 6, 0.2)),
    **PAPER_TASKS,
    "moons": _moons,
    "spiral": _spiral,
    "checkerboard": _checkerboard,
}


def task(name: str) -> Data:
    """Built-in points in the plane, which are the same on every call.

    Args:
        name: `six`; `grid`, `annulus` or `random` followed by 9 or 16; `moons`, `spiral` or `checkerboard`.

    Returns:
        The data. Mixtures of Gaussians are labelled by mode.

    >>> len(td.gans.task("grid9").labels)
    9
    """
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return TASKS[name](np.random.default_rng(0))


def as_data(data: Data | str | Floats) -> Data:
    return data if isinstance(data, Data) else task(data) if isinstance(data, str) else Data.of(data)
