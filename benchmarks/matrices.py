"""Maps of matrix games, against eigvals of the full matrix in each cell, which is timed on three cells."""

import numpy as np
from common import best_time, header, row

import triadyn as td

GRID = {"eta": 0.1, "beta_theta": td.span(-1, 1, 100), "beta_phi": td.span(-1, 1, 100)}


def compare(shape):
    A = np.random.default_rng(0).normal(size=shape) / np.sqrt(sum(shape))
    ours = best_time(lambda: td.radius_map(td.Dynamics(td.games.bilinear(A)), GRID), 3)
    dynamics = td.Dynamics(td.games.bilinear(A))
    matrices = [td.update_matrix(dynamics, {"eta": 0.1, "beta_theta": a, "beta_phi": 0.1}) for a in (-0.7, -0.2, 0.4)]
    peer = best_time(lambda: [np.linalg.eigvals(matrix) for matrix in matrices], 1) / 3 * 100**2
    row(f"{shape[0]}×{shape[1]}", f"{peer:,.0f}", f"{ours:.2f}", f"{peer / ours:,.0f}×")


if __name__ == "__main__":
    header("bilinear game, 100×100 map", "peer, s", "triadyn, s", "ratio")
    for shape in ((20, 30), (200, 300), (1000, 1000)):
        compare(shape)
