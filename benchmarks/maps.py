"""Radius maps against lambdify with batched eigvals."""

import os
import tempfile
import time

import numpy as np
import peers
import sympy as sp
from common import best_time, header, on_cores, row
from games import dense, ring

import triadyn as td

PEER_CELLS = 20_000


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


def step_and_momentum(count):
    return {"eta": td.span(0.001, 0.1, count), "b": td.span(-0.9, 0.9, count)}


def one_momentum(losses):
    return td.Dynamics(td.Game(losses), td.HeavyBall(beta="b"))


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
            step_and_momentum(300),
        )
        for name, degree, method in (
            ("Nesterov", 6, td.Nesterov(beta="b")),
            ("extragradient", 6, td.Extragradient(td.HeavyBall(beta="b"))),
        )
    },
    **{
        f"dense, one momentum, degree {2 * players}, 200²": (
            one_momentum(dense(players)),
            step_and_momentum(200),
        )
        for players in (1, 2, 6, 8, 10, 12)
    },
    **{
        f"a delay of {delay}, {side}²": (
            td.Recurrence(f"x[t+1] = x[t] - eta*x[t-{delay}] + b*(x[t] - x[t-1])"),
            step_and_momentum(side),
        )
        for delay, side in ((5, 300), (30, 50))
    },
    **{
        f"a ring of {players}, {side}²": (
            one_momentum(ring(players)),
            step_and_momentum(side),
        )
        for players, side in ((6, 200), (12, 100), (12, 30), (20, 50))
    },
    "Kopel's duopoly, 1000²": (
        td.Recurrence(
            ["x[t+1] = (1 - r)*x[t] + r*m*y[t]*(1 - y[t])", "y[t+1] = (1 - r)*y[t] + r*m*x[t]*(1 - x[t])"],
            assume="x > y",
        ),
        {"m": td.span(3.01, 4, 1000), "r": td.span(0.01, 1, 1000)},
    ),
    "Lookahead, 500²": (
        td.Dynamics(td.games.dual_bilinear(), td.LookaheadMinmax(td.GradientDescent(), alpha="a")),
        {"eta": td.span(0.01, 1, 500), "a": td.span(0.01, 1, 500)},
    ),
    "complex momentum, 300²": (
        td.Dynamics(td.games.bilinear(), td.ComplexMomentum(real="r*cos(p)", imaginary="r*sin(p)"), "simultaneous"),
        {"eta": 0.1, "r": td.span(0.01, 1, 300), "p": td.span(0.01, 3.1, 300)},
    ),
    "one player, 101², 300 marginal cells": (
        heavy_ball({"x": "x^2/2"}, "x"),
        {"eta": td.span(0, 4, 101), "a": momenta(101)},
    ),
    "dual bilinear, 101², η = 1e-20": (DUAL, {"eta": 1e-20, "a": momenta(101), "b": momenta(101), "c": 0}),
}


def main():
    os.environ["TRIADYN_CACHE"] = tempfile.mkdtemp()
    td.radius_map(td.Recurrence("x[t+1] = a*x[t]"), {"a": momenta(10**4)})  # No row pays for the imports.
    header("map", "10⁶ cells/s", "ratio", "two cores against one", "first call, s")
    for name, (system, values) in CASES.items():
        began = time.perf_counter()
        cells = td.radius_map(system, values).radius.size
        first = time.perf_counter() - began
        with on_cores(1):
            peer = peer_seconds_per_cell(system, values)
            one = best_time(lambda: td.radius_map(system, values), 3)  # noqa: B023
        with on_cores(2):
            two = best_time(lambda: td.radius_map(system, values), 3)  # noqa: B023
        row(name, f"{cells / one / 1e6:.3g}", f"{peer * cells / one:.3g}×", f"{one / two:.2f}×", f"{first:.1f}")


if __name__ == "__main__":
    main()
