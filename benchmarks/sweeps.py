"""Sweeps against JAX's jit and scan in float64, at its best unroll."""

import os

import jax
import jax.numpy as jnp
import numpy as np
from common import best_time, header, row

import triadyn as td

ALL_CORES = os.sched_getaffinity(0)
os.sched_setaffinity(0, [min(ALL_CORES)])  # Before JAX starts its threads.
jax.config.update("jax_enable_x64", True)
STEPS = 100_000
START = [1, 0.8, 0.6]

GAMES = {
    "trilinear": (
        {"x": "-x*y*z", "y": "x*y*z", "z": "x*y*z"},
        [lambda x, y, z: -y * z, lambda x, y, z: x * z, lambda x, y, z: x * y],
    ),
    "cubic cycle": (
        {"x": "x^4/4 - x^2/2 + x*y", "y": "y^4/4 - y^2/2 + y*z", "z": "z^4/4 - z^2/2 + z*x"},
        [lambda x, y, z: x**3 - x + y, lambda x, y, z: y**3 - y + z, lambda x, y, z: z**3 - z + x],
    ),
    "logistic": (
        {"x": "-softplus(x*(y + z))", "y": "softplus(x*y)", "z": "softplus(x*z)"},
        [
            lambda x, y, z: -(y + z) / (1 + jnp.exp(-x * (y + z))),
            lambda x, y, z: x / (1 + jnp.exp(-x * y)),
            lambda x, y, z: x / (1 + jnp.exp(-x * z)),
        ],
    ),
}
ORDERS = {"simultaneous": [[0, 1, 2]], "alternating": [[0], [1], [2]], "x > y, z": [[0], [1, 2]]}


def jax_seconds(gradients, stages, eta, axis, steps):
    betas = [jnp.asarray(beta.ravel()) for beta in np.meshgrid(axis, axis, axis, indexing="ij")]

    def run(betas, unroll):
        def step(carry, _):
            now, before = list(carry[0]), carry[0]
            for stage in stages:
                found = {i: gradients[i](*now) for i in stage}
                for i in stage:
                    now[i] = now[i] - eta * found[i] + betas[i] * (now[i] - carry[1][i])
            return (tuple(now), before), None

        first = tuple(jnp.full(betas[0].shape, float(value)) for value in START)
        return jax.lax.scan(step, (first, first), length=steps, unroll=unroll)[0][0]

    compiled = jax.jit(run, static_argnums=1)
    return min(best_time(lambda u=unroll: jax.block_until_ready(compiled(betas, u)), 2) for unroll in (1, 2, 4, 8))


def compare(name, game, orders, eta, axis, steps):
    losses, gradients = GAMES[game]
    systems = [td.Dynamics(td.Game(losses), td.HeavyBall(), order) for order in orders]
    values = {"eta": eta, "beta_x": axis, "beta_y": axis, "beta_z": axis}

    def run():
        return [td.sweep(system, values, start=START, steps=steps) for system in systems]

    moving = np.mean([result.outcome.values == td.Outcome.MOVING for result in run()])
    peer = sum(jax_seconds(gradients, ORDERS[order], eta, np.asarray(axis), steps) for order in orders)
    one = best_time(run)
    os.sched_setaffinity(0, sorted(ALL_CORES)[:2])
    two = best_time(run)
    os.sched_setaffinity(0, [min(ALL_CORES)])
    work = len(orders) * len(axis) ** 3 * steps / 1e9
    row(name, f"{moving:.0%}", f"{work / peer:.2f}", f"{work / one:.2f}", f"{peer / one:.1f}×", f"{one / two:.2f}×")


def main():
    header(
        "sweep of 8,000 runs", "still moving", "JAX, 10⁹ steps/s", "triadyn, one core", "ratio", "two cores against one"
    )
    compare("Figure 6, three orders", "trilinear", list(ORDERS), 0.02, td.span(-1, 1, 20), STEPS)
    for order in ORDERS:
        compare(f"trilinear, η = 1e-5, {order}", "trilinear", [order], 1e-5, td.span(-0.6, 0.3, 20), STEPS)
    compare("cubic cycle", "cubic cycle", ["alternating"], 1e-4, td.span(-0.6, 0.3, 20), STEPS // 2)
    compare("logistic", "logistic", ["x > y, z"], 1e-3, td.span(-0.6, 0.3, 20), STEPS // 10)


if __name__ == "__main__":
    main()
