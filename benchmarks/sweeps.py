"""Sweeps against JAX's jit and scan in float64, at its best unroll, and against a blocked Numba loop."""

import os

import numpy as np
import peers
from common import best_time, header, row
from games import LOGISTIC, TRILINEAR, WAVY

import triadyn as td

ALL_CORES = os.sched_getaffinity(0)
os.sched_setaffinity(0, [min(ALL_CORES)])  # Before JAX starts its threads.
START = [1, 0.8, 0.6]
ORDERS = {"simultaneous": [["x", "y", "z"]], "alternating": None, "x > y, z": [["x"], ["y", "z"]]}


def cycle(degree):
    return {p: f"{p}^{degree}/{degree} - {p}^2/2 + {p}*{q}" for p, q in zip("xyz", "yzx")}


def compare(name, losses, orders, eta, steps, axis="-0.6:0.3:20"):
    systems = [td.Dynamics(td.Game(losses), td.HeavyBall(), order) for order in orders]
    values = {"eta": eta, "beta_x": axis, "beta_y": axis, "beta_z": axis}
    _, *momenta = peers.axes(values)

    def run():
        return [td.sweep(system, values, start=START, steps=steps) for system in systems]

    def jax_seconds(order, unroll):
        compiled = peers.jax_runs(losses, ORDERS[order], values, START, steps, unroll)
        return best_time(lambda: compiled(eta, *momenta), 2)

    def numba_seconds(order, block):
        compiled = peers.numba_runs(losses, ORDERS[order], values, START, steps, block)
        return best_time(lambda: compiled(eta, *momenta), 1)

    loop = sum(min(numba_seconds(order, block) for block in (32, 160)) for order in orders)
    moving = np.mean([result.outcome.values == td.Outcome.MOVING for result in run()])
    peer = sum(min(jax_seconds(order, unroll) for unroll in (1, 2, 4, 8)) for order in orders)
    one = best_time(run)
    os.sched_setaffinity(0, sorted(ALL_CORES)[:2])
    two = best_time(run)
    os.sched_setaffinity(0, [min(ALL_CORES)])
    work = len(orders) * len(momenta[0]) * steps / 1e9
    row(name, f"{moving:.0%}", f"{work / one:.2f}", f"{peer / one:.1f}×", f"{loop / one:.1f}×", f"{one / two:.2f}×")


def main():
    header("sweep of 8,000 runs", "still moving", "10⁹ steps/s", "JAX", "Numba", "two cores against one")
    compare("Figure 6, three orders", TRILINEAR, list(ORDERS), 0.02, 100_000, "-1:1:20")
    for order in ORDERS:
        compare(f"trilinear, η = 1e-5, {order}", TRILINEAR, [order], 1e-5, 100_000)
    for degree in (2, 4, 20):
        compare(f"cycle of degree {degree}", cycle(degree), ["alternating"], 1e-5, 50_000)
    compare("logistic", LOGISTIC, ["x > y, z"], 1e-3, 10_000)
    compare("sin, tanh and roots", WAVY, ["alternating"], 1e-4, 2000)


if __name__ == "__main__":
    main()
