"""The CUDA engine: sweeps against JAX on the same card, and maps against two of the host's cores."""

import os
import time

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # JAX would take most of the card's memory.

import cupy
import jax
import numpy as np
import peers
from common import best_time, header, on_cores, row
from games import LOGISTIC, TRILINEAR, WAVY, dense, ring
from maps import CYCLE, DUAL, FIVE, momenta, one_momentum, step_and_momentum

import triadyn as td

START = [1, 0.8, 0.6]
PEER_STEPS = 2048
UNROLLS = (4, 16, 64)


def sweep_row(name, losses, eta, steps, axis, **extras):
    """JAX is timed on fewer steps, with its inputs on the card already, and without the extras."""
    system = td.Dynamics(td.Game(losses), td.HeavyBall(), "alternating")
    values = {"eta": eta, "beta_x": axis, "beta_y": axis, "beta_z": axis}
    compiled = [peers.jax_runs(losses, None, values, START, PEER_STEPS, unroll) for unroll in UNROLLS]
    _, *cells = map(jax.numpy.asarray, peers.axes(values))
    peer = min(best_time(lambda: run(eta, *cells), 2) for run in compiled) * steps / PEER_STEPS  # noqa: B023
    ours = best_time(lambda: td.sweep(system, values, start=START, steps=steps, engine="cuda", **extras), 2)
    work = len(cells[0]) * steps / 1e9
    row(name, f"{len(cells[0]):,}", f"{steps:,}", f"{work / peer:.0f}", f"{work / ours:.0f}", f"{peer / ours:.1f}×")


def map_row(name, system, values):
    began = time.perf_counter()
    found = td.radius_map(system, values, engine="cuda")
    first = time.perf_counter() - began
    ours = best_time(lambda: td.radius_map(system, values, engine="cuda"), 3)
    with on_cores(2):
        assert np.array_equal(found.verdict, td.radius_map(system, values).verdict)
        host = best_time(lambda: td.radius_map(system, values), 1, warm_up=False)
    size = found.verdict.size / 1e6
    row(name, f"{size / host:.3g}", f"{size / ours:.3g}", f"{host / ours:.1f}×", f"{first:.1f}")


def sweeps():
    header("sweep", "runs", "steps", "JAX, 10⁹ steps/s", "triadyn", "ratio")
    sweep_row("trilinear, η = 1e-5", TRILINEAR, 1e-5, 10**6, "-0.6:0.3:100")
    sweep_row("the same, shorter", TRILINEAR, 1e-5, 10**5, "-0.6:0.3:100")
    sweep_row("the same, with tail=50", TRILINEAR, 1e-5, 10**5, "-0.6:0.3:100", tail=50)
    sweep_row("Figure 6", TRILINEAR, 0.02, 10**5, "-1:1:20")
    sweep_row("logistic", LOGISTIC, 1e-3, 10**5, "-0.6:0.3:100")
    sweep_row("sin, tanh and roots", WAVY, 1e-4, 10**4, "-0.6:0.3:100")


def maps():
    header("map", "two cores, 10⁶ cells/s", "GPU", "ratio", "first call, s")
    square = {"a": momenta(4096), "b": momenta(4096)}
    map_row("dual bilinear, 4096²", DUAL, {"eta": 0.02, **square, "c": 0})
    map_row("general-sum cycle, 400³", CYCLE, {"eta": 0.1, **dict.fromkeys("abc", momenta(400))})
    map_row("five players, 4096²", FIVE, {"eta": 0.1, **square, "c": 0.1, "d": -0.3, "e": 0.5})
    for name, losses in (("a ring of 6", ring(6)), ("dense, degree 16", dense(8))):
        map_row(f"{name}, 2048²", one_momentum(losses), step_and_momentum(2048))


if __name__ == "__main__":
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), "with", len(os.sched_getaffinity(0)), "host cores")
    sweeps()
    maps()
