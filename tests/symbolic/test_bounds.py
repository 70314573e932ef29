"""Bounds, best responses and local minimax, against closed forms and clipped updates in NumPy."""

from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import triadyn as td

MARKET = td.games.cournot(2, 10, 1, [1, "c"], lowest=0)
PUU = td.Game({"x": "x/(x + y) - a*x", "y": "y/(x + y) - b*y"}, maximizers=["x", "y"])


@pytest.mark.parametrize(
    ("rule", "radius"),
    [
        (td.GradientDescent(0.1), 0.8),
        (td.Extragradient(eta=0.1), 0.84),
        (td.BestResponse(0.5), 0.5),
        ("best-response", 0),
    ],
)
def test_a_firm_that_has_left_the_market_stays_out(rule, radius):
    found = td.stability(td.Dynamics(MARKET, rule, "simultaneous"), {"c": 8})
    assert found.equilibrium == {"q1": sp.Rational(9, 2), "q2": 0}
    assert (found.radius, found.nash) == (pytest.approx(radius), "strict")


def test_the_stable_set_and_the_map_change_where_the_firm_leaves():
    play = td.Dynamics(MARKET, td.GradientDescent(0.8), "simultaneous", assume="c > 0")
    assert td.stable_set(play, "c") == sp.Interval.open(sp.Rational(11, 2), sp.oo)
    region = td.radius_map(play, {"c": [5, 5.5, 6]})
    assert list(map(td.Verdict, region.verdict.values)) == ["unstable", "undefined", "stable"]


@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 25))])
def test_random_boxed_games_against_clipped_steps(seed):
    random = np.random.default_rng(seed)
    H, b = random.integers(-30, 31, (3, 3)) / 10, random.integers(-20, 21, 3) / 10 + 0.013
    names = "xyz"
    losses = {
        p: f"{p}*({b[i]:.3f} + " + " + ".join(f"{H[i, j] / (1 + (i == j))}*{q}" for j, q in enumerate(names)) + ")"
        for i, p in enumerate(names)
    }
    game = td.Game(losses, bounds={"x": (0, 1), "y": (-1, 2), "z": "-1:1"})
    play = td.Dynamics(game, td.GradientDescent(0.1), "simultaneous")
    listed = td.equilibria(play)
    points = np.array([list(map(float, point.values())) for point in listed])

    def step(w):
        return np.clip(w - 0.1 * (H @ w + b), [0, -1, -1], [1, 2, 1])

    assert listed.is_complete
    for point, rest in zip(listed, points):
        matrix = np.array([step(rest + 1e-7 * unit) - rest for unit in np.eye(3)]).T / 1e-7
        assert step(rest) == pytest.approx(rest)
        assert point.stability.radius == pytest.approx(np.abs(np.linalg.eigvals(matrix)).max(), abs=1e-6)
    for w in random.uniform(0, 1, (5, 3)):
        path = td.simulate(play, start=w, steps=30)
        for count in range(3000):
            w = step(w)
            assert count != 29 or w == pytest.approx([path[name].values[-1] for name in names], abs=1e-9)
        assert np.abs(step(w) - w).max() > 1e-12 or np.abs(points - w).max(axis=1).min() < 1e-6


def test_nash_respects_the_bounds(tmp_path):
    Path(study := tmp_path / "s.toml").write_text('method = "gd"\nplayers.x.loss = "-x^2"\nbounds.x = [-1, 2]')
    listed = td.equilibria(td.load_study(study).system, {"eta": 0.1})
    assert {point["x"]: str(point.stability.nash) for point in listed} == {-1: "strict", 0: "no", 2: "strict"}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("-x^2/2 + 2*x*y - y^2/2", True),
        ("-x^2/2 + x*y/2 - y^2/2", False),
        ("x*y", False),
        ("x^2 - y^2", True),
        ("x^2 + y^2", False),
    ],
)
def test_strict_local_minimax_in_formulas_and_in_matrices(value, expected):
    game = td.Game(dict.fromkeys("yx", value), maximizers=["y"])
    assert td.stability(td.Dynamics(game, td.GradientDescent(0.1))).minimax is expected
    H = np.array(sp.hessian(sp.sympify(value), sp.symbols("x y")), float) * [[1], [-1]]
    matrices = td.games.quadratic(H, sizes={"x": 1, "y": 1})
    assert td.stability(td.Dynamics(matrices, td.GradientDescent(0.1))).minimax is expected


def test_a_game_that_is_not_zero_sum_has_no_minimax():
    assert td.stability(td.Dynamics(MARKET, td.GradientDescent(0.1)), {"c": 1}).minimax is None


def test_puu_s_responses_come_from_the_profits():
    play = td.Dynamics(PUU, td.BestResponse(), "simultaneous", assume="x > 0, y > 0, a > 0, b > 0")
    assert td.stable_set(play, "b", {"a": 1}) == sp.Interval.open(3 - 2 * sp.sqrt(2), 3 + 2 * sp.sqrt(2))
    path = td.simulate(td.Dynamics(PUU, td.BestResponse(), "simultaneous"), {"a": 1, "b": 2}, start=[0.1, 0.3], steps=1)
    assert [path.x[1], path.y[1]] == pytest.approx([0.3**0.5 - 0.3, 0.05**0.5 - 0.1])


def test_a_response_without_a_closed_form_is_analysed_but_not_simulated():
    play = td.Dynamics(td.Game({"x": "exp(x) + x^2 + x*y", "y": "cosh(y) + y^2 - x*y"}), td.BestResponse())
    found = td.stability(play)
    x, y = map(float, found.equilibrium.values())
    assert found.radius == pytest.approx(1 / ((np.exp(x) + 2) * (np.cosh(y) + 2)))
    for call in (lambda: td.simulate(play, start=[0, 0], steps=1), lambda: play.cycle(2), lambda: td.normal_form(play)):
        with pytest.raises(td.InputError, match="only its linearisation"):
            call()


def test_the_proportional_gradient_has_bischi_and_naimzada_s_radius():
    play = td.Dynamics(td.games.cournot(2, 10, 1, 1), td.ProportionalGradient(), "simultaneous", assume="q1*q2 > 0")
    assert td.stable_set(play, "eta") == sp.Interval.open(0, sp.Rational(2, 9))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.Game({"x": "x^2"}, bounds={"y": (0, 1)}), "variable in the bounds"),
        (lambda: td.Game({"x": "x^2"}, bounds={"x": (1, 0)}), "lower one first"),
        (lambda: td.Game({"x": "x^2", "y": "y^2"}, bounds={"x": (0, "y")}), "depends on a variable"),
        (lambda: td.Dynamics(MARKET, td.ProximalPoint()), "no closed form"),
        (lambda: td.continuous_limit(td.Dynamics(MARKET, "gd")), "no smooth flow"),
        (lambda: td.Dynamics(td.Game({"x": "x^4 - x^2 + k*x"}), td.BestResponse()), "one minimum"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(td.InputError, match=message):
        call()


def test_a_parameter_carries_the_equilibrium_onto_its_bound():
    play = td.Dynamics(td.Game({"x": "(x - a)^2/2"}, bounds={"x": (0, None)}), td.GradientDescent())
    assert td.radius_map(play, {"a": [-1, 1], "eta": [0.5]}).radius.values.ravel().tolist() == [0, 0.5]
    assert td.stable_set(play, "a", {"eta": 3}) == sp.Interval.open(-sp.oo, 0)
    for call in (lambda: td.stable_set(play, "eta", {"a": 0}), lambda: td.conditions(play, {"a": 0})):
        with pytest.raises(td.InputError, match="kink"):
            call()


def test_a_method_that_is_not_analysed_on_a_bound_costs_no_other_its_row():
    first, second = td.compare(MARKET, {"c": 7}, methods=["nesterov", "gd"], orders=["simultaneous"]).entries
    assert first.best.radius < 1e-6 and "presses against a bound" in second.note


def test_a_run_needs_its_bounds_in_order():
    play = td.Dynamics(td.Game({"x": "x^2"}, bounds={"x": (0, "K")}), td.GradientDescent(0.1))
    with pytest.raises(td.InputError, match="wrong order"):
        td.simulate(play, {"K": -1}, start=[0], steps=3)
