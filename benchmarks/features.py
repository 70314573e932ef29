"""Every feature at a usual and a larger size, through Python and the command line, cold and warm, beside its peer.

Both sides start from the losses. Each measurement has a process of its own, and cold means an empty kernel cache.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import peers
from common import best_time, header, row
from games import BILINEAR, DUAL, NEURONS, TRILINEAR, dense, recurrence

import triadyn as td

START = [1, 0.8, 0.6]
HENON = ["x[t+1] = 1 - a*x[t]^2 + y[t]", "y[t+1] = 0.3*x[t]"]

LOGISTIC = ["x[t+1] = r*x[t]*(1 - x[t])"]
LORENZ = {"x": "10*(y - x)", "y": "x*(28 - z) - y", "z": "x*y - 8*z/3"}
HIMMELBLAU = {
    "x": "x - eta*(4*x*(x^2 + y - 11) + 2*(x + y^2 - 7))",
    "y": "y - eta*(2*(x^2 + y - 11) + 4*y*(x + y^2 - 7))",
}


class Feature(NamedTuple):
    game: dict | list
    """Losses, or update equations, or with a prime in them the equations of a flow."""
    command: str
    """The study goes after its first word."""
    ours: Callable
    peer: Callable | None


def words(values):
    return " ".join(f"{name}={value}" for name, value in values.items())


def momenta(losses, value):
    return {f"beta_{player}": value for player in losses}


def polynomial(players):
    game = dense(players)
    return Feature(game, "", td.characteristic_polynomial, lambda: peers.polynomial(game))


def derive(players):
    game = dense(players)
    return Feature(game, "derive -o a.tex", lambda system: td.derive(system).latex(), lambda: peers.derivation(game))


def stability(players):
    game = dense(players)
    values = {"eta": 0.05, **momenta(game, 0.3)}
    return Feature(
        game, f"stability {words(values)}", lambda s: td.stability(s, values), lambda: peers.radius_map(game, values)
    )


def radius_map(side):
    game = dense(3)
    values = {"eta": 0.05, **momenta(game, f"-1:1:{side}"), "beta_p2": 0.1}
    return Feature(
        game, f"map {words(values)}", lambda s: td.radius_map(s, values), lambda: peers.radius_map(game, values)
    )


def simulate(steps):
    values = {"eta": 1e-5, **momenta(TRILINEAR, -0.3)}
    compiled = cache(lambda: peers.jax_runs(TRILINEAR, None, values, START, steps, path=True))
    return Feature(
        TRILINEAR,
        f"simulate {words(values)} --start 1,0.8,0.6 --steps {steps}",
        lambda system: td.simulate(system, values, start=START, steps=steps),
        lambda: compiled()(*values.values()),
    )


def sweep(side):
    values = {"eta": 0.02, **momenta(TRILINEAR, f"-1:1:{side}")}
    compiled = cache(lambda: peers.jax_runs(TRILINEAR, None, values, START, 100_000))
    return Feature(
        TRILINEAR,
        f"sweep {words(values)} --start 1,0.8,0.6 --steps 1e5",
        lambda system: td.sweep(system, values, start=START, steps=100_000),
        lambda: compiled()(values["eta"], *peers.axes(values)[1:]),
    )


def lyapunov(count):
    values, exponents = {"a": f"1:1.4:{count}"}, cache(peers.henon_exponents)
    return Feature(
        HENON,
        f"sweep {words(values)} --start 0.1,0.1 --steps 1e4 --lyapunov",
        lambda system: td.sweep(system, values, start=[0.1, 0.1], steps=10_000, lyapunov=True),
        lambda: exponents()(*peers.axes(values), 10_000),
    )


def stable_set(_):
    game, values = {"x": "3*x^2/2"}, {"beta_x": 0.3}
    command = f"stable-set eta {words(values)}"
    return Feature(game, command, lambda s: td.stable_set(s, "eta", values), lambda: peers.stable_steps(game, values))


def tune(players):
    game = dense(players) if players > 2 else BILINEAR
    bounds = {"eta": (0, 2 / players), **momenta(game, (-1, 1))}
    command = f"tune {words({name: f'{low}:{high}' for name, (low, high) in bounds.items()})}"
    return Feature(game, command, lambda system: td.tune(system, over=bounds), lambda: peers.tuned(game, bounds))


def compare(players):
    game = dense(players)
    bounds = {"eta": (1e-9, 1), **momenta(game, (-1, 1))}
    return Feature(
        game,
        "compare --method heavy-ball",
        lambda system: td.compare(system.game, methods=["heavy-ball"]),
        lambda: [peers.tuned(game, bounds, stages) for stages in (None, [list(game)])],
    )


def verify(players):
    import sympy as sp

    game, claim = dense(players), "(lambda - 1)^2*(lambda - eta)"
    return Feature(
        game,
        f"verify --polynomial '{claim}'",
        lambda system: td.verify(system, polynomial=claim),
        lambda: sp.expand(peers.polynomial(game).as_expr(sp.Symbol("z")) - sp.sympify(claim.replace("lambda", "z"))),
    )


def conditions(players):
    game = DUAL if players == 3 else BILINEAR
    return Feature(game, "conditions", td.conditions, None)


def check(side):
    game, command, mapped, _ = radius_map(side)
    return Feature(game, f"{command} --check", lambda system: td.check(system, mapped(system)), None)


def equilibria(_):
    values = {"eta": 0.01}
    return Feature(
        recurrence(HIMMELBLAU),
        f"equilibria {words(values)}",
        lambda system: [point.kind for point in td.equilibria(system, values)],
        lambda: peers.scattered_roots(HIMMELBLAU, values),
    )


def implicit_map(side):
    values = dict.fromkeys("ab", f"0.1:2:{side}")
    return Feature(
        recurrence(NEURONS),
        f"map {words(values)}",
        lambda system: td.radius_map(system, values),
        lambda: peers.newton_radii(NEURONS, list(values), [0, 0])(*peers.axes(values)),
    )


def counts(side):
    values = {"a": f"-1:2:{side}", "b": f"-1:1:{side}"}
    return Feature(
        recurrence({"x": "x - 0.1*(x^3 - a*x - b)"}),
        f"equilibrium-map {words(values)}",
        lambda system: td.equilibrium_map(system, values),
        lambda: peers.cubic_counts(*peers.axes(values)),
    )


def spectra(count):
    values, exponents = {"a": f"1:1.4:{count}"}, cache(lambda: peers.henon_exponents(2))
    return Feature(
        HENON,
        f"sweep {words(values)} --start 0.1,0.1 --steps 1e4 --spectrum",
        lambda system: td.sweep(system, values, start=[0.1, 0.1], steps=10_000, lyapunov="all"),
        lambda: exponents()(*peers.axes(values), 10_000),
    )


def flow(time):
    return Feature(
        [f"{name}' = {rate}" for name, rate in LORENZ.items()],
        f"simulate --start 1,1,1 --steps {100 * time} --time {time}",
        lambda system: td.simulate(system, start=[1, 1, 1], steps=100 * time, time=time),
        lambda: peers.integrated(LORENZ, [1, 1, 1], time, 100 * time),
    )


def normal_form(_):
    values = {"r": 3}
    return Feature(LOGISTIC, "normal-form r=3 --at x=2/3", lambda s: td.normal_form(s.at({"x": "2/3"}), values), None)


def cycles(period):
    return Feature(LOGISTIC, f"stable-set r --cycle {period}", lambda s: td.stable_set(s.cycle(period), "r"), None)


def system_of(game):
    if isinstance(game, dict):
        return td.Dynamics(td.Game(game))
    return td.Flow(game) if "'" in game[0] else td.Recurrence(game)


ROWS = {
    "polynomial, {} players": (polynomial, 3, 5),
    "derive, {} players": (derive, 3, 5),
    "stability, {} players": (stability, 3, 10),
    "map, {}²": (radius_map, 201, 636),
    "map and check, {}²": (check, 201),
    "simulate, {:,} steps": (simulate, 10**5, 10**6),
    "sweep, {}³": (sweep, 20, 43),
    "Lyapunov sweep, {:,} runs": (lyapunov, 500, 5000),
    "stable set, {} player": (stable_set, 1),
    "tune, {} players": (tune, 2, 4),
    "compare, {} players": (compare, 2, 3),
    "verify, {} players": (verify, 3, 4),
    "conditions, {} players": (conditions, 2, 3),
    "{} equilibria and their verdicts": (equilibria, 9),
    "map without a closed form, {}²": (implicit_map, 200, 1000),
    "counts of equilibria, {}²": (counts, 300),
    "Lyapunov spectra, {:,} runs": (spectra, 2000),
    "Lorenz's flow for a time of {}": (flow, 100),
    "normal form, {} variable": (normal_form, 1),
    "stable set of {}-cycles": (cycles, 3),
}


def run_once_and_warm(name, size, side):
    """Prints when the first call ended, and the best warm time. Neither side keeps SymPy's cache."""
    feature = ROWS[name][0](int(size))

    def call():
        if side == "peer":
            feature.peer()
        else:
            feature.ours(system_of(feature.game))
        sys.modules["sympy"].core.cache.clear_cache() if "sympy" in sys.modules else None

    call()
    print(time.time(), best_time(call, 3, warm_up=False))


def timed(command, folder):
    started = time.time()
    run = subprocess.run(
        command, cwd=folder, env=os.environ | {"TRIADYN_CACHE": folder}, capture_output=True, text=True
    )
    if run.returncode > 1 or "Traceback" in run.stderr:
        raise SystemExit(run.stderr)
    return started, time.time() - started, run.stdout


def in_python(name, size, side):
    with tempfile.TemporaryDirectory() as folder:
        started, _, printed = timed([sys.executable, Path(__file__).resolve(), name, str(size), side], folder)
    first_ended, warm = map(float, printed.split())
    return first_ended - started, warm


def by_command(feature):
    if not feature.command:
        return "", ""
    verb, *rest = shlex.split(feature.command)
    with tempfile.TemporaryDirectory() as folder:
        game = feature.game
        lines = (
            [f'players.{p}.loss = "{game[p]}"' for p in game]
            if isinstance(game, dict)
            else [f"{type(system_of(game)).__name__.lower()} = {json.dumps(game)}"]
        )
        Path(folder, "study.toml").write_text("\n".join(lines))
        command = [Path(sys.executable).with_name("triadyn"), verb, "study.toml", *rest]
        return [f"{timed(command, folder)[1]:.2f}" for _ in range(2)]


def main(wanted):
    header(
        "feature",
        "warm, ms",
        "peer, ms",
        "ratio",
        "cold script, s",
        "peer's, s",
        "ratio",
        "command, cold, s",
        "warm, s",
    )
    for name, (make, *sizes) in ROWS.items():
        for size in sizes if wanted in name else ():
            feature, (cold, warm) = make(size), in_python(name, size, "ours")
            if feature.peer:
                their_cold, their_warm = in_python(name, size, "peer")
                theirs = (
                    f"{their_warm * 1e3:,.1f}",
                    f"{their_warm / warm:.1f}×",
                    f"{their_cold:.2f}",
                    f"{their_cold / cold:.1f}×",
                )
            else:
                theirs = "none", "", "", ""
            row(name.format(size), f"{warm * 1e3:,.1f}", *theirs[:2], f"{cold:.2f}", *theirs[2:], *by_command(feature))


if __name__ == "__main__":
    run_once_and_warm(*sys.argv[1:]) if len(sys.argv) > 2 else main("".join(sys.argv[1:]))
