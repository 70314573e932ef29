"""Models without a closed form: maps against vectorised NumPy Newton with eigvals."""

import numpy as np
import peers
from common import best_time, header, on_cores, row
from games import NEURONS, recurrence

import triadyn as td

PEER_CELLS = 200_000

# Each model's updates, its values, and the start that the peer is given.
MODELS = {
    "attraction learning": (
        {"x": "(1 - m)*x + s*(tanh(y) + 0.2)", "y": "(1 - m)*y + s*(0.1 - tanh(x))"},
        {"m": (0.05, 0.95), "s": (0.05, 2)},
        [0, 0],
    ),
    "two neurons": (
        NEURONS,
        {"a": (0.1, 2), "b": (0.1, 2)},
        [0, 0],
    ),
    "logit duopoly": (
        {
            "x": "x + k*(1 - (x - 1)*(1 - 1/(1 + exp(a*(x - y)))))",
            "y": "y + k*(1 - (y - 2)*(1 - 1/(1 + exp(a*(y - x)))))",
        },
        {"k": (0.1, 3), "a": (0.2, 1)},
        [3, 4],
    ),
    "seasonal competition": (
        {"x": "0.1 + x*exp(r*(1 - x - a*y))", "y": "0.2 + y*exp(r*(1 - y - a*x))"},
        {"r": (0.5, 3), "a": (0.05, 0.6)},
        [1, 1],
    ),
}


def maps():
    header("map of 1000², one core", "peer, s", "triadyn, s", "ratio", "with near, s", "ratio")
    for name, (updates, ranges, start) in MODELS.items():
        system, values = td.Recurrence(recurrence(updates)), {key: td.span(*ends, 1000) for key, ends in ranges.items()}
        if "competition" in name:
            system = td.Recurrence(system.equations, assume="x > 0, y > 0")
        cells = np.linspace(0, 10**6 - 1, PEER_CELLS).astype(int)
        points = [np.asarray(axis)[index] for axis, index in zip(values.values(), np.divmod(cells, 1000))]
        radii, placed = peers.newton_radii(updates, list(values), start), system.near(dict(zip(updates, start)))
        with on_cores(1):
            peer = best_time(lambda: radii(*points), 2) * 10**6 / PEER_CELLS  # noqa: B023
            times = [best_time(lambda: td.radius_map(chosen, values), 3) for chosen in (system, placed)]  # noqa: B023
        assert np.allclose(td.radius_map(placed, values).radius.values.flat[cells], radii(*points), atol=1e-7)
        row(name, f"{peer:.2f}", *(cell for time in times for cell in (f"{time:.3f}", f"{peer / time:.1f}×")))


if __name__ == "__main__":
    maps()
