"""Parallel Nash Memory and its baselines, on seeds that played no part in choosing any setting."""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from statistics import median

from common import header, row

import triadyn as td

SEEDS = (2001, 2002, 2003)
TASKS = [f"{shape}{modes}" for modes in (9, 16) for shape in ("grid", "annulus", "random")]
COLUMNS = ("modes lost", "within 3σ", "total variation", "453 parameters", "2×64", "strongest")
APPROACHES = {
    "`paper`": {"preset": "paper"},
    "`mended`": {"preset": "mended"},
    "`slow-generator`": {"preset": "slow-generator"},
    "`side-by-side`": {"preset": "side-by-side"},
    "`mended` with blobs": {"preset": "mended", "generator_start": "blob"},
    "default with `classifier=tanh`": {"classifier": "tanh", "classifier_width": 32, "classifier_rate": 0.01},
    "default with `width_bonus=0`": {"width_bonus": 0},
    "default with `refinements=0`": {"refinements": 0},
    "default with `side_by_side=0`": {"side_by_side": 0},
    "default": {},
}


def scores(model):
    found, attacks = td.gans.evaluate(model), td.gans.exploit(model, [64])
    totals = (attack.total.value for attack in (attacks.by(16), attacks.by(64), attacks.strongest))
    return found["modes"] - found["modes_covered"], found["within_3_sigma"], found["total_variation"], *totals


def ranges(rows):
    lost, *others = zip(*rows)
    return [sum(lost), *(f"{median(values):.3f} ({min(values):.3f} to {max(values):.3f})" for values in others)]


def by_command(task, seed):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [Path(sys.executable).with_name("triadyn"), "pnm", "--task", task, "--seed", str(seed), "-o", folder]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start, td.gans.load(folder)


def baseline(gan, task, seed):
    """MGAN is told the number of modes."""
    data = td.gans.task(task)
    return scores(td.gans.train(gan, data, seed=seed, generators=len(data.labels) if gan == "mgan" else None))


def main():
    runs = {task: [by_command(task, seed) for seed in SEEDS] for task in TASKS}
    with ThreadPoolExecutor(2) as workers:
        header("`triadyn pnm`", "longest, s", "equilibria", *COLUMNS)
        everything = []
        for task, timed in runs.items():
            seconds, models = zip(*timed)
            everything += (found := list(workers.map(scores, models)))
            ended = sum(model.memory.ended_by == "equilibrium" for model in models)
            row(task, f"{max(seconds):.0f}", f"{ended} of {len(SEEDS)}", *ranges(found))
        header("all six tasks", *COLUMNS)
        row("`pnm`", *ranges(everything))
        for gan in ("vanilla", "r1", "mgan"):
            row(f"`{gan}`", *ranges(workers.map(baseline, *zip(*product([gan], TASKS, SEEDS)))))
        header("approach, on random9", *COLUMNS)
        for name, settings in APPROACHES.items():
            found = workers.map(lambda seed, own=settings: scores(td.gans.pnm("random9", seed=seed, **own)), SEEDS)
            row(name, *ranges(found))


if __name__ == "__main__":
    main()
