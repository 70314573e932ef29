"""Rates from the literature, and the roots of companion matrices in NumPy."""

import random

import numpy as np
import pytest
import sympy as sp

import triadyn as td

QUADRATIC = td.Game({"x": "k*x^2/2"})
BILINEAR = td.Game({"x": "s*x*y", "y": "-s*x*y"})
MINMAX = td.Game({"x": "mu*x^2/2 + s*x*y", "y": "mu*y^2/2 - s*x*y"})
BALL = td.Dynamics(QUADRATIC, td.HeavyBall(beta="b"), assume="eta > 0, k > 0")
CURVATURES = {"k": ("mu", "L")}


def together(game, method):
    return td.Dynamics(game, method, "simultaneous", assume="eta > 0, s > 0")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("system", "ranges", "radius", "values"),
    [
        (td.Dynamics(QUADRATIC, td.GradientDescent()), CURVATURES, "(L - mu)/(L + mu)", {"eta": "2/(L + mu)"}),
        (
            td.Dynamics(QUADRATIC, td.HeavyBall()),
            CURVATURES,
            "(sqrt(L/mu) - 1)/(sqrt(L/mu) + 1)",
            {"eta": "4/(sqrt(L) + sqrt(mu))**2", "beta": "((sqrt(L/mu) - 1)/(sqrt(L/mu) + 1))**2"},
        ),
        (
            td.Dynamics(QUADRATIC, td.Nesterov(beta="b"), assume="eta > 0"),
            CURVATURES,
            "1 - 2/sqrt(3*L/mu + 1)",
            {"eta": "4/(3*L + mu)", "b": "(sqrt(3*L/mu + 1) - 2)/(sqrt(3*L/mu + 1) + 2)"},
        ),
        (
            td.Dynamics(MINMAX, td.GradientDescent(), "simultaneous"),
            None,
            "s/sqrt(mu**2 + s**2)",
            {"eta": "mu/(mu**2 + s**2)"},
        ),
        (
            together(BILINEAR, td.Extragradient()),
            {"s": ("mu", "L")},
            "sqrt(1 - mu**2*L**2/(mu**2 + L**2)**2)",
            {"eta": "1/sqrt(mu**2 + L**2)"},
        ),
        (td.Dynamics(BILINEAR, td.Optimistic(), "simultaneous"), None, "1/sqrt(2)", {"eta": "1/(2*s)"}),
        (td.Recurrence("x[t+1] = x[t] - eta*x[t-3]"), None, "3/4", {"eta": "3**3/4**4"}),
    ],
)
def test_published_optima(system, ranges, radius, values):
    found = td.best_rate(system, over=list(values), worst_case=ranges)
    assert found.is_proved
    for point in ({"mu": 0.3, "L": 17, "s": 0.6}, {"mu": 5, "L": 6, "s": 11}):
        for own, published in zip((found.radius, *found.values.values()), (radius, *values.values()), strict=True):
            assert float(own.subs(point)) == pytest.approx(float(sp.sympify(published).subs(point)))


def test_what_has_no_formula_is_refused():
    with pytest.raises(td.InputError, match="No values"):
        td.best_rate(together(BILINEAR, td.GradientDescent()), over=["eta"])
    with pytest.raises(td.LimitError, match="tune"):  # The best step lies on the open end of the assumptions.
        td.best_rate(td.Recurrence("x[t+1] = (1 - h)*x[t]", assume="h < 1/2"), over=["h"])
    with pytest.raises(td.LimitError, match="tune"):  # The worst case lies inside the range.
        td.best_rate(td.Recurrence("x[t+1] = (1 - h*(5 - (k - 2)^2))*x[t]"), over=["h"], worst_case={"k": (0, 3)})


@pytest.mark.parametrize("seed", range(4))
def test_conditions_hold_where_the_radius_is_below_the_rate(seed):
    rng = random.Random(seed)
    order = rng.choice(["simultaneous", "alternating"])
    system = BALL if seed < 1 else td.Dynamics(MINMAX, td.GradientDescent(), order, assume="eta > 0, mu > 0")
    system = td.Recurrence("x[t+1] = x[t] + b*(x[t] - x[t-1])") if seed == 3 else system
    region, seen = sp.And(*td.conditions(system, rate="rho").inequalities), set()
    for _ in range(40):
        values = {name: sp.Rational(rng.randint(1, 999), 1001) for name in system.parameters}
        roots = np.linalg.eigvals(np.array(td.update_matrix(system, values), float))
        radius = np.abs(roots[np.abs(roots - 1) > 1e-9]).max()
        rate = sp.Rational(rng.randint(1, 150), 101)
        seen.add(is_below := bool(region.subs(values | {"rho": rate})))
        assert is_below == (radius < rate)
    assert seen == {True, False}


def test_claimed_rates():
    descent = td.Dynamics(QUADRATIC, td.GradientDescent(), assume="eta > 0, k > 0, eta*k < 1")
    assert "exactly" in td.verify(descent, rate="1 - eta*k").message
    assert "less" in td.verify(descent, rate="1 - eta*k/2").message
    assert td.verify(descent, rate="(1 - eta*k)^2").holds is False
    assert td.verify(descent, rate="1 - 2*eta*k").holds is False
    assert td.verify(descent, condition="eta*k > 1 - r", rate="r").holds
    assert td.verify(BALL, {"eta": "1/4", "b": "1/4", "k": 9}, rate="1/2").holds


def test_intervals_with_free_parameters():
    assert td.stable_set(BALL, "eta", {"b": 0.5}) == sp.Interval.open(0, 3 / sp.Symbol("k"))
    assert td.stable_set(together(BILINEAR, td.Extragradient()), "eta") == sp.Interval.open(0, 1 / sp.Symbol("s"))
    with pytest.raises(td.InputError, match="No value for b, k"):  # It is empty from b = 1 on.
        td.stable_set(BALL, "eta")


@pytest.mark.slow
def test_commands(cli, tmp_path):
    (tmp_path / "a.toml").write_text('players.x.loss = "k*x^2/2"\nassume = "eta > 0, k > 0"')
    status, shown, _ = cli("best-rate", "a.toml", "--over", "eta,beta", "--worst-case", "k=mu:L", "-o", "a.tex")
    assert status == 0 and "(sqrt(L) − sqrt(μ))/(sqrt(L) + sqrt(μ))" in shown and "2/sqrt(κ)" in shown
    assert "3/k" in cli("stable-set", "a.toml", "eta", "beta=0.5", "--json")[1]
    assert "below 1/2" in cli("conditions", "a.toml", "--rate", "0.5")[1]
    assert cli("verify", "a.toml", "beta=0", "eta=1/(2*k)", "--rate", "0.4")[0] == 1
