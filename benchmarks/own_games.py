"""Finite games against pygambit and Nashpy, and games of functions and large matrices against direct routes."""

import io
import resource
import time

import jax
import jax.numpy as jnp
import nashpy
import numpy as np
import pygambit
from common import best_time, header, row

import triadyn as td


def gambit_equilibria(tables):
    payoffs = " ".join(map(str, tables.T.ravel()))
    text = f'NFG 1 R "" {{ "x" "y" }} {{ {len(tables[0])} {len(tables[0].T)} }}\n\n{payoffs}\n'
    game = pygambit.read_nfg(io.BytesIO(text.encode()))
    found = pygambit.nash.enummixed_solve(game, rational=True).equilibria
    return {tuple(str(p) for player in game.players for _, p in profile[player]) for profile in found}


def nash_lists():
    header("all equilibria of a random game", "equilibria", "triadyn, s", "Nashpy, s", "pygambit, s")
    for size in (3, 5, 7):
        tables = np.random.default_rng(size).integers(-999, 999, (2, size, size))

        def ours(tables=tables):
            return td.equilibria(td.Dynamics(td.games.finite(*tables), td.Replicator(), "simultaneous"))

        assert {tuple(map(str, point.values())) for point in ours()} == gambit_equilibria(tables)
        peers = (lambda t=tables: list(nashpy.Game(*t).support_enumeration()), lambda t=tables: gambit_equilibria(t))
        row(f"{size}×{size}", len(ours()), *(f"{best_time(job, 1):.3f}" for job in (ours, *peers)))


def simultaneous_maps():
    header("general game, simultaneous, 100×100 map", "peer, s", "triadyn, s", "ratio")
    for size in (100, 1000):
        H = np.random.default_rng(0).normal(size=(size, size)) / np.sqrt(size) + 1.2 * np.eye(size)
        for own in (slice(size // 2), slice(size // 2, size)):
            H[own, own] = (H[own, own] + H[own, own].T) / 2

        def play(H=H, size=size):
            return td.Dynamics(td.games.quadratic(H, sizes=dict.fromkeys("xy", size // 2)), order="simultaneous")

        grid = {"eta": td.span(0.01, 1, 100), "beta": td.span(-0.9, 0.9, 100)}
        ours = best_time(lambda grid=grid, play=play: td.radius_map(play(), grid), 2)
        matrix = td.update_matrix(play(), {"eta": 0.3, "beta": 0.2})
        peer = best_time(lambda matrix=matrix: np.linalg.eigvals(matrix), 1) * 100**2
        row(f"dimension {size:,}", f"{peer:,.0f}", f"{ours:.1f}", f"{peer / ours:,.0f}×")


def large_model():
    """A discriminator and a generator of two layers each, with weight decay so that the equilibrium is regular."""
    random = np.random.default_rng(0)
    data = random.normal(size=(2, 64, 100))
    weights = {p: [random.normal(size=shape) / 100 for shape in ((100, 250), (250, 100))] for p in "GD"}

    def network(own, x):
        return jnp.tanh(x @ own[0]) @ own[1]

    def value(w, data):
        decay = sum((array**2).sum() * sign for p, sign in (("G", 1), ("D", -1)) for array in w[p])
        return (network(w["D"], data[0]) - network(w["D"], data[1] + network(w["G"], data[1]))).mean() + decay / 20

    began = time.perf_counter()
    game = td.Game.from_functions(dict.fromkeys("GD", value), weights, data=data, maximizers=["D"])
    found = td.stability(td.Dynamics(game, td.GradientDescent(1), "alternating"))
    header("JAX networks", "search and roots, s", "peak memory, MB", "verdict", "radius", "error")
    seconds, memory = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    count = sum(array.size for array in jax.tree.leaves(weights))
    row(
        f"{count:,} weights",
        f"{seconds:.0f}",
        f"{memory:.0f}",
        found.verdict,
        f"{found.radius:.6f}",
        f"{found.error:.0e}",
    )


if __name__ == "__main__":
    large_model()
    nash_lists()
    simultaneous_maps()
