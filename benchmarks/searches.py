"""Closed forms and tuning. The peer for tuning is SciPy's differential evolution on lambdify with eigvals."""

import numpy as np
import sympy as sp
from common import best_time, header, row
from scipy.optimize import differential_evolution

import triadyn as td

BOUNDS = {"eta": (0, 2), "beta_theta": (-1, 1), "beta_phi": (-1, 1)}


def dual(order="alternating"):
    return td.Dynamics(td.games.dual_bilinear(), order=order, assume="eta > 0, -1 < beta < 1")


def peer_tuning():
    matrix = sp.lambdify(sp.symbols(list(BOUNDS)), td.update_matrix(td.Dynamics(td.games.bilinear())))
    return differential_evolution(
        lambda x: np.abs(np.linalg.eigvals(matrix(*x))).max(), list(BOUNDS.values()), tol=1e-8, rng=0
    ).fun


def tuning():
    return td.tune(td.Dynamics(td.games.bilinear()), over=BOUNDS).radius


JOBS = {
    "conditions, equal momentum": lambda: td.conditions(dual(), {"beta": "beta"}).summary,
    "conditions, any triad": lambda: td.conditions(dual()).summary,
    "conditions, simultaneous": lambda: td.conditions(dual("simultaneous")).summary,
    "stable_set": lambda: td.stable_set(dual(), "eta", {"beta_theta": -0.5, "beta": 0.3}).evalf(4),
    "tune, three parameters": lambda: round(tuning(), 6),
    "the same by the peer": lambda: round(peer_tuning(), 6),
}

if __name__ == "__main__":
    header("job", "s", "result")
    for name, job in JOBS.items():
        row(name, f"{best_time(job, 2):.2f}", job())
