"""Parallel Nash Memory beside a Gaussian mixture, on seeds that played no part in choosing any setting."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import header, row

import triadyn as td
from triadyn_numeric.gans.verdict import gaussian_mixture

FIRST_SEED = 3001
TASKS = [
    *(f"{shape}{modes}" for modes in (9, 16) for shape in ("grid", "annulus", "random")),
    "moons",
    "spiral",
    "checkerboard",
]


def trefoil(count=20_000):
    """A closed curve that crosses itself, with a noise of 1% of its radius."""
    random = np.random.default_rng(FIRST_SEED)
    turn = np.exp(2j * np.pi * random.random(count))
    curve = (turn + 2 / turn**2) / 3
    return np.column_stack([curve.real, curve.imag]) + random.normal(0, 0.01, (count, 2))


def bend(model):
    """The share of a generator's variance that no affine map of its noise explains, at its largest."""
    noise = np.random.default_rng(0).normal(size=(2000, 2)).astype(np.float32)
    design = np.column_stack([noise, np.ones(len(noise))])
    networks = [own for played, _ in model.memory.minimizer for own in model.strategies.members(played.weights)[1]]
    clouds = (np.asarray(model.strategies.cloud(own, noise), float) for own in networks)
    return max(np.linalg.lstsq(design, cloud)[1].sum() / len(cloud) / cloud.var(axis=0).sum() for cloud in clouds)


def main():
    header("`triadyn pnm`", "s", "generators", "most bent", "exploitability", "Gaussians", "theirs")
    for seed, name in enumerate([*TASKS, "trefoil"], FIRST_SEED):
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(points := Path(folder, "points.csv"), trefoil(), delimiter=",")
            source = ["--task", name] if name in TASKS else ["--data", points]
            start = time.perf_counter()
            command = [Path(sys.executable).with_name("triadyn"), "pnm", *source, "--seed", str(seed), "-o", folder]
            subprocess.run(command, check=True, capture_output=True)
            seconds, model = time.perf_counter() - start, td.gans.load(folder)
        components, samples = gaussian_mixture(model.data, 80_000)
        ours, theirs = (
            td.gans.exploit(attacked, [64], data=data).strongest.total
            for attacked, data in ((model, None), (samples, model.data))
        )
        row(name, f"{seconds:.0f}", model.summary()["generators"], f"{bend(model):.0%}", ours, components, theirs)


if __name__ == "__main__":
    main()
