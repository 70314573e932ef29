"""Proves, for whole tiles of parameter space at once, that equations have no solution there or at most one."""

from enum import IntEnum
from math import prod

import numpy as np

from triadyn_core.arrays import Floats, Indices
from triadyn_symbolic.solving.equations import SquareSystem
from triadyn_symbolic.solving.intervals import Interval, outward
from triadyn_symbolic.solving.isolation import MOST_UNKNOWNS, Boxes, BoxSearch

_MOST_TILES = 4096
_CELLS_PER_TILE = 4000
_FIRST_ROUNDS = 14
_LATER_ROUNDS = 3
_BOXES_PER_TILE = 24


class Tile(IntEnum):
    OPEN = 0
    EMPTY = 1
    SINGLE = 2
    """At most one solution meets the conditions."""


def tiles_for(cells: int) -> int:
    return min(_MOST_TILES, max(4, cells // _CELLS_PER_TILE))


class Survey:
    """A lattice of tiles over the `axes`, which hold the values of each of the equations' parameters.

    Tiles are halved until they are decided or small. What is proved of a tile holds for every value in it, so a cell's
    equilibrium cannot depend on how the tiles fall.
    """

    def __init__(self, equations: SquareSystem, axes: list[Floats], tiles: int) -> None:
        """It may use so many `tiles`. With 0 it takes only a glance."""
        self.equations = equations
        size = len(equations.unknowns)
        counts = [1] * len(axes)
        self.edges = [np.array([axis.min(), axis.max()]) for axis in axes]
        self.status = np.zeros(1, np.int8)
        self.hulls = Boxes.everywhere(size, 1)
        boxes = Boxes.everywhere(size, 1)
        rounds = _FIRST_ROUNDS if tiles else _LATER_ROUNDS
        with np.errstate(all="ignore"):
            while size <= MOST_UNKNOWNS:
                boxes = self._decided(boxes, rounds)
                rounds = _LATER_ROUNDS
                longer = [min(2 * count, 1 << (len(axis).bit_length() - 1)) for count, axis in zip(counts, axes)]
                if not len(boxes.owners) or longer == counts or prod(longer) > tiles:
                    break
                boxes = self._halved(boxes, counts, longer)
                counts = longer
                self.edges = [np.quantile(axis, np.linspace(0, 1, count + 1)) for axis, count in zip(axes, counts)]

    @property
    def is_single_throughout(self) -> bool:
        return bool((self.status != Tile.OPEN).all())

    @property
    def is_empty_throughout(self) -> bool:
        return bool((self.status == Tile.EMPTY).all())

    def _decided(self, boxes: Boxes, rounds: int) -> Boxes:
        """Notes what can be proved of the present tiles, and gives the boxes of those that stay open."""
        ends = (
            np.meshgrid(*(edges[part] for edges in self.edges), indexing="ij") for part in (slice(-1), slice(1, None))
        )
        search = BoxSearch(
            self.equations, outward(*(np.array(end).reshape(len(self.edges), len(self.status)) for end in ends))
        )
        for done in range(rounds + 1):
            hulls = boxes.hulls()
            self.status[np.setdiff1d(np.flatnonzero(self.status == Tile.OPEN), hulls.owners)] = Tile.EMPTY
            self.hulls.low[:, hulls.owners] = hulls.low
            self.hulls.high[:, hulls.owners] = hulls.high
            is_single = search.is_injective(hulls)
            self.status[hulls.owners[is_single]] = np.where(search.has_known(hulls), Tile.EMPTY, Tile.SINGLE)[is_single]
            boxes = boxes.where(self.status[boxes.owners] == Tile.OPEN)
            if done == rounds or not len(boxes.owners):
                break
            is_crowded = (np.bincount(boxes.owners) > _BOXES_PER_TILE ** min(2, len(boxes.low)) / len(boxes.low) ** 2)[
                boxes.owners
            ]
            isolated, left, _ = search.narrowed(boxes.where(is_crowded).joined(boxes.where(~is_crowded).halves()))
            boxes = isolated.joined(left)
        return boxes

    def _halved(self, boxes: Boxes, counts: list[int], longer: list[int]) -> Boxes:
        """Each new tile takes over from the one that it lies in."""
        parents = np.arange(prod(counts)).reshape(counts)
        for axis, (count, more) in enumerate(zip(counts, longer)):
            parents = parents.repeat(more // count, axis)
        parents = parents.ravel()
        self.status = self.status[parents]
        self.hulls = self.hulls.where(parents)
        children = np.argsort(parents, kind="stable").reshape(prod(counts), -1)
        copies = boxes.where(np.arange(len(boxes.owners)).repeat(children.shape[1]))
        return copies._replace(owners=children[boxes.owners].ravel())

    def tiles_of(self, values: Floats) -> Indices:
        """`values` has a row for each parameter, and lies within the axes."""
        tiles = np.zeros(values.shape[1], np.int64)
        for edges, row in zip(self.edges, values):
            tiles = tiles * (len(edges) - 1) + (np.searchsorted(edges[1:-1], row) if len(edges) > 2 else 0)
        return tiles

    def starts(self, tiles: Indices) -> Floats:
        """A point in each tile's hull, from which Newton's method has a good chance."""
        low = self.hulls.low[:, tiles]
        high = self.hulls.high[:, tiles]
        with np.errstate(all="ignore"):
            usual = np.clip(0.37, low + np.minimum(0.1 * np.abs(low), 1), high - np.minimum(0.1 * np.abs(high), 1))
            return np.where(
                high - low < 10, (low + high) / 2, np.where(np.isfinite(usual), usual, np.clip(0.37, low, high))
            )

    def typical_start(self) -> Floats:
        """That of a middling tile, among those that may have a solution."""
        tiles = np.flatnonzero(self.status == Tile.SINGLE)
        return self.starts(tiles[[len(tiles) // 2]] if len(tiles) else np.zeros(1, np.int64))

    def search(self, values: Floats) -> BoxSearch:
        return BoxSearch(self.equations, Interval(*outward(values, values)))
