"""Radius maps against lambdify with batched eigvals."""

import numpy as np
import peers
import sympy as sp
from common import best_time, header, on_cores, row
from games import dense

import triadyn as td

PEER_CELLS = 50_000


def peer_seconds_per_cell(system, values):
    """Timed on evenly spread cells of the same grid."""
    radii = peers.radius_function(td.update_matrix(system), values)
    axes = [np.atleast_1d(np.asarray(value, dtype=float)) for value in values.values()]
    shape = [len(axis) for axis in axes]
    cells = np.linspace(0, np.prod(shape) - 1, min(PEER_CELLS, np.prod(shape))).astype(int)
    points = [axis[index] for axis, index in zip(axes, np.unravel_index(cells, shape))]
    return best_time(lambda: radii(*points), 2) / len(cells)


def momenta(count):
    return td.span(-1, 1, count)


def heavy_ball(losses, order):
    return td.Dynamics(td.Game(losses), td.HeavyBall(beta=list("abcdefgh"[: len(losses)])), order)


DUAL = heavy_ball({"x": "-x*(y + z)", "y": "x*y", "z": "x*z"}, "alternating")
CYCLE = heavy_ball({"x": "x^2/4 + x*y - 2*x*z", "y": "y^2/3 - x*y + y*z", "z": "z^2/5 + 3*x*z - y*z/2"}, "x > y, z")
COURNOT = heavy_ball({q: f"-{q}*(9 - x - y - z - {cost})" for cost, q in enumerate("xyz")}, "simultaneous")
CURVED = heavy_ball(
    {"x": "softplus(k*x*y) + cosh(x) + x*z", "y": "-x*y + y*z/3", "z": "sqrt(k)*z^2 - x*z"}, "alternating"
)
CURVED = CURVED.at({})
BILINEAR = heavy_ball({"x": "-s*x*y", "y": "s*x*y"}, "alternating")
FIVE = heavy_ball(
    {p: f"{p}^2/4 + {p}*({'uvwxy'[i - 1]} - {'uvwxy'[i - 2]}/{i + 1})" for i, p in enumerate("uvwxy")}, "alternating"
)

CASES = {
    "dual bilinear, 1000²": (DUAL, {"eta": 0.02, "a": momenta(1000), "b": momenta(1000), "c": 0}),
    "dual bilinear, 3000²": (DUAL, {"eta": 0.02, "a": momenta(3000), "b": momenta(3000), "c": 0}),
    "dual bilinear, 101³": (DUAL, {"eta": 0.02, "a": momenta(101), "b": momenta(101), "c": momenta(101)}),
    "dual bilinear, 100³, η = 1e-8": (DUAL, {"eta": 1e-8, "a": momenta(100), "b": momenta(100), "c": momenta(100)}),
    "general-sum cycle, 100³": (CYCLE, {"eta": 0.1, "a": momenta(100), "b": momenta(100), "c": momenta(100)}),
    "Cournot, 1001², η from 0": (COURNOT, {"eta": td.span(0, 1, 1001), "a": momenta(1001), "b": 0.3, "c": -0.2}),
    "non-polynomial, 1000²": (
        CURVED,
        {"eta": 0.3, "k": td.span(0.1, 4, 1000), "a": momenta(1000), "b": -0.4, "c": 0.1},
    ),
    "five players, 1000²": (FIVE, {"eta": 0.1, "a": momenta(1000), "b": momenta(1000), "c": 0.1, "d": -0.3, "e": 0.5}),
    "dual bilinear, 101²": (DUAL, {"eta": 0.02, "a": momenta(101), "b": momenta(101), "c": 0}),
    "dual bilinear, 101², η = 1e-8": (DUAL, {"eta": 1e-8, "a": momenta(101), "b": momenta(101), "c": 0}),
    "bilinear, 101², η from 0": (BILINEAR, {"eta": td.span(0, 2, 101), "a": momenta(101), "b": 0, "s": 1}),
    "bilinear, 100², all marginal": (
        BILINEAR,
        {"eta": td.span(0.01, 1, 100), "s": td.span(0.1, 1.9, 100), "a": 0, "b": 0},
    ),
    "Cournot, 101², η from 0": (COURNOT, {"eta": td.span(0, 1, 101), "a": momenta(101), "b": 0.3, "c": -0.2}),
    "algebraic values, 300²": (
        CYCLE,
        {"eta": sp.sqrt(2) / 10, "a": momenta(300), "b": momenta(300), "c": sp.cbrt(2) - 1},
    ),
    **{
        f"{name}, degree {degree}, 300²": (
            td.Dynamics(td.Game(dense(3)), method),
            {"eta": td.span(0.001, 0.1, 300), "b": td.span(-0.9, 0.9, 300)},
        )
        for name, degree, method in (
            ("Nesterov", 6, td.Nesterov(beta="b")),
            ("extragradient", 6, td.Extragradient(td.HeavyBall(beta="b"))),
        )
    },
    **{
        f"dense, one momentum, degree {2 * players}, 200²": (
            td.Dynamics(td.Game(dense(players)), td.HeavyBall(beta="b")),
            {"eta": td.span(0.001, 0.1, 200), "b": td.span(-0.9, 0.9, 200)},
        )
        for players in (1, 2, 4, 6, 8, 10, 12)
    },
    "one player, 101², 300 marginal cells": (
        heavy_ball({"x": "x^2/2"}, "x"),
        {"eta": td.span(0, 4, 101), "a": momenta(101)},
    ),
    "dual bilinear, 101², η = 1e-20": (DUAL, {"eta": 1e-20, "a": momenta(101), "b": momenta(101), "c": 0}),
}


def main():
    header("map", "peer, 10⁶ cells/s", "triadyn, one core", "ratio", "two cores against one")
    for name, (system, values) in CASES.items():
        cells = td.radius_map(system, values).radius.size
        with on_cores(1):
            peer = peer_seconds_per_cell(system, values)
            one = best_time(lambda: td.radius_map(system, values), 3)  # noqa: B023
        with on_cores(2):
            two = best_time(lambda: td.radius_map(system, values), 3)  # noqa: B023
        row(name, f"{1e-6 / peer:.2g}", f"{cells / one / 1e6:.3g}", f"{peer * cells / one:.3g}×", f"{one / two:.2f}×")


if __name__ == "__main__":
    main()
