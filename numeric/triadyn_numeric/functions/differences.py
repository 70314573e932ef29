"""Second derivatives by differences, for losses whose own are cut by `detach` or `stop_gradient`."""

from dataclasses import dataclass

import numpy as np

from triadyn_core.arrays import Floats
from triadyn_numeric.functions.framework import Columns, Derivatives, Product

DIFFERENCES_PRECISION = 1e-8
_STEPS = (1e-6, 3e-8, 1e-9)
"""Relative to the weights. The next is tried if one crosses a kink."""


@dataclass(frozen=True)
class Differences(Derivatives):
    first: Derivatives

    def value(self, of: str, point: Columns) -> np.ndarray:
        return self.first.value(of, point)

    def gradient(self, of: str, player: str, point: Columns) -> Floats:
        return self.first.gradient(of, player, point)

    def second(self, of: str, player: str, point: Columns) -> Product:
        centre = self.gradient(of, player, point)
        scale = max(1e-2, *(np.abs(column).max() for column in point.values()))

        def product(moves: Columns) -> Floats:
            lengths = np.max([np.abs(move).max(axis=0) for move in moves.values()], axis=0)
            found = np.zeros((len(centre), len(lengths)))
            left = np.flatnonzero(lengths)
            for step in _STEPS:
                if not len(left):
                    break
                widths = step * scale / lengths[left]
                ahead, behind = (
                    self.gradient(
                        of, player, {**point, **{p: point[p] + s * widths * moves[p][:, left] for p in moves}}
                    )
                    for s in (1, -1)
                )
                found[:, left] = (ahead - behind) / (2 * widths)
                bend, slope = (np.abs(gap).max(axis=0) for gap in (ahead + behind - 2 * centre, ahead - behind))
                left = left[bend > 1e-3 * slope + 1e-14 * np.abs(centre).max()]
            return found

        return product


def are_cut(derivatives: Derivatives, point: Columns) -> bool:
    """Whether some gradient changes in a way that its automatic derivative misses, at each of a few points nearby."""
    random = np.random.default_rng(0)

    def differs(player: str) -> bool:
        there = {p: x + 1e-2 * (np.abs(x).max() or 1) * random.normal(size=x.shape) for p, x in point.items()}
        moves = {p: random.normal(size=x.shape) for p, x in point.items()}
        automatic, measured = (
            own.second(player, player, there)(moves) for own in (derivatives, Differences(derivatives))
        )
        noise = 1e-8 * np.abs(derivatives.gradient(player, player, there)).max()
        return bool(np.abs(automatic - measured).max() > 1e-6 * np.abs(measured).max() + noise)

    with np.errstate(all="ignore"):
        return any(all(differs(player) for _ in range(3)) for player in point)
