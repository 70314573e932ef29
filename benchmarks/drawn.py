"""Maps and sweeps of random systems and of the tests' models, each beside its peer on one core.

`python drawn.py SEED` draws the same ones again. Without a seed, each run has new ones.
"""

import json
import os
import random
import signal
import sys
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Before JAX starts its threads.
os.environ["TRIADYN_CACHE"] = tempfile.mkdtemp()
TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))

import numpy as np
import peers
import random_systems
from common import best_time, header, row

import triadyn as td

MODELS = json.loads((TESTS / "cases/models.json").read_text("utf-8"))
MAPS, SWEEPS = 100, 30
PATIENCE = 20
PEER_CELLS = 10_000


def drawn(rng, side):
    """The source of a system, and values in which up to two parameters range about their own."""
    if rng.random() < 0.3:
        model = rng.choice(MODELS)
        source, values = f"td.Recurrence({model['update']}, assume={model['assume']!r})", model["values"]
    else:
        sample = random_systems.draw(rng.randrange(10**9))
        source, values = sample.source, sample.values
    values = {name: float(value) for name, value in values.items()}
    names = rng.sample(sorted(values), min(2, len(values)))
    for name in names:
        low, high = sorted(round((values[name] or 1) * rng.uniform(*ends), 3) for ends in ((0.5, 0.9), (1.1, 1.5)))
        values[name] = f"{low}:{high}:{side if len(names) == 2 else side**2}"
    return source, values


class Impatience(BaseException):
    """Not an Exception, so that no library catches it."""


def timed(call):
    """Its seconds and its result."""

    def give_up(*_):
        raise Impatience

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE)
    start = time.perf_counter()
    try:
        result = call()
    finally:
        signal.alarm(0)
    return time.perf_counter() - start, result


def closed_form_peer(system, values):
    radii = peers.radius_function(td.update_matrix(system), values)
    radii(*(axis[:1] for axis in peers.axes(values)))
    return radii


def map_ratio(system, values):
    """With the peer's time, and what the first call took beyond it. None where there is little to draw."""
    first, region = timed(lambda: td.radius_map(system, values))
    if (is_defined := np.isfinite(region.radius.values)).mean() < 0.5:
        return None
    ours = best_time(lambda: td.radius_map(system, values), 2, warm_up=False) if first < 5 else first
    start = [np.median(region[name].values[is_defined]) if name in region else 0.0 for name in system.variables]
    try:
        _, radii = timed(lambda: closed_form_peer(system, values))
    except (Exception, Impatience):  # It has no closed form, or none that NumPy can evaluate.
        radii = peers.resting_radii(system.step_map, values, start)
    cells = [axis[:: max(1, is_defined.size // PEER_CELLS)] for axis in peers.axes(values)]
    peer = best_time(lambda: radii(*cells), 2) * is_defined.size / len(cells[0])
    return (peer / ours, peer, first - peer) if peer > 0.02 else None


def sweep_ratio(system, values, steps):
    start = [0.7, 0.4, 0.55, 0.3, 0.6, 0.45][: len(system.variables)]
    first, runs = timed(lambda: td.sweep(system, values, start=start, steps=steps))
    if (runs.outcome == "diverged").mean() > 0.5:
        return None
    ours = best_time(lambda: td.sweep(system, values, start=start, steps=steps), 2, warm_up=False)
    cells = peers.axes(values)
    compiled = (peers.jax_steps(system.step_map, values, start, steps, unroll) for unroll in (1, 4))
    peer = min(best_time(lambda: run(*cells), 1) for run in compiled)  # noqa: B023
    return peer / ours, peer, first - peer


def measured(ratio_of, sides, rng):
    """Systems that either side refuses are drawn again. One that it cannot finish in time counts as 0."""
    while True:
        source, values = drawn(rng, rng.choice(sides))
        try:
            with np.errstate(all="ignore"):
                found = ratio_of(eval(source), values) if values else None
        except (td.InputError, np.linalg.LinAlgError):
            found = None
        except Impatience:
            found = 0, np.nan, PATIENCE
        if found:
            print(f"{found[0]:.2f}× {found[1]:.3f} s, first {found[2]:+.1f} s: {source}, {values}", file=sys.stderr)
            yield found


def main(seed):
    header(f"seed {seed}", "worst", "tenth percentile", "median", "under target", "first call 3 s behind")
    for name, ratio_of, sides, many, target in (
        ("maps", map_ratio, (200, 400, 700), MAPS, 5),
        ("sweeps of 40,000 steps", partial(sweep_ratio, steps=40_000), (50, 100), SWEEPS, 2),
        ("sweeps of 4,000 steps", partial(sweep_ratio, steps=4000), (50, 100), SWEEPS, 2),
    ):
        ratios, _, delays = np.transpose(list(islice(measured(ratio_of, sides, random.Random(seed)), many)))
        spread = (f"{ratio:.3g}×" for ratio in np.percentile(ratios, [0, 10, 50]))
        row(f"{many} {name}", *spread, f"{np.sum(ratios < target)} under {target}×", np.sum(delays > 3))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else random.randrange(10**6))
