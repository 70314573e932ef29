"""Mean-square maps against Kronecker products, and noisy sweeps against JAX, each on one core."""

import os

import numpy as np
import sympy as sp
from common import best_time, header, row

import triadyn as td

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Before JAX starts its threads.
ETA, BETA, K = sp.symbols("eta beta k")
GAME = td.Game({"x": "x^2/20 + k*x*y", "y": "y^2/20 - k*x*y"})
SAMPLES = [sp.Rational(1, 2), sp.Rational(3, 2)]
RUNS = {"eta": td.span(0.001, 0.1, 50), "beta": td.span(-0.6, 0, 40)}
STEPS = 5000
REPEATS = 8


def move(player):
    matrix = sp.eye(4)
    matrix[player, :2] = -ETA * sp.Matrix([[sp.Rational(1, 10), K], [-K, sp.Rational(1, 10)]])[player, :]
    matrix[player, player] += 1 + BETA
    matrix[player, player + 2] = -BETA
    matrix[player + 2, player], matrix[player + 2, player + 2] = 1, 0
    return matrix


def maps():
    header("mean-square map of 1000², two players with momentum", "peer, s", "triadyn, s", "ratio")
    for order, rounds in (("alternating", [move(1) * move(0)]), ("shuffled", [move(1) * move(0), move(0) * move(1)])):
        matrices = [matrix.subs(K, k) for matrix in rounds for k in SAMPLES]
        operator = sum((sp.kronecker_product(m, m) for m in matrices), sp.zeros(16)) / len(matrices)
        function = sp.lambdify([ETA, BETA], list(operator), cse=True)
        cells = np.random.default_rng(0).uniform([[0], [-1]], 1, (2, 20_000))

        def peer(function=function, cells=cells):
            stacked = np.stack(np.broadcast_arrays(*function(*cells)), axis=1).reshape(-1, 16, 16)
            return np.abs(np.linalg.eigvals(stacked)).max(axis=1)

        system = td.Dynamics(GAME, td.HeavyBall(), order, noise={"k": SAMPLES})
        values = {"eta": td.span(0, 1, 1000), "beta": td.span(-1, 1, 1000)}
        theirs = best_time(peer, 2) * 50
        ours = best_time(lambda system=system, values=values: td.radius_map(system, values), 3)
        row(order, f"{theirs:.1f}", f"{ours:.2f}", f"{theirs / ours:.0f}×")


def jax_seconds(law, is_shared, has_rate):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    eta, beta = (mesh.reshape(-1, 1) for mesh in np.meshgrid(*map(np.asarray, RUNS.values())))
    shape = (1 if is_shared else len(eta), REPEATS)

    def play(state, k):
        x, y, old_x, old_y = state
        new_x = x - eta * (x / 10 + k * y) + beta * (x - old_x)
        return new_x, y - eta * (y / 10 - k * new_x) + beta * (y - old_y), x, y

    def step(carry, key):
        state, tangent, growth = carry
        k = 1 + 0.5 * (jax.random.normal(key, shape) if law == "normal" else jax.random.rademacher(key, shape))
        if has_rate:
            tangent = play(tangent, k)
            length = jnp.sqrt(sum(part**2 for part in tangent))
            tangent, growth = tuple(part / length for part in tangent), growth + jnp.log(length)
        return (play(state, k), tangent, growth), None

    ones = jnp.ones((len(eta), REPEATS))
    keys = jax.random.split(jax.random.key(0), STEPS)
    runs = (
        jax.jit(lambda keys, u=u: jax.lax.scan(step, ((ones,) * 4, (ones,) * 4, ones), keys, unroll=u)[0])
        for u in (1, 2)
    )
    return min(best_time(lambda run=run: jax.block_until_ready(run(keys)), 1) for run in runs)


def sweeps():
    header(
        "noisy sweep, 16,000 runs of 5,000 steps",
        "triadyn, s",
        "JAX, s",
        "ratio",
        "own samples, no rate",
        "shared, no rate",
    )
    for law, noise in (("finite", SAMPLES), ("normal", "normal(mean=1, variance=1/4)")):
        system = td.Dynamics(GAME, td.HeavyBall(), noise={"k": noise})
        ours = best_time(lambda system=system: td.sweep(system, RUNS, start=[1, 1], steps=STEPS, repeats=REPEATS), 3)
        same, own, bare = (jax_seconds(law, *kind) for kind in ((True, True), (False, False), (True, False)))
        row(law, f"{ours:.2f}", f"{same:.2f}", *(f"{theirs / ours:.1f}×" for theirs in (same, own, bare)))


if __name__ == "__main__":
    maps()
    sweeps()
