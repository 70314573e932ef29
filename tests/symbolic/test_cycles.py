import pickle
import random

import numpy as np
import pytest
import sympy as sp

import triadyn as td

LOGISTIC = td.Recurrence("x[t+1] = r*x[t]*(1 - x[t])", assume="r > 0")
HENON = td.Recurrence("x[t+1] = 1 - a*x[t]^2 + y[t]; y[t+1] = b*x[t]")


@pytest.mark.slow
def test_the_windows_of_the_logistic_map():
    assert td.stable_set(LOGISTIC.cycle(2), "r") == sp.Interval.open(3, 1 + sp.sqrt(6))
    three = td.stable_set(LOGISTIC.cycle(3), "r")
    assert three.inf == 1 + sp.sqrt(8) and float(three.sup) == pytest.approx(3.8414990, abs=1e-7)
    wide, narrow = td.stable_set(LOGISTIC.cycle(4), "r").args
    assert wide.inf == 1 + sp.sqrt(6) and float(wide.sup) == pytest.approx(3.5440903, abs=1e-7)
    assert 3.96 < narrow.inf < narrow.sup < 3.961


@pytest.mark.parametrize(("period", "count"), [(1, 2), (2, 1), (3, 0), (4, 1)])
def test_the_cycles_of_the_henon_map(period, count):
    found = td.equilibria(HENON.cycle(period), {"a": 1.4, "b": 0.3})
    assert len(found) == count and found.is_complete
    for entry in found:
        x, y = np.array([[float(point["x"]), float(point["y"])] for point in entry.orbit]).T
        assert np.allclose([1 - 1.4 * x**2 + y, 0.3 * x], np.roll([x, y], -1, axis=1)) and x.argmin() == 0
        multipliers = np.linalg.eigvals(np.linalg.multi_dot([np.eye(2), *([[-2.8 * v, 1], [0.3, 0]] for v in x[::-1])]))
        assert entry.stability.radius == pytest.approx(np.abs(multipliers).max() ** (1 / period))


def test_the_full_logistic_map_has_every_necklace():
    assert [len(td.equilibria(LOGISTIC.cycle(k), {"r": 4})) for k in range(1, 6)] == [2, 1, 2, 3, 6]


@pytest.mark.slow
def test_a_long_cycle_is_where_a_run_ends():
    found = td.equilibria(LOGISTIC.cycle(7), {"r": 3.702})
    (stable,) = (entry for entry in found if entry.stability.verdict == "stable")
    run = td.simulate(LOGISTIC, {"r": 3.702}, start=[0.5], steps=3000, digits=40).x.values[-7:]
    assert found.is_complete and len(found) == 2 and abs(sp.Float(min(run), 40) - stable["x"].evalf(40)) < 1e-30


def test_period_three_is_born_in_a_fold():
    found = td.normal_form(LOGISTIC.cycle(3), {"r": "1 + sqrt(8)"})
    x = float(found.equilibrium["x"])
    assert (found.kind, found.verdict) == ("fold", "unstable") and x == pytest.approx(0.159929, abs=1e-6)


def test_every_point_of_an_orbit_meets_the_assumptions():
    system = td.Recurrence("x[t+1] = 3.2*x[t]*(1 - x[t])", assume="x < 0.7")
    with pytest.raises(td.EquilibriumError, match="no cycle of period 2"):
        td.stability(system.cycle(2))


def test_memory_is_part_of_a_cycle():
    """On ±c, heavy ball needs η·(1 − c²) = 2·(1 + β)."""
    system = td.Dynamics(td.Game({"x": "x^2/2 - x^4/4"}), td.HeavyBall(), assume="-1 < x < 1").cycle(2)
    (found,) = td.equilibria(pickle.loads(pickle.dumps(system)), {"eta": 2.5, "beta": 0.1})
    assert found == {"x": -sp.sqrt(3) / 5, "x_lag1": sp.sqrt(3) / 5}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_maps_of_cycles_agree_with_points_and_runs(seed):
    shift = random.Random(seed).choice([0, 0.01, 0.02]) * seed
    system = td.Recurrence(f"x[t+1] = {shift} + x[t]*exp(r*(1 - x[t]))", assume="x > 0")
    values = {"r": td.span(1.75, 2.65, 7)}
    region = td.radius_map(system.cycle(2), values)
    runs = td.sweep(system, values, start=[0.5], steps=5000, lyapunov=True)
    is_stable = (region.verdict == "stable").values
    assert is_stable.any() and (is_stable == (runs.period == 2).values).all()
    assert np.allclose(np.log(region.radius[is_stable]), runs.lyapunov[is_stable], atol=1e-3)
    assert td.check(system.cycle(2), region).holds


def test_commands_and_refusals(cli, tmp_path):
    (tmp_path / "a.toml").write_text('recurrence = ["x[t+1] = r*x[t]*(1 - x[t])"]\nassume = "r > 0"')
    assert "3.44948974" in cli("stable-set", "a.toml", "r", "--cycle", "2")[1]
    assert "0.69095973" in cli("stability", "a.toml", "r=3.83", "--cycle", "3", "--near", "x=0.5")[1]
    assert "supercritical" in cli("normal-form", "a.toml", "r=1+sqrt(6)", "--cycle", "2")[1]
    for period, cause in ((0, "whole number"), (40, "too long"), (10**9, "too long")):
        status, _, errors = cli("equilibria", "a.toml", "--cycle", period)
        assert status == 2 and cause in errors
