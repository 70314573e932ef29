import numpy as np
import pytest

import triadyn as td
from triadyn_numeric.runs import batches

LOGISTIC = td.Recurrence("x[t+1] = r*x[t]*(1 - x[t])")
HENON = td.Recurrence("x[t+1] = 1 - a*x[t]^2 + y[t]; y[t+1] = b*x[t]")
COURNOT = td.Recurrence("x[t+1] = m*y[t]*(1 - y[t]); y[t+1] = m*x[t]*(1 - x[t])")
ENGINES = pytest.mark.parametrize("engine", ["numpy", "numba"])


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@ENGINES
def test_the_periods_of_the_logistic_map(engine):
    rates = [2.5, 3.2, 3.5, 3.55, 3.5695, 3.83, 3.9, 4.5]
    runs = td.sweep(LOGISTIC, {"r": rates}, start=[0.3], steps=5000, engine=engine)
    assert runs.period.values.tolist() == [1, 2, 4, 8, 32, 3, 0, 0]
    assert runs.attractor.values.tolist() == [1] * 7 + [0]


@ENGINES
@pytest.mark.parametrize("centre", [0, 100])
def test_a_slow_spiral_is_not_a_cycle(engine, centre):
    """A trace of 1 turns by a sixth, and a trace of 0 by a quarter."""
    spiral = td.Recurrence(f"x[t+1] = {centre} + a*g*(x[t] - {centre}) - g^2*(x[t-1] - {centre})")
    values = {"a": [1, 0], "g": [1, 1 - 1e-9, 1 - 1e-6, 1 - 1e-3, 1 + 1e-7]}
    periods = td.sweep(spiral, values, start=[centre + 1], steps=1000, engine=engine).period.values
    assert periods.tolist() == [[6, 0, 0, 0, 0], [4, 0, 0, 0, 0]]


def test_every_variable_counts_on_its_own_scale():
    both = "x[t+1] = 3.2*x[t]*(1 - x[t]/1e6); y[t+1] = 3.83*y[t]*(1 - 1000*y[t]); z[t+1] = 0.99*z[t]"
    assert td.sweep(td.Recurrence(both), start=[3e5, 3e-4, 1], steps=5000).period == 6


@pytest.mark.slow
def test_a_period_is_never_claimed_wrongly():
    rates = np.random.default_rng(0).uniform(2.9, 4, 3000)
    found = td.sweep(LOGISTIC, {"r": rates}, start=[0.3], steps=2000).period.values
    x, orbit = np.full(len(rates), 0.3), []
    for step in range(40_000):
        x = rates * x * (1 - x)
        orbit += [x] if step >= 40_000 - 65 else []
    returns = np.abs(np.array(orbit[1:]) - orbit[0]) < 1e-9
    truth = np.where(returns.any(axis=0), returns.argmax(axis=0) + 1, 0)
    assert (found == truth)[found > 0].all() and (found == truth).mean() > 0.98


@pytest.mark.slow
def test_coexisting_attractors():
    starts = [td.span(0.001, 0.999, 80), td.span(0.002, 0.997, 80)]
    runs = td.sweep(COURNOT, {"m": [2.5, 3.5, 3.62, 3.9]}, start=starts, steps=1000)
    # Two chaotic bands give three attractors: both players low or high together, and the two opposite pairs.
    assert runs.attractor.max(["start_x", "start_y"]).values.tolist() == [1, 4, 3, 1]
    cycles = runs.sel(m=3.5)
    assert (cycles.period == 4).all() and np.allclose(np.bincount(cycles.attractor.values.flat)[1:], 1600, rtol=0.1)
    assert legend(td.plot(cycles)) == [f"4-cycle {letter}" for letter in "ABCD"]


@ENGINES
def test_the_spectrum_of_the_henon_map(engine):
    steps, slack = (2_000_000, 2e-3) if engine == "numba" else (3000, 0.04)
    runs = td.sweep(HENON, {"a": 1.4, "b": [0.3, 0]}, start=[0.1, 0.1], steps=steps, lyapunov="all", engine=engine)
    chaotic, singular = runs.lyapunov_spectrum.values
    assert chaotic == pytest.approx([0.41922, -1.62319], abs=slack) and chaotic.sum() == pytest.approx(np.log(0.3))
    assert runs.kaplan_yorke.values == pytest.approx([1.2583, 0], abs=slack) and singular[1] == -np.inf


def test_a_linear_spectrum_is_that_of_the_matrix(tmp_path):
    system = td.Dynamics(td.Game({"x": "x^2/2 + x*y", "y": "y^2 - x*y/9"}), td.HeavyBall(eta="h", beta=[0.05, -0.2]))
    runs = td.sweep(system, {"h": [0.1, 0.3]}, start=[1, 1], steps=20_000, lyapunov="all")
    roots = np.linalg.eigvals(np.array(td.update_matrix(system, {"h": 0.3}), float))
    assert runs.lyapunov_spectrum.values[1] == pytest.approx(np.sort(np.log(np.abs(roots)))[::-1], abs=1e-3)
    for name in ("a.csv", "a.nc"):
        td.save(runs, tmp_path / name)
        assert td.load(tmp_path / name).identical(runs)


def test_figures():
    runs = td.sweep(LOGISTIC, {"r": td.span(2, 4, 21)}, start=[0.3], steps=500, tail=20, branches=True)
    assert np.allclose(runs.x_branch.values[:, 1], 1 - 1 / runs.r)
    assert np.allclose(runs.branch_margin.values[:, 1], 1 - abs(2 - runs.r))
    assert legend(td.plot(runs))[:2] == ["stable equilibrium", "unstable equilibrium"]
    plane = td.sweep(HENON, {"a": td.span(0.1, 1.9, 30), "b": [0.2, 0.3]}, start=[0.1, 0.1], steps=1000)
    assert {"period 1", "period 2", "no period", "diverged"} <= set(legend(td.plot(plane, "periods")))
    path = td.simulate(HENON, {"a": 1.4, "b": 0.3}, start=[0, 0], steps=1000)
    (dots,) = td.plot(path).axes[0].lines
    assert dots.get_linestyle() == "None" and list(dots.get_xdata()) == list(path.x.values[500:])


@ENGINES
@pytest.mark.parametrize("steps", [1999, 2400])
def test_dropping_the_runs_that_repeat_changes_no_bit(engine, steps, monkeypatch):
    monkeypatch.setattr(batches, "_LEAST_WORK", dict.fromkeys(batches.Engine, 1))
    run = {"values": {"a": td.span(0, 1.5, 700), "b": 0.3}, "start": [0.1, 0.1], "steps": steps, "engine": engine}
    dropped, kept = td.sweep(HENON, **run), td.sweep(HENON, **run, tail=1)
    assert all(dropped[name].equals(kept[name]) for name in dropped) and (dropped.period == 7).any()
