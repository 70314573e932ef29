"""The characteristic polynomial from the losses, against Matrix.charpoly on the finished matrix."""

import numpy as np
import sympy as sp
from common import best_time, header, row
from sympy.core.cache import clear_cache

import triadyn as td


def losses(players):
    couplings, names = np.random.default_rng(players).integers(1, 6, (players, players)), sp.symbols(f"p:{players}")
    signs = np.where(np.tri(players) > 0, 1, -1)
    return {p: p * sum(int(k) * q for k, q in zip(couplings[i] * signs[i], names)) for i, p in enumerate(names)}


def seconds(function, repeats):
    return best_time(lambda: (clear_cache(), function()), repeats)


def compare(players, order):
    typed = losses(players)
    ours = seconds(lambda: td.characteristic_polynomial(td.Dynamics(td.Game(typed), order=order)), 5)
    if players > 5:
        return row(players, order, "not run", f"{ours:.3f}", "")
    matrix = td.update_matrix(td.Dynamics(td.Game(typed), order=order))
    peer = seconds(matrix.charpoly, 2)
    return row(players, order, f"{peer:.3f}", f"{ours:.3f}", f"{peer / ours:.1f}×")


if __name__ == "__main__":
    header("players", "order", "Matrix.charpoly, s", "triadyn, s", "ratio")
    for players in (3, 5, 8):
        for order in ("alternating", "simultaneous"):
            compare(players, order)
