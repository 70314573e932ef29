"""Periodic hyperparameters, orders and forcing."""

import numpy as np
import pytest
import sympy as sp
from reference import heavy_ball_matrix

import triadyn as td

XY = td.Game({"x": "x*y", "y": "-x*y"})


def test_a_schedule_is_one_longer_round():
    steps, momenta = [0.2, 0.7, 0.4], [-0.5, -0.1]
    orders = {"x > y": [[0], [1]], "y": [[1]], "x, y": [[0, 1]]}
    system = td.Dynamics(XY, td.HeavyBall(td.Periodic(steps), td.Periodic(momenta)), td.Periodic(list(orders)))
    stages = list(orders.values())
    whole = np.eye(4)
    path = [np.array([1.0, 2, 1, 2])]
    for turn in range(6):
        matrix = heavy_ball_matrix(
            sp.Matrix([[0, 1], [-1, 0]]), stages[turn % 3], steps[turn % 3], [momenta[turn % 2]] * 2
        )
        whole = np.array(matrix, float) @ whole
        path.append(whole @ path[0])
    assert td.stability(system).radius == pytest.approx(np.abs(np.linalg.eigvals(whole)).max() ** (1 / 6))
    assert td.simulate(system, start=[1, 2], steps=6).y.values == pytest.approx(np.array(path)[:, 1])


def test_small_radii_keep_their_digits_in_a_map():
    system = td.Recurrence("x[t+1] = r*x[t]", schedule={"r": ["a"] * 11 + ["a/2"]})
    found = td.radius_map(system, {"a": td.span(0, 2, 41)}, engine="numba")
    assert found.radius.values == pytest.approx(found.a.values * 0.5 ** (1 / 12), abs=1e-9)
    assert td.stable_set(system, "a").sup == sp.root(2, 12)


@pytest.mark.parametrize(
    "system",
    [
        td.Recurrence("x[t+1] = (2.5 + (-1)^t/5)*x[t]*(1 - x[t])", assume="x > 0"),
        td.Recurrence("x[t] = (2.5 - cos(pi*t)/5)*x[t-1]*(1 - x[t-1])", assume="x > 0"),
        td.Recurrence("x[t+1] = (2.7 - 0.4*mod(t, 2))*x[t]*(1 - x[t])", assume="x > 0"),
        td.Recurrence("x[t+1] = r[t]*x[t]*(1 - x[t])", assume="x > 0", schedule={"r": [2.7, 2.3]}),
        td.Recurrence("x[t+1] = r[t+1]*x[t]*(1 - x[t])", assume="x > 0", schedule={"r": [2.3, 2.7]}),
    ],
)
def test_forcing_however_it_is_written(system):
    x = 0.3
    for _ in range(100):
        x = 2.3 * (y := 2.7 * x * (1 - x)) * (1 - y)
    found = td.stability(system)
    assert float(found.equilibrium["x"]) == pytest.approx(x)
    assert found.radius == pytest.approx(abs(2.7 * (1 - 2 * x) * 2.3 * (1 - 2 * y)) ** 0.5)
    runs = td.sweep(system, start=[0.3], steps=200)
    assert (runs.x.item(), runs.period.item()) == (pytest.approx(x), 2)


def test_a_moving_target_with_momentum():
    system = td.Dynamics(td.Game({"x": "(x - c)^2/2"}), td.HeavyBall(0.5, 0.25), schedule={"c": [0, 1, 5]})
    found = td.stability(system)
    assert found.radius == pytest.approx(0.5)
    assert float(found.equilibrium["x"]) == pytest.approx(td.simulate(system, start=[0], steps=300).x[-1])


def test_a_long_period_can_still_be_simulated():
    system = td.Recurrence("x[t+1] = (2 + cos(2*pi*t/365))*x[t]/(1 + x[t])")
    x = 1
    for turn in range(400):
        x = (2 + np.cos(2 * np.pi * turn / 365)) * x / (1 + x)
    assert td.simulate(system, start=[1], steps=400).x[-1] == pytest.approx(x)
    with pytest.raises(td.LimitError, match="365 rounds"):
        td.stability(system)


@pytest.mark.parametrize("order", ["5*y > x", "y*5 > x", "y^5 > x", "5 y > x", "2*(y) > 3*y > x"])
def test_five_critic_steps(order):
    assert td.Dynamics(XY, order=order).training.stages == (("y",),) * 5 + (("x",),)


def adam_moments(m, v, gradient, count):
    m, v = 0.5 * m + 0.5 * gradient, 0.9 * v + 0.1 * gradient**2
    return m, v, m / (1 - 0.5**count) / (np.sqrt(v / (1 - 0.9**count)) + 1e-8)


def test_extra_adam_and_optimistic_adam_are_as_published():
    turn = np.array([[0, 1], [-1, 0]])
    point, m, v = np.array([1.0, 2]), 0, 0
    for count in range(1, 21):
        m, v, ahead = adam_moments(m, v, turn @ point, 2 * count - 1)
        m, v, step = adam_moments(m, v, turn @ (point - 0.1 * ahead), 2 * count)
        point = point - 0.1 * step
    end = td.simulate(td.Dynamics(XY, td.ExtraAdam(0.1, 0.5, 0.9), "simultaneous"), start=[1, 2], steps=20)
    assert [end.x[-1], end.y[-1]] == pytest.approx(point)
    point, m, v, before = np.array([1.0, 2]), 0, 0, 0
    for count in range(1, 21):
        m, v, step = adam_moments(m, v, turn @ point, count)
        point, before = point - 0.2 * step + 0.1 * before, step
    end = td.simulate(td.Dynamics(XY, td.OptimisticAdam(0.1, 0.5, 0.9), "simultaneous"), start=[1, 2], steps=20)
    assert [end.x[-1], end.y[-1]] == pytest.approx(point)
